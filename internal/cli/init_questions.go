package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/poolforge/poolforge/internal/draft"
	"github.com/poolforge/poolforge/internal/platform"
)

// interview puts init's questions to a person. They go to standard error, because standard output is the pool.
type interview struct {
	ctx        context.Context
	in         *bufio.Reader
	out        io.Writer
	atTerminal bool
	// answered has the arguments that would have spared the questions so far.
	answered []string
}

func newInterview(cmd *cobra.Command) *interview {
	file, isFile := cmd.InOrStdin().(*os.File)
	out := cmd.ErrOrStderr()
	return &interview{ctx: cmd.Context(), in: bufio.NewReader(cmd.InOrStdin()), out: out, atTerminal: isFile && isTerminal(file) && isTerminal(out)}
}

// asker is nil if there is nobody to ask.
func (v *interview) asker() draft.Ask {
	if !v.atTerminal {
		return nil
	}
	return v.ask
}

func (v *interview) say(format string, args ...any) { _, _ = fmt.Fprintf(v.out, format, args...) }

func (v *interview) ask(question draft.Question) (platform.Offer, error) {
	v.say("\nWhich %s?\n", question.Noun)
	for n, choice := range question.Choices {
		v.say("%3d) %s%s\n", n+1, printable(choice.Name), detailOf(choice))
	}
	for {
		v.say("Type a number from 1 to %d, or a name: ", len(question.Choices))
		line, err := v.readLine()
		if errors.Is(err, io.EOF) {
			v.say("\n")
			return platform.Offer{}, &draft.Unanswered{Question: question}
		}
		if err != nil {
			v.say("\n")
			return platform.Offer{}, err
		}
		if chosen, ok := pick(question.Choices, line); ok {
			v.answered = append(v.answered, answerWith(question, chosen))
			return chosen, nil
		}
	}
}

// pick takes a number for a place in the list before it takes it for a name, so that every choice can be reached.
func pick(choices []platform.Offer, line string) (platform.Offer, bool) {
	number, err := strconv.Atoi(strings.TrimSpace(line))
	if err == nil && number >= 1 && number <= len(choices) {
		return choices[number-1], true
	}
	named := draft.Matching(choices, line)
	if len(named) != 1 {
		return platform.Offer{}, false
	}
	return named[0], true
}

// readLine also ends at Ctrl-C, which the process has taken over and which therefore interrupts no read.
func (v *interview) readLine() (string, error) {
	type result struct {
		line string
		err  error
	}
	read := make(chan result, 1)
	go func() {
		line, err := v.in.ReadString('\n')
		read <- result{line: line, err: err}
	}()
	select {
	case r := <-read:
		return r.line, r.err
	case <-v.ctx.Done():
		return "", errors.New("interrupted")
	}
}

// sumUp keeps the answers from being lost, whether or not a pool came of them.
func (v *interview) sumUp() {
	if len(v.answered) > 0 {
		v.say("\nTo give the same answers again, add: %s\n", strings.Join(v.answered, " "))
	}
}

// describeOpen lists the choices as they would be typed on the command line.
func describeOpen(open *draft.Unanswered) string {
	text := printable(open.Error())
	if len(open.Choices) > 0 {
		text += "; pass one of:"
	}
	for _, choice := range open.Choices {
		text += "\n  " + answerWith(open.Question, choice) + detailOf(choice)
	}
	return text
}

func answerWith(question draft.Question, choice platform.Offer) string {
	word := choice.Name
	// A name with control characters cannot be shown, nor typed.
	if printable(word) != word && choice.ID != "" {
		word = choice.ID
	}
	word = shellQuote(printable(word))
	if question.Flag == "" {
		return word
	}
	return "--" + question.Flag + " " + word
}

func detailOf(choice platform.Offer) string {
	if choice.Detail == "" {
		return ""
	}
	return "   (" + printable(choice.Detail) + ")"
}
