package logdir

import (
	"io/fs"
	"sync"

	"kafsck/format/segment"
)

// Sparing returns a file system that remembers which sectors have failed, and
// fails at once when they are read again. A command reads a damaged file several
// times, and a dying disk should be asked only once.
func Sparing(fsys FS) FS { return &sparingFS{FS: fsys} }

type sparingFS struct {
	FS
	failed sync.Map // of fileVersion to *failedSectors
}

// fileVersion tells a file from the one that a repair puts in its place.
type fileVersion struct {
	path           string
	size, modified int64
}

type failedSectors struct {
	mu   sync.Mutex
	errs map[int64]error // by the sector's number
}

type sparingFile struct {
	File
	failed  *sync.Map
	version fileVersion
}

func (s *sparingFS) Open(path string) (File, error) {
	file, err := s.FS.Open(path)
	if err != nil {
		return nil, err
	}
	return sparingFile{file, &s.failed, versionOf(path, file.Info())}, nil
}

func versionOf(path string, info fs.FileInfo) fileVersion {
	return fileVersion{path, info.Size(), info.ModTime().UnixNano()}
}

func (f sparingFile) ReadAt(into []byte, at int64) (int, error) {
	var known error
	if sectors, ok := f.failed.Load(f.version); ok {
		into, known = sectors.(*failedSectors).cut(into, at)
	}
	if len(into) == 0 && known != nil {
		return 0, known
	}
	n, err := f.File.ReadAt(into, at)
	if err == nil {
		return n, known
	}
	// Only a read within one sector shows which has failed.
	if sector := at / segment.SectorSize; segment.IsMediaError(err) && sector == (at+int64(len(into))-1)/segment.SectorSize {
		sectors, _ := f.failed.LoadOrStore(f.version, &failedSectors{errs: map[int64]error{}})
		sectors.(*failedSectors).add(sector, err)
	}
	return n, err
}

func (s *failedSectors) add(sector int64, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.errs[sector] = err
}

// cut ends a read before the first failed sector in it, and returns that one's error.
func (s *failedSectors) cut(into []byte, at int64) ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for sector := at / segment.SectorSize; sector*segment.SectorSize < at+int64(len(into)); sector++ {
		if err := s.errs[sector]; err != nil {
			return into[:max(sector*segment.SectorSize-at, 0)], err
		}
	}
	return into, nil
}
