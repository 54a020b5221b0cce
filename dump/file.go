package dump

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"kafsck/format/logdir"
)

const bootstrapSnapshot = "bootstrap.checkpoint"

// file is a file to dump. Without a path it stands for a note, an error or
// the start of a partition.
type file struct {
	path      string      // as it is printed and opened
	stem      string      // the path up to the first dot of the name
	kind      logdir.Kind // empty if unknown
	leftover  string
	base      int64
	heading   string // Kafka's line about a log's name
	stateName string // which stateFile it is

	folder  *folder // nil outside a partition
	segment bool    // it is a file of one of the folder's segments
	next    int64   // the base of the segment after it, or 0
	listed  bool    // it was found in a folder, not named
	note    string
	err     error
}

func (f *file) known() bool { return f.kind != "" || f.path == "" || f.err != nil }

func (f *file) holdsBatches() bool { return f.kind == logdir.Log || f.kind == logdir.KRaftSnapshot }

// ignoredByKafka reports a file that kafsck can print, and Kafka's tool cannot.
func (f *file) ignoredByKafka() bool { return !f.listed && (f.leftover != "" || f.stateName != "") }

func (f *file) whyIgnored() string {
	if f.ignoredByKafka() && parseFile(f.path).kind != "" {
		return ", as Kafka's tool does; name it alone, or without --files, to dump it"
	}
	return ""
}

// sibling is the path of another file of the same segment.
func (f *file) sibling(kind logdir.Kind) string { return f.stem + string(kind) + f.leftover }

// closed reports whether a later segment shows that nothing more was to be written.
func (f *file) closed() bool { return f.next != 0 || f.kind == logdir.KRaftSnapshot }

// stoppedCleanly reports a file of a segment that a broker closed when it shut down.
func (f *file) stoppedCleanly() bool {
	return f.segment && !f.folder.LeftOpen()
}

// beingWritten reports a file of a running broker's active segment.
func (f *file) beingWritten() bool { return !f.closed() && f.folder != nil && f.folder.Dir.Running() }

var (
	repeatedSlashes = regexp.MustCompile(`//+`)
	snapshotName    = regexp.MustCompile(`^([0-9]{20}).([0-9]{10})`)
	kinds           = []logdir.Kind{logdir.Log, logdir.OffsetIndex, logdir.TimeIndex, logdir.TxnIndex, logdir.Snapshot, logdir.KRaftSnapshot}
)

// parseFile reads a name as loosely as Kafka's tool does: 5.copy.log is a log from offset 5.
func parseFile(path string) *file {
	f, name := &file{path: path}, filepath.Base(path)
	first, _, _ := strings.Cut(name, ".")
	if isStateFile(name) {
		f.kind, f.stateName = stateFile, name
		return f
	}
	f.stem = strings.TrimSuffix(path, name) + first
	if ext := filepath.Ext(name); ext == logdir.Deleted || ext == logdir.Cleaned || ext == logdir.Swap {
		name, f.leftover = strings.TrimSuffix(name, ext), ext
	}
	if kind := logdir.Kind(filepath.Ext(name)); slices.Contains(kinds, kind) {
		f.kind = kind
	}
	switch f.kind {
	case "", logdir.Snapshot:
	case logdir.KRaftSnapshot:
		f.heading, f.err = snapshotHeading(path, name)
	default:
		var err error
		if f.base, err = strconv.ParseInt(first, 10, 64); err != nil || f.base < 0 {
			f.err = fmt.Errorf("%s: the name must give the segment's base offset before its first dot, as in 00000000000000000000%s", path, f.kind)
		}
		f.heading = fmt.Sprintf("Log starting offset: %d", f.base)
	}
	return f
}

func snapshotHeading(path, name string) (string, error) {
	if name == bootstrapSnapshot {
		return "KRaft bootstrap snapshot", nil
	}
	if parts := snapshotName.FindStringSubmatch(name); parts != nil {
		end, endErr := strconv.ParseInt(parts[1], 10, 64)
		epoch, epochErr := strconv.ParseInt(parts[2], 10, 32)
		if endErr == nil && epochErr == nil {
			return fmt.Sprintf("Snapshot end offset: %d, epoch: %d", end, epoch), nil
		}
	}
	return "", fmt.Errorf("%s: a KRaft snapshot must be named %s, or like 00000000000000000000-0000000000.checkpoint", path, bootstrapSnapshot)
}

// logSize ignores errors, which the dump itself will meet and report.
func logSize(fsys logdir.FS, files []*file) (total int64) {
	for _, f := range files {
		path := f.path
		if f.kind == logdir.OffsetIndex || f.kind == logdir.TimeIndex {
			path = f.sibling(logdir.Log)
		}
		if info, err := fsys.Stat(path); err == nil && info.Mode()&os.ModeType == 0 {
			total += info.Size()
		}
	}
	return total
}

// leaveOutSegments reports whether the files are less than all the logs of their partitions.
func leaveOutSegments(files []*file) bool {
	taken := map[*folder]map[int64]bool{}
	for _, f := range files {
		if f.folder == nil {
			if f.path != "" && f.kind != "" {
				return true
			}
			continue
		}
		if taken[f.folder] == nil {
			taken[f.folder] = map[int64]bool{}
		}
		if f.segment && f.kind == logdir.Log {
			taken[f.folder][f.base] = true
		}
	}
	for folder, bases := range taken {
		if len(bases) < len(folder.Segments) {
			return true
		}
	}
	return false
}
