package logdir

import (
	"slices"

	"kafsck/format/index"
	"kafsck/format/segment"
)

// OpenSettled is Open, but of a segment that a broker is writing it shows only
// what is there by now. Preallocated files fill up without growing, so their
// sizes do not fix that. Such a segment's .index is always opened.
func (p *Partition) OpenSettled(s Segment, indexes ...Kind) (*OpenSegment, error) {
	if s.NextBase != 0 || !p.Dir.Running() {
		return p.Open(s, indexes...)
	}
	if !slices.Contains(indexes, OffsetIndex) {
		indexes = append(indexes, OffsetIndex)
	}
	open, err := p.Open(s, indexes...)
	if err != nil {
		return nil, err
	}
	// A broker writes the log first, so entries counted now lie within the size taken after.
	for _, file := range [...]*index.File{open.Times, open.Offsets} {
		if file != nil {
			file.Len()
		}
	}
	if info, err := p.Dir.FS.Stat(open.Path); err == nil && info.Size() > open.Size {
		open.Size = info.Size()
	}
	// Written gives up where a write overtakes it.
	const tries = 5
	for try, size := 0, open.Size; try < tries && open.Size == size; try++ {
		open.Size = (&segment.Seeker{Segment: open.Segment, Offsets: open.Offsets}).Written()
	}
	return open, nil
}
