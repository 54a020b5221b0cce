package cmd

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"kafsck/format/batch"
	"kafsck/format/text"
	"kafsck/testdata/corpus"
	"kafsck/testdata/forge"
)

type diffed struct {
	Verdict, Difference, BetterLeader string
	FirstDivergentOffset              int64
	LeaderEpochA, LeaderEpochB        int32
	RecordsOnlyInA, RecordsOnlyInB    int64
	RewrittenMarkers                  int64
}

func (d diffed) mirrored() diffed {
	d.BetterLeader = strings.NewReplacer("A", "B", "B", "A").Replace(d.BetterLeader)
	d.Difference = strings.NewReplacer("-a", "-b", "-b", "-a").Replace(d.Difference)
	d.LeaderEpochA, d.LeaderEpochB, d.RecordsOnlyInA, d.RecordsOnlyInB = d.LeaderEpochB, d.LeaderEpochA, d.RecordsOnlyInB, d.RecordsOnlyInA
	return d
}

func listingOf(t *testing.T, dir string, flags ...string) string {
	t.Helper()
	return kafsck(t, append([]string{"dump-log", "--format=json", dir}, flags...)...).stdout
}

// wantDiff compares in both orders, and with each side as a listing.
func wantDiff(t *testing.T, a, b string, exit int, want diffed) {
	t.Helper()
	check := func(how string, run result, want diffed) {
		t.Helper()
		if diff := cmp.Diff([]diffed{want}, objects[diffed](t, run.want(t, exit), "summary")); diff != "" {
			t.Errorf("%s (-want +got):\n%s", how, diff)
		}
	}
	check("folders", kafsck(t, "diff", a, b, "--format=json", "--jobs=6"), want)
	check("swapped", kafsck(t, "diff", b, a, "--format=json"), want.mirrored())
	check("A listed", kafsckWithInput(t, listingOf(t, a), "diff", "-", b, "--format=json"), want)
	check("B listed", kafsckWithInput(t, listingOf(t, b), "diff", a, "-", "--format=json"), want)
}

// clusterReplica returns a broker's replica, in a log directory with the cluster's metadata.
func clusterReplica(t *testing.T, broker string) (dir string, logs []string) {
	const name = "replicated-0"
	dir = filepath.Join(corpus.BrokerLogDir(t, "4.4-cluster", broker, name, "__cluster_metadata-0"), name)
	logs, _ = filepath.Glob(filepath.Join(dir, "*.log"))
	return dir, logs
}

func TestDiffTellsEqualFromLaggingReplicas(t *testing.T) {
	root := corpus.Unpack(t, "4.4-cluster")
	before := corpus.Fingerprint(t, root)
	in := func(broker, name string) string { return filepath.Join(root, broker, name) }
	wantDiff(t, in("data", "replicated-txn-0"), in("data2", "replicated-txn-0"), exitOK, diffed{Verdict: "equal"})
	wantDiff(t, in("data", "replicated-0"), in("data2", "replicated-0"), exitOK, diffed{Verdict: "equal"})
	wantDiff(t, in("data", "replicated-0"), in("data3", "replicated-0"), exitOK, diffed{Verdict: "lagging", BetterLeader: "A", RecordsOnlyInA: 2877 - 2394})
	kafsck(t, "diff", in("data3", "replicated-0"), in("data", "replicated-0")).want(t, exitOK, "A lags behind", "offsets 2394 to 2876", "B is the better leader")
	kafsck(t, "diff", in("data", "replicated-0"), in("data2", "replicated-txn-0")).want(t, exitDamage, "topic ids differ")
	kafsck(t, "diff", in("data", "__cluster_metadata-0"), in("data3", "__cluster_metadata-0")).want(t, exitOK, "B lags behind")
	before.AssertSame(t, root)

	copies := t.TempDir()
	corpus.CopyDirTo(t, in("data", "replicated-0"), filepath.Join(copies, "copy-1"))
	corpus.CopyDirTo(t, in("data2", "replicated-0"), filepath.Join(copies, "copy-2"))
	wantDiff(t, filepath.Join(copies, "copy-1"), filepath.Join(copies, "copy-2"), exitOK, diffed{Verdict: "equal"})
}

func TestEveryHealthyPartitionEqualsItsListing(t *testing.T) {
	skipIfShort(t)
	for _, set := range corpus.Sets() {
		folders, _ := filepath.Glob(filepath.Join(corpus.LogDir(t, set), "*", "*.log"))
		for i, log := range folders {
			folders[i] = filepath.Dir(log)
		}
		for _, dir := range slices.Compact(folders) {
			kafsckWithInput(t, listingOf(t, dir), "diff", dir, "-").want(t, exitOK, "The replicas are equal")
		}
	}
}

