package rebuild

import (
	"bytes"
	"errors"
	"sync"

	"kafsck/format/broker"
	"kafsck/format/index"
	"kafsck/format/logdir"
	"kafsck/format/segment"
	"kafsck/rebuild/internal/logfix"
	"kafsck/rebuild/internal/overlay"
	"kafsck/rebuild/internal/plan"
	"kafsck/verify"
)

// wantedIndex is an index that a partition needs anew. Without content, the file is to go.
type wantedIndex struct {
	name    logdir.Name
	content overlay.Content
}

// planIndexes reads the drafted logs once more, which also renews the findings for the state files.
func (p *planner) planIndexes() {
	byPath, wanted, failed := map[string]*plan.Partition{}, map[*plan.Partition][]wantedIndex{}, map[*plan.Partition]error{}
	for _, each := range p.work {
		byPath[each.Path] = each
	}
	read, store := p.read, &indexStore{}
	read.Deep = false
	read.OnIndex = func(built verify.Index) {
		each := byPath[built.Partition.Path]
		needed, err := needsIndex(each, built)
		if failed[each] = errors.Join(failed[each], err); needed {
			wanted[each] = append(wanted[each], wantedIndex{built.Name, store.hold(built, each.View)})
		}
	}
	p.reread(p.work, read)
	p.each(func(each *plan.Partition) error { return errors.Join(failed[each], addIndexSteps(each, wanted[each])) })
}

func needsIndex(p *plan.Partition, built verify.Index) (bool, error) {
	base, unsound := built.Name.Offset, built.Reason != ""
	if !unsound && !p.Moved(base) || !p.Selects(base) || p.IsEvidence(built.Name, unsound) {
		return false, nil
	}
	same, err := alreadyOnDisk(p.Draft.Changes, built)
	return !same, err
}

// addIndexSteps puts each .index last, as Indexes does.
func addIndexSteps(p *plan.Partition, indexes []wantedIndex) (err error) {
	for _, offsets := range []bool{false, true} {
		for _, wanted := range indexes {
			switch path := p.File(wanted.name); {
			case (wanted.name.Kind == logdir.OffsetIndex) != offsets:
			case wanted.content == nil:
				err = errors.Join(err, p.Draft.Remove(p.Add(plan.RemoveFile, path, "delete it: nothing in the segment was aborted")))
			default:
				p.Add(plan.RebuildIndex, path, "write it anew from the log")
				err = errors.Join(err, p.Draft.Changes.Write(path, wanted.content))
			}
		}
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

func (s *indexStore) hold(built verify.Index, view func() *broker.Partition) overlay.Content {
	const most = 24 << 20
	if standsForNoFile(built) {
		return nil
	}
	if s.held += len(built.Content); s.held <= most || built.Name.Kind == logdir.TxnIndex {
		return overlay.Literal(built.Content)
	}
	return overlay.Range(&lazyIndex{s, view, built.Name, built.Interval}, 0, int64(len(built.Content)))
}

type lazyIndex struct {
	store    *indexStore
	view     func() *broker.Partition
	name     logdir.Name
	interval int64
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
	log, err := l.view().Load()
	if err != nil {
		return nil, err
	}
	builder := index.NewBuilder(l.name.Offset, l.interval)
	err = logfix.Scan(log, logdir.Segment{Base: l.name.Offset}, func(s *segment.Scanner) error {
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
