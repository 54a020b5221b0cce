package rebuild

import (
	"bytes"
	"errors"
	"slices"
	"sync"

	"kafsck/format/index"
	"kafsck/format/logdir"
	"kafsck/rebuild/internal/overlay"
	"kafsck/verify"
)

// planIndexes reads the drafted logs once more, which also renews the findings
// for the state files. Each .index comes last, as in Indexes.
func (p *partitionPlan) planIndexes() (err error) {
	var wanted []func() error
	read := p.Read
	read.Deep = false
	read.OnIndex = func(built verify.Index) {
		base, path := built.Name.Offset, p.partition.File(built.Name)
		if built.Reason == "" && !p.resized[base] || !p.partition.Selects(base) || p.isEvidence(path, built.Reason != "") {
			return
		}
		same, sameErr := alreadyOnDisk(p.changes, built)
		if err = errors.Join(err, sameErr); same {
			return
		}
		plan := func() error {
			p.step(removeFile, path, "delete it: nothing in the segment was aborted")
			return p.changes.Remove(path)
		}
		if size := int64(len(built.Content)); !standsForNoFile(built) {
			content := p.indexes.hold(built)
			plan = func() error {
				p.step(rebuildIndex, path, "write it anew from the log").DiskBytes += 2 * size
				return p.changes.Write(path, content)
			}
		}
		if built.Name.Kind == logdir.OffsetIndex {
			wanted = append(wanted, plan)
		} else {
			wanted = slices.Insert(wanted, 0, plan)
		}
	}
	if rereadErr := p.reread(read); rereadErr != nil {
		return rereadErr
	}
	for _, plan := range wanted {
		err = errors.Join(err, plan())
	}
	return err
}

// indexStore keeps a plan's new indexes in memory up to a bound, and builds the
// rest again when they are read: those of a terabyte take gigabytes.
type indexStore struct {
	held int

	mu     sync.Mutex
	latest *lazyIndex
	built  []byte
}

func (s *indexStore) hold(built verify.Index) overlay.Content {
	const most = 24 << 20
	if s.held += len(built.Content); s.held <= most || built.Name.Kind == logdir.TxnIndex {
		return overlay.Literal(built.Content)
	}
	return overlay.Range(&lazyIndex{s, built.Partition, built.Name, built.Interval}, 0, int64(len(built.Content)))
}

type lazyIndex struct {
	store     *indexStore
	partition *logdir.Partition
	name      logdir.Name
	interval  int64
}

func (l *lazyIndex) ReadAt(into []byte, at int64) (n int, err error) {
	s := l.store
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.latest != l {
		if s.built, err = l.build(); err != nil {
			s.latest = nil
			return 0, err
		}
		s.latest = l
	}
	return bytes.NewReader(s.built).ReadAt(into, at)
}

func (l *lazyIndex) build() ([]byte, error) {
	listing, err := l.partition.List()
	if err != nil {
		return nil, err
	}
	segment := logdir.Segment{Base: l.name.Offset}
	if at := slices.IndexFunc(listing.Segments, func(s logdir.Segment) bool { return s.Base == segment.Base }); at >= 0 {
		segment = listing.Segments[at]
	}
	builder := index.NewBuilder(segment.Base, l.interval)
	err = scan(l.partition, segment, 0, func(s *scanner) error {
		if s.Readable() {
			builder.Add(s.Position, s.Batch.LastOffset(), s.Batch.MaxTimestamp())
		}
		return nil
	})
	offsets, times := builder.Finish()
	if l.name.Kind == logdir.TimeIndex {
		return times, err
	}
	return offsets, err
}
