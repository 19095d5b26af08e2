package main

import (
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"github.com/poolforge/poolforge/internal/sandbox/released"
)

// command is what the help of one command shows.
type command struct {
	subcommands []string
	flags       map[string]flag
}

type flag struct {
	shorthand, valueType, defaultValue string
}

// commands holds every command of a binary, under names such as "poolforge status".
type commands map[string]command

func flagBreaks(ctx context.Context, before, after released.Tree) ([]string, error) {
	oldCommands := commands{}
	if err := oldCommands.read(ctx, before.Binary); err != nil {
		return nil, err
	}
	if len(oldCommands["poolforge run"].flags) == 0 {
		return nil, fmt.Errorf("the help of %s was not understood: it shows no flag of `run`", before.Binary)
	}
	newCommands := commands{}
	if err := newCommands.read(ctx, after.Binary); err != nil {
		return nil, err
	}
	return compareCommands(oldCommands, newCommands), nil
}

func compareCommands(before, after commands) []string {
	var found findings
	for name, oldCommand := range before {
		newCommand, exists := after[name]
		if !exists {
			found.add(name, "removed")
			continue
		}
		compareFlags(&found, name, oldCommand, newCommand)
	}
	return found.sorted()
}

func compareFlags(found *findings, commandName string, before, after command) {
	for name, oldFlag := range before.flags {
		subject := commandName + " --" + name
		newFlag, exists := after.flags[name]
		if !exists {
			found.add(subject, "removed")
			continue
		}
		if oldFlag.shorthand != "" && oldFlag.shorthand != newFlag.shorthand {
			found.add(subject, "lost the shorthand -%s", oldFlag.shorthand)
		}
		if oldFlag.valueType != newFlag.valueType {
			found.add(subject, "the type changed from (%s) to (%s)", oldFlag.valueType, newFlag.valueType)
		}
		if oldFlag.defaultValue != newFlag.defaultValue {
			found.add(subject, "the default changed from (%s) to (%s)", oldFlag.defaultValue, newFlag.defaultValue)
		}
	}
}

// read adds a command of the binary, and all below it. Asking the binary works whatever the layout of its source.
func (c commands) read(ctx context.Context, binary string, words ...string) error {
	name := strings.Join(slices.Concat([]string{"poolforge"}, words), " ")
	help, err := exec.CommandContext(ctx, binary, slices.Concat(words, []string{"--help"})...).Output()
	if err != nil {
		return fmt.Errorf("%s --help: %w", name, err)
	}
	c[name] = parseHelp(string(help))
	for _, subcommand := range c[name].subcommands {
		if err := c.read(ctx, binary, slices.Concat(words, []string{subcommand})...); err != nil {
			return err
		}
	}
	return nil
}

var (
	// flagLine captures the shorthand, the name and the type. Two spaces or more set the description apart.
	flagLine = regexp.MustCompile(`^  (?:-(\w), |    )--([\w.-]+)(?: (\S+))?(?:  |$)`)
	// defaultSuffix ends the last line of a flag's description.
	defaultSuffix = regexp.MustCompile(`.*\(default (.*)\)$`)
)

// parseHelp reads the help that cobra prints.
func parseHelp(help string) command {
	parsed := command{flags: map[string]flag{}}
	for section := range strings.SplitSeq(help, "\n\n") {
		lines := strings.Split(strings.TrimSpace(section), "\n")
		heading := lines[0]
		switch {
		case strings.HasSuffix(heading, "Commands:"):
			for _, line := range lines[1:] {
				parsed.subcommands = append(parsed.subcommands, strings.Fields(line)[0])
			}
		case strings.HasSuffix(heading, "Flags:"):
			parsed.addFlags(lines[1:])
		}
	}
	return parsed
}

func (c command) addFlags(lines []string) {
	var name string
	var current flag
	for _, line := range lines {
		start := flagLine.FindStringSubmatch(line)
		if start != nil {
			name = start[2]
			current = flag{shorthand: start[1], valueType: start[3]}
		}
		end := defaultSuffix.FindStringSubmatch(line)
		if end != nil {
			current.defaultValue = end[1]
		}
		c.flags[name] = current
	}
}