func TestDiffTellsPartitionsOfOneTopicApart(t *testing.T) {
	dir := corpus.LogDir(t, "4.4-clean", "dotted.name-with-dashes-1-0", "dotted.name-with-dashes-1-1")
	kafsck(t, "diff", dir+"/dotted.name-with-dashes-1-0", dir+"/dotted.name-with-dashes-1-1").want(t, exitDamage, "different partitions")
	kafsck(t, "diff", "--format", "json", dir+"/dotted.name-with-dashes-1-0", dir+"/dotted.name-with-dashes-1-1").want(t, exitDamage, `"code":"replicas-unrelated"`)
}

func TestDiffOnChangedRealReplicas(t *testing.T) {
	a, _ := clusterReplica(t, "data")
	changed := func(change func(log []byte, f forge.Frame) []byte) (string, forge.Frame) {
		b, logs := clusterReplica(t, "data2")
		return b, rewriteLog(t, logs[1], func(log []byte, frames []forge.Frame) []byte { return change(log, frames[5]) })[5]
	}

	b, f := changed(func(log []byte, f forge.Frame) []byte { log[f.End()-3] ^= 1; return log })
	records := int64(f.Count)
	wantDiff(t, a, b, exitDamage, diffed{Verdict: "damaged", BetterLeader: "A", RecordsOnlyInA: records})
	where := fmt.Sprintf("bad-crc, %s at byte %d, last good offset %d, next good offset %d", text.Count(f.Size, "byte"), f.Position, f.BaseOffset-1, f.LastOffset+1)
	kafsck(t, "diff", a, b).want(t, exitDamage, where, "Next: kafsck repair --from "+a+" "+b)
	kafsckWithInput(t, listingOf(t, b), "diff", a, "-").want(t, exitDamage, where, "Next: kafsck verify")

	b, _ = changed(func(log []byte, f forge.Frame) []byte { log[f.Position+12] = 1; return log })
	wantDiff(t, a, b, exitDamage, diffed{Verdict: "damaged", BetterLeader: "A"})

	b, _ = changed(func(log []byte, f forge.Frame) []byte { log[f.End()-3] ^= 1; forge.Seal(f.In(log)); return log })
	want := diffed{Verdict: "divergent", Difference: "content", FirstDivergentOffset: f.BaseOffset, LeaderEpochA: f.Epoch, LeaderEpochB: f.Epoch, RecordsOnlyInA: records, RecordsOnlyInB: records}
	wantDiff(t, a, b, exitDamage, want)

	want.Difference, want.BetterLeader, want.RecordsOnlyInB = "missing-in-b", "A", 0
	for _, filler := range [][]byte{nil, batch.NewEmpty(f.BaseOffset, f.LastOffset, -1, batch.Stamp{LeaderEpoch: f.Epoch, ProducerID: -1})} {
		b, _ = changed(func(log []byte, f forge.Frame) []byte {
			return slices.Replace(log, int(f.Position), int(f.End()), filler...)
		})
		wantDiff(t, a, b, exitDamage, want)
	}
	kafsck(t, "diff", corpus.CopyDir(t, a), corpus.CopyDir(t, b)).want(t, exitOK, "the cleanup policy is not known")

	b, logs := clusterReplica(t, "data2")
	frames := rewriteLog(t, logs[0], func([]byte, []forge.Frame) []byte { return nil })
	if err := os.Remove(logs[0]); err != nil {
		t.Fatal(err)
	}
	wantDiff(t, a, b, exitOK, diffed{Verdict: "trimmed", BetterLeader: "A", RecordsOnlyInA: frames[len(frames)-1].LastOffset + 1})
}

