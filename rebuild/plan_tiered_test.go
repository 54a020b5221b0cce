package rebuild_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"kafsck/format/logdir"
	"kafsck/format/remote"
	"kafsck/rebuild"
	"kafsck/testdata/corpus"
	"kafsck/testdata/tiered"
)

func zeroFile(t *testing.T, path string) {
	editFile(t, path, func(data []byte) []byte { return make([]byte, len(data)) })
}

func removeFolders(t *testing.T, dir, pattern string) {
	for _, path := range filesIn(t, dir, pattern) {
		must(t, os.RemoveAll(path))
	}
}

func TestTieredEpochsAreRestoredFromTheRemoteMetadata(t *testing.T) {
	original, dir := tiered.Unpack(t).Dir, tiered.Unpack(t).Dir
	zeroed, missing := []string{"archive-0", "trimmed-0", "copied-0", "plain-0"}, []string{"archive-1", "trimmed-1"}
	for _, name := range zeroed {
		zeroFile(t, filepath.Join(dir, name, logdir.EpochsFile))
	}
	for _, name := range missing {
		removeFiles(t, filepath.Join(dir, name), logdir.EpochsFile)
	}
	o := applyRepair(t, dir).says(t, "from "+remote.MetadataTopic).mended(t, dir)
	for _, name := range slices.Concat(zeroed, missing) {
		o.sameFiles(t, filepath.Join(original, name), filepath.Join(dir, name), logdir.EpochsFile)
	}
}

func TestTieredEpochsAreLeftUnlessAnotherNodeHasThem(t *testing.T) {
	for source, strip := range map[string]func(donor string){
		"trimmed-0":          func(donor string) { removeFolders(t, donor, remote.MetadataTopic+"-*") },
		remote.MetadataTopic: func(donor string) { removeFolders(t, donor, "trimmed-*") },
	} {
		original, dir, donor := tiered.Unpack(t).Dir, tiered.Unpack(t).Dir, tiered.Unpack(t).Dir
		folder := filepath.Join(dir, "trimmed-0")
		removeFolders(t, dir, remote.MetadataTopic+"-*")
		zeroFile(t, filepath.Join(folder, logdir.EpochsFile))
		before := corpus.Fingerprint(t, folder)
		applyRepair(t, dir, everyRisk...).says(t, "leave", "the broker deletes the remote segments", "left: bad-epoch-checkpoint")
		before.AssertSame(t, folder)

		strip(donor)
		runRepair(t, dir, rebuild.RepairOptions{Apply: true, Donors: dirsAt(t, donor)}).says(t, source).
			mended(t, dir).sameFiles(t, filepath.Join(original, "trimmed-0"), folder, logdir.EpochsFile)
	}
}

func TestAReplicaThatHasForgottenTheRemoteEpochsIsNoSource(t *testing.T) {
	dir, donor := tiered.Unpack(t).Dir, filepath.Join(tiered.Unpack(t).Dir, "archive-0")
	removeFolders(t, dir, remote.MetadataTopic+"-*")
	removeFolders(t, filepath.Dir(donor), remote.MetadataTopic+"-*")
	zeroFile(t, filepath.Join(dir, "archive-0", logdir.EpochsFile))
	must(t, os.WriteFile(filepath.Join(donor, logdir.EpochsFile), []byte("0\n2\n4 700\n6 750\n"), 0o644))
	runRepair(t, dir, rebuild.RepairOptions{Donors: dirsAt(t, donor)}).says(t, "leave", "left: bad-epoch-checkpoint")
}

func TestEpochsNeedConsentWhereNothingSaysWhetherATopicIsTiered(t *testing.T) {
	copied := corpus.CopyDir(t, filepath.Join(tiered.Unpack(t).Dir, "archive-0"))
	zeroFile(t, filepath.Join(copied, logdir.EpochsFile))
	applyRepair(t, copied).says(t, "taken: false, needs [data-loss]", "whether the topic is tiered")

	// Without a metadata log, as under ZooKeeper, the log start checkpoint tells.
	dir := tiered.Unpack(t).Dir
	removeFolders(t, dir, "__*")
	zeroFile(t, filepath.Join(dir, "archive-0", logdir.EpochsFile))
	applyRepair(t, filepath.Join(dir, "archive-0"), everyRisk...).says(t, "are in remote storage")
}

func TestARewrittenLogStartCheckpointKeepsTieredPartitions(t *testing.T) {
	lines := func(dir string) []string {
		return slices.Sorted(strings.Lines(string(bytesOf(t, filepath.Join(dir, logdir.LogStartFile)))))
	}
	for name, spoil := range map[string]func(path string){
		"zeroed":  func(path string) { zeroFile(t, path) },
		"missing": func(path string) { must(t, os.Remove(path)) },
		"past the end": func(path string) {
			editFile(t, path, func(data []byte) []byte {
				return []byte(strings.Replace(string(data), "trimmed 0 333", "trimmed 0 9333", 1))
			})
		},
	} {
		dir := tiered.Unpack(t).Dir
		want := lines(dir)
		spoil(filepath.Join(dir, logdir.LogStartFile))
		if applyRepair(t, dir, rebuild.Undelete).mended(t, dir); !slices.Equal(lines(dir), want) {
			t.Errorf("%s: got %q, want %q", name, lines(dir), want)
		}
	}
}
