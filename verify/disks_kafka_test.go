//go:build kafka && linux

package verify_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"kafsck/testdata/badsectors"
	"kafsck/testdata/damage"
	"kafsck/testdata/kafka"
	"kafsck/testdata/volume"
	"kafsck/verify"
)

func TestADiskWithoutInodesAgainstKafka(t *testing.T) {
	onlyInFull(t)
	wantRefusal(t, kafka.Options{Dir: withoutInodes(t)}, "No space left on device")
}

// spoilSector moves a batch's .log to a volume that cannot read the page in which the batch begins, and links to it.
func spoilSector(t *testing.T, p *damage.Partition, b damage.Batch) {
	const page = 4096
	path, disk, mounted := filepath.Join(p.Path, b.File), t.TempDir(), t.TempDir()
	check(t, os.Rename(path, filepath.Join(disk, b.File)))
	volume.MountDyingWritable(t, disk, mounted, map[string]badsectors.Range{b.File: {Position: b.Position / page * page, Length: page}})
	check(t, os.Symlink(filepath.Join(mounted, b.File), path))
}

func TestAnUnreadableSectorAgainstKafka(t *testing.T) {
	onlyInFull(t)
	for _, c := range unreadableSectors {
		t.Run(fmt.Sprint(c.stop, " ", c.batch), func(t *testing.T) {
			p := healthyOrders(t, c.stop)
			spoilSector(t, p, p.Batches[c.batch])
			f := only(t, run(t, verify.Options{}, p.Dir), verify.Unreadable)
			equal(t, "forecast", f.Broker.Outcome, c.next)
			if c.next == verify.RefusesStart {
				wantRefusal(t, kafka.Options{Dir: p.Dir}, "Input/output error")
				return
			}
			// A fetch fails while the bytes are being sent, and the broker logs nothing of that.
			broker := kafka.Start(t, kafka.Options{Dir: p.Dir})
			got := broker.Client().Read(kafka.Fetch{Partition: p.Name, Bytes: 1}, kafka.Fetch{Partition: p.Name, From: f.Bytes.NextGoodOffset + 50})
			if got[0].Complete() || got[0].Position != f.Bytes.LastGoodOffset+1 || !got[1].Complete() || !broker.Alive() {
				t.Errorf("readers got to %d and %d, past %+v:\n%s", got[0].Position, got[1].Position, f.Bytes, broker.Complaints())
			}
		})
	}
}