// forgedReplica is a partition whose cleanup policy is not known.
func forgedReplica(t *testing.T, logs ...[]byte) string {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "00000000000000000000.log"), slices.Concat(logs...), 0o600); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestDiffMindsCompactionEpochsAndRepairs(t *testing.T) {
	at := func(offset int64, epoch int32, values ...string) []byte {
		return forge.Batch{Offset: offset, Epoch: epoch, Records: forge.Values(values...)}.Bytes()
	}
	producer := forge.Producer{ID: 7}
	marker := func(commit bool) []byte {
		return batch.NewMarker(5, batch.Marker{Commit: commit, CoordinatorEpoch: 3}, batch.Stamp{Timestamp: 9, ProducerID: 7})
	}
	first, second, commit, last := at(0, 0, "a", "b", "c"), at(3, 0, "d", "e"), forge.Marker(5, 1, producer, true).Bytes(), at(6, 1, "f")
	thinned := forge.Batch{Records: []forge.Record{{Skip: 1, Value: []byte("b")}}, SkipAfter: 1}.Bytes()
	emptied := forge.Batch{Offset: 3, SkipAfter: 2}.Bytes()
	a := forgedReplica(t, first, second, commit, last)
	for name, c := range map[string]struct {
		logs [][]byte
		want diffed
	}{
		"cleaned":          {[][]byte{thinned, emptied, last}, diffed{Verdict: "compacted", RecordsOnlyInA: 4, BetterLeader: "A"}},
		"marker rewritten": {[][]byte{first, second, marker(true), last}, diffed{Verdict: "equal", RewrittenMarkers: 1}},
		"other outcome":    {[][]byte{first, second, marker(false), last}, diffed{Verdict: "divergent", Difference: "content", FirstDivergentOffset: 5}},
		"other bounds": {[][]byte{first, at(3, 2, "x")}, diffed{
			Verdict: "divergent", Difference: "content", FirstDivergentOffset: 3, LeaderEpochB: 2, RecordsOnlyInA: 3, RecordsOnlyInB: 1, BetterLeader: "B",
		}},
		"sent again to another leader": {[][]byte{first, second, commit, at(6, 2, "f")}, diffed{
			Verdict: "divergent", Difference: "epoch", FirstDivergentOffset: 6, LeaderEpochA: 1, LeaderEpochB: 2,
		}},
	} {
		t.Run(name, func(t *testing.T) {
			wantDiff(t, a, forgedReplica(t, c.logs...), map[bool]int{true: exitDamage}[c.want.Verdict == "divergent"], c.want)
		})
	}
	// Compaction has left no offset on both sides, but epoch 2 cannot come before epoch 1.
	wantDiff(t, forgedReplica(t, first, last), forgedReplica(t, first, at(4, 2, "x")), exitDamage, diffed{
		Verdict: "divergent", Difference: "epoch", FirstDivergentOffset: 4, LeaderEpochA: 1, LeaderEpochB: 2, RecordsOnlyInA: 1, RecordsOnlyInB: 1, BetterLeader: "B",
	})
}

func TestDiffCountsTheRecordsOfOldWrappers(t *testing.T) {
	a := corpus.Partition(t, "0.10-clean", "java-gzip-0")
	b := corpus.CopyDir(t, a)
	logs, _ := filepath.Glob(filepath.Join(b, "*.log"))
	frames := rewriteLog(t, logs[len(logs)-1], func(log []byte, frames []forge.Frame) []byte { return log[:frames[0].End()] })
	wantDiff(t, a, b, exitOK, diffed{Verdict: "lagging", BetterLeader: "A", RecordsOnlyInA: frames[len(frames)-1].LastOffset - frames[0].LastOffset})
}

func TestDiffTakesOnlyAWholeListing(t *testing.T) {
	dir, logs := clusterReplica(t, "data")
	whole := listingOf(t, dir)
	lines := slices.Collect(strings.Lines(whole))
	saved := filepath.Join(t.TempDir(), "saved.txt")
	if err := os.WriteFile(saved, []byte("\ufeff"+strings.ReplaceAll(listingOf(t, dir, "--print-data-log"), "\n", " \r\n\r\n")), 0o600); err != nil {
		t.Fatal(err)
	}
	kafsckWithInput(t, whole, "diff", saved, "-").want(t, exitOK, "equal")
	for _, c := range [][2]string{
		{"", "is empty"},
		{strings.Join(lines[:100], ""), "cut off"},
		{strings.Join(lines[:100], "") + lines[100][:50], "line 101: the listing is cut off"},
		{strings.Join(slices.Delete(slices.Clone(lines), 9, 10), ""), "the summary counts 394 batches"},
		{strings.Replace(whole, `"complete":true`, `"complete":false`, 1), "incomplete"},
		{strings.Replace(whole, `"lastOffset"`, `"other"`, 1), "missing or impossible"},
		{listingOf(t, dir, "--max-bytes=1000"), "filtered"},
		{listingOf(t, logs[0]), "filtered"},
		{listingOf(t, filepath.Dir(dir)), "a second partition"},
		{whole + whole, "more follows the summary"},
		{kafsck(t, "dump-log", dir).stdout, "--format json"},
		{"\xff\xfe{\x00", "UTF-16"},
		{strings.Repeat("x", 17<<20), "longer than 16 MiB"},
	} {
		if run := kafsckWithInput(t, c[0], "diff", dir, "-").want(t, exitFailed, c[1]); run.stdout != "" {
			t.Errorf("%s: printed %s", c[1], run.stdout)
		}
	}
	kafsck(t, "diff", "-", "-").want(t, exitFailed, "only one side")
	kafsck(t, "diff", dir).want(t, exitFailed, "two replicas")
	kafsck(t, "diff", dir, logs[0]).want(t, exitFailed, "give its folder")
}

