package corpus_test

import (
	"os"
	"path/filepath"
	"testing"

	"kafsck/testdata/corpus"
	"kafsck/testdata/forge"
)

func TestWalkEndsWhereKafkaSaysTheLogDoes(t *testing.T) {
	for _, set := range corpus.Sets() {
		root := corpus.Unpack(t, set)
		t.Logf("%s: %d dumps, %d lookups", set, len(corpus.Dumps(t, root)), len(corpus.Lookups(t, root)))
		for partition, facts := range corpus.Facts(t, root).Partitions {
			logs, _ := filepath.Glob(filepath.Join(root, "data", partition, "*.log"))
			log, err := os.ReadFile(logs[len(logs)-1])
			if err != nil {
				t.Fatal(err)
			}
			if frames := forge.Walk(log); len(frames) > 0 && frames[len(frames)-1].LastOffset+1 != facts.LogEndOffset {
				t.Errorf("%s %s: last batch %+v, want the end at %d", set, partition, frames[len(frames)-1], facts.LogEndOffset)
			}
		}
	}
}

func TestPartialUnpackAndCopyEqualTheWhole(t *testing.T) {
	whole := corpus.Fingerprint(t, filepath.Join(corpus.Unpack(t, "4.4-killed"), "data", "busy-0"))
	partition := corpus.Partition(t, "4.4-killed", "busy-0")
	whole.AssertSame(t, partition)
	whole.AssertSame(t, corpus.CopyDir(t, partition))

	logDir := corpus.Fingerprint(t, filepath.Dir(partition))
	if _, ok := logDir["idle-0"]; ok || logDir["meta.properties"].Size == 0 {
		t.Errorf("want meta.properties and no idle-0, got %v", logDir)
	}
}
