// Package tiered gives tests a log directory that Kafka 4.4.0 wrote with tiered storage, and its remote tier.
//
// A real broker starts on them: see Start. To write them anew:
//
//	go test -tags kafka ./testdata/tiered -generate
package tiered

import (
	"archive/zip"
	"bytes"
	_ "embed"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

// The topics. Each partition has Records records in batches of 10, and segments of 100 records.
// New leader epochs begin at offsets 250, 500 and 750. Every closed segment of a tiered topic is remote.
const (
	// Archive has 8 partitions, of which only the active segment, from offset 900, is local.
	Archive = "archive"
	// Trimmed is like Archive, with 4 partitions, after the records below TrimmedStart were deleted.
	Trimmed = "trimmed"
	// Copied has one partition, whose segments are all still local too.
	Copied = "copied"
	// Plain has one partition, and is not tiered.
	Plain = "plain"

	Records      = 1000
	LocalStart   = 900
	TrimmedStart = 333
)

//go:embed tiered.zip
var archive []byte

// Set is a broker's files after a clean stop.
type Set struct {
	// Dir is the log directory, and Remote the folder that stands for the remote tier.
	Dir, Remote string
}

// Unpack returns a fresh copy.
func Unpack(tb testing.TB) Set {
	tb.Helper()
	root := tb.TempDir()
	packed, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	check(tb, err)
	check(tb, fs.WalkDir(packed, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return errors.Join(err, os.MkdirAll(filepath.Join(root, name), 0o755))
		}
		data, err := fs.ReadFile(packed, name)
		return errors.Join(err, os.WriteFile(filepath.Join(root, name), data, 0o644))
	}))
	return setIn(root)
}

func setIn(root string) Set { return Set{filepath.Join(root, "data"), filepath.Join(root, "remote")} }

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
