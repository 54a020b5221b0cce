package cmd

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"kafsck/format/logdir"
	"kafsck/testdata/corpus"
	"kafsck/testdata/forge"
)

const firstLogOfT = "t-0/00000000000000000000.log"

// behindOpen has, after interleaved, by offset: 10 and 11 committed, 12 commit, 13 aborted, 14 abort, 15 open.
func behindOpen() []byte {
	data := func(offset, producer int64, values ...string) forge.Batch {
		return forge.Batch{Offset: offset, Producer: &forge.Producer{ID: producer}, Transactional: true, Records: forge.Values(values...)}
	}
	one := forge.Producer{ID: 1}
	return forge.Log(append(interleaved(), data(10, 1, "v", "v"), forge.Marker(12, 0, one, true), data(13, 1, "v"), forge.Marker(14, 0, one, false), data(15, 2, "v"))...)
}

func TestCommittedSaysWhatLiesBehindAnOpenTransaction(t *testing.T) {
	dir := offsetsDir(t, map[string][]byte{firstLogOfT: behindOpen()})
	dumpJSON(t, dir, "--committed").want(t, exitOK, "3 committed records", "2 records of open", `"records":4,"filtered":true,"heldBack":3,"inOpenTransactions":2}`)
	dumpJSON(t, dir, "--open-as-aborted").want(t, exitOK, "left out 2 records", `"records":7,"filtered":true,"inOpenTransactions":2}`)
	wantFound(t, []int64{1, 2, 4, 7, 9, 10, 11}, dir, "--committed", "--open-as-aborted")
	wantFound(t, []int64{10, 11}, dir, "--open-as-aborted", "--from-offset=10")

	putFile(t, filepath.Join(dir, "replication-offset-checkpoint"), []byte("0\n1\nt 0 10\n"))
	putFile(t, filepath.Join(dir, ".kafka_cleanshutdown"), nil)
	dumpJSON(t, dir, "--committed").want(t, exitOK, `"heldBack":1,"inOpenTransactions":1,"aboveHighWatermark":4}`)
	dumpJSON(t, dir, "--open-as-aborted").want(t, exitOK, `"records":5,`, "before offset 10, the high watermark. Above it: 4 records")
}

// replicaOfT is a log directory whose t-0 has one record in each of these epochs.
func replicaOfT(t *testing.T, name string, more map[string][]byte, epochs ...int32) string {
	t.Helper()
	files := map[string][]byte{firstLogOfT: nil}
	for offset, epoch := range epochs {
		files[firstLogOfT] = append(files[firstLogOfT], forge.Batch{Offset: int64(offset), Epoch: epoch, Records: forge.Values(name)}.Bytes()...)
	}
	maps.Copy(files, more)
	return offsetsDir(t, files)
}

func TestBestReplicaTakesEachPartitionOnce(t *testing.T) {
	wantValues := func(want string, dirs ...string) {
		t.Helper()
		sameText(t, dirs, kafsck(t, append([]string{"dump-log", "--best-replica", "--committed", "--format=raw"}, dirs...)...).want(t, exitOK).stdout, want)
	}
	short, long, newer := replicaOfT(t, "s", nil, 0, 0), replicaOfT(t, "l", nil, 0, 0, 0, 0), replicaOfT(t, "n", nil, 0, 1, 1)
	wantValues("llll", short, long)
	wantValues("nnn", long, newer, short)
	kafsck(t, "dump-log", short, long, "--count").want(t, exitOK, "6\n", "--best-replica")

	damaged := replicaOfT(t, "d", nil, 0, 0, 0, 0)
	putFile(t, filepath.Join(damaged, firstLogOfT), flipped(mustRead(t, filepath.Join(damaged, firstLogOfT)), 100, 1))
	wantValues("llll", damaged, long)

	stoppedAt := func(mark int) map[string][]byte {
		return map[string][]byte{".kafka_cleanshutdown": nil, "replication-offset-checkpoint": fmt.Appendf(nil, "0\n1\nt 0 %d\n", mark)}
	}
	wantValues("fff", replicaOfT(t, "f", stoppedAt(1), 0, 0, 0, 0), replicaOfT(t, "l", stoppedAt(3), 0, 0, 0, 0))

	withID := func(id string) map[string][]byte {
		return map[string][]byte{"t-0/partition.metadata": []byte("version: 0\ntopic_id: " + id + "AAAAAAAAAAAAAAAAAAAAA")}
	}
	kafsck(t, "dump-log", "--best-replica", replicaOfT(t, "a", withID("B"), 0), replicaOfT(t, "b", withID("C"), 5)).want(t, exitFailed, "different topic ids")
}

