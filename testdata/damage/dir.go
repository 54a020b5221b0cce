// Package damage gives tests a log directory that a real broker wrote, and a table of ways to damage it.
//
//	for _, kind := range damage.Kinds {
//		p := kind.Make(t, damage.Clean) // p.Dir is the log directory
//	}
//
// A real broker starts on these directories. To write the healthy one anew:
//
//	go test -tags kafka ./testdata/damage -generate
package damage

import (
	"archive/zip"
	"bytes"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

// The topics. The metadata log has 180, 24 and 8 partitions of the first three.
const (
	// Orders has 1,500 records in batches of 10, in segments 0, 400, 800 and 1200. A new epoch begins at 700.
	Orders = "orders"
	// Payments has 100 transactions, each of 9 records and a marker. Those from offset 10, 40, 70 and so on are aborted.
	Payments = "payments"
	// Trimmed is Orders after the records below 555 were deleted.
	Trimmed = "trimmed"

	groups   = "__consumer_offsets"
	metadata = "__cluster_metadata"

	trimmedStart = 555
	abortedWord  = "aborted"
)

const (
	recoveryPoints = "recovery-point-offset-checkpoint"
	logStarts      = "log-start-offset-checkpoint"
	highWatermarks = "replication-offset-checkpoint"
	cleanerOffsets = "cleaner-offset-checkpoint"
)

var checkpoints = []string{recoveryPoints, logStarts, highWatermarks, cleanerOffsets}

// TimeOf is the timestamp of the record at an offset.
func TimeOf(offset int64) int64 { return 1_704_067_200_000 + 1000*offset }

// Stop is how the broker left a partition.
type Stop int

// The stops.
const (
	Clean     Stop = iota
	Crashed        // the recovery point is the active segment's base
	Unflushed      // crashed, with recovery point 0, so that every segment is recovered
)

// Stops lists every stop.
var Stops = []Stop{Clean, Crashed, Unflushed}

func (s Stop) String() string { return [...]string{"clean", "crashed", "unflushed"}[s] }

// Release is the Kafka that wrote a directory.
type Release string

// The releases.
const (
	V44 Release = "4.4"
	V39 Release = "3.9"
)

//go:embed healthy-*.zip
var archives embed.FS

func (r Release) archive() string { return "healthy-" + string(r) + ".zip" }

// releaseOf goes by a file that 4.4 no longer writes.
func releaseOf(dir string) Release {
	if _, err := os.Stat(filepath.Join(dir, "bootstrap.checkpoint")); err == nil {
		return V39
	}
	return V44
}

// stored is a file without the zeros that end it.
type stored struct {
	data []byte
	size int
}

var healthy = map[Release]func() (map[string]stored, error){V44: sync.OnceValues(V44.read), V39: sync.OnceValues(V39.read)}

func (r Release) read() (map[string]stored, error) {
	archive, err := archives.ReadFile(r.archive())
	if err != nil {
		return nil, err
	}
	packed, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	if err != nil {
		return nil, err
	}
	files := map[string]stored{}
	for _, file := range packed.File {
		if !file.Mode().IsDir() {
			data, err := fs.ReadFile(packed, file.Name)
			if err != nil {
				return nil, err
			}
			files[file.Name] = stored{bytes.Clone(bytes.TrimRight(data, "\x00")), len(data)}
		}
	}
	return files, nil
}

// Healthy returns a fresh log directory with the internal topics and no other. Add gives it more.
func Healthy(tb testing.TB, stop Stop) string {
	tb.Helper()
	return V44.Healthy(tb, stop)
}

// Healthy is like the function, for any release.
func (r Release) Healthy(tb testing.TB, stop Stop) string {
	tb.Helper()
	dir := filepath.Join(tb.TempDir(), "data")
	for _, folder := range []string{".", metadata + "-0", groups + "-0", "__transaction_state-0"} {
		r.unpack(tb, stop, folder, filepath.Join(dir, folder))
	}
	editCheckpoint(tb, filepath.Join(dir, "replication-offset-checkpoint"), func(offsets map[string]string) {
		maps.DeleteFunc(offsets, func(partition, _ string) bool { return !strings.HasPrefix(partition, "__") })
	})
	return dir
}

// Add puts the topic's next partition, healthy, into a directory that Healthy returned.
// Crashed and Unflushed partitions may share a directory.
func Add(tb testing.TB, dir, topic string, stop Stop) *Partition {
	tb.Helper()
	p := &Partition{tb: tb, Dir: dir, Topic: topic}
	if !strings.HasPrefix(topic, "__") {
		taken, err := filepath.Glob(filepath.Join(dir, topic+"-*"))
		check(tb, err)
		p.number = len(taken)
	}
	p.Name = fmt.Sprint(topic, "-", p.number)
	p.Path = filepath.Join(dir, p.Name)
	release := releaseOf(dir)
	release.unpack(tb, stop, topic+"-0", p.Path)
	for _, name := range checkpoints {
		data := release.files(tb)[stop.folder()+"/"+name].data
		if offset, ok := parseCheckpoint(data)[topic+" 0"]; ok {
			p.checkpoint(name, offset)
		}
	}
	if stop == Unflushed && topic != metadata {
		p.checkpoint(recoveryPoints, "0")
	}
	p.remember()
	return p
}

func (s Stop) folder() string { return min(s, Crashed).String() }

func (r Release) files(tb testing.TB) map[string]stored {
	files, err := healthy[r]()
	check(tb, err)
	return files
}

func (r Release) unpack(tb testing.TB, stop Stop, folder, to string) {
	check(tb, os.MkdirAll(to, 0o755))
	for name, file := range r.files(tb) {
		if filepath.Dir(name) == filepath.Join(stop.folder(), folder) {
			path := filepath.Join(to, filepath.Base(name))
			check(tb, errors.Join(os.WriteFile(path, file.data, 0o644), os.Truncate(path, int64(file.size))))
		}
	}
}

// parseCheckpoint maps "topic partition" to an offset.
func parseCheckpoint(data []byte) map[string]string {
	offsets := map[string]string{}
	for line := range strings.Lines(string(data)) {
		if words := strings.Fields(line); len(words) == 3 {
			offsets[words[0]+" "+words[1]] = words[2]
		}
	}
	return offsets
}

func editCheckpoint(tb testing.TB, path string, edit func(offsets map[string]string)) {
	data, err := os.ReadFile(path)
	check(tb, err)
	offsets := parseCheckpoint(data)
	edit(offsets)
	data = fmt.Appendf(nil, "0\n%d\n", len(offsets))
	for _, key := range slices.Sorted(maps.Keys(offsets)) {
		data = fmt.Appendf(data, "%s %s\n", key, offsets[key])
	}
	check(tb, os.WriteFile(path, data, 0o644))
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
