package cluster

import (
	"os"
	"path/filepath"

	"kafsck/format/broker"
	"kafsck/format/logdir"
)

// isRunning also finds a combined node that waits for a quorum. With an authorizer
// it takes the directory's lock only after that, but it has its metadata log open.
func isRunning(d *broker.Dir) bool {
	if d.Running() {
		return true
	}
	for _, p := range d.Partitions {
		if p.Topic != logdir.MetadataTopic {
			continue
		}
		if listing, _ := p.List(); listing != nil && len(listing.Segments) > 0 { // the checks report a folder that cannot be listed
			active := listing.Segments[len(listing.Segments)-1]
			return hasWriter(d.FS, p.File(logdir.Name{Offset: active.Base, Kind: logdir.Log}))
		}
	}
	return false
}

// hasWriter looks as fuser does, and locks nothing. It sees only Linux's processes, and only those that the user may inspect.
func hasWriter(fsys logdir.FS, path string) bool {
	file, err := fsys.Stat(path)
	if err != nil {
		return false
	}
	descriptors, _ := filepath.Glob("/proc/[0-9]*/fd/*") // the pattern is well formed
	for _, descriptor := range descriptors {
		// The name comes first, since a Stat of another's file can hang on a dead mount.
		if target, err := os.Readlink(descriptor); err != nil || filepath.Base(target) != file.Name() {
			continue
		}
		link, linkErr := os.Lstat(descriptor)
		open, openErr := os.Stat(descriptor)
		if linkErr == nil && openErr == nil && link.Mode()&0o200 != 0 && os.SameFile(file, open) {
			return true
		}
	}
	return false
}
