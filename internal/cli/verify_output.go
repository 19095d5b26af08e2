package cli

import (
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/poolforge/poolforge/internal/verify"
)

// reminderInterval is how often a step that has nothing new to say shows that it is alive.
const reminderInterval = 30 * time.Second

// narrator shows the progress of verify as lines, with a bar for transfers on a terminal.
type narrator struct {
	out      io.Writer
	terminal bool
	began    time.Time

	mu       sync.Mutex
	bar      progressBar
	step     verify.StepName
	lastText string
	lastAt   time.Time
}

func newNarrator(out io.Writer) *narrator {
	return &narrator{out: out, terminal: isTerminal(out), began: time.Now(), bar: progressBar{out: out}}
}

// Say prints a line, unless it has just printed the same one.
func (n *narrator) Say(step verify.StepName, text string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if step != n.step || text != n.lastText || time.Since(n.lastAt) >= reminderInterval {
		n.print(step, text)
	}
}

// Transferred moves the bar. Without a terminal it prints a line now and then.
func (n *narrator) Transferred(step verify.StepName, done, total int64) {
	n.mu.Lock()
	defer n.mu.Unlock()
	// A transfer that was aborted may still report.
	if step != n.step {
		return
	}
	switch {
	case n.terminal:
		n.bar.show(string(step), done, total)
	case time.Since(n.lastAt) >= reminderInterval/3:
		n.print(step, fmt.Sprintf("%d MiB so far", done>>20))
	}
}

func (n *narrator) print(step verify.StepName, text string) {
	n.bar.end()
	n.step = step
	n.lastText = text
	n.lastAt = time.Now()
	row(n.out, fmt.Sprintf("%6s  %-9s %s", time.Since(n.began).Round(time.Second), step, text))
}

func drawSteps(table io.Writer, result *verify.Result) {
	row(table, "STEP", "RESULT", "TIME", "MESSAGE")
	for _, step := range result.Steps {
		took := ""
		if step.Outcome != verify.Skipped {
			took = time.Duration(step.Seconds * float64(time.Second)).Round(100 * time.Millisecond).String()
		}
		if len(step.Faults) == 0 {
			row(table, string(step.Name), string(step.Outcome), took, step.Message)
		}
		for _, fault := range step.Faults {
			row(table, string(step.Name), string(step.Outcome), took, fault.Reason+": "+fault.Message)
		}
	}
	for _, warning := range result.Warnings {
		row(table, "warning: "+warning)
	}
	for _, left := range result.Left {
		row(table, "left behind: "+left.What+"; remove it with: "+left.Command)
	}
}
