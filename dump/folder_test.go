package dump

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"kafsck/format/logdir"
	"kafsck/testdata/forge"
)

// files is the content of a log directory, by path.
type files map[string][]byte

func inT(offset int, extension string) string { return fmt.Sprintf("t-0/%020d%s", offset, extension) }

// enter writes the files into a fresh folder, and makes that the current one.
func (content files) enter(t *testing.T) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, data := range content {
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, data, 0o600)); err != nil {
			t.Fatal(err)
		}
	}
}

// encode writes fields as Kafka does.
func encode(fields ...any) (data []byte) {
	for _, field := range fields {
		data, _ = binary.Append(data, binary.BigEndian, field) // each has a fixed size
	}
	return data
}

func one(offset int64) []byte { return forge.Batch{Offset: offset, Records: forge.Values("v")}.Bytes() }

func inTransaction(offset int64) forge.Batch {
	return forge.Batch{Offset: offset, Producer: &forge.Producer{ID: 1}, Transactional: true, Records: forge.Values("v")}
}

// producerSnapshot has one producer, whose last batch holds three records and ends at sequence 1.
func producerSnapshot(openFrom int64) []byte {
	body := encode(int32(1), int64(1), int16(0), int32(1), int64(2), int32(2), int64(0), int32(0), openFrom)
	return encode(int16(1), crc32.Checksum(body, crc32.MakeTable(crc32.Castagnoli)), body)
}

// oldMessage is of magic 0, and has no key.
func oldMessage(offset int64, codec forge.Codec, value []byte) []byte {
	body := encode(int8(0), int8(codec), int32(-1), int32(len(value)), value)
	return encode(offset, int32(4+len(body)), crc32.ChecksumIEEE(body), body)
}

// liveDisk has a running broker, whose retention deletes one file as it is opened.
type liveDisk struct {
	logdir.Disk
	deleted string
}

func (liveDisk) Locked(string) bool { return true }

func (d liveDisk) Open(path string) (logdir.File, error) {
	if path == d.deleted {
		return nil, fs.ErrNotExist
	}
	return d.Disk.Open(path)
}

var recordOffset = regexp.MustCompile(`"type":"record".*?"offset":(\d+)`)

// outcome is a JSON dump in one line: the offsets of its records, and then all that it reported.
func outcome(t *testing.T, disk logdir.FS, options Options, paths ...string) string {
	t.Helper()
	var out bytes.Buffer
	var h heard
	options.Format, options.Data = JSON, true
	if err := Files(&out, disk, paths, options, &h); err != nil {
		t.Fatal(err)
	}
	var offsets []string
	for _, match := range recordOffset.FindAllStringSubmatch(out.String(), -1) {
		offsets = append(offsets, match[1])
	}
	return fmt.Sprintf("%v notes%v damage%v failures%v", offsets, h.notes, h.damage, h.failures)
}

func wantOutcome(t *testing.T, got, pattern string) {
	t.Helper()
	if !regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, `[^\]]*`) + "$").MatchString(got) {
		t.Errorf("\n got %s\nwant %s", got, pattern)
	}
}

