//go:build kafka

package kraft

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"kafsck/testdata/clusters"
	"kafsck/testdata/kafka"
)

// We write each of Kafka's snapshots again, and its dump tool must find the same records in both.
func TestKafkasDumpToolReadsOurSnapshot(t *testing.T) {
	dir := t.TempDir()
	var files []string
	for _, set := range []string{"4.4-dynamic-stopped", "3.9-dynamic-killed"} {
		snapshots := must(filepath.Glob(filepath.Join(clusters.Unpack(t, set).Dirs(2)[0], folder, "*.checkpoint")))
		kafkas := snapshots[len(snapshots)-1]
		ours := filepath.Join(dir, set, filepath.Base(kafkas))
		if os.Mkdir(filepath.Dir(ours), 0o700) != nil || os.WriteFile(ours, snapshotOf(must(ReadSnapshot(must(os.ReadFile(kafkas))))), 0o600) != nil {
			t.Fatal("the snapshot was not written")
		}
		files = append(files, kafkas, ours)
	}
	result := kafka.Dump(t, dir, "--cluster-metadata-decoder", "--files", strings.Join(files, ","))
	dumps := strings.Split(result.Stdout, "Dumping ")[1:]
	if len(dumps) != len(files) || strings.Contains(result.Stdout, "isvalid: false") {
		t.Fatalf("%s\n%s", result.Stdout, result.Stderr)
	}
	for pair := range slices.Chunk(dumps, 2) {
		kafkas, ours := recordsIn(pair[0]), recordsIn(pair[1])
		if len(ours) < 30 || !slices.Equal(kafkas, ours) {
			t.Errorf("Kafka's:\n%s\nours:\n%s", strings.Join(kafkas, "\n"), strings.Join(ours, "\n"))
		}
	}
}

var jsonPunctuation = regexp.MustCompile(`[][{},]+`)

// recordsIn gives each record as its sorted fields, since Kafka writes maps in any order.
// It leaves out the header's time, and the record by which 3.9 says that there is no migration.
func recordsIn(dump string) (records []string) {
	for line := range strings.Lines(dump) {
		_, record, isRecord := strings.Cut(line, "headerKeys: [] ")
		if isRecord && !strings.Contains(record, "SnapshotHeader") && !strings.Contains(record, `"zkMigrationState":0`) {
			fields := jsonPunctuation.Split(record, -1)
			records = append(records, strings.Join(slices.Sorted(slices.Values(fields)), " "))
		}
	}
	slices.Sort(records)
	return records
}
