package dump

import (
	"fmt"
	"strings"
	"testing"

	"kafsck/format/logdir"
	"kafsck/testdata/forge"
)

const (
	firstLog   = "/00000000000000000000.log"
	offsetsLog = OffsetsTopic + "-0" + firstLog
)

// commitFor is a commit for t-0 in leader epoch 7, made at a time equal to its offset.
func commitFor(group byte, offset int64) forge.Record {
	return forge.Record{Key: []byte{0, 1, 0, 1, group, 0, 1, 't', 0, 0, 0, 0}, Value: encode(int16(3), offset, int32(7), int16(0), offset)}
}

func batchOf(records ...forge.Record) []byte { return forge.Batch{Records: records}.Bytes() }

func readGroups(t *testing.T, disk logdir.FS, options GroupsOptions, paths ...string) *Groups {
	t.Helper()
	dirs, errs := logdir.Resolve(disk, paths...)
	found, err := ReadGroups(dirs, options)
	if err != nil || len(errs) > 0 {
		t.Fatal(err, errs)
	}
	return found
}

func TestReadGroupsGivesOnlyTheWantedGroups(t *testing.T) {
	files{offsetsLog: batchOf(commitFor('a', 1), commitFor('b', 2)), "t-0.0123-stray" + firstLog: one(0)}.enter(t)
	got := readGroups(t, logdir.Disk{}, GroupsOptions{Groups: []string{"b"}}, ".").Offsets
	want := GroupOffset{Group: "b", Topic: "t", Offset: 2, LeaderEpoch: 7, CommitTimestamp: 2, LogStartOffset: -1, LogEndOffset: -1, Path: OffsetsTopic + "-0"}
	if len(got) != 1 || got[0] != want {
		t.Errorf("got %+v", got)
	}
}

func TestOfTwoRenamedCopiesTheLaterCommitCounts(t *testing.T) {
	files{
		"old" + firstLog: batchOf(commitFor('a', 1)), "new" + firstLog: batchOf(commitFor('a', 2)),
		"other" + firstLog: batchOf(forge.Record{Key: []byte("user-7"), Value: []byte("v")}),
	}.enter(t)
	if got := readGroups(t, logdir.Disk{}, GroupsOptions{}, "old", "new", "other"); len(got.Read) != 2 || len(got.Offsets) != 1 || got.Offsets[0].Offset != 2 {
		t.Errorf("got %+v", got)
	}
}

func TestARunningBrokersCheckpointProvesNoLoss(t *testing.T) {
	files{offsetsLog: batchOf(commitFor('a', 1)), "replication-offset-checkpoint": []byte("0\n1\n" + OffsetsTopic + " 0 5\n")}.enter(t)
	stopped, running := readGroups(t, logdir.Disk{}, GroupsOptions{}, "."), readGroups(t, liveDisk{}, GroupsOptions{}, ".")
	if len(stopped.Damage) != 1 || len(running.Damage) != 0 {
		t.Errorf("stopped: %q; running: %q", stopped.Damage, running.Damage)
	}
}

func TestAFewGroupsRuleOutTheDefaultCount(t *testing.T) {
	// The hash of "a" is 97, which leaves 1 modulo 2, and 47 modulo 50.
	files{OffsetsTopic + "-1" + firstLog: batchOf(commitFor('a', 1))}.enter(t)
	if got := readGroups(t, logdir.Disk{}, GroupsOptions{}, ".").Placement; got != (GroupPlacement{2, "inferred"}) {
		t.Errorf("got %+v", got)
	}
}

func TestATranslationCountsNoMarkersAndKnowsTopicIDs(t *testing.T) {
	const saved = `{"type":"partition","topic":"t","partition":0,"topicId":"one"}
{"type":"partition","topic":"t","partition":1,"topicId":"%s"}
{"type":"record","topic":"t","partition":0,"offset":0}
{"type":"record","topic":"t","partition":0,"offset":1,"control":true}
{"type":"summary","complete":true,"records":2}`
	offsets := []GroupOffset{{Topic: "t", Offset: 2, topicID: "one"}, {Topic: "t", Offset: 2, topicID: "earlier"}}
	got, err := TranslateOffsets(offsets, strings.NewReader(fmt.Sprintf(saved, "one")))
	if err != nil || len(got.Offsets) != 1 || got.Offsets[0].Offset != 1 || len(got.Unsaved) != 1 {
		t.Errorf("got %+v, %v", got, err)
	}
	if _, err := TranslateOffsets(offsets, strings.NewReader(fmt.Sprintf(saved, "two"))); err == nil || !strings.Contains(err.Error(), "two topics named t") {
		t.Errorf("got %v", err)
	}
}