func TestARescueSaysWhatNoReplicaGives(t *testing.T) {
	segment := func(offset int64, extension string) string { return fmt.Sprintf("t-0/%020d%s", offset, extension) }
	// replica has a segment of one record for each offset.
	replica := func(more map[string][]byte, offsets ...int64) string {
		files := map[string][]byte{"meta.properties": []byte("version=0\nbroker.id=1\n")}
		for _, offset := range offsets {
			files[segment(offset, ".log")] = forge.Batch{Offset: offset, Records: forge.Values(fmt.Sprint(offset))}.Bytes()
		}
		maps.Copy(files, more)
		return offsetsDir(t, files)
	}
	checkpoint := func(name string, offset int) map[string][]byte {
		return map[string][]byte{name: fmt.Appendf(nil, "0\n1\nt 0 %d\n", offset)}
	}
	whole := replica(nil, 0, 1, 2, 3)
	for name, c := range map[string]struct {
		dirs         []string
		exit         int
		values, said string
	}{
		"another has the middle segment": {[]string{replica(nil, 0, 2, 3), whole}, exitOK, "0 1 2 3 ", ""},
		"another has the first segment":  {[]string{replica(nil, 1, 2, 3), whole}, exitOK, "0 1 2 3 ", ""},
		"another knows of a deletion":    {[]string{whole, replica(checkpoint(logdir.LogStartFile, 2), 0, 1, 2)}, exitOK, "2 3 ", ""},
		"a gap":                          {[]string{replica(nil, 0, 3)}, exitOK, "0 3 ", "no segment holds offsets 1 to 2"},
		"a gap from compaction":          {[]string{replica(checkpoint(logdir.CleanerFile, 3), 0, 3)}, exitOK, "0 3 ", ""},
		"a lost segment":                 {[]string{replica(map[string][]byte{segment(1, ".index"): nil}, 0, 3)}, exitDamage, "0 3 ", "and with it offsets 1 to 2"},
		"a lost tail":                    {[]string{replica(checkpoint(logdir.HighWatermarkFile, 4), 0, 1)}, exitDamage, "0 1 ", "lacks offsets 2 to 3"},
		"another knows of a lost tail":   {[]string{whole, replica(checkpoint(logdir.HighWatermarkFile, 5), 0)}, exitDamage, "0 1 2 3 ", "lacks offset 4"},
		"absent partitions":              {[]string{replica(map[string][]byte{"t-3/00000000000000000000.log": nil}, 0)}, exitOK, "0 ", "holds t-1, t-2\n"},
	} {
		t.Run(name, func(t *testing.T) {
			r := kafsck(t, append([]string{"dump-log", "--topic=t", "--best-replica", "--committed", "--format=raw", "--delimiter= "}, c.dirs...)...).want(t, c.exit, c.said)
			if r.stdout != c.values || c.said == "" && r.stderr != "" {
				t.Errorf("got %q, want %q: %s", r.stdout, c.values, r.stderr)
			}
		})
	}
	node := corpus.CopyDir(t, "../testdata/sample-cluster/node3")
	must(t, os.RemoveAll(filepath.Join(node, "orders-1")))
	kafsck(t, "dump-log", node, "--topic=orders", "--best-replica", "--count").want(t, exitOK, "holds orders-1\n")
}

