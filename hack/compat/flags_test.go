package main

import (
	"testing"

	"github.com/stretchr/testify/require"
)

const sampleHelp = `Makes VMs

Usage:
  poolforge [command]

Available Commands:
  run         Run everything
  status      Show pools

Flags:
  -n, --namespace string   The pool's namespace
      --timeout duration   How long to wait,
                           at most (default 5m0s)

Global Flags:
      --secure   Use HTTPS (default true)
`

// sampleCommands stands for a binary with that help, whose subcommands have no flags.
func sampleCommands(help string) commands {
	root := parseHelp(help)
	all := commands{"poolforge": root}
	for _, name := range root.subcommands {
		all["poolforge "+name] = command{}
	}
	return all
}

func TestFlags(t *testing.T) {
	for _, e := range []edit{
		{"reworded help", "How long to wait", "The time to wait", nil},
		{"added shorthand", "    --timeout", "-t, --timeout", nil},
		{"removed command", "  status      Show pools\n", "", []string{"poolforge status: removed"}},
		{"renamed flag", "--secure", "--https", []string{"poolforge --secure: removed"}},
		{"removed shorthand", "-n, ", "    ", []string{"poolforge --namespace: lost the shorthand -n"}},
		{"changed type", "duration", "int", []string{"poolforge --timeout: the type changed from (duration) to (int)"}},
		{"changed default", "5m0s", "1m0s", []string{"poolforge --timeout: the default changed from (5m0s) to (1m0s)"}},
		{"removed default", " (default true)", "", []string{"poolforge --secure: the default changed from (true) to ()"}},
	} {
		t.Run(e.name, func(t *testing.T) {
			require.Equal(t, e.want, compareCommands(sampleCommands(sampleHelp), sampleCommands(e.apply(t, sampleHelp))))
		})
	}
}
