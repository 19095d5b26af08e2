package main

import (
	"bytes"
	"io"
)

// withoutFileProbes drops the line that the simulator logs each time it looks for a free name for a VM's second disk.
type withoutFileProbes struct{ out io.Writer }

func (w withoutFileProbes) Write(line []byte) (int, error) {
	if bytes.Contains(line, []byte("FileAlreadyExists")) && bytes.HasSuffix(line, []byte(".vmdk\n")) {
		return len(line), nil
	}
	return w.out.Write(line)
}
