package cmd

import (
	"os"
	"path/filepath"
	"testing"

	"kafsck/testdata/corpus"
	"kafsck/testdata/forge"
)

type listedEnds struct {
	Path                                                         string
	Size, FirstOffset, LastOffset, FirstTimestamp, LastTimestamp int64
	FirstLeaderEpoch, LastLeaderEpoch                            int32
}

func TestListShowsTheEndsOfEachSegment(t *testing.T) {
	for set, name := range map[string]string{"4.4-clean": "epochs-0", "4.4-killed": "busy-preallocated-0"} {
		dir := corpus.Partition(t, set, name)
		logs, _ := filepath.Glob(filepath.Join(dir, "*.log"))
		segments := objects[listedEnds](t, kafsck(t, "list", dir, "--format=json").want(t, exitOK), "segment")
		if len(segments) != len(logs) {
			t.Fatalf("%d segments, want %d", len(segments), len(logs))
		}
		for i, path := range logs {
			log, _ := os.ReadFile(path)
			frames := forge.Walk(log)
			first, last := frames[0], frames[len(frames)-1]
			want := listedEnds{path, int64(len(log)), first.BaseOffset, last.LastOffset, first.MaxTimestamp, last.MaxTimestamp, first.Epoch, last.Epoch}
			if segments[i] != want {
				t.Errorf("got %+v, want %+v", segments[i], want)
			}
		}
	}
}

func TestListText(t *testing.T) {
	dir, logs := trimmedSegments(t)
	before := corpus.Fingerprint(t, filepath.Dir(dir))
	kafsck(t, "list", filepath.Dir(dir)).want(t, exitOK, "trimmed-0", " 375 ", " 1539 ", "1 partition")
	kafsck(t, "list", dir).want(t, exitOK, filepath.Base(logs[1]), "log start 375, log end 1539")
	if segments := objects[listedEnds](t, kafsck(t, "list", logs[1], "--format=json"), "segment"); len(segments) != 1 || segments[0].FirstOffset != 500 {
		t.Errorf("one segment's file lists %+v", segments)
	}
	kafsck(t, "list", t.TempDir()).want(t, exitFailed, "nothing of Kafka's")
	kafsck(t, "list", t.TempDir(), "--allow-empty").want(t, exitOK, "0 partitions")
	before.AssertSame(t, filepath.Dir(dir))
}
