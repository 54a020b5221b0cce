// Package state reads the small files that a broker keeps beside its logs: checkpoints,
// producer snapshots, partition.metadata, meta.properties and quorum-state.
//
// Each parser accepts what Kafka 4.4.0 accepts, and returns an [*Error] for anything else.
// Topic and directory ids are in Kafka's spelling: 22 characters of URL-safe base64.
package state

import "fmt"

// Error says why a broker would reject a file. Text quoted from the file is escaped.
type Error struct {
	Line  int // counts from 1; 0 where no single line is at fault
	Cause string
}

// Error returns the line, if any, and the cause.
func (e *Error) Error() string {
	if e.Line == 0 {
		return e.Cause
	}
	return fmt.Sprintf("line %d: %s", e.Line, e.Cause)
}

func errorAt(line int, format string, args ...any) error {
	return &Error{Line: line, Cause: fmt.Sprintf(format, args...)}
}

// malformed reports a line that does not read as the thing expected.
func malformed(number int, line, expected string) error {
	return errorAt(number, "%s; the broker expects %s", describe(line), expected)
}
