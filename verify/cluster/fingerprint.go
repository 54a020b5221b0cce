package cluster

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io/fs"
	"path/filepath"

	"kafsck/format/logdir"
)

// Fingerprint changes whenever a broker has run on a whole log directory, or a
// log there has come, gone or changed its size. It reads no log, and is the same for a copy.
func Fingerprint(dir *logdir.Dir) (string, error) {
	sum := sha256.New()
	var failed error
	for _, name := range [...]string{
		logdir.MetaFile, logdir.CleanShutdownFile, logdir.RecoveryPointFile, logdir.LogStartFile, logdir.HighWatermarkFile, logdir.CleanerFile,
		filepath.Join(logdir.MetadataTopic+"-0", logdir.QuorumStateFile),
	} {
		content, err := logdir.ReadFile(dir.FS, dir.File(name))
		if err == nil {
			fmt.Fprintf(sum, "%s %d\n%s", filepath.ToSlash(name), len(content), content)
		} else if !errors.Is(err, fs.ErrNotExist) {
			failed = errors.Join(failed, err)
		}
	}
	for _, p := range dir.Partitions {
		failed = errors.Join(failed, addLogSizes(sum, p))
	}
	return fmt.Sprintf("%x", sum.Sum(nil)), failed
}

func addLogSizes(sum hash.Hash, p *logdir.Partition) error {
	fmt.Fprintf(sum, "%s/\n", p.Name)
	listing, err := p.List()
	if listing == nil {
		return err
	}
	for _, name := range listing.Files {
		if name.Kind != logdir.Log && name.Kind != logdir.KRaftSnapshot {
			continue
		}
		info, err := p.Dir.FS.Stat(p.File(name))
		if err != nil {
			return err
		}
		fmt.Fprintf(sum, "%s %d\n", name, info.Size())
	}
	return nil
}
