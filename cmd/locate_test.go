package cmd

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"kafsck/testdata/corpus"
	"kafsck/testdata/forge"
)

// trimmedSegments returns a real partition whose log starts at 375, inside its
// first segment, and ends at 1539, with the paths of its logs.
func trimmedSegments(t *testing.T) (dir string, logs []string) {
	dir = corpus.Partition(t, "4.4-clean", "trimmed-0")
	logs, _ = filepath.Glob(filepath.Join(dir, "*.log"))
	return dir, logs
}

// rewriteLog replaces a log with what change makes of it, and returns its batches as they were.
func rewriteLog(t *testing.T, path string, change func(log []byte, frames []forge.Frame) []byte) []forge.Frame {
	t.Helper()
	log, err := os.ReadFile(path)
	frames := forge.Walk(log)
	if err == nil {
		err = os.WriteFile(path, change(log, frames), 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	return frames
}

func locateOne(t *testing.T, exit int, path string, flag string, value int64) located {
	t.Helper()
	return objects[located](t, kafsck(t, "locate", path, flag, fmt.Sprint(value), "--format=json").want(t, exit), "location")[0]
}

func TestLocateAnswersMixedQuestionsInOrder(t *testing.T) {
	dir, logs := trimmedSegments(t)
	before := corpus.Fingerprint(t, filepath.Dir(dir))
	run := kafsckWithInput(t, "\ufeff 401 \r\n\r\n\t0000402\r\n403", "locate", logs[0], "--position=0", "--offset", "-", "--time", "1970-01-02", "--format=json")
	var offsets []int64
	for _, answer := range objects[located](t, run.want(t, exitOK, `"topic":"trimmed"`), "location") {
		offsets = append(offsets, *answer.Offset)
	}
	if want := []int64{251, 401, 402, 403, 375}; !slices.Equal(offsets, want) {
		t.Errorf("got %v, want %v", offsets, want)
	}
	before.AssertSame(t, filepath.Dir(dir))
}

func TestLocateText(t *testing.T) {
	dir, logs := trimmedSegments(t)
	kafsck(t, "locate", dir, "--offset", "667", "--explain").want(t, exitOK, "offset 667: found in "+logs[1]+" at position 19597", "binary search", "bytes read")
	kafsck(t, "locate", dir, "--offset", "374").want(t, exitDamage, "out of range: the log holds offsets 375 to 1538")
	kafsck(t, "locate", dir, "--time", "2100-01-02 15:04:05,123").want(t, exitDamage, "2100-01-02T15:04:05.123Z", "no record is that late")
	kafsck(t, "locate", logs[0], "--offset", "667").want(t, exitDamage, "this segment holds offsets 375 to 499")
	kafsck(t, "locate", strings.TrimSuffix(logs[1], "log")+"index", "--position", "19600").want(t, exitOK, "3 bytes into the batch at position 19597")
	kafsck(t, "locate", logs[1], "--position", "9999999").want(t, exitDamage, "out of range")
	if err := os.Rename(logs[1], logs[1]+".swap"); err != nil {
		t.Fatal(err)
	}
	kafsck(t, "locate", logs[1]+".swap", "--offset", "667").want(t, exitOK, ".swap at position 19597", "warning")
	kafsck(t, "locate", dir, "--offset", "667").want(t, exitOK, "found in "+logs[1]+".swap at position 19597")
	if err := os.Rename(logs[1]+".swap", logs[1]+".deleted"); err != nil {
		t.Fatal(err)
	}
	kafsck(t, "locate", dir, "--offset", "667").want(t, exitOK, "in a gap; the next batch is in "+logs[2])
}

func TestLocateRefusesWhatItCannotAnswer(t *testing.T) {
	dir, _ := trimmedSegments(t)
	kafsck(t, "locate", dir).want(t, exitFailed, "--offset")
	kafsck(t, "locate", dir, "--position", "0").want(t, exitFailed, "give that segment's .log")
	kafsck(t, "locate", dir, "--offset", "-", "--time", "-").want(t, exitFailed, "only one flag")
	kafsck(t, "locate", corpus.LogDir(t, "0.9-clean"), "--offset", "0").want(t, exitFailed, "give one partition's folder")
	kafsckWithInput(t, "400\n\nfour\n401\n", "locate", dir, "--offset", "-").want(t, exitFailed, `stdin, line 3: "four"`, "offset 401: found")
	kafsckWithInput(t, "\xff\xfe4\x000\x00", "locate", dir, "--offset", "-").want(t, exitFailed, "UTF-16")
	kafsckWithInput(t, strings.Repeat("1 ", 1<<16), "locate", dir, "--offset", "-").want(t, exitFailed, "line 1: is longer")
}

func TestLocateWarnsOnceOfAnIndexThatItCannotUse(t *testing.T) {
	dir, logs := trimmedSegments(t)
	index := strings.TrimSuffix(logs[1], "log") + "index"
	for _, spoil := range []error{os.WriteFile(index, []byte("\x00\x00\x00\x01\x00\x00\x00\x07"), 0o600), nil} {
		run := kafsck(t, "locate", dir, "--offset", "667", "--offset", "520").want(t, exitOK, "position 19597", "warning: "+index)
		if spoil != nil || strings.Count(run.stderr, "\n") != 1 {
			t.Fatal(spoil, run.stderr)
		}
		_ = os.Remove(index) // missing in the second round
	}
}

func TestLocateNamesDamageAndItsNeighbours(t *testing.T) {
	for _, place := range []struct{ segment, batch int }{{1, 0}, {1, 7}, {1, -1}, {-1, -1}} {
		dir, logs := trimmedSegments(t)
		log := logs[(place.segment+len(logs))%len(logs)]
		var bad forge.Frame
		rewriteLog(t, log, func(log []byte, frames []forge.Frame) []byte {
			bad = frames[(place.batch+len(frames))%len(frames)]
			log[bad.End()-2] ^= 1
			return log
		})
		next := bad.LastOffset + 1
		if place.segment < 0 {
			next = -1
			kafsck(t, "locate", dir, "--offset", fmt.Sprint(bad.LastOffset+1)).want(t, exitDamage, "out of range")
			kafsck(t, "list", dir).want(t, exitDamage, "is damaged")
		} else {
			locateOne(t, exitOK, dir, "--offset", next)
			locateOne(t, exitOK, dir, "--time", bad.MaxTimestamp+20000)
		}
		locateOne(t, exitOK, dir, "--offset", bad.BaseOffset-1)
		for _, got := range []located{
			locateOne(t, exitDamage, dir, "--offset", bad.LastOffset),
			locateOne(t, exitDamage, dir, "--time", bad.MaxTimestamp),
			locateOne(t, exitDamage, log, "--position", bad.Position+5),
		} {
			facts := []int64{orNone(got.Position), orNone(got.Length), orNone(got.LastGoodOffset), orNone(got.NextGoodOffset)}
			if want := []int64{bad.Position, bad.Size, bad.BaseOffset - 1, next}; got.Status != "damaged" || !slices.Equal(facts, want) {
				t.Errorf("%v: %s %v, want %v", place, got.Status, facts, want)
			}
		}
	}
}

func TestLocateGivesTheSameAnswersInAListAsOneByOne(t *testing.T) {
	dir, logs := trimmedSegments(t)
	frames := rewriteLog(t, logs[1], func(log []byte, frames []forge.Frame) []byte {
		log[frames[5].End()-2] ^= 1
		log[frames[6].End()-2] ^= 1
		return log
	})
	var questions, answers string
	for offset := frames[4].BaseOffset; offset <= frames[7].LastOffset; offset++ {
		questions += fmt.Sprintln(offset)
		answers += kafsck(t, "locate", dir, "--offset", fmt.Sprint(offset), "--format=json").stdout
	}
	if got := kafsckWithInput(t, questions, "locate", dir, "--offset=-", "--format=json").stdout; got != answers {
		t.Errorf("in a list:\n%s\none by one:\n%s", got, answers)
	}
	if got := locateOne(t, exitDamage, dir, "--offset", frames[6].BaseOffset); *got.Position != frames[5].Position || *got.Length != frames[5].Size+frames[6].Size {
		t.Errorf("the two bad batches are not %d bytes at %d", *got.Length, *got.Position)
	}
}
