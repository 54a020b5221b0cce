package cmd

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"kafsck/testdata/corpus"
	"kafsck/testdata/forge"
	"kafsck/testdata/tiered"
)

// groupOffsetsOf returns "group topic-partition" to offset.
func groupOffsetsOf(t *testing.T, r result) map[string]int64 {
	t.Helper()
	offsets := map[string]int64{}
	for _, o := range objects[groupOffsetJSON](t, r, "groupOffset") {
		offsets[fmt.Sprintf("%s %s-%d", o.Group, o.Topic, o.Partition)] = o.Offset
	}
	return offsets
}

// dumpedGroupOffsets folds what Kafka's tool printed of __consumer_offsets.
func dumpedGroupOffsets(t *testing.T, root string) map[string]int64 {
	t.Helper()
	offsets, open, transactional := map[string]int64{}, map[string]int64{}, false
	for _, dump := range corpus.Dumps(t, root) {
		if len(dump.Args) != 3 || dump.Args[2] != "--offsets-decoder" {
			continue
		}
		output, err := os.ReadFile(filepath.Join(root, dump.Stdout))
		if err != nil {
			t.Fatal(err)
		}
		for line := range strings.Lines(string(output)) {
			switch name, offset, isCommit := parseDumpedCommit(line); {
			case !strings.HasPrefix(line, "|"):
				transactional = strings.Contains(line, "isTransactional: true")
			case strings.Contains(line, "endTxnMarker: COMMIT"):
				maps.Copy(offsets, open)
				clear(open)
			case strings.Contains(line, "endTxnMarker: ABORT"):
				clear(open)
			case !isCommit:
			case offset == nil:
				delete(offsets, name)
			case transactional:
				open[name] = *offset
			default:
				offsets[name] = *offset
			}
		}
	}
	return offsets
}

func parseDumpedCommit(line string) (name string, offset *int64, isCommit bool) {
	var record struct {
		Data struct {
			Group, Topic string
			Partition    int
			Offset       *int64
		}
	}
	_, rest, _ := strings.Cut(line, " key: ")
	key, value, _ := strings.Cut(rest, " payload: ")
	if json.Unmarshal([]byte(key), &record) != nil || record.Data.Topic == "" {
		return "", nil, false
	}
	_ = json.Unmarshal([]byte(value), &record) // <DELETE> leaves the offset nil
	return fmt.Sprintf("%s %s-%d", record.Data.Group, record.Data.Topic, record.Data.Partition), record.Data.Offset, true
}

func TestGroupsAgreeWithKafka(t *testing.T) {
	for _, set := range []string{"0.9-clean", "0.10-clean", "2.8-clean", "3.9-clean", "4.4-clean", "4.4-killed"} {
		t.Run(set, func(t *testing.T) {
			root := corpus.Unpack(t, set)
			dir := filepath.Join(root, "data")
			r := kafsck(t, "groups", dir, "--format", "json").want(t, exitOK)
			if got, want := groupOffsetsOf(t, r), dumpedGroupOffsets(t, root); len(want) == 0 || !maps.Equal(got, want) {
				t.Errorf("got %v, want %v", got, want)
			}
			facts := corpus.Facts(t, root)
			for _, o := range objects[groupOffsetJSON](t, r, "groupOffset") {
				if p := facts.Partitions[fmt.Sprintf("%s-%d", o.Topic, o.Partition)]; o.Lag == nil || *o.Lag != p.LogEndOffset-max(o.Offset, p.LogStartOffset) {
					t.Errorf("%+v: the log is %+v", o, p)
				}
			}
		})
	}
}

// offsetCommit is a commit for partition 0 of "t", or its tombstone.
func offsetCommit(group string, offset ...int64) forge.Record {
	key := binary.BigEndian.AppendUint16([]byte{0, 1}, uint16(len(group)))
	record := forge.Record{Key: append(append(key, group...), 0, 1, 't', 0, 0, 0, 0)}
	for _, o := range offset {
		record.Value = append(binary.BigEndian.AppendUint64([]byte{0, 0}, uint64(o)), make([]byte, 2+8)...)
	}
	return record
}

func commitBatch(records ...forge.Record) forge.Batch { return forge.Batch{Records: records} }

func commitBatchOf(producer int64, records ...forge.Record) forge.Batch {
	return forge.Batch{Records: records, Transactional: true, Producer: &forge.Producer{ID: producer}}
}

func commitMarker(producer int64, commit bool) forge.Batch {
	return forge.Marker(0, 0, forge.Producer{ID: producer}, commit)
}

// offsetsLog numbers the batches from 0.
func offsetsLog(batches ...forge.Batch) []byte {
	for i := 1; i < len(batches); i++ {
		batches[i].Offset = batches[i-1].NextOffset()
	}
	return forge.Log(batches...)
}

