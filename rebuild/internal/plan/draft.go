package plan

import (
	"errors"
	"path/filepath"
	"slices"

	"kafsck/format/broker"
	"kafsck/format/logdir"
	"kafsck/format/remote"
	"kafsck/rebuild/internal/overlay"
	"kafsck/verify"
)

// Dir is the draft of a log directory, or of a partition that lies in none.
type Dir struct {
	// View shows the directory as it is on disk.
	View *broker.Dir
	// Leftovers settles an interrupted compaction, and Changes lies over it.
	Leftovers, Changes *overlay.Overlay
	// Steps and Findings are about the directory's own files.
	Steps
	Findings   []*verify.Finding
	Partitions []*Partition
	// IsCopy is set for a copy that still shows the bad sectors of its source.
	IsCopy bool

	remote func() *remote.Catalog
}

// NewDir starts a draft without changes. The catalog is asked for only where it matters.
func NewDir(view *broker.Dir, accepted []Risk, catalog func() *remote.Catalog) *Dir {
	d := &Dir{View: view, Leftovers: overlay.New(view.FS), Steps: Steps{accepted: accepted}, remote: catalog}
	d.Changes = overlay.New(d.Leftovers)
	return d
}

// AddPartition starts the draft of a partition that has been verified.
func (d *Dir) AddPartition(log *verify.Log, findings []*verify.Finding) {
	d.Partitions = append(d.Partitions, &Partition{
		Partition: log.Partition, Draft: d, Log: log, Findings: findings, Steps: Steps{accepted: d.accepted, partition: log.Partition},
	})
}

// Drafted selects some partitions, each in whole, as the steps so far will leave them.
func (d *Dir) Drafted(partitions ...*Partition) *logdir.Dir {
	selection := *d.View.Dir
	selection.Partitions = make([]*logdir.Partition, len(partitions))
	for i, p := range partitions {
		selection.Partitions[i] = p.Partition
	}
	drafted := selection.Through(d.Changes)
	for _, p := range drafted.Partitions {
		p.Only = nil
	}
	return drafted
}

// Rewrite gives the step's file new content, if the step is taken.
func (d *Dir) Rewrite(s *Step, data []byte) error {
	if !s.Taken {
		return nil
	}
	return d.Changes.Write(s.Path, overlay.Literal(data))
}

// Remove removes the step's file, if the step is taken.
func (d *Dir) Remove(s *Step) error {
	if !s.Taken {
		return nil
	}
	return d.Changes.Remove(s.Path)
}

// Partition is the draft of a partition.
type Partition struct {
	// Partition is the folder as it was selected, and as it is on disk.
	*logdir.Partition
	Draft *Dir
	Steps
	// Log and Findings are from the latest reading of the draft.
	Log      *verify.Log
	Findings []*verify.Finding

	moved     map[int64]bool
	unsettled []Unsettled
}

// View shows the whole partition as the steps so far will leave it.
func (p *Partition) View() *broker.Partition {
	drafted := p.Draft.Drafted(p)
	return p.Draft.View.Narrow(drafted).Partition(drafted.Partitions[0])
}

// Abandon drops all that was planned for the partition.
func (p *Partition) Abandon() {
	p.Draft.Leftovers.Forget(p.Path)
	p.Draft.Changes.Forget(p.Path)
	p.All, p.Findings = nil, nil
}

// Found lists the findings of some codes, notes included.
func (p *Partition) Found(codes ...verify.Code) []*verify.Finding {
	return slices.DeleteFunc(slices.Clone(p.Findings), func(f *verify.Finding) bool { return !slices.Contains(codes, f.Code) })
}

// MarkMoved records that a segment's batches have moved, so that it needs new indexes.
func (p *Partition) MarkMoved(base int64) {
	if p.moved == nil {
		p.moved = map[int64]bool{}
	}
	p.moved[base] = true
}

// Moved reports whether a segment's batches have moved.
func (p *Partition) Moved(base int64) bool { return p.moved[base] }

// AnyMoved reports whether those of any segment have.
func (p *Partition) AnyMoved() bool { return len(p.moved) > 0 }

// RemoveSegment takes the .log first: indexes without it are harmless, but it
// without its .index would be recovered, and so truncated.
func (p *Partition) RemoveSegment(from *overlay.Overlay, base int64) (err error) {
	for _, kind := range logdir.SegmentKinds() {
		err = errors.Join(err, from.Remove(p.File(logdir.Name{Offset: base, Kind: kind})))
	}
	return err
}

// OffsetInName is the number that a file is named after, or 0.
func OffsetInName(path string) int64 {
	name, _ := logdir.ParseName(filepath.Base(path))
	return name.Offset
}

// IsAlarm reports a finding that is more than a note.
func IsAlarm(f *verify.Finding) bool { return f.Severity != verify.Note }
