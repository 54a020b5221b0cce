package rebuild_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"kafsck/format/logdir"
	"kafsck/rebuild"
	"kafsck/testdata/corpus"
	"kafsck/testdata/damage"
)

// cutAt ends a killed broker's log some bytes into the batch that holds an offset.
func cutAt(t *testing.T, offset, extra int64) *damage.Partition {
	p := damage.Add(t, damage.Healthy(t, damage.Crashed), damage.Orders, damage.Crashed)
	b := p.Batches[offset/10]
	must(t, os.Truncate(filepath.Join(p.Path, b.File), b.Position+extra))
	return p
}

func TestAcknowledgedOffsetsAreGivenUpOnlyWithConsent(t *testing.T) {
	healthy := damage.Add(t, damage.Healthy(t, damage.Clean), damage.Orders, damage.Clean)
	for _, offset := range []int64{1200, 1350, 1490} { // no index names the last batch
		for _, extra := range []int64{0, 100} {
			t.Run(fmt.Sprint(offset, "+", extra), func(t *testing.T) {
				p := cutAt(t, offset, extra)
				before := corpus.CopyDir(t, p.Dir)
				o := applyRepair(t, p.Dir).says(t, "taken: false, needs [data-loss]", fmt.Sprintf("acknowledged offsets %d to 1499", offset), "left: ")
				o.sameFiles(t, before, p.Dir, logdir.HighWatermarkFile)
				o.sameFiles(t, filepath.Join(before, p.Name), p.Path, "*.log")

				runRepair(t, p.Dir, rebuild.RepairOptions{Apply: true, Donors: dirsAt(t, healthy.Path)}).mended(t, p.Dir).sameFiles(t, healthy.Path, p.Path, "*.log")
				applyRepair(t, before, rebuild.DataLoss).says(t, "keep-offsets").mended(t, before)
			})
		}
	}
}

func TestATornBatchThatWasNotAcknowledgedNeedsNoConsent(t *testing.T) {
	p := cutAt(t, 1490, 100)
	editFile(t, filepath.Join(p.Dir, logdir.HighWatermarkFile), func(data []byte) []byte {
		return []byte(strings.Replace(string(data), "orders 0 1500", "orders 0 1490", 1))
	})
	applyRepair(t, p.Dir).says(t, "trim").mended(t, p.Dir)
}

func TestAFollowersHighWatermarkIsLoweredOnlyWithConsent(t *testing.T) {
	r := replicaOn(t, leader, "replicated-0")
	last, dir := r.batches[len(r.batches)-1], filepath.Dir(r.path)
	must(t, os.Truncate(filepath.Join(r.path, last.file), last.Position))
	before := corpus.Fingerprint(t, r.path)
	applyRepair(t, r.path).says(t, "taken: false, needs [data-loss]", "left: checkpoint-past-end")
	before.AssertSame(t, r.path)
	applyRepair(t, r.path, rebuild.DataLoss).mended(t, r.path)
	if want := fmt.Sprintln("replicated 0", last.BaseOffset); !strings.Contains(string(bytesOf(t, filepath.Join(dir, logdir.HighWatermarkFile))), want) {
		t.Errorf("the high watermarks lack %q", want)
	}
}

func TestTheIndexesOfALostLogStayUntilItIsGivenUp(t *testing.T) {
	for name, bases := range map[string][]int64{"first": {0}, "middle": {400}, "last": {1200}, "all": {0, 400, 800, 1200}} {
		for _, stop := range []damage.Stop{damage.Clean, damage.Crashed} {
			t.Run(fmt.Sprint(name, " ", stop), func(t *testing.T) {
				p := damage.Add(t, damage.Healthy(t, stop), damage.Orders, stop)
				for _, base := range bases {
					removeFiles(t, p.Path, fmt.Sprintf("%020d.log", base))
				}
				indexes := filesIn(t, p.Path, "*index")
				if o := applyRepair(t, p.Dir).says(t, "needs [data-loss]", "left: orphan-index"); !slices.Equal(filesIn(t, p.Path, "*index"), indexes) {
					t.Errorf("an index is gone:%s", o)
				}
				applyRepair(t, p.Dir, rebuild.DataLoss).mended(t, p.Dir)
			})
		}
	}
}

func TestIndexesThatRetentionLeftNeedNoConsent(t *testing.T) {
	p := damage.Add(t, damage.Healthy(t, damage.Clean), damage.Trimmed, damage.Clean)
	must(t, os.WriteFile(filepath.Join(p.Path, "00000000000000000000.index"), bytesOf(t, filesIn(t, p.Path, "*.index")[0]), 0o644))
	applyRepair(t, p.Dir).says(t, "remove-file").mended(t, p.Dir)
}