func TestWhatAFolderGivesAndWhatIsSaidOfIt(t *testing.T) {
	committed, producer := Search{Committed: true}, forge.Producer{ID: 1}
	abortedThenCommitted := forge.Log(inTransaction(0), forge.Marker(1, 0, producer, false), inTransaction(2), forge.Marker(3, 0, producer, true))
	badInner := oldMessage(1, forge.None, []byte("v"))
	badInner[len(badInner)-1] ^= 1
	for name, c := range map[string]struct {
		files  files
		search Search
		want   string
	}{
		"a second copy has no records": {
			files{inT(0, ".log"): bytes.Join([][]byte{one(0), one(1), one(1), one(2)}, nil)}, Search{}, "[0 1 2] notes[] damage[*a doubled batch*] failures[]",
		},
		"an inner message fails its CRC": {
			files{inT(0, ".log"): oldMessage(1, forge.Gzip, forge.Gzip.Compress(append(oldMessage(0, forge.None, []byte("v")), badInner...)))},
			Search{}, "[0] notes[] damage[*fails its own CRC] failures[]",
		},
		"no time is not an early time": {
			files{inT(0, ".log"): oldMessage(0, forge.None, nil)}, Search{ToTime: new(int64(5))}, "[] notes[*no timestamps*] damage[] failures[]",
		},
		"a wrong index only slows a search": {
			files{inT(0, ".log"): append(one(0), one(1)...), inT(0, ".index"): encode(int32(1), int32(9)), inT(2, ".log"): nil},
			Search{FromOffset: new(int64(1))}, "[1] notes[*an index is of no use*] damage[] failures[]",
		},
		"a harmful swap is left out": {
			files{inT(0, ".log"): append(one(0), one(1)...), inT(0, ".log.swap"): one(0)[:30]}, Search{}, "[0 1] notes[*.swap is left out*] damage[] failures[]",
		},
		"a snapshot past the log's end": {
			files{inT(0, ".log"): forge.Log(inTransaction(0)), inT(9, ".snapshot"): producerSnapshot(-1)}, committed, "[] notes[*is still open*] damage[] failures[]",
		},
		"a snapshot past the high watermark": {
			files{
				inT(0, ".log"): abortedThenCommitted, inT(4, ".snapshot"): producerSnapshot(-1),
				".kafka_cleanshutdown": nil, "replication-offset-checkpoint": []byte("0\n1\nt 0 3\n"),
			}, committed, "[] notes[*before offset 2, where a transaction*] damage[] failures[]",
		},
		"a search that ends before an open transaction": {
			files{inT(0, ".log"): append(one(0), inTransaction(1).Bytes()...)}, Search{Committed: true, ToOffset: new(int64(0))}, "[0] notes[] damage[] failures[]",
		},
		"a malformed log start": {
			files{inT(0, ".log"): one(0), "log-start-offset-checkpoint": []byte("0\n1\n")}, committed, "[0] notes[] damage[] failures[*below the log start may be shown]",
		},
	} {
		t.Run(name, func(t *testing.T) {
			c.files.enter(t)
			wantOutcome(t, outcome(t, logdir.Disk{}, Options{Search: c.search}, "."), c.want)
		})
	}
}

func TestCommittedTakesFilesInAnyOrder(t *testing.T) {
	producer := forge.Producer{ID: 1}
	files{
		inT(0, ".log"): forge.Log(inTransaction(0), forge.Marker(1, 0, producer, false)),
		inT(2, ".log"): forge.Log(inTransaction(2), forge.Marker(3, 0, producer, true)),
	}.enter(t)
	wantOutcome(t, outcome(t, logdir.Disk{}, Options{Search: Search{Committed: true}}, inT(2, ".log"), inT(0, ".log")), "[2] notes[] damage[] failures[]")
}

func TestASegmentThatARunningBrokerDeletesIsNoFailure(t *testing.T) {
	files{inT(0, ".log"): one(0), inT(1, ".log"): one(1), ".lock": nil}.enter(t)
	disk := liveDisk{deleted: inT(0, ".log")}
	wantOutcome(t, outcome(t, disk, Options{}, "."), "[1] notes[*deleted it during the dump] damage[] failures[]")
	wantOutcome(t, outcome(t, disk, Options{Search: Search{FromOffset: new(int64(1))}}, "."), "[1] notes[] damage[] failures[]")
}

func TestIndexesAreJudgedWithoutTheirLog(t *testing.T) {
	abort := func(version int16, first, last int64) []byte { return encode(version, int64(1), first, last, last+1) }
	for _, c := range []struct {
		extension string
		content   []byte
		want      string
	}{
		{".index", encode(int32(-5), int32(9)), "below the segment's base"},
		{".timeindex", encode(int64(9), int32(1), int64(8), int32(2)), "is below its first"},
		{".txnindex", abort(1, 10, 11), "unknown version"},
		{".txnindex", abort(0, 12, 11), "out of order"},
		{".txnindex", append(abort(0, 10, 15), abort(0, 10, 12)...), "out of order"},
	} {
		files{inT(10, c.extension): c.content}.enter(t)
		wantOutcome(t, outcome(t, logdir.Disk{}, Options{IndexSanityCheck: true}, inT(10, c.extension)), "[] notes[] damage[*"+c.want+"*] failures[]")
	}
	files{inT(0, ".index"): encode(int32(1), int32(9))}.enter(t)
	wantOutcome(t, outcome(t, logdir.Disk{}, Options{}, inT(0, ".index")), "[] notes[*is not checked*] damage[] failures[]")
	wantOutcome(t, outcome(t, logdir.Disk{}, Options{VerifyIndexOnly: true}, inT(0, ".index")), "[] notes[] damage[] failures[*no such file*]")
}

func TestAProducersSequenceWraps(t *testing.T) {
	files{inT(3, ".snapshot"): producerSnapshot(-1)}.enter(t)
	var out bytes.Buffer
	if dumpSound(t, &out, inT(3, ".snapshot"), Options{}); !strings.Contains(out.String(), "firstSequence: 2147483647 lastSequence: 1 ") {
		t.Error(out.String())
	}
}
