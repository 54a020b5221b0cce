// Package report is what the commands print, as text for people and as JSON for scripts.
package report

import (
	"path/filepath"
	"strconv"
	"strings"

	"kafsck/cmd/internal/term"
	"kafsck/format/logdir"
	"kafsck/format/text"
	"kafsck/verify"
)

// partitionJSON is embedded in every object that is about a partition.
type partitionJSON struct {
	Topic     string `json:"topic,omitempty"`
	Partition *int32 `json:"partition,omitempty"`
}

func partitionOf(p *logdir.Partition) partitionJSON {
	if p == nil || p.Topic == "" {
		return partitionJSON{}
	}
	return partitionJSON{p.Topic, &p.Number}
}

// unlessNone leaves Kafka's -1 out of JSON.
func unlessNone[N int32 | int64](n N) *N {
	if n < 0 {
		return nil
	}
	return &n
}

// orDash writes an offset or an epoch, or a dash for Kafka's -1.
func orDash[N int32 | int64](n N) string {
	if n < 0 {
		return "-"
	}
	return strconv.FormatInt(int64(n), 10)
}

func isAlarm(f *verify.Finding) bool { return f.Severity != verify.Note }

func onceStopped(running bool) string {
	if running {
		return ", once the broker is stopped"
	}
	return ""
}

// OddTime warns of a number that was hardly meant as milliseconds: epoch
// seconds, or a date without its dashes.
func OddTime(out *term.Console, millis int64) (warned bool) {
	const sixDigits, year1990 = 1e5, 631e9
	if warned = millis >= sixDigits && millis < year1990; warned {
		out.Warn("warning: %d is read as epoch milliseconds, which is %s; add 000 to seconds, and write a date as 2026-01-02", millis, text.Time(millis))
	}
	return warned
}

// Invocation is how a command named its files, so that another can be suggested on the same ones.
type Invocation struct {
	Config     string
	AllowEmpty bool
	Paths      []string
}

// Command is a kafsck command on the same files, ready to paste.
func (i Invocation) Command(verb string) string {
	words := []string{"kafsck", verb}
	if i.Config != "" {
		words = append(words, "--config", text.QuotePath(i.Config))
	}
	if i.AllowEmpty {
		words = append(words, "--allow-empty")
	}
	for _, path := range i.Paths {
		words = append(words, text.QuotePath(path))
	}
	return strings.Join(words, " ")
}

// Absolute is the path itself where the working directory is gone.
func Absolute(path string) string {
	if abs, err := filepath.Abs(path); err == nil {
		return abs
	}
	return path
}