const firstOffsetsLog = "__consumer_offsets-0/00000000000000000000.log"

func offsetsDir(tb testing.TB, files map[string][]byte) string {
	tb.Helper()
	dir := tb.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, content, 0o600)); err != nil {
			tb.Fatal(err)
		}
	}
	return dir
}

func wantGroupsCSV(t *testing.T, exit int, want string, args ...string) result {
	t.Helper()
	r := kafsck(t, append([]string{"groups", "--format", "csv"}, args...)...).want(t, exit)
	if r.stdout != want {
		t.Errorf("got\n%swant\n%s%s", r.stdout, want, r.stderr)
	}
	return r
}

func TestGroupsFollowTheCoordinatorsRules(t *testing.T) {
	legacy := offsetCommit("legacy", 2)
	legacy.Key[1] = 0
	dir := offsetsDir(t, map[string][]byte{firstOffsetsLog: offsetsLog(
		commitBatch(offsetCommit("aborted", 1), offsetCommit("open", 1), offsetCommit("deleted", 1), offsetCommit("legacy", 1), legacy),
		commitBatchOf(7, offsetCommit("committed", 2), offsetCommit("overtaken", 2), offsetCommit("deleted", 2)),
		commitBatchOf(8, offsetCommit("aborted", 2)),
		commitBatch(offsetCommit("overtaken", 3), offsetCommit("deleted")),
		commitMarker(8, false), commitMarker(7, true),
		commitBatchOf(8, offsetCommit("committed", 4)), commitMarker(8, true),
		commitBatchOf(7, offsetCommit("open", 2)),
	)})
	before := corpus.Fingerprint(t, dir)
	wantGroupsCSV(t, exitOK, "aborted,t,0,1\ncommitted,t,0,4\nlegacy,t,0,2\nopen,t,0,1\novertaken,t,0,3\n", dir).
		want(t, exitOK, "1 commit in transactions that never ended")
	before.AssertSame(t, dir)
}

func TestGroupsChooseAmongReplicas(t *testing.T) {
	history := func(commits int) []byte {
		var batches []forge.Batch
		for i := range commits {
			batches = append(batches, commitBatch(offsetCommit(fmt.Sprint("g", i%2), int64(i))))
		}
		return offsetsLog(batches...)
	}
	short, long := offsetsDir(t, map[string][]byte{firstOffsetsLog: history(2)}), offsetsDir(t, map[string][]byte{firstOffsetsLog: history(4)})
	wantGroupsCSV(t, exitOK, "g0,t,0,2\ng1,t,0,3\n", short, long)
	wantGroupsCSV(t, exitOK, "g0,t,0,2\ng1,t,0,3\n", long, short)

	flipped := history(4)
	flipped[forge.Walk(flipped)[2].End()-1] ^= 1
	damaged := offsetsDir(t, map[string][]byte{firstOffsetsLog: flipped})
	wantGroupsCSV(t, exitDamage, "g0,t,0,0\ng1,t,0,3\n", damaged).want(t, exitDamage, firstOffsetsLog+": position ", "an older one")
	wantGroupsCSV(t, exitOK, "g0,t,0,2\ng1,t,0,3\n", damaged, long)

	stray := offsetsDir(t, map[string][]byte{"__consumer_offsets-0.0123456789abcdef0123456789abcdef-stray/00000000000000000000.log": history(6)})
	wantGroupsCSV(t, exitOK, "g0,t,0,2\ng1,t,0,3\n", stray, long)
	wantGroupsCSV(t, exitOK, "g0,t,0,4\ng1,t,0,5\n", stray, offsetsDir(t, map[string][]byte{firstOffsetsLog: nil}))
}

func TestGroupsInOddButHealthyFolders(t *testing.T) {
	log := offsetsLog(commitBatch(offsetCommit("g", 5)))
	wantGroupsCSV(t, exitOK, "g,t,0,5\n", offsetsDir(t, map[string][]byte{firstOffsetsLog: append(log[:len(log):len(log)], make([]byte, 999)...)}))
	wantGroupsCSV(t, exitOK, "g,t,0,5\n", filepath.Join(offsetsDir(t, map[string][]byte{"copy/00000000000000000000.log": log}), "copy"))
	wantGroupsCSV(t, exitOK, "g,t,0,5\n", offsetsDir(t, map[string][]byte{
		firstOffsetsLog + ".swap": log, "__consumer_offsets-0/00000000000000000001.log": nil,
	}))
}

