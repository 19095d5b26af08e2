package iso

import "io"

// Progress is told how many bytes are done. total is zero if unknown.
type Progress func(done, total int64)

// Watch calls report with the running total as source is read.
func Watch(source io.Reader, report func(done int64)) io.Reader {
	return &countingReader{source: source, report: report}
}

type countingReader struct {
	source io.Reader
	report func(int64)
	done   int64
}

func (r *countingReader) Read(p []byte) (int, error) {
	n, err := r.source.Read(p)
	r.done += int64(n)
	r.report(r.done)
	return n, err
}
