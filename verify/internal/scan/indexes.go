package scan

import (
	"errors"
	"fmt"
	"io/fs"

	"kafsck/format/broker"
	"kafsck/format/index"
	"kafsck/format/logdir"
)

// IndexFile is the verdict on a .index or a .timeindex.
type IndexFile struct {
	Missing, Unreadable   bool
	Padded, Ragged, Empty bool
	// AwaitsTimes is set for a .index with no entry yet, and no .timeindex beside it.
	AwaitsTimes bool
	// Last is what a broker takes for the last entry.
	Last index.Entry
	// Fault says where a lookup goes wrong.
	Fault error
	// Built is the file as recovery would write it, if that was asked for.
	Built []byte
}

// worthJudging returns nil for a file whose content does not matter: the
// untrimmed index of a segment that is still open, which recovery always rebuilds.
func (s *Summary) worthJudging(log *broker.Log, file *index.File) *index.File {
	if file != nil && s.Active() && log.LeftOpen() && (log.Dir.Running() || file.Padded()) {
		return nil
	}
	return file
}

// endsWithLargestTime reports a .timeindex whose last entry the broker takes for the segment's
// largest timestamp. A roll writes that entry, and so does a clean stop.
func (s *Summary) endsWithLargestTime(log *broker.Log, times *index.File) bool {
	return !s.Active() || !log.LeftOpen() && times != nil && times.Len() > 0
}

func (p *pass) judgeIndexes(log *broker.Log, open *logdir.OpenSegment) {
	p.Offsets.Fault, p.Times.Fault = p.checker.Finish(p.endsWithLargestTime(log, open.Times))
	if open.IndexErr != nil {
		p.Errs = append(p.Errs, open.IndexErr)
	}
	p.Offsets.AwaitsTimes = open.Times == nil && open.Offsets != nil && open.Offsets.Len() == 0
	p.describeIndex(log, logdir.OffsetIndex, open.Offsets, &p.Offsets)
	p.describeIndex(log, logdir.TimeIndex, open.Times, &p.Times)
	if p.Times.Empty && p.Times.Fault == nil && open.Offsets != nil && open.Offsets.Len() > 0 && p.FirstTime >= 0 && !log.Dir.Running() {
		p.Times.Fault = errors.New("it has no entries, though the .index has")
	}
	if p.Builder != nil {
		p.Offsets.Built, p.Times.Built = p.Builder.Finish()
	}
}

func (s *Summary) describeIndex(log *broker.Log, kind logdir.Kind, file *index.File, verdict *IndexFile) {
	if file == nil {
		_, err := log.Dir.FS.Stat(log.File(s.Name(kind)))
		verdict.Missing = errors.Is(err, fs.ErrNotExist)
		verdict.Unreadable = !verdict.Missing
		return
	}
	verdict.Padded, verdict.Ragged, verdict.Empty = file.Padded(), file.Ragged(), file.Slots() == 0
	if !verdict.Empty {
		verdict.Last = file.At(file.Slots() - 1)
	}
	if err := file.Err(); err != nil {
		*verdict = IndexFile{Unreadable: true}
		s.Errs = append(s.Errs, fmt.Errorf("%s: %w", log.File(s.Name(kind)), err))
	}
}

// readTxnIndex looks for the file even where the listing lacks it, if a running broker may have made it since.
func (s *Summary) readTxnIndex(log *broker.Log) {
	verdict, name := &s.Transactions.Index, s.Name(logdir.TxnIndex)
	if verdict.Missing = !log.Listing.Has(name); verdict.Missing && !log.Dir.Running() {
		return
	}
	file, err := log.Dir.FS.Open(log.File(name))
	if verdict.Missing = errors.Is(err, fs.ErrNotExist); err == nil {
		defer file.Close()
		err = verdict.Read(file, file.Info().Size(), s.Base)
	}
	if err != nil && !verdict.Missing {
		verdict.Unreadable = true
		s.Errs = append(s.Errs, fmt.Errorf("%s: %w", log.File(name), err))
	}
}
