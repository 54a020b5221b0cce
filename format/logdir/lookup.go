package logdir

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"slices"
	"sort"
	"sync"

	"kafsck/format/batch"
	"kafsck/format/segment"
	"kafsck/format/state"
)

// maxOpenSegments keeps a Search far below the usual limit of 1,024 open files.
const maxOpenSegments = 64

// Finder opens partitions for lookups, and reads each checkpoint once for all
// of them. It is safe for concurrent use if Warn is.
type Finder struct {
	// Warn, if set, hears once of each index or checkpoint that cannot be trusted.
	Warn func(error)
	// MaxBatchBytes caps a batch that must be decoded. Zero means batch.DefaultLimit.
	MaxBatchBytes int64

	mu          sync.Mutex
	checkpoints map[string]checkpointed
}

type checkpointed struct {
	offsets map[state.PartitionOffset]int64 // the keys have no Offset
	err     error
}

// Checkpointed returns a partition's offset in one of its directory's
// checkpoints, or -1 if it has none. A malformed file is only a warning.
func (f *Finder) Checkpointed(p *Partition, name string) (int64, error) {
	// An entry of that name belongs to the folder that took a retired one's place.
	if p.Dir.Bare || p.Suffix == DeleteFolder || p.Suffix == StrayFolder {
		return -1, nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	file, ok := f.checkpoints[p.Dir.File(name)]
	if !ok {
		if file = f.readCheckpoint(p.Dir, name); f.checkpoints == nil {
			f.checkpoints = map[string]checkpointed{}
		}
		f.checkpoints[p.Dir.File(name)] = file
	}
	if offset, ok := file.offsets[state.PartitionOffset{Topic: p.Topic, Partition: p.Number}]; ok {
		return offset, nil
	}
	return -1, file.err
}

// Acknowledged is the highest log end that the checkpoints or the last producer
// snapshot name, for the active segment's End. It is 0 beside a running broker.
func (f *Finder) Acknowledged(p *Partition, l *Listing) (int64, error) {
	if p.Dir.Running() {
		return 0, nil
	}
	recovered, recoveredErr := f.Checkpointed(p, RecoveryPointFile)
	mark, markErr := f.Checkpointed(p, HighWatermarkFile)
	end := max(recovered, mark, 0)
	for _, name := range l.Files {
		if name.Kind == Snapshot && name.Leftover == "" {
			end = max(end, name.Offset)
		}
	}
	return end, errors.Join(recoveredErr, markErr)
}

func (f *Finder) readCheckpoint(d *Dir, name string) checkpointed {
	checkpoint, err := d.Checkpoint(name)
	if _, malformed := errors.AsType[*state.Error](err); malformed {
		f.warn(fmt.Errorf("%s: %w; going by the lines that still read", d.File(name), err))
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return checkpointed{err: err}
	}
	offsets := make(map[state.PartitionOffset]int64, len(checkpoint.Entries))
	for _, e := range checkpoint.Entries {
		offsets[state.PartitionOffset{Topic: e.Topic, Partition: e.Partition}] = e.Offset
	}
	return checkpointed{offsets: offsets}
}

func (f *Finder) warn(err error) {
	if f.Warn != nil {
		f.Warn(err)
	}
}

// Search answers questions about one partition. It keeps files open and
// remembers what it has read, and is for one goroutine.
type Search struct {
	finder      *Finder
	partition   *Partition
	openSegment func(Segment, ...Kind) (*OpenSegment, error)
	segments    []Segment
	// The segments that are asked about, as bounds in segments.
	from, to int
	logStart int64

	decoder batch.Decoder
	visited map[int]*visited
	open    []*visited
	logEnd  int64    // -1 until it is known
	beyond  int64    // an offset that was found to be past the end
	recent  answered // the last answer by offset
	met     []metDamage
}

// visited is what outlasts a segment's open files.
type visited struct {
	Segment
	seeker segment.Seeker
	files  *OpenSegment
	warned map[Kind]bool
	// maxTime bounds the segment's timestamps.
	maxTime int64
}

// Open starts a Search of the segments in a partition's folder, without regard
// to leftovers. Package broker searches the log as a broker would load it.
func (f *Finder) Open(p *Partition) (*Search, error) {
	logStart, err := f.Checkpointed(p, LogStartFile)
	if err != nil {
		return nil, err
	}
	listing, err := p.List()
	if err != nil {
		return nil, err
	}
	return f.Among(p, listing.Segments, logStart, func(s Segment, indexes ...Kind) (*OpenSegment, error) {
		var end int64
		if s.NextBase == 0 && s.Leftover == "" {
			if end, err = f.Acknowledged(p, listing); err != nil {
				return nil, err
			}
		}
		open, err := p.OpenSettled(s, indexes...)
		if err == nil {
			open.End = end
			open.Evidence = &segment.Evidence{Running: p.Dir.Running(), LeftOpen: true, Preallocated: func() bool { return true }}
		}
		return open, err
	}), nil
}

// Among starts a Search of the given segments, which it opens with the given function.
func (f *Finder) Among(p *Partition, segments []Segment, logStart int64, open func(Segment, ...Kind) (*OpenSegment, error)) *Search {
	return &Search{
		finder: f, partition: p, openSegment: open, segments: segments, to: len(segments), logStart: max(logStart, 0),
		decoder: batch.Decoder{Limit: f.MaxBatchBytes}, visited: map[int]*visited{}, logEnd: -1, beyond: math.MaxInt64,
	}
}

// Narrow limits the questions to the segment that a file belongs to. One that
// is no part of the log, such as a leftover, is taken by itself. Call it before any question.
func (s *Search) Narrow(name Name) error {
	named := Segment{Base: name.Offset, Leftover: name.Leftover}
	i := slices.IndexFunc(s.segments, func(s Segment) bool { return s.Name(Log) == named.Name(Log) })
	if i < 0 && name.Leftover == "" && !exists(s.partition.Dir.FS, s.partition.File(named.Name(Log))) {
		return fmt.Errorf("%s: there is no %s beside it", s.partition.File(name), named.Name(Log))
	}
	if i < 0 {
		s.segments, s.logStart, i = []Segment{named}, 0, 0
	}
	s.from, s.to = i, i+1
	return nil
}

// Segments are the segments that the questions are about.
func (s *Search) Segments() []Segment { return s.segments[s.from:s.to] }

// Close closes the files.
func (s *Search) Close() {
	for _, v := range s.open {
		v.files.Close()
		v.files = nil
	}
	s.open = nil
}

// Range returns the first offset that a consumer may ask for, and the offset
// after the last good batch. After Narrow, they are the segment's part of that.
func (s *Search) Range() (start, end int64, err error) {
	if start = s.start(); s.to < len(s.segments) {
		return start, max(start, s.segments[s.to].Base), nil
	}
	if s.logEnd < 0 && len(s.segments) > 0 {
		_, err = s.scanToOffset(len(s.segments)-1, math.MaxInt64)
	}
	return start, max(start, s.logEnd), err
}

func (s *Search) start() int64 {
	if len(s.segments) == 0 {
		return s.logStart
	}
	return max(s.logStart, s.segments[s.from].Base)
}

// floor is the last segment whose base is at or below an offset.
func (s *Search) floor(offset int64) int {
	return sort.Search(len(s.segments), func(i int) bool { return s.segments[i].Base > offset }) - 1
}

// visit opens a segment, unless it is still open.
func (s *Search) visit(i int) (*visited, error) {
	v := s.visited[i]
	if v == nil {
		v = &visited{Segment: s.segments[i], maxTime: math.MaxInt64}
		s.visited[i] = v
	}
	if v.files != nil {
		return v, nil
	}
	if len(s.open) == maxOpenSegments {
		s.open[0].files.Close()
		s.open[0].files, s.open = nil, s.open[1:]
	}
	var err error
	if v.files, err = s.openSegment(v.Segment, OffsetIndex, TimeIndex); err != nil {
		return nil, err
	}
	s.open = append(s.open, v)
	v.seeker.Segment, v.seeker.Offsets, v.seeker.Times = v.files.Segment, v.files.Offsets, v.files.Times
	return v, nil
}

// finish closes a cursor, warns of an .index that let it down, and returns its error.
func (s *Search) finish(v *visited, c *segment.Cursor) error {
	defer c.Close()
	if c.Err() != nil {
		return fmt.Errorf("%s: %w", v.files.Path, c.Err())
	}
	if v.seeker.Offsets == nil {
		s.distrust(v, OffsetIndex, v.absence())
	} else {
		s.distrust(v, OffsetIndex, cmp.Or(v.seeker.Offsets.Err(), c.ByOffset.Wrong))
	}
	return nil
}

// absence says why an index is not open. An empty log needs none.
func (v *visited) absence() error {
	if v.seeker.Size == 0 {
		return nil
	}
	return cmp.Or(v.files.IndexErr, errors.New("the file is missing"))
}

func (s *Search) distrust(v *visited, kind Kind, why error) {
	if why == nil || v.warned[kind] {
		return
	}
	if v.warned == nil {
		v.warned = map[Kind]bool{}
	}
	v.warned[kind] = true
	s.finder.warn(fmt.Errorf("%s: %w; scanning the log without this index, which is slower", s.partition.File(v.Name(kind)), why))
}
