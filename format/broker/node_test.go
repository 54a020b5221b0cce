package broker_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"kafsck/format/broker"
	"kafsck/format/logdir"
	"kafsck/format/state"
	"kafsck/testdata/corpus"
)

// twoDisks moves a topic with an index interval of 512 to a second disk of the same node.
func twoDisks(t *testing.T) (first, second string) {
	first = corpus.LogDir(t, "4.4-clean")
	meta, err := os.ReadFile(filepath.Join(first, logdir.MetaFile))
	check(t, err)
	second = files{logdir.MetaFile: string(meta)}.write(t)
	check(t, os.Rename(filepath.Join(first, "interval-512-0"), filepath.Join(second, "interval-512-0")))
	return first, second
}

func TestEveryViewOfASecondDiskSeesTheMetadataOnTheFirst(t *testing.T) {
	first, second := twoDisks(t)
	both := open(t, logdir.Disk{}, broker.Options{}, second, first)
	byConfig := open(t, logdir.Disk{}, broker.Options{Config: &state.ServerProperties{Dirs: []string{first, second}}}, filepath.Join(second, "interval-512-0"))
	again := both[0].Through(logdir.Disk{})
	for name, d := range map[string]*broker.Dir{"both": both[0], "config": byConfig[0], "narrowed": both[0].Narrow(again), "reread": both[0].Reread(again)} {
		if interval, origin := d.Partition(d.Partitions[0]).Settings().IndexInterval(); interval != 512 || origin != broker.FromTopic {
			t.Errorf("%s: %d from %s", name, interval, origin)
		}
	}
	alone := open(t, logdir.Disk{}, broker.Options{}, second)[0]
	if alone.Partition(alone.Partitions[0]).Settings().Known() {
		t.Error("a disk by itself knows its topic's settings")
	}
}

func TestDirectoriesAreGroupedByIdentity(t *testing.T) {
	other := files{logdir.MetaFile: strings.Replace(identity, "node.id=1", "node.id=2", 1)}
	nameless := files{logdir.MetaFile: ""}
	paths := []string{files{}.write(t), other.write(t), files{}.write(t), nameless.write(t), nameless.write(t)}
	if dirs := open(t, logdir.Disk{}, broker.Options{}, paths...); len(broker.Nodes(dirs)) != 4 || dirs[0].Node != dirs[2].Node {
		t.Errorf("%d nodes", len(broker.Nodes(dirs)))
	}
	if nodes := broker.Nodes(open(t, logdir.Disk{}, broker.Options{OneNode: true}, paths...)); len(nodes) != 1 {
		t.Errorf("%d nodes, though told of one", len(nodes))
	}
}

func TestOnlyARereadSeesAChangedCheckpoint(t *testing.T) {
	d := open(t, logdir.Disk{}, broker.Options{}, files{logdir.LogStartFile: "0\n1\nt 0 5\n"}.write(t))[0]
	start := func(d *broker.Dir) int64 { return d.Offsets(logdir.LogStartFile).Offset("t", 0) }
	before := start(d)
	check(t, os.WriteFile(d.File(logdir.LogStartFile), []byte("0\n1\nt 0 7\n"), 0o600))
	if narrowed, reread := start(d.Narrow(d.Dir)), start(d.Reread(d.Dir)); before != 5 || narrowed != 5 || reread != 7 {
		t.Errorf("%d, narrowed %d, reread %d", before, narrowed, reread)
	}
}
