# The settings that Temporal's server takes from a file of their own. See docs/temporal.md.

# The schema has 255 characters for an ID, and by default the server accepts 1,000.
limit.maxIDLength:
  - value: 255

# The membership ports ask for a certificate too.
system.enableRingpopTLS:
  - value: true