func TestGroupsGoOnPastRecordsTheyCannotRead(t *testing.T) {
	newer, cut := offsetCommit("a", 2), offsetCommit("a", 3)
	newer.Value[1], cut.Value = 99, cut.Value[:5]
	for exit, c := range map[int]struct {
		record forge.Record
		remark string
	}{exitOK: {newer, "1 commit of a version"}, exitDamage: {cut, "the record at offset 1 is malformed: byte 2 of the value"}} {
		dir := offsetsDir(t, map[string][]byte{firstOffsetsLog: offsetsLog(commitBatch(offsetCommit("a", 1), c.record, offsetCommit("b", 4)))})
		wantGroupsCSV(t, exit, "a,t,0,1\nb,t,0,4\n", dir).want(t, exit, c.remark)
	}
}

func TestGroupsCSV(t *testing.T) {
	dir := offsetsDir(t, map[string][]byte{firstOffsetsLog: offsetsLog(
		commitBatch(offsetCommit(`a,"b"`, 1), offsetCommit("two\nlines", 2), offsetCommit("none", -1), offsetCommit("plain", 3)))})
	wantGroupsCSV(t, exitFailed, "\"a,\"\"b\"\"\",t,0,1\nplain,t,0,3\n", dir).want(t, exitFailed, "line break", "its offset is -1")
	wantGroupsCSV(t, exitOK, "t,0,2\n", dir, "--group", "two\nlines")
	wantGroupsCSV(t, exitOK, "t,0,1\n", dir, "--group", `a,"b"`)
	kafsck(t, "groups", dir).want(t, exitOK, "Group", `two\nlines`)
}

func TestGroupsSayWhereAnAbsentGroupBelongs(t *testing.T) {
	// Java hashes "hello" to 99162322, "🙂" to 1772965, and "polygenelubricants" to the least int.
	dir := offsetsDir(t, map[string][]byte{"__consumer_offsets-22/00000000000000000000.log": offsetsLog(commitBatch(offsetCommit("hello", 1)))})
	kafsck(t, "groups", dir, "--group", "🙂").want(t, exitFailed, "__consumer_offsets-15 among 50 partitions (assuming")
	kafsck(t, "groups", dir, "--group", "polygenelubricants").want(t, exitFailed, "__consumer_offsets-0 ")
	kafsck(t, "groups", dir, "--group", "🙂", "--offsets-partitions", "100", "--format", "json").
		want(t, exitFailed, `"partition":65,"partitionFound":false,"offsetsPartitions":100,"basis":"given"`)
	kafsck(t, "groups", dir).want(t, exitOK, "found 1 partition of __consumer_offsets")

	kraft := corpus.LogDir(t, "4.4-clean", "__consumer_offsets-0", "__cluster_metadata-0")
	kafsck(t, "groups", kraft, "--group", "group-deleted").want(t, exitOK, "no committed offsets", "1 partition (from the metadata log)")
	kafsck(t, "groups", corpus.Partition(t, "4.4-clean", "tiny-0")).want(t, exitFailed, "no partition of __consumer_offsets")
}

func TestGroupsInferThePartitionCount(t *testing.T) {
	var commits []forge.Record
	for letter := 'H'; len(commits) < 8; letter += 12 { // a one-letter name hashes to its code, and H is 72
		commits = append(commits, offsetCommit(string(letter), 1))
	}
	dir := offsetsDir(t, map[string][]byte{firstOffsetsLog: offsetsLog(commitBatch(commits...))})
	kafsck(t, "groups", dir, "--group", "O").want(t, exitFailed, "__consumer_offsets-7 among 12 partitions (inferred")
}

func BenchmarkGroups(b *testing.B) {
	batches := make([]forge.Batch, 100_000)
	for i := range batches {
		for group := range 5 {
			batches[i].Records = append(batches[i].Records, offsetCommit(fmt.Sprint("group-", i%200*5+group), int64(i)))
		}
	}
	log := offsetsLog(batches...)
	dir := offsetsDir(b, map[string][]byte{firstOffsetsLog: log})
	b.SetBytes(int64(len(log)))
	for b.Loop() {
		if exit := newApp(b.Context(), nil, io.Discard, io.Discard).run([]string{"groups", dir, "--format", "csv"}); exit != exitOK {
			b.Fatal("exit", exit)
		}
	}
}

func TestGroupsWarnsOfTwoClusters(t *testing.T) {
	root := corpus.Unpack(t, "4.4-cluster")
	ours := filepath.Join(root, "data")
	kafsck(t, "groups", ours, corpus.LogDir(t, "2.8-clean")).want(t, exitOK, "belong to different clusters")
	if r := kafsck(t, "groups", ours, filepath.Join(root, "data2")); strings.Contains(r.stderr, "different clusters") {
		t.Errorf("two brokers of one cluster: %s", r.stderr)
	}
}