func TestGroupsTranslateOffsetsForARescuedTopic(t *testing.T) {
	var commits []forge.Record
	for offset := range int64(18) {
		commits = append(commits, offsetCommit(fmt.Sprintf("g%02d", offset), offset))
	}
	second, unsaved := offsetCommit("g00", 2), offsetCommit("g00", 1)
	second.Key[len(second.Key)-1], unsaved.Key[len(unsaved.Key)-1] = 1, 2
	dir := offsetsDir(t, map[string][]byte{
		firstOffsetsLog: offsetsLog(commitBatch(append(commits, second, unsaved)...)), firstLogOfT: behindOpen(),
		"t-1/00000000000000000000.log": forge.Batch{Records: forge.Values("a", "b", "c")}.Bytes(),
		"u-0/00000000000000000000.log": forge.Batch{Records: forge.Values("a")}.Bytes(),
	})
	saved := dumpJSON(t, dir, "--topic=t", "--open-as-aborted").stdout
	want := "g00,new,0,0\ng00,new,1,2\n"
	// The saved offsets of t-0 are 1, 2, 4, 7, 9, 10 and 11.
	for i, translated := range []int{0, 1, 2, 2, 3, 3, 3, 4, 4, 5, 6, 7, 7, 7, 7, 7, 7} {
		want += fmt.Sprintf("g%02d,new,0,%d\n", i+1, translated)
	}
	for _, content := range []string{saved, "\ufeff" + strings.ReplaceAll(saved, "\n", " \r\n\r\n")} {
		file := putFile(t, filepath.Join(t.TempDir(), "saved.jsonl"), []byte(content))
		wantGroupsCSV(t, exitOK, want, dir, "--translate", file, "--new-topic=new").want(t, exitOK, "left out group g00 for t-2")
	}
	kafsckWithInput(t, saved, "groups", dir, "--translate=-", "--new-topic=a,b").want(t, exitFailed, "no topic's name")
	kafsckWithInput(t, dumpJSON(t, dir, "--topic=typo").stdout, "groups", dir, "--translate=-").want(t, exitFailed, "holds no partition")
	sameText(t, "one group", kafsckWithInput(t, saved, "groups", dir, "--translate=-", "--group=g09", "--format=csv").stdout, "t,0,4\n")

	lines := strings.SplitAfter(saved, "\n")
	for _, c := range [][2]string{
		{"", "cut off"}, {saved[:len(saved)-9], "cut off"}, {strings.Join(lines[:5], ""), "cut off"},
		{strings.Join(append(lines[:3:3], lines[4:]...), ""), "counts 10 records, but 9"},
		{strings.Replace(saved, `"complete":true`, `"complete":false`, 1), "not everything"},
		{saved + saved, "--best-replica"}, {dumpJSON(t, dir, "--topic=t,u").stdout, "two topics, t and u"}, {"Dumping", "line 1: expected"},
		{dumpJSON(t, filepath.Join(dir, "t-1")).stdout, "not their records"},
	} {
		if r := kafsckWithInput(t, c[0], "groups", dir, "--translate=-", "--format=csv").want(t, exitFailed, c[1]); r.stdout != "" {
			t.Errorf("%s, and yet: %s", c[1], r.stdout)
		}
	}
}

func TestASearchSaysWhatIsBelowTheLogStart(t *testing.T) {
	dir := replicaOfT(t, "v", map[string][]byte{"log-start-offset-checkpoint": []byte("0\n1\nt 0 2\n")}, 0, 0, 0)
	kafsck(t, "dump-log", dir, "--from-offset=1").want(t, exitOK, "offset 1 is below the log start, 2", "found 1 record below the log start")
	kafsck(t, "dump-log", dir, "--to-offset=1", "--committed").want(t, exitOK, "offset 1 is below the log start, 2", "found no record")
	kafsck(t, "dump-log", dir, "--value-contains=v").want(t, exitOK, "found 2 records below the log start")
	sameText(t, "at the start", kafsck(t, "dump-log", dir, "--from-offset=2").stderr, "")
}

func TestDumpLogTakesASwapThatIsTheOnlyCopy(t *testing.T) {
	dir := corpus.Partition(t, "4.4-clean", "txn-0")
	want := foundOffsets(t, exitOK, dir, "--committed")
	logs, _ := filepath.Glob(filepath.Join(dir, "*.log"))
	must(t, os.Rename(logs[1], logs[1]+".swap"))
	wantFound(t, want, dir, "--committed")
	kafsck(t, "dump-log", "--files", dir).want(t, exitOK, ".log.swap\nLog starting offset")
}

func TestBestReplicaSaysThatItTookARetiredFolder(t *testing.T) {
	dir := offsetsDir(t, map[string][]byte{"t-0.dfea3cbb989d4f5aa8fdd181e72b1119-delete/00000000000000000000.log": forge.Batch{Records: forge.Values("a")}.Bytes()})
	dumpJSON(t, dir, "--best-replica", "--count").want(t, exitOK, "no broker serves this folder", `"records":1`)
}
