// Package startup makes the checks that a node makes before it serves any
// partition: of its identity, its metadata log, its quorum and its disks.
package startup

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"kafsck/format/broker"
	"kafsck/format/logdir"
	"kafsck/format/state"
	"kafsck/verify/internal/forecast"
)

// Code is a code of package verify, whose table has a row for each.
type Code string

// Fault is a check that fails, or that could not be made.
type Fault struct {
	Code          Code
	Dir           *logdir.Dir
	Path, Message string
	// Advice replaces that of the code's row.
	Advice string
	// ByHand is set where the command in that row cannot help.
	ByHand bool
	// FailsDisk is set where only this log directory fails, though the code's row says otherwise.
	FailsDisk bool
	Traits    forecast.Trait
	// Note is set where it is no cause for alarm.
	Note bool
	Line int
	// Err is an I/O error. Only Dir is set beside it.
	Err error
}

// Faults collects what the checks find.
type Faults []*Fault

func (f *Faults) add(code Code, dir *logdir.Dir, path, format string, args ...any) *Fault {
	fault := &Fault{Code: code, Dir: dir, Path: path, Message: fmt.Sprintf(format, args...)}
	*f = append(*f, fault)
	return fault
}

func (f *Faults) fail(dir *logdir.Dir, err error) {
	if err != nil {
		*f = append(*f, &Fault{Dir: dir, Err: err})
	}
}

// rejected adds a file that a broker would not accept, or else the I/O error, and then returns nil.
func (f *Faults) rejected(code Code, dir *logdir.Dir, path string, err error) *Fault {
	bad, ok := errors.AsType[*state.Error](err)
	if !ok {
		f.fail(dir, err)
		return nil
	}
	fault := f.add(code, dir, path, "%v", bad)
	fault.Line = bad.Line
	return fault
}

// Mode is how a node keeps its cluster's metadata.
type Mode uint8

// The modes.
const (
	Unknown Mode = iota
	KRaft
	ZooKeeper
)

// ModeOf goes by server.properties, and else by the files. A migration from
// ZooKeeper leaves version=0 in meta.properties, but adds a directory id.
func ModeOf(n *broker.Node) Mode {
	switch mode := configuredMode(n); {
	case mode != Unknown:
		return mode
	case n.MetadataLog() != nil, n.Identity != nil && (n.Identity.Version > 0 || n.Identity.DirectoryID != ""):
		return KRaft
	case n.Identity != nil:
		return ZooKeeper
	}
	return Unknown
}

func configuredMode(n *broker.Node) Mode {
	switch {
	case setting(n, "process.roles") != "":
		return KRaft
	case setting(n, "zookeeper.connect") != "":
		return ZooKeeper
	}
	return Unknown
}

// setting is "" where server.properties was not given, or lacks the key.
func setting(n *broker.Node, key string) (value string) {
	if n.Config != nil {
		value, _ = n.Config.Setting(key)
	}
	return value
}

func settingList(n *broker.Node, key string) []string {
	return strings.FieldsFunc(setting(n, key), func(r rune) bool { return r == ',' || r <= ' ' })
}

func hasRole(n *broker.Node, role string) bool {
	return slices.Contains(settingList(n, "process.roles"), role)
}

// configuredID is -1 where server.properties gives none.
func configuredID(n *broker.Node) int32 {
	for _, key := range []string{"node.id", "broker.id"} {
		if id, err := strconv.ParseInt(setting(n, key), 10, 32); err == nil {
			return int32(id)
		}
	}
	return -1
}

// NodeID is -1 where neither meta.properties nor server.properties gives it.
func NodeID(n *broker.Node) int32 {
	if n.Identity != nil {
		return n.Identity.NodeID
	}
	return configuredID(n)
}

// configuredDirs is log.dirs and the metadata log's directory, as server.properties spells them.
func configuredDirs(n *broker.Node) (logDirs []string, metadataDir string) {
	if n.Config == nil || len(n.Config.Dirs) == 0 {
		return nil, ""
	}
	dirs := n.Config.Dirs
	if setting(n, "metadata.log.dir") != "" {
		return dirs[:len(dirs)-1], dirs[len(dirs)-1]
	}
	return dirs, dirs[0]
}

func isDir(d *broker.Dir, path string) bool {
	here, err := d.FS.Stat(d.Path)
	there, otherErr := d.FS.Stat(path)
	return err == nil && otherErr == nil && (path == d.Path || os.SameFile(here, there))
}

// configured reports a directory that server.properties names. A copy is none.
func configured(d *broker.Dir) bool {
	return d.Node.Config != nil && slices.ContainsFunc(d.Node.Config.Dirs, func(path string) bool { return isDir(d, path) })
}

// LoadsPartitions is false for a directory that is known to hold only the
// metadata log. A broker creates checkpoints in each of its log.dirs as it starts.
func LoadsPartitions(d *broker.Dir) bool {
	if logDirs, _ := configuredDirs(d.Node); configuredMode(d.Node) == KRaft && configured(d) {
		return hasRole(d.Node, "broker") && slices.ContainsFunc(logDirs, func(path string) bool { return isDir(d, path) })
	}
	if d.Metadata() == nil || d.Offsets(logdir.RecoveryPointFile).Exists || partitionsIn(d) > 0 {
		return true
	}
	view, _ := d.Node.Metadata() // the log's own check reports why it is empty
	return view.EndOffset() == 0 // a node that has never run leaves no sign of its roles
}

// partitionsIn counts all the folders that the broker would serve, asked for or not.
func partitionsIn(d *broker.Dir) int {
	if count := countServed(d.Dir); d.Whole && count > 0 {
		return count
	}
	dirs, _ := logdir.Resolve(d.FS, d.Path) // the directory was listed before, with its errors
	if len(dirs) == 0 {
		return 0
	}
	return countServed(dirs[0])
}

func countServed(d *logdir.Dir) (count int) {
	for _, p := range d.Partitions {
		if p.Topic != logdir.MetadataTopic && p.Suffix == "" {
			count++
		}
	}
	return count
}

// Check makes the checks of a node, of which some directory was asked for whole.
// amongKRaft says that other directories in the same run are a KRaft node's.
func Check(n *broker.Node, amongKRaft bool, emptyDirs []string) (faults Faults) {
	for _, d := range n.Dirs {
		if d.Whole {
			faults.checkIdentity(d, amongKRaft)
		}
		if d.Whole && !d.Bare {
			faults.checkDisk(d)
		}
	}
	faults.checkOneIdentity(n)
	home := homeOf(n)
	if home == nil || home.Running() {
		return faults
	}
	if !faults.checkMode(home) && ModeOf(n) == KRaft {
		faults.checkMetadataExists(home)
		faults.checkMetadataRecords(home)
		faults.checkVoter(home)
	}
	faults.checkAllDisksSeen(home, emptyDirs)
	faults.checkNamedOnce(home)
	return faults
}

// homeOf is the directory under which the faults of a whole node are listed: the metadata log's, if possible.
func homeOf(n *broker.Node) (home *broker.Dir) {
	for _, d := range n.Dirs {
		if d.Whole && !d.Bare && (home == nil || d.Metadata() != nil) {
			home = d
		}
	}
	return home
}