func TestGroupsNoticeCommitsLostAfterACleanStop(t *testing.T) {
	for remark, spoil := range map[string]func(log []byte, half forge.Frame) []byte{
		"invalid bytes (zeros)": func(log []byte, half forge.Frame) []byte { clear(log[half.Position:]); return log },
		"the log ends early":    func(log []byte, half forge.Frame) []byte { return log[:half.Position] },
	} {
		dir := corpus.LogDir(t, "4.4-clean", "__consumer_offsets-0")
		whole := corpus.CopyDir(t, dir)
		logs, _ := filepath.Glob(filepath.Join(dir, "__consumer_offsets-0/*.log"))
		log := mustRead(t, logs[len(logs)-1])
		frames := forge.Walk(log)
		half, last := frames[len(frames)/2], frames[len(frames)-1]
		putFile(t, logs[len(logs)-1], spoil(log, half))
		kafsck(t, "groups", dir).want(t, exitDamage, remark, fmt.Sprintf("lacks offsets %d to %d", half.BaseOffset, last.LastOffset))
		wantGroupsCSV(t, exitOK, kafsck(t, "groups", whole, "--format=csv").stdout, dir, whole)
	}
}

func TestGroupsPreferAHigherEpochToALongerLog(t *testing.T) {
	replica := func(offset int64, epochs ...int32) string {
		var commits, records []forge.Batch
		for _, epoch := range epochs {
			commits = append(commits, forge.Batch{Epoch: epoch, Records: []forge.Record{offsetCommit("g", offset)}})
			records = append(records, forge.Batch{Epoch: epoch, Records: forge.Values("v")})
		}
		return offsetsDir(t, map[string][]byte{firstOffsetsLog: offsetsLog(commits...), firstLogOfT: offsetsLog(records...)})
	}
	deposed, elected := replica(9, 0, 0, 0, 0, 0), replica(1, 0, 1, 1)
	for _, dirs := range [][]string{{deposed, elected}, {elected, deposed}} {
		kafsck(t, "groups", dirs[0], dirs[1], "--format=json").want(t, exitOK, `"offset":1,`, `"logEndOffset":3,"lag":2,`)
	}
}

func TestGroupsMarkACommitBelowTheLogStart(t *testing.T) {
	dir := replicaOfT(t, "v", map[string][]byte{
		firstOffsetsLog:               offsetsLog(commitBatch(offsetCommit("behind", 1), offsetCommit("level", 3))),
		"log-start-offset-checkpoint": []byte("0\n1\nt 0 3\n"),
	}, 0, 0, 0, 0, 0)
	kafsck(t, "groups", dir, "--format=json").want(t, exitOK, `"logStartOffset":3,"logEndOffset":5,"lag":2,"belowLogStart":true`, `"lag":2,"path"`)
	kafsck(t, "groups", dir, "--format=csv").want(t, exitOK, "group behind for t-0 is below the log start, 3")
	sameText(t, "table", kafsck(t, "groups", dir).stdout, ` Group   Topic  Partition  Offset  Log end  Lag  Committed
 behind  t              0       1        5    2  1970-01-01T00:00:00.000Z  below the log start, 3: 2 offsets gone unread
 level   t              0       3        5    2  1970-01-01T00:00:00.000Z
`)
}

func TestGroupsDoNotTakeRemoteRecordsForGone(t *testing.T) {
	dir := tiered.Unpack(t).Dir
	commit := offsetCommit("g", 5)
	commit.Key = append(append([]byte{0, 1, 0, 1, 'g', 0, byte(len(tiered.Archive))}, tiered.Archive...), 0, 0, 0, 0)
	commits := filepath.Join(offsetsDir(t, map[string][]byte{"copy/00000000000000000000.log": offsetsLog(commitBatch(commit))}), "copy")
	kafsck(t, "groups", dir, commits, "--group=g", "--format=json").want(t, exitOK, `"logStartOffset":0,`)
}

func TestGroupsHaveNoLagInAnotherTopicOfTheSameName(t *testing.T) {
	dir := corpus.LogDir(t, "4.4-clean")
	for _, o := range objects[groupOffsetJSON](t, kafsck(t, "groups", dir, "--format=json"), "groupOffset") {
		putFile(t, filepath.Join(dir, fmt.Sprint(o.Topic, "-", o.Partition), "partition.metadata"), []byte("version: 0\ntopic_id: BAAAAAAAAAAAAAAAAAAAAA"))
	}
	if after := objects[groupOffsetJSON](t, kafsck(t, "groups", dir, "--format=json"), "groupOffset"); !slices.ContainsFunc(after, func(o groupOffsetJSON) bool { return o.Lag == nil }) {
		t.Errorf("each still has a lag: %+v", after)
	}
}
