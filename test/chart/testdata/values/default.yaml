# The chart as deploy/install.yaml has it.