func TestARaisedEpochMakesNoBetterLeader(t *testing.T) {
	whole, _ := clusterReplica(t, "data")
	for _, broker := range []string{"data2", "data3"} { // caught up, and behind
		for name, at := range map[string]struct{ segment, batch int }{
			"first": {0, 0}, "middle": {1, 5}, "first of a segment": {1, 0}, "last of a segment": {1, -1}, "last": {-1, -1},
		} {
			raised, logs := clusterReplica(t, broker)
			rewriteLog(t, logs[(at.segment+len(logs))%len(logs)], func(log []byte, frames []forge.Frame) []byte {
				log[frames[(at.batch+len(frames))%len(frames)].Position+15] += 64
				return log
			})
			if err := os.Remove(filepath.Join(raised, "leader-epoch-checkpoint")); err != nil {
				t.Fatal(err)
			}
			for how, run := range map[string]result{
				"in place": kafsck(t, "diff", whole, raised, "--format=json"),
				"copied":   kafsck(t, "diff", whole, corpus.CopyDir(t, raised), "--format=json"),
				"listed":   kafsckWithInput(t, listingOf(t, raised), "diff", whole, "-", "--format=json"),
			} {
				if got := objects[diffed](t, run.want(t, exitDamage), "summary")[0]; got.BetterLeader == "B" || broker == "data3" && got.BetterLeader != "A" {
					t.Errorf("%s, %s batch, %s: %+v", broker, name, how, got)
				}
			}
		}
	}
}

func TestDiffSeesASegmentThatIsOnlySwapFiles(t *testing.T) {
	a, _ := clusterReplica(t, "data")
	b, logs := clusterReplica(t, "data2")
	for _, kind := range []string{".log", ".index", ".timeindex"} {
		path := strings.TrimSuffix(logs[1], ".log") + kind
		if err := os.Rename(path, path+".swap"); err != nil {
			t.Fatal(err)
		}
	}
	kafsck(t, "diff", a, b).want(t, exitOK, "The replicas are equal")
}

func TestDiffRanksMoreThanTwoReplicas(t *testing.T) {
	whole, _ := clusterReplica(t, "data")
	behind, _ := clusterReplica(t, "data3")
	damaged, logs := clusterReplica(t, "data2")
	rewriteLog(t, logs[1], func(log []byte, frames []forge.Frame) []byte { log[frames[5].End()-3] ^= 1; return log })

	run := kafsck(t, "diff", behind, damaged, whole, "--format=json").want(t, exitDamage)
	if got := objects[diffed](t, run, "summary"); !slices.Equal(got, []diffed{{Verdict: "damaged", BetterLeader: "C"}}) {
		t.Errorf("summary: %+v", got)
	}
	if replicas, findings := objects[diffed](t, run, "replica"), objects[diffed](t, run, "finding"); len(replicas) != 3 || len(findings) != 1 {
		t.Errorf("%d replicas and %d findings", len(replicas), len(findings))
	}
	kafsck(t, "diff", whole, behind, damaged).want(t, exitDamage, "B lags behind", "Of all 3, A is the best leader", "repair --from "+whole+" "+damaged)
	kafsckWithInput(t, listingOf(t, whole), "diff", "-", behind, behind).want(t, exitOK, "C lags behind", "B and C are the same folder")
}

func TestDiffTakesLogDirectories(t *testing.T) {
	root := corpus.Unpack(t, "4.4-cluster")
	a, b, c := filepath.Join(root, "data"), filepath.Join(root, "data2"), filepath.Join(root, "data3")
	kafsck(t, "diff", a, b, c).want(t, exitOK, "replicated-0", "lagging", "0 errors")
	kafsck(t, "diff", filepath.Join(c, "replicated-0"), b).want(t, exitOK, "Compared 1 partition:")
	kafsckWithInput(t, "", "diff", a, "-").want(t, exitFailed, "give that partition's folder")
	kafsck(t, "diff", a, corpus.LogDir(t, "0.9-clean")).want(t, exitFailed, "nothing to compare")

	logs, _ := filepath.Glob(filepath.Join(b, "replicated-txn-0", "*.log"))
	rewriteLog(t, logs[0], func(log []byte, frames []forge.Frame) []byte {
		log[frames[0].End()-3] ^= 1
		forge.Seal(frames[0].In(log))
		return log
	})
	type ranking struct{ Topic, Verdict string }
	rankings := objects[ranking](t, kafsck(t, "diff", a, b, "--format=json").want(t, exitDamage), "ranking")
	if !slices.Contains(rankings, ranking{"replicated-txn", "divergent"}) || !slices.Contains(rankings, ranking{"replicated", "equal"}) {
		t.Errorf("%+v", rankings)
	}
}
