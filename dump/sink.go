package dump

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"kafsck/dump/internal/render"
	"kafsck/format/batch"
)

// sink prints straight to the writer, and tells the Reporter. One goroutine uses it at a time.
type sink struct {
	*batchPrinter
	ctx      context.Context
	w        io.Writer
	reporter Reporter

	path    string // of the file being dumped
	heading []byte // written before the next output, if there is any

	written int64
	err     error // of the first failed write
	failed  atomic.Bool

	errors, warnings int64
	incomplete       bool
}

// stopped reports that there is no point in going on. Any goroutine may ask.
func (s *sink) stopped() bool { return s.failed.Load() || s.ctx.Err() != nil }

// begin starts a file. The filter is nil without a search.
func (s *sink) begin(path string, style *render.Style, f *filter) {
	s.path, s.Style, s.filter = path, style, f
}

// head holds back what heading prints until something follows it.
func (s *sink) head(heading func()) {
	s.dropHeading()
	heading()
	s.heading, s.Out = append(s.heading, s.Out...), s.Out[:0]
}

// dropHeading forgets a heading that nothing followed.
func (s *sink) dropHeading() {
	s.flush()
	s.heading = s.heading[:0]
}

// printBatch prints a batch, and reports records that do not decode.
func (s *sink) printBatch(b render.Batch, whole bool) {
	switch err := s.print(b, whole && !s.stopped()); {
	case err == nil:
	case !b.Intact: // its damage has been reported, and explains the error
	case errors.Is(err, batch.ErrTooLarge):
		s.fail(atByte(s.path, b.Position, err))
	default:
		s.report(finding{
			Code: codeBadRecords, Severity: severityError, Position: new(b.Position), Length: b.Size(),
			Message: fmt.Sprintf("invalid bytes in the batch at position %d, though its CRC holds: %v", b.Position, err),
		})
	}
}

func (s *sink) flush() {
	s.write(s.Out)
	s.Out = s.Out[:0]
}

func (s *sink) write(data []byte) {
	if len(data) == 0 {
		return
	}
	for _, part := range [...][]byte{s.heading, data} {
		if len(part) > 0 && s.err == nil {
			_, s.err = s.w.Write(part)
		}
	}
	s.heading, s.written = s.heading[:0], s.written+int64(len(data))
	s.failed.Store(s.err != nil)
}

func (s *sink) note(format string, args ...any) {
	s.flush()
	s.reporter.Note(fmt.Sprintf(format, args...))
}

func (s *sink) fail(err error) {
	s.flush()
	if s.incomplete = true; s.ctx.Err() == nil {
		s.reporter.Fail(err)
	}
}

func (s *sink) report(f finding) {
	s.Object("finding", f)
	s.flush()
	if f.Severity == severityError {
		s.errors++
	} else {
		s.warnings++
	}
	s.reporter.Damage(s.path + ": " + f.Message)
}

func atByte(path string, position int64, err error) error {
	return fmt.Errorf("%s: at byte %d: %w", path, position, err)
}
