package vsphere

import (
	"errors"
	"io"

	"github.com/poolforge/poolforge/internal/problem"
)

// sizedSource is the body of an upload. Its errors are problems, because the HTTP client reports a body that fails or
// has the wrong size just as it does a broken connection.
type sizedSource struct {
	reader     io.Reader
	size, read int64
}

func (s *sizedSource) Read(buffer []byte) (int, error) {
	n, err := s.reader.Read(buffer)
	s.read += int64(n)
	ended := errors.Is(err, io.EOF)
	switch {
	case s.read > s.size, ended && s.read < s.size:
		return 0, problem.Transient(reasonUploadIncomplete, "the ISO's source does not have the %d bytes that it announced", s.size)
	case err == nil, ended, wraps[*problem.Problem](err):
		return n, err
	}
	return n, problem.Transient(reasonUploadIncomplete, "reading the ISO from its source: %w", err)
}
