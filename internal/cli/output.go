package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"
)

// format is the flag -o. Empty means a table. kubectl's printers do not fit, because they take only Kubernetes objects.
type format string

const (
	asJSON format = "json"
	asYAML format = "yaml"
)

func (f *format) String() string { return string(*f) }
func (*format) Type() string     { return "format" }

func (f *format) Set(value string) error {
	*f = format(strings.ToLower(value))
	// People type kubectl's "wide", and our tables are wide already.
	if *f == "wide" {
		*f = ""
	}
	if !slices.Contains([]format{"", asJSON, asYAML}, *f) {
		return errors.New("use json or yaml")
	}
	return nil
}

func (f *format) bind(cmd *cobra.Command) {
	cmd.Flags().VarP(f, "output", "o", "Print json or yaml")
	formats := cobra.FixedCompletions([]string{"json", "yaml"}, cobra.ShellCompDirectiveNoFileComp)
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("output", formats))
}

// print writes value, or what table draws. table writes to memory, so its writes cannot fail.
func (f *format) print(out io.Writer, value any, table func(io.Writer)) error {
	var text bytes.Buffer
	switch *f {
	case asJSON:
		encoder := json.NewEncoder(&text)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		if err := encoder.Encode(value); err != nil {
			return err
		}
	case asYAML:
		document, err := yaml.Marshal(value)
		if err != nil {
			return err
		}
		text.WriteString("---\n" + string(document))
	default:
		columns := tabwriter.NewWriter(&text, 0, 0, 3, ' ', 0)
		table(columns)
		if err := columns.Flush(); err != nil {
			return err
		}
	}
	_, err := text.WriteTo(out)
	return err
}

// row writes one line of a table.
func row(table io.Writer, cells ...string) {
	clean := make([]string, len(cells))
	for i, cell := range cells {
		clean[i] = cmp.Or(printable(withOwnName(cell)), "-")
	}
	_, _ = fmt.Fprintln(table, strings.Join(clean, "\t"))
}

// printable puts spaces for control characters. Messages come from other systems, and must not break a table or
// drive the terminal.
func printable(text string) string {
	isControl := func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Bidi_Control) }
	return strings.Join(strings.FieldsFunc(text, isControl), " ")
}
