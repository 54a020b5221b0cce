package rebuild

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"kafsck/format/logdir"
	"kafsck/rebuild/internal/durable"
	"kafsck/rebuild/internal/journal"
	"kafsck/verify"
)

// IndexOptions are the options of Indexes.
type IndexOptions struct {
	// Read says how the directories are read. Its OnIndex is not used.
	Read verify.Options
	// All also rewrites the sound indexes that differ from what recovery would write.
	All    bool
	DryRun bool
	// OnRewrite is told of each file once it is in place, or would be.
	OnRewrite func(Rewrite)

	disk durable.Disk
}

// Rewrite is one index file.
type Rewrite struct {
	Partition *logdir.Partition
	Path      string
	// Reason is "" for a sound index.
	Reason verify.Code
	// Removed is set for a .txnindex of a segment in which nothing was aborted.
	Removed bool
	Size    int64
	// Interval and IntervalFrom are as in verify.Index.
	Interval     int64
	IntervalFrom string
}

// Result is how a command that writes ended.
type Result struct {
	// Left is the state of the files at the end, with everything that failed.
	Left *verify.Report
	// OwnersLost counts the files that were written without their proper owner.
	OwnersLost int
}

// Indexes rewrites the indexes that are missing, unsound or left untrimmed by a
// crash, byte for byte as Kafka's recovery would. It never changes a .log.
func Indexes(ctx context.Context, dirs []*logdir.Dir, options IndexOptions) (*Result, error) {
	r := &indexRun{IndexOptions: options, Writer: newWriter(ctx, dirs, options.disk), done: map[string]bool{}, touched: map[string]bool{}}
	roots := journal.RootsOf(dirs, !options.DryRun)
	if !options.DryRun {
		unlock, err := journal.Lock(r.Writer, roots)
		if err != nil {
			return nil, err
		}
		defer unlock()
		if at := slices.IndexFunc(roots, func(h repairRoot) bool { return h.Unfinished(r.Writer) }); at >= 0 {
			return nil, fmt.Errorf("%s: a repair or an undo was interrupted here; run that command again first", roots[at].Path)
		}
	}
	read := options.Read
	read.OnIndex = r.take
	report, err := verify.RunContext(ctx, dirsOf(roots), read)
	if r.placeStaged(); err != nil {
		return nil, err
	}
	if !options.DryRun {
		r.update(report, roots)
	}
	report.Failures = append(report.Failures, r.failures...)
	return &Result{Left: report, OwnersLost: r.OwnersLost}, nil
}

type indexRun struct {
	IndexOptions
	*durable.Writer

	// The partition whose indexes are coming in.
	current    *logdir.Partition
	staged     []stagedIndex
	failedHere bool

	done, touched map[string]bool
	failures      []error
}

type stagedIndex struct {
	Rewrite
	kind logdir.Kind
	temp string
}

func (r *indexRun) take(built verify.Index) {
	if built.Partition != r.current {
		r.placeStaged()
		r.current = built.Partition
	}
	if built.Reason == "" && !r.All {
		return
	}
	fsys, path := built.Partition.Dir.FS, built.Partition.File(built.Name)
	s := stagedIndex{kind: built.Name.Kind, Rewrite: Rewrite{
		Partition: built.Partition, Path: path, Reason: built.Reason, Size: int64(len(built.Content)),
		Removed: standsForNoFile(built), Interval: built.Interval, IntervalFrom: built.IntervalFrom,
	}}
	same, err := alreadyOnDisk(fsys, built)
	if err == nil && !same && !s.Removed && !r.DryRun {
		var attrs durable.Attrs
		if attrs, err = durable.InheritedAttrs(fsys, path); err == nil {
			s.temp, err = r.Stage(path, attrs, bytes.NewReader(built.Content))
		}
	}
	if !r.fail(err) && !same {
		r.staged = append(r.staged, s)
	}
}

func standsForNoFile(built verify.Index) bool {
	return built.Name.Kind == logdir.TxnIndex && len(built.Content) == 0
}

func alreadyOnDisk(fsys logdir.FS, built verify.Index) (bool, error) {
	path := built.Partition.File(built.Name)
	info, err := fsys.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return standsForNoFile(built), nil
	}
	if err != nil || info.Size() != int64(len(built.Content)) {
		return false, err
	}
	stored, err := logdir.ReadFile(fsys, path)
	return bytes.Equal(stored, built.Content), err
}

// placeStaged puts each .index in last. While that is missing, a broker that
// starts after a crash of ours rebuilds all three itself.
func (r *indexRun) placeStaged() {
	for _, offsets := range []bool{false, true} {
		var placed []Rewrite
		for _, s := range r.staged {
			if (s.kind == logdir.OffsetIndex) == offsets && r.placeOne(s, offsets && r.failedHere) {
				placed = append(placed, s.Rewrite)
			}
		}
		if len(placed) > 0 && !r.DryRun {
			r.fail(r.Disk.SyncFolder(placed[0].Partition.Path))
		}
		for _, rewrite := range placed {
			r.done[rewrite.Path], r.touched[rewrite.Partition.Path] = true, true
			if r.OnRewrite != nil {
				r.OnRewrite(rewrite)
			}
		}
	}
	r.staged, r.failedHere = r.staged[:0], false
}

func (r *indexRun) placeOne(s stagedIndex, abandon bool) bool {
	switch {
	case r.DryRun:
		return true
	case abandon:
		r.fail(r.Delete(s.temp))
		return false
	case s.Removed:
		return !r.fail(r.Disk.Remove(s.Path))
	}
	return !r.fail(r.Place(s.temp, s.Path))
}

func (r *indexRun) fail(err error) bool {
	if err != nil {
		r.failures, r.failedHere = append(r.failures, err), true
	}
	return err != nil
}

// update takes the rebuilt files out of the report. Where damage is left beside
// them, the partition is read again, since its forecast rests on its indexes.
func (r *indexRun) update(report *verify.Report, roots []repairRoot) {
	report.Findings = slices.DeleteFunc(report.Findings, func(f *verify.Finding) bool { return r.done[f.Path] && f.Code != verify.NotWritable })
	stale := map[string]bool{}
	for _, f := range report.Findings {
		if f.Partition != nil && r.touched[f.Partition.Path] && (f.Severity != verify.Note || r.OwnersLost > 0) {
			stale[f.Partition.Path] = true
		}
	}
	var dirs []staleDir
	for _, root := range roots {
		dirs = append(dirs, staleDir{root.Dir, stale})
	}
	refresh(report, dirs, r.Read)
}