func TestThePlanSaysWhetherTheOldTopicIDWasDeleted(t *testing.T) {
	dir := corpus.LogDir(t, "4.4-killed")
	must(t, os.WriteFile(filepath.Join(dir, logdir.CleanShutdownFile), nil, 0o644))
	path := filepath.Join(dir, "idle-0", logdir.TopicIDFile)
	right := bytesOf(t, path)
	for want, stored := range map[string][]byte{
		"shows that this topic was deleted": bytesOf(t, filesIn(t, dir, "doomed-0.*/"+logdir.TopicIDFile)[0]),
		"was never deleted as far as":       []byte("version: 0\ntopic_id: b3RoZXItdG9waWMtaWQtMQ"),
	} {
		must(t, os.WriteFile(path, stored, 0o644))
		o := applyRepair(t, filepath.Dir(path), rebuild.DataLoss, rebuild.Undelete, rebuild.Divergence).says(t, want, "taken: false, needs [topic-id]")
		if !slices.Equal(bytesOf(t, path), stored) {
			t.Fatalf("the id was replaced:%s", o)
		}
		if o = applyRepair(t, filepath.Dir(path), rebuild.TopicID); !slices.Equal(bytesOf(t, path), right) {
			t.Fatalf("the id is not the right one:%s", o)
		}
	}
}

func TestAMissingTopicIDNeedsConsentWhereTheFolderLooksForeign(t *testing.T) {
	for want, spoil := range map[string]func(*damage.Partition){
		"Other partitions of the topic here have id": func(p *damage.Partition) {
			damage.Named(t, "topic id of another topic").Apply(damage.Add(t, p.Dir, damage.Orders, damage.Clean))
		},
		"last had under this name ended at 7": func(p *damage.Partition) {
			for _, name := range []string{logdir.RecoveryPointFile, logdir.HighWatermarkFile} {
				must(t, os.WriteFile(filepath.Join(p.Dir, name), []byte("0\n1\norders 0 7\n"), 0o644))
			}
		},
	} {
		p := damage.Named(t, "topic id missing").Make(t, damage.Clean)
		spoil(p)
		applyRepair(t, p.Path).says(t, want, "taken: false, needs [topic-id]")
	}
}

func TestAnotherVoterRestoresALostSegmentOfTheMetadataLog(t *testing.T) {
	for _, lost := range []string{".log", ".*"} {
		r, donor := replicaOn(t, leader, "__cluster_metadata-0"), replicaOn(t, caughtUp, "__cluster_metadata-0")
		second, third := r.batches[20], r.batches[40]
		log := bytesOf(t, filepath.Join(r.path, second.file))
		removeFiles(t, r.path, "*index")
		for base, part := range map[int64][]byte{0: log[:second.Position], second.BaseOffset: log[second.Position:third.Position], third.BaseOffset: log[third.Position:]} {
			must(t, os.WriteFile(filepath.Join(r.path, fmt.Sprintf("%020d.log", base)), part, 0o644))
		}
		_, err := rebuild.Indexes(t.Context(), dirsAt(t, r.path), rebuild.IndexOptions{All: true})
		must(t, err)
		whole := corpus.CopyDir(t, r.path)
		removeFiles(t, r.path, fmt.Sprintf("%020d%s", second.BaseOffset, lost))

		applyRepair(t, r.path, everyRisk...).says(t, "leave", "no snapshot covers", "--from", "left: ")
		r.refill(t, nil, donor.path).says(t, "restore the segment").mended(t, r.path).sameFiles(t, whole, r.path, "*.log")
	}
}

// lockedDisk shows every directory as a running broker's.
type lockedDisk struct{ logdir.Disk }

func (lockedDisk) Locked(string) bool { return true }

func TestUnderABrokersLockThePlanKeepsWhatLacksConsent(t *testing.T) {
	p := damage.Named(t, "hole, closed").Make(t, damage.Crashed)
	editFile(t, filepath.Join(p.Path, p.Bad.File), func(log []byte) []byte { log[16] ^= 1; return log }) // so that the file is drafted
	dirs, _ := logdir.Resolve(lockedDisk{}, p.Path)
	result, err := rebuild.Repair(t.Context(), dirs, rebuild.RepairOptions{})
	must(t, err)
	outcome{result, alarmsIn(result.Left)}.says(t, "mend-header", "taken: false, needs [data-loss]", "left: zeros")
}

func TestAnEpochThatOnlyTheLastBatchClaimsIsNotRecorded(t *testing.T) {
	p := damage.Add(t, damage.Healthy(t, damage.Clean), damage.Orders, damage.Clean)
	healthy := corpus.CopyDir(t, p.Path)
	last, epochs := p.Batches[len(p.Batches)-1], filepath.Join(p.Path, logdir.EpochsFile)
	const epochsLastByte = 15
	editFile(t, filepath.Join(p.Path, last.File), func(log []byte) []byte { log[last.Position+epochsLastByte] += 64; return log })
	must(t, os.Remove(epochs))
	before := corpus.Fingerprint(t, p.Path)
	applyRepair(t, p.Dir, everyRisk...).says(t, "only the last batch, at offset 1490, has leader epoch", "left: epoch-mismatch")
	before.AssertSame(t, p.Path)

	must(t, os.WriteFile(epochs, bytesOf(t, filepath.Join(healthy, logdir.EpochsFile)), 0o644))
	applyRepair(t, p.Dir).says(t, "mend-header").mended(t, p.Dir).sameFiles(t, healthy, p.Path, "*.log")
}
