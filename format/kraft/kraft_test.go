package kraft

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"kafsck/format/logdir"
	"kafsck/format/state"
	"kafsck/testdata/corpus"
	"kafsck/testdata/forge"
)

const (
	folder       = "__cluster_metadata-0"
	firstLog     = "00000000000000000000.log"
	lastLog      = "00000000000000000240.log"
	lastSnapshot = "00000000000000000203-0000000004.checkpoint"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func load(t *testing.T, path string) (*View, *logdir.Dir) {
	t.Helper()
	dirs, errs := logdir.Resolve(logdir.Disk{}, path)
	if len(errs) > 0 {
		t.Fatal(errs)
	}
	return must(Load(dirs[0].Metadata())), dirs[0]
}

func TestViewAgreesWithTheFolders(t *testing.T) {
	for _, name := range []string{"4.4-clean/data", "4.4-killed/data", "3.9-clean/data", "4.4-cluster/data", "4.4-cluster/data2", "4.4-cluster/data3"} {
		t.Run(name, func(t *testing.T) {
			set, broker, _ := strings.Cut(name, "/")
			view, dir := load(t, corpus.BrokerLogDir(t, set, broker))
			if !view.Complete() {
				t.Fatalf("incomplete at offset %d", view.EndOffset())
			}
			node := must(state.ParseMetaProperties(must(os.ReadFile(dir.File(logdir.MetaFile))))).NodeID
			for _, p := range dir.Partitions {
				topic, exists := view.Topic(p.Topic)
				if want := p.Suffix == "" && p.Name != folder; exists != want {
					t.Errorf("%s: its topic exists: %v", p.Name, exists)
				}
				if !exists {
					continue
				}
				id := must(state.ParsePartitionMetadata(must(os.ReadFile(filepath.Join(p.Path, logdir.TopicIDFile)))))
				if replicas := view.Replicas(p.Topic, p.Number); topic.ID != id || !slices.Contains(replicas, node) {
					t.Errorf("%s: id %s, want %s; replicas %v, want %d among them", p.Name, topic.ID, id, replicas, node)
				}
			}
		})
	}
}

func TestSettingsInTheCorpus(t *testing.T) {
	view, _ := load(t, corpus.LogDir(t, "4.4-clean", folder))
	for key, want := range map[[2]string]string{
		{"interval-512", "index.interval.bytes"}: "512", {"preallocated", "preallocate"}: "true", {"compacted", "cleanup.policy"}: "compact",
		{"tiny", "index.interval.bytes"}: "", {"__consumer_offsets", "internal.segment.bytes"}: "", // set, then deleted
	} {
		if got, ok := view.Setting(key[0], key[1]); got.Value != want || ok != (want != "") {
			t.Errorf("%v is %+v, %v", key, got, ok)
		}
	}
	if topic, _ := view.Topic("dotted.name-with-dashes-1"); topic.Partitions != 3 {
		t.Errorf("%d partitions", topic.Partitions)
	}
}

func rewrite(name string, edit func([]byte) []byte) func(dir string) error {
	return func(dir string) error {
		path := filepath.Join(dir, name)
		data := must(os.ReadFile(path))
		if err := os.Remove(path); err != nil || edit == nil {
			return err
		}
		return os.WriteFile(path, edit(data), 0o600)
	}
}

func flipLastByteOf(batch int) func([]byte) []byte {
	return func(log []byte) []byte {
		frames := forge.Walk(log)
		log[frames[(batch+len(frames))%len(frames)].End()-1] ^= 1
		return log
	}
}

func dropLastBatch(log []byte) []byte {
	frames := forge.Walk(log)
	return log[:frames[len(frames)-1].Position]
}

func TestCompleteOnlyWhereNothingIsLost(t *testing.T) {
	type edits = []func(string) error
	for name, c := range map[string]struct {
		edits    edits
		complete bool
	}{
		"healthy": {nil, true},
		"torn tail": {edits{rewrite(lastLog, func(b []byte) []byte {
			return append(b, forge.Batch{Offset: 309, Epoch: 99, Records: forge.Values("lost")}.Bytes()[:65]...)
		})}, true},
		"zero tail":                  {edits{rewrite(lastLog, func(b []byte) []byte { return append(b, make([]byte, 500)...) })}, true},
		"damage below the snapshot":  {edits{rewrite("00000000000000000166.log", flipLastByteOf(0)), rewrite(firstLog, nil)}, true},
		"snapshot without a footer":  {edits{rewrite(lastSnapshot, dropLastBatch)}, true},
		"bad snapshot and early log": {edits{rewrite(lastSnapshot, flipLastByteOf(1)), rewrite(firstLog, nil)}, false},
		"damage above the snapshot":  {edits{rewrite(lastLog, flipLastByteOf(1))}, false},
		"damaged last batch":         {edits{rewrite(lastLog, flipLastByteOf(-1)), rewrite("00000000000000000309.snapshot", nil)}, false},
		"missing last batch":         {edits{rewrite(lastLog, dropLastBatch)}, false},
		"missing segment":            {edits{rewrite("00000000000000000166.log", nil)}, false},
	} {
		t.Run(name, func(t *testing.T) {
			dir := corpus.LogDir(t, "4.4-clean", folder)
			for _, edit := range c.edits {
				if err := edit(filepath.Join(dir, folder)); err != nil {
					t.Fatal(err)
				}
			}
			view, _ := load(t, dir)
			if view.Complete() != c.complete || c.complete != (view.EndOffset() == 309) {
				t.Errorf("complete %v, up to %d", view.Complete(), view.EndOffset())
			}
		})
	}
}

func TestNoMetadataGivesAnEmptyView(t *testing.T) {
	loaded, _ := load(t, corpus.LogDir(t, "2.8-clean", "__consumer_offsets-0"))
	for _, view := range []*View{loaded, nil} {
		_, hasTopic := view.Topic("t")
		_, hasSetting := view.Setting("t", "preallocate")
		if hasTopic || hasSetting || view.Complete() || view.Replicas("t", 0) != nil || view.EndOffset() != 0 {
			t.Errorf("%+v is not empty", view)
		}
	}
}

// record spells a version 0 metadata record. Its parts are short, so each length takes one byte.
func record(typeID byte, parts ...string) string {
	return string([]byte{1, typeID, 0}) + strings.Join(parts, "")
}
func compact(s string) string { return string(rune(len(s)+1)) + s }
func id(fill string) string   { return strings.Repeat(fill, 16) }
func int32s(numbers ...uint32) string {
	list := []byte{byte(len(numbers) + 1)}
	for _, n := range numbers {
		list = binary.BigEndian.AppendUint32(list, n)
	}
	return string(list)
}

const (
	noTags, null, zero      = "\x00", "\x00", "\x00\x00\x00\x00"
	begin, end, abort, noOp = "\x01\x17\x00\x00", "\x01\x18\x00\x00", "\x01\x19\x00\x00", "\x01\x14\x00\x00"
)

func newTopic(name, fill string) string { return record(2, compact(name), id(fill), noTags) }
func setting(kind, owner, name, value string) string {
	return record(4, kind, compact(owner), compact(name), value, noTags)
}

func replayed(t *testing.T, records ...string) *View {
	t.Helper()
	dir := corpus.LogDir(t, "4.4-records", "records-offsets-0") // for the meta.properties of node 1
	if err := os.Mkdir(filepath.Join(dir, folder), 0o700); err != nil {
		t.Fatal(err)
	}
	log := forge.Batch{Records: forge.Values(records...)}.Bytes()
	if err := os.WriteFile(filepath.Join(dir, folder, firstLog), log, 0o600); err != nil {
		t.Fatal(err)
	}
	view, _ := load(t, dir)
	return view
}

func TestOnlyEndedTransactionsCount(t *testing.T) {
	view := replayed(t, begin, newTopic("ended", "a"), end, begin, newTopic("aborted", "b"), abort, noOp, begin, newTopic("open", "c"))
	for name, want := range map[string]bool{"ended": true, "aborted": false, "open": false} {
		if _, exists := view.Topic(name); exists != want {
			t.Errorf("%s exists: %v", name, exists)
		}
	}
}

func TestSettingsFallBackInKafkasOrder(t *testing.T) {
	const name, synonym = "index.interval.bytes", "log.index.interval.bytes"
	records := []string{newTopic("t", "a")}
	for _, step := range []struct {
		records []string
		want    Setting
	}{
		{[]string{setting("\x04", "", synonym, compact("1")), setting("\x04", "2", synonym, compact("9"))}, Setting{"1", true}},
		{[]string{setting("\x04", "1", synonym, compact("2"))}, Setting{"2", true}},
		{[]string{setting("\x02", "t", name, compact(" 3 "))}, Setting{"3", false}},
		{[]string{setting("\x04", "1", synonym, null), record(9, id("a"), noTags), newTopic("t", "b")}, Setting{"1", true}},
	} {
		records = append(records, step.records...)
		if got, _ := replayed(t, records...).Setting("t", name); got != step.want {
			t.Errorf("after %d records: got %+v, want %+v", len(records), got, step.want)
		}
	}
}

func TestReplicasFollowAReassignment(t *testing.T) {
	view := replayed(t, newTopic("t", "a"),
		record(3, zero, id("a"), int32s(1), int32s(1), int32s(), int32s(), zero, zero, zero, noTags),
		record(5, zero, id("a"), "\x02", "\x02\x09", int32s(2, 1), "\x04\x05", int32s(2)),
		record(5, zero, id("a"), "\x01", "\x00\x09", int32s(1, 2)))
	if got := view.Replicas("t", 0); !view.Complete() || !slices.Equal(got, []int32{2, 1}) {
		t.Errorf("replicas %v, complete %v", got, view.Complete())
	}
}

func TestRecordsFromALaterRelease(t *testing.T) {
	if view := replayed(t, record(99, "new"), newTopic("t", "a")); !view.Complete() {
		t.Error("an unknown type ended the replay")
	}
	if view := replayed(t, noOp, "\x01\x02\x07longer", noOp); view.Complete() || view.EndOffset() != 1 {
		t.Errorf("an unknown version of a topic: complete %v at %d", view.Complete(), view.EndOffset())
	}
}
