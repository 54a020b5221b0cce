package logdir

import (
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"

	"kafsck/format/index"
	"kafsck/format/segment"
	"kafsck/format/state"
)

// Partition is a partition's folder.
type Partition struct {
	Dir  *Dir
	Path string
	Name string // the folder's own
	// Topic is "" and Number is -1 where the name is not a partition's.
	Topic  string
	Number int32
	Suffix string // "", DeleteFolder, FutureFolder or StrayFolder
	// Only holds the offsets in the names of the files that were asked for. It
	// is nil where the whole partition was.
	Only []int64

	entries chan []fs.DirEntry // left by Resolve for the first List, of any goroutine
}

// Selects reports whether the segment with that base offset was asked for.
func (p *Partition) Selects(base int64) bool { return p.Only == nil || slices.Contains(p.Only, base) }

// File is the path of a numbered file.
func (p *Partition) File(name Name) string { return filepath.Join(p.Path, name.String()) }

// TopicID is "" where partition.metadata is missing or malformed.
func (p *Partition) TopicID() (string, error) {
	data, err := ReadHead(p.Dir.FS, filepath.Join(p.Path, TopicIDFile))
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	id, _ := state.ParsePartitionMetadata(data) // whether it is sound is for verify to say
	return id, err
}

// Listing is what a partition's folder held at one moment.
type Listing struct {
	// Segments has one for each .log that is not a leftover, asked for or not, in order.
	Segments []Segment
	// Files has every numbered file, in order of offset.
	Files []Name
	// Others names the rest of the plain files.
	Others []string
}

// Segment names a segment's files.
type Segment struct {
	Base int64
	// NextBase is the following segment's Base, or 0 for the active segment.
	NextBase int64
	// Leftover is the suffix of its files, if they have one.
	Leftover string
}

// Name is the name of the segment's file of that kind.
func (s Segment) Name(kind Kind) Name { return Name{Offset: s.Base, Kind: kind, Leftover: s.Leftover} }

// List reads the folder. Folders and FIFOs that are named like a segment's
// files are left out, as the broker leaves them out, and come as an error beside
// the listing. The listing is nil only if the folder cannot be read.
func (p *Partition) List() (*Listing, error) {
	var entries []fs.DirEntry
	select {
	case entries = <-p.entries:
	default:
		var err error
		if entries, err = p.Dir.FS.ReadDir(p.Path); err != nil {
			return nil, err
		}
	}
	l := &Listing{Files: make([]Name, 0, len(entries))}
	var odd error
	for _, entry := range entries {
		name, numbered := ParseName(entry.Name())
		switch plain := entry.Type()&^fs.ModeSymlink == 0; {
		case plain && numbered:
			l.Files = append(l.Files, name)
		case plain:
			l.Others = append(l.Others, entry.Name())
		case numbered:
			odd = errors.Join(odd, notRegular(p.File(name), entry.Type()))
		}
	}
	slices.SortFunc(l.Files, compareNames)
	slices.Sort(l.Others)
	for _, name := range l.Files {
		if name.Kind == Log && name.Leftover == "" {
			if n := len(l.Segments); n > 0 {
				l.Segments[n-1].NextBase = name.Offset
			}
			l.Segments = append(l.Segments, Segment{Base: name.Offset})
		}
	}
	return l, odd
}

// Has reports whether the folder held a file of that name.
func (l *Listing) Has(name Name) bool {
	_, found := slices.BinarySearchFunc(l.Files, name, compareNames)
	return found
}

func compareNames(a, b Name) int {
	if a.Offset != b.Offset {
		return cmp.Compare(a.Offset, b.Offset)
	}
	return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Leftover, b.Leftover), cmp.Compare(a.Epoch, b.Epoch))
}

// OpenSegment is a segment with its files open.
type OpenSegment struct {
	segment.Segment
	// Path and Info describe the .log.
	Path string
	Info fs.FileInfo
	// Offsets and Times are nil where the file is missing or was not asked for.
	Offsets, Times *index.File
	// IndexErr says why an index that is there could not be opened.
	IndexErr error

	files []File
}

// Open opens a segment's .log, and any of OffsetIndex and TimeIndex. The indexes
// come first, so that a running broker's never reach past what is seen of the log.
func (p *Partition) Open(s Segment, indexes ...Kind) (*OpenSegment, error) {
	open := &OpenSegment{Path: p.File(s.Name(Log))}
	for _, kind := range indexes {
		file, err := p.Dir.FS.Open(p.File(s.Name(kind)))
		switch {
		case errors.Is(err, fs.ErrNotExist):
			continue
		case err != nil:
			open.IndexErr = errors.Join(open.IndexErr, err)
			continue
		case kind == OffsetIndex:
			open.Offsets = index.NewOffsets(file, file.Info().Size(), s.Base)
		default:
			open.Times = index.NewTimes(file, file.Info().Size(), s.Base)
		}
		open.files = append(open.files, file)
	}
	log, err := p.Dir.FS.Open(open.Path)
	if err != nil {
		open.Close()
		return nil, err
	}
	open.files, open.Info = append(open.files, log), log.Info()
	open.Segment = segment.Segment{Log: log, Size: open.Info.Size(), Base: s.Base, NextBase: s.NextBase}
	return open, nil
}

// Close closes the files.
func (s *OpenSegment) Close() {
	for _, file := range s.files {
		_ = file.Close() // they were only read
	}
}
