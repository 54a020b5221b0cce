package verify

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"kafsck/format/logdir"
	"kafsck/format/state"
	"kafsck/format/text"
	"kafsck/verify/internal/forecast"
	"kafsck/verify/internal/startup"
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
	Gone        *Gone
	Line        int

	fault     *forecast.Fault // nil once the finding is concluded
	file      fs.FileInfo     // what it was read from, to tell whether it recurs beside a running broker
	failsDisk bool
}

// NewFinding returns a finding with the forecast, severity and remedy that its
// code has where no segment bears on them.
func NewFinding(code Code, path, message string) *Finding {
	f := &Finding{Code: code, Path: path, Message: message, fault: &forecast.Fault{}}
	f.concludeAlone(text.QuotePath(path))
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

// Gone is offsets that the log once held and holds no longer, whatever the next start does.
type Gone struct {
	FromOffset int64 `json:"fromOffset"`
	// ToOffset is the last that is known to be gone.
	ToOffset int64 `json:"toOffset"`
	// Acknowledged is set where the high watermark had passed them.
	Acknowledged bool `json:"acknowledged"`
	// OtherReplicas are the other brokers to which the metadata log gives the partition.
	OtherReplicas []int32 `json:"otherReplicas"`
}

// findings collects the findings and the I/O errors of a directory or a partition.
type findings struct {
	dir       *logdir.Dir
	partition *logdir.Partition
	running   bool
	all       []*Finding
	errs      []error
}

// add records a finding. Unless it is made a note, its row or its forecast decides the severity.
func (f *findings) add(code Code, path, format string, args ...any) *Finding {
	found := &Finding{Code: code, Path: path, Message: format, Dir: f.dir, Partition: f.partition, fault: &forecast.Fault{}}
	if len(args) > 0 {
		found.Message = fmt.Sprintf(format, args...)
	}
	f.all = append(f.all, found)
	return found
}

// fail records an I/O error.
func (f *findings) fail(err error) {
	if err != nil && (!f.running || !vanished(err)) {
		f.errs = append(f.errs, err)
	}
}

// rejected adds a file that a broker would not accept. It records any other error, and then returns nil.
func (f *findings) rejected(code Code, path string, err error) *Finding {
	bad, ok := errors.AsType[*state.Error](err)
	if !ok {
		f.fail(err)
		return nil
	}
	found := f.add(code, path, "%v", bad)
	found.Line = bad.Line
	return found
}

func (f *findings) addFaults(faults ...*startup.Fault) {
	for _, fault := range faults {
		if f.fail(fault.Err); fault.Err == nil {
			found := f.add(Code(fault.Code), fault.Path, "%s", fault.Message).with(fault.Traits).noteIf(fault.Note)
			found.Dir, found.Fix, found.Line, found.failsDisk = fault.Dir, fault.Advice, fault.Line, fault.FailsDisk
			if fault.ByHand {
				found.Remedy = RemedyByHand
			}
		}
	}
}

func (f *findings) hasAlarm() bool { return slices.ContainsFunc(f.all, isAlarm) }

func isAlarm(f *Finding) bool { return f.Severity != Note }

func (f *Finding) noteIf(normal bool) *Finding {
	if normal {
		f.Severity = Note
	}
	return f
}

// in ties the finding to a segment, whose recovery bears on its forecast.
func (f *Finding) in(s *forecast.Segment) *Finding {
	f.fault.Segment = s
	return f
}

func (f *Finding) with(traits forecast.Trait) *Finding {
	f.fault.Traits |= traits
	return f
}

func (f *Finding) advise(format string, args ...any) *Finding {
	f.Fix = fmt.Sprintf(format, args...)
	return f
}

// byHand is advise for a case that the command in the code's row cannot mend.
func (f *Finding) byHand(format string, args ...any) *Finding {
	f.Remedy = RemedyByHand
	return f.advise(format, args...)
}
