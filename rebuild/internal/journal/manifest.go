package journal

import (
	"fmt"
	"net/url"
	"slices"
	"time"

	"kafsck/rebuild/internal/durable"
	"kafsck/rebuild/internal/overlay"
)

// journal is an undo file, which docs/undo-format.md specifies. It describes each
// change in both directions, so it also serves to finish an interrupted run.
type journal struct {
	Created     time.Time `json:"created"`
	Directories []*record `json:"directories"`

	data overlay.Content
}

// record is the changes to one root.
type record struct {
	Path rawPath `json:"path"`
	Bare bool    `json:"bare,omitempty"`
	// Beside is the way from the undo file to the directory, where the two are
	// likely to move together.
	Beside   rawPath `json:"beside,omitempty"`
	Identity string  `json:"identity,omitempty"`
	// LogsDigests tell whether a broker has written since. They go by folder.
	LogsDigests map[rawPath]string `json:"witnesses"`

	// The stages, in order. Every other path names a renamed folder by its new name.
	Renames []rename `json:"renames,omitempty"`
	Moves   []*entry `json:"moves,omitempty"`
	// Leftovers come before Changes, which need their names for the swap protocol.
	Leftovers []*entry `json:"leftovers,omitempty"`
	Changes   []*entry `json:"changes,omitempty"`
}

type rename struct {
	From rawPath `json:"from"`
	To   rawPath `json:"to"`
}

// entry is one file or folder. A version is nil where that does not exist.
type entry struct {
	Path   rawPath  `json:"path"`
	Before *version `json:"before"`
	After  *version `json:"after"`
	Folder bool     `json:"folder,omitempty"`
	// Truncated is set for a .log that only loses its tail.
	Truncated bool `json:"truncated,omitempty"`
	// MovedTo is where the file went, from the undo file's folder.
	MovedTo rawPath `json:"movedTo,omitempty"`

	// inPlace is set for a Truncated file that need not be copied.
	inPlace bool
	// planned is the change that a new entry describes, and below holds the file before it.
	planned *overlay.Change
	below   overlay.FileAt
}

// version is a file's state, and how to make it from the entry's other version.
type version struct {
	// SHA256 is the digest in version 1 of the format, and XXH64 in later ones.
	SHA256 string `json:"sha256,omitempty"`
	XXH64  string `json:"xxh64,omitempty"`
	Size   int64  `json:"size"`
	durable.Attrs
	Extents []extent `json:"extents,omitempty"`
}

// extent is a run of a version's bytes.
type extent struct {
	From   string `json:"from"`
	At     int64  `json:"at"`
	Length int64  `json:"length"`
}

// The sources of extents.
const (
	fromKept       = "kept" // the entry's other version
	fromData       = "data" // the undo file
	fromMoved      = "moved"
	fromZeros      = "zeros"
	fromUnreadable = "unreadable"
)

// rawPath is percent-encoded in JSON, which cannot hold every file name.
type rawPath string

func (p rawPath) MarshalText() ([]byte, error) {
	return []byte((&url.URL{Path: string(p)}).EscapedPath()), nil
}

func (p *rawPath) UnmarshalText(text []byte) error {
	path, err := url.PathUnescape(string(text))
	*p = rawPath(path)
	return err
}

func (r *record) entries() []*entry { return slices.Concat(r.Moves, r.Leftovers, r.Changes) }

// ends returns the version that an entry leaves, and the one that it goes to.
func (e *entry) ends(undoing bool) (from, to *version) {
	if undoing {
		return e.After, e.Before
	}
	return e.Before, e.After
}

// state tells a file's versions apart.
type state string

const (
	absent state = ""
	// halfDone is at neither version, after a stop in the middle of a change in place.
	halfDone state = "half done"
)

func (v *version) state() state {
	if v == nil {
		return absent
	}
	return state(fmt.Sprint(v.SHA256, v.XXH64, " ", v.Size, " ", v.bytesFrom(fromUnreadable)))
}

func (v *version) bytesFrom(source string) (bytes int64) {
	for _, e := range v.Extents {
		if e.From == source {
			bytes += e.Length
		}
	}
	return bytes
}

// dataEnd is where the zeros begin that the version's extents end with.
func (v *version) dataEnd() int64 {
	if n := len(v.Extents); n > 0 && v.Extents[n-1].From == fromZeros {
		return v.Size - v.Extents[n-1].Length
	}
	return v.Size
}
