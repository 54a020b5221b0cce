package journal

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"kafsck/format/logdir"
	"kafsck/rebuild/internal/durable"
)

// validate makes sure that a manifest, which root may be asked to carry out,
// touches only Kafka's files in its own directories.
func (j *journal) validate() error {
	dataSize := j.data.Size()
	for _, r := range j.Directories {
		if r == nil || !filepath.IsAbs(string(r.Path)) || r.Beside != "" && r.Beside != "." && !isOneName(r.Beside) {
			return errors.New("it does not name its directory")
		}
		if err := r.validateFolders(); err != nil {
			return err
		}
		for _, e := range r.entries() {
			if e == nil {
				return errors.New("it has an empty entry")
			}
			if err := errors.Join(e.validatePath(), e.validateKind(), e.validateVersion(e.Before, e.After, dataSize), e.validateVersion(e.After, e.Before, dataSize)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *record) validateFolders() error {
	for folder := range r.LogsDigests {
		if folder != "." && !isOneName(folder) {
			return outside(folder)
		}
	}
	for _, each := range r.Renames {
		if err := errors.Join(validatePartitionFolder(each.From), validatePartitionFolder(each.To)); err != nil {
			return err
		}
	}
	return nil
}

func validatePartitionFolder(name rawPath) error {
	if !isOneName(name) {
		return outside(name)
	}
	if !logdir.IsPartitionFolder(string(name)) {
		return fmt.Errorf("it names %q, which is no partition's folder", name)
	}
	return nil
}

func outside(path rawPath) error {
	return fmt.Errorf("it names %q, which is outside its directory", path)
}

func isOneName(path rawPath) bool {
	return filepath.IsLocal(string(path)) && filepath.Base(string(path)) == string(path) && path != "."
}

func (e *entry) validatePath() error {
	if e.Folder {
		return validatePartitionFolder(e.Path)
	}
	folder, name := filepath.Split(string(e.Path))
	folder = strings.TrimSuffix(folder, string(filepath.Separator))
	if !filepath.IsLocal(string(e.Path)) || !isOneName(rawPath(name)) || folder != "" && !isOneName(rawPath(folder)) {
		return outside(e.Path)
	}
	if e.MovedTo != "" && !filepath.IsLocal(string(e.MovedTo)) {
		return outside(e.MovedTo)
	}
	brokerDeletes := strings.HasSuffix(folder, logdir.DeleteFolder) || strings.HasSuffix(name, logdir.Deleted)
	if name == logdir.LockFile || !logdir.IsKafkaFile(name) && !logdir.IsOwnFile(name) && !brokerDeletes {
		return fmt.Errorf("it names %q, which no repair changes", e.Path)
	}
	return nil
}

func (e *entry) validateKind() error {
	both := e.Before != nil && e.After != nil
	if e.Truncated && (!both || e.After.Size > e.Before.Size) || e.Folder && both || e.MovedTo != "" && (e.Before == nil || e.After != nil) {
		return fmt.Errorf("its change of %q is impossible", e.Path)
	}
	return nil
}

func (e *entry) validateVersion(v, other *version, dataSize int64) error {
	if v == nil {
		return nil
	}
	const maxFile = 1 << 40
	limits := map[string]int64{fromData: dataSize, fromZeros: maxFile, fromUnreadable: maxFile}
	if other != nil {
		limits[fromKept] = other.Size
	}
	if e.MovedTo != "" {
		limits[fromMoved] = v.Size
	}
	var size int64
	for _, x := range v.Extents {
		if size += x.Length; x.At < 0 || x.Length <= 0 || x.At > limits[x.From] || x.Length > limits[x.From]-x.At || size > maxFile {
			return errors.New("an extent lies outside its source")
		}
	}
	modeBits := fs.ModePerm
	if e.Folder {
		modeBits = durable.FolderModeBits
	}
	if size != v.Size || v.Mode&^modeBits != 0 {
		return errors.New("a file's size or mode is impossible")
	}
	for name := range v.Xattrs {
		if !durable.CarriesOver(name) {
			return fmt.Errorf("it sets %s, which no repair does", name)
		}
	}
	return nil
}
