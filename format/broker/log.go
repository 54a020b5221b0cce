package broker

import (
	"cmp"
	"errors"
	"io"
	"slices"

	"kafsck/format/index"
	"kafsck/format/logdir"
	"kafsck/format/segment"
)

// Log is a partition as the broker would load it.
type Log struct {
	*Partition
	// Listing is the folder as it is.
	Listing *logdir.Listing
	// Segments are those that the broker will have once it has settled the
	// Leftovers, except that a Harmful swap is left out.
	Segments []logdir.Segment
	// Leftovers are in order of offset. A running broker's are its own business, and are not listed.
	Leftovers []Leftover
	// Start is the log start offset: the first segment's base, unless the checkpoint is higher.
	Start int64
	// Acknowledged is the highest log end that the recovery point and the high
	// watermark name, or in a copy without them a producer snapshot. It is 0 where none does.
	Acknowledged int64

	// KeepDoubtful may be set by an operator's word, as in segment.Evidence.
	KeepDoubtful bool

	swaps swaps
}

// Load lists the folder and settles its leftovers. The log is nil only if the
// folder cannot be read, and is otherwise usable beside the error.
func (p *Partition) Load() (*Log, error) {
	listing, err := p.List()
	if listing == nil {
		return nil, err
	}
	l := &Log{Partition: p, Listing: listing, Segments: listing.Segments, swaps: noSwaps()}
	if !p.Dir.running {
		err = errors.Join(err, l.settleLeftovers())
	}
	l.Start = max(p.Checkpointed(logdir.LogStartFile), 0)
	l.Acknowledged = max(p.Checkpointed(logdir.RecoveryPointFile), p.Checkpointed(logdir.HighWatermarkFile), 0)
	if len(l.Segments) > 0 {
		l.Start, l.Acknowledged = max(l.Start, l.Segments[0].Base), max(l.Acknowledged, l.endOfCopy())
	}
	return l, err
}

// endOfCopy goes by the snapshot that a clean stop leaves at the log's end.
func (l *Log) endOfCopy() (end int64) {
	for _, name := range l.Listing.Files {
		if l.Dir.Bare && name.Kind == logdir.Snapshot && name.Leftover == "" && name.Offset > l.Segments[len(l.Segments)-1].Base {
			end = name.Offset
		}
	}
	return end
}

// Open opens a segment's .log, and any of OffsetIndex and TimeIndex. Its scans
// read on after bad sectors and judge epochs against the rest of the partition,
// and Stretch.Tail can judge its tail.
func (l *Log) Open(s logdir.Segment, indexes ...logdir.Kind) (*logdir.OpenSegment, error) {
	return l.opened(l.Partition.Open, s, indexes)
}

// OpenSettled is Open, but of a segment that a broker is writing it shows only what is there by now.
func (l *Log) OpenSettled(s logdir.Segment, indexes ...logdir.Kind) (*logdir.OpenSegment, error) {
	if !l.Dir.running {
		return l.Open(s, indexes...)
	}
	return l.opened(l.Partition.OpenSettled, s, indexes)
}

type opener func(logdir.Segment, ...logdir.Kind) (*logdir.OpenSegment, error)

func (l *Log) opened(open opener, s logdir.Segment, indexes []logdir.Kind) (*logdir.OpenSegment, error) {
	files, err := open(s, indexes...)
	if err == nil {
		files.Segment = l.Segment(s, files.Log, files.Size)
	}
	return files, err
}

// Segment is Open for a .log that the caller has opened. A file that is not
// among the Segments, such as a .deleted one, is judged by itself.
func (l *Log) Segment(s logdir.Segment, file io.ReaderAt, size int64) segment.Segment {
	described := segment.Segment{Log: file, Size: size, Base: s.Base, NextBase: s.NextBase, Salvage: true}
	at, found := slices.BinarySearchFunc(l.Segments, s.Base, func(s logdir.Segment, base int64) int { return cmp.Compare(s.Base, base) })
	if !found || l.Segments[at].Leftover != s.Leftover {
		return described
	}
	// A running broker's checkpoints lag behind a truncation.
	if described.NextBase = l.Segments[at].NextBase; described.NextBase == 0 && !l.Dir.running {
		described.End = l.Acknowledged
	}
	described.Evidence = &segment.Evidence{
		Running: l.Dir.running, LeftOpen: l.LeftOpen(), KeepDoubtful: l.KeepDoubtful,
		Preallocated: func() bool { return l.Settings().mayPreallocate(size) },
		EpochAt:      l.storedEpoch,
		EpochBefore:  func() int32 { return l.epochBefore(at) },
		EpochAfter:   func() int32 { return l.epochAfter(at) },
		Indexes:      func(use func(offsets, times *index.File)) { l.lendIndexes(s, use) },
	}
	return described
}

func (l *Log) lendIndexes(s logdir.Segment, use func(offsets, times *index.File)) {
	if s.Leftover == "" && l.AwaitsSwap(s.Base) { // they may be the old segment's
		return
	}
	if files, err := l.Partition.Open(s, logdir.OffsetIndex, logdir.TimeIndex); err == nil {
		defer files.Close()
		use(files.Offsets, files.Times)
	}
}

func (l *Log) storedEpoch(offset int64) int32 {
	epochs, _ := l.Epochs() // whether the file is sound is for verify to say
	return epochs.At(offset)
}

func (l *Log) epochBefore(at int) int32 {
	last, _ := l.lastBatch(l.Segments[:at], l.Segments[at].Base, l.openAlone) // that segment's own scan reports the error
	return last.epoch
}

// openAlone opens a segment to be judged by its own bytes.
func (l *Log) openAlone(s logdir.Segment, indexes ...logdir.Kind) (*logdir.OpenSegment, error) {
	files, err := l.Partition.Open(s, indexes...)
	if err == nil {
		files.Salvage = true
	}
	return files, err
}

func (l *Log) epochAfter(at int) int32 {
	if at+1 == len(l.Segments) {
		return -1
	}
	return l.FirstEpoch(l.Segments[at+1])
}

// Search starts lookups by offset, time and position. The finder gives their limit, and hears of bad indexes.
func (l *Log) Search(finder *logdir.Finder) (*logdir.Search, error) {
	if err := l.Dir.Offsets(logdir.LogStartFile).Failure(); err != nil {
		return nil, err
	}
	return finder.Among(l.Partition.Partition, l.Segments, l.Start, l.OpenSettled), nil
}
