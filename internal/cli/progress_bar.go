package cli

import (
	"cmp"
	"fmt"
	"io"
	"os"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// progressBar draws a bar for each step of a transfer on a terminal, and one line for each elsewhere. A failure to
// draw fails nothing.
type progressBar struct {
	out  io.Writer
	step string
	bar  *progressbar.ProgressBar
}

// unknownTotal makes a bar a spinner.
const unknownTotal = -1

func isTerminal(out io.Writer) bool {
	file, isFile := out.(*os.File)
	return isFile && term.IsTerminal(int(file.Fd()))
}

// show takes a total of zero for one that is not known.
func (p *progressBar) show(step string, done, total int64) {
	if step != p.step {
		p.end()
		p.begin(step, total)
	}
	if p.bar != nil {
		_ = p.bar.Set64(done)
	}
}

func (p *progressBar) begin(step string, total int64) {
	p.step = step
	if !isTerminal(p.out) {
		_, _ = fmt.Fprintln(p.out, step)
		return
	}
	p.bar = progressbar.NewOptions64(cmp.Or(total, unknownTotal),
		progressbar.OptionSetWriter(p.out),
		progressbar.OptionSetDescription(step),
		progressbar.OptionShowBytes(true),
		progressbar.OptionShowCount(),
		progressbar.OptionSetSpinnerChangeInterval(0),
	)
}

func (p *progressBar) end() {
	if p.bar != nil {
		_ = p.bar.Clear()
		p.bar = nil
	}
}
