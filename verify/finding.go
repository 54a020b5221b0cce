package verify

import (
	"fmt"
	"io/fs"

	"kafsck/format/logdir"
	"kafsck/verify/internal/forecast"
)

// Severity says how much a finding matters.
type Severity string

// The severities.
const (
	Error   Severity = "error"   // the broker would not start, or would lose, hide or misplace records
	Warning Severity = "warning" // damage that the broker heals or tolerates at no loss
	Note    Severity = "note"    // normal, but worth knowing
)

// Outcome is what a broker's start will bring. Greater is worse.
type Outcome int

// The outcomes.
const (
	Ignores Outcome = iota
	Heals
	BlocksReaders
	ServesWrong
	LosesData
	RefusesStart
)

// String is the outcome's word in JSON and in --fail-on.
func (o Outcome) String() string {
	return [...]string{"ignores", "heals", "blocks-readers", "serves-wrong", "loses-data", "refuses-start"}[o]
}

// Forecast is the outcome of one kind of start.
type Forecast struct {
	Outcome Outcome
	// Loss is set where the broker would delete good records or give out their offsets again.
	Loss *Loss
}

// Loss is the good records that a start would cost.
type Loss struct {
	FromOffset int64 `json:"fromOffset"`
	Records    int64 `json:"records"`
	Bytes      int64 `json:"bytes"`
}

// Finding is one thing that is wrong, or worth knowing.
type Finding struct {
	Code     Code
	Severity Severity
	Path     string
	Message  string
	// Fix is a command, or advice where no command helps.
	Fix string
	// Remedy says the same to a program.
	Remedy Remedy
	// Broker is for the next start, and BrokerAfterCrash for a start after a crash.
	Broker, BrokerAfterCrash Forecast

	Dir       *logdir.Dir
	Partition *logdir.Partition // nil for the directory's own files

	// The evidence, each where it applies.
	Bytes       *BadBytes
	Transaction *Transaction
	Line        int

	segment *scanned
	traits  forecast.Trait
	loss    *Loss        // where it does not depend on the kind of start
	swap    *leftoverLog // of a BadSwap
	file    fs.FileInfo  // what the finding was read from, to tell whether it recurs
}

// NewFinding returns a finding with the forecast, severity and remedy that its
// code has where no segment bears on them.
func NewFinding(code Code, path, message string) *Finding {
	f := &Finding{Code: code, Path: path, Message: message}
	f.concludeAlone()
	return f
}

// BadBytes is a stretch of a .log. Its offsets and times are -1 where the
// partition has no good batch on that side.
type BadBytes struct {
	Position          int64 `json:"position"`
	Length            int64 `json:"length"`
	FileSize          int64 `json:"fileSize"`
	LastGoodOffset    int64 `json:"lastGoodOffset"`
	NextGoodOffset    int64 `json:"nextGoodOffset"`
	LastGoodTimestamp int64 `json:"lastGoodTimestamp"`
	NextGoodTimestamp int64 `json:"nextGoodTimestamp"`
	// RightEpoch is the value that a BadEpoch batch had, or -1 if that is not known.
	RightEpoch int32 `json:"-"`

	before tally // the segment's good batches before the stretch
}

// Transaction is a transaction that has no marker yet.
type Transaction struct {
	ProducerID       int64 `json:"producerId"`
	ProducerEpoch    int16 `json:"producerEpoch"`
	CoordinatorEpoch int32 `json:"coordinatorEpoch"`
	FirstOffset      int64 `json:"firstOffset"`
	// AgeMillis is -1 where its batches carry no time.
	AgeMillis int64 `json:"ageMs"`
}

// findings collects the findings and the I/O errors of a directory or a partition.
type findings struct {
	dir       *logdir.Dir
	partition *logdir.Partition
	all       []*Finding
	errs      []error
}

// add records damage. The forecast decides whether it is an error or a warning.
func (f *findings) add(code Code, path, format string, args ...any) *Finding {
	found := &Finding{Code: code, Path: path, Message: fmt.Sprintf(format, args...), Dir: f.dir, Partition: f.partition}
	f.all = append(f.all, found)
	return found
}

func (f *findings) note(code Code, path, format string, args ...any) *Finding {
	return f.add(code, path, format, args...).noteIf(true)
}

func (f *Finding) noteIf(normal bool) *Finding {
	if normal {
		f.Severity = Note
	}
	return f
}

func (f *Finding) in(s *scanned) *Finding {
	f.segment, f.file = s, s.info
	return f
}

func (f *Finding) mark(t forecast.Trait, applies bool) *Finding {
	if applies {
		f.traits |= t
	}
	return f
}

func (f *Finding) advise(format string, args ...any) *Finding {
	f.Fix = fmt.Sprintf(format, args...)
	return f
}
