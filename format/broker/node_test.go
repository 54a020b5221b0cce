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

func TestServerPropertiesGivesWhatTheMetadataDoesNot(t *testing.T) {
	whole, alone := corpus.LogDir(t, "4.4-clean", "__cluster_metadata-0", "tiny-0", "compacted-0"), corpus.LogDir(t, "4.4-clean", "tiny-0")
	for _, c := range []struct{ dir, partition, config, name, want string }{
		{whole, "tiny-0", "log.cleanup.policy = compact ", "cleanup.policy", "compact"},
		{whole, "compacted-0", "log.cleanup.policy=delete", "cleanup.policy", "compact"},
		{whole, "tiny-0", "log.preallocate=true", "preallocate", "true"},
		{whole, "tiny-0", "log.retention.bytes=5", "retention.bytes", "5"},
		{whole, "tiny-0", "log.retention.hours=2", "retention.ms", "7200000"},
		{whole, "tiny-0", "log.retention.hours=2\nlog.retention.minutes=3", "retention.ms", "180000"},
		{whole, "tiny-0", "log.retention.ms=7\nlog.retention.minutes=3", "retention.ms", "7"},
		{whole, "tiny-0", "log.retention.hours=-1", "retention.ms", "-1"},
		{whole, "tiny-0", "log.retention.hours=2\nlog.retention.ms=${env:KEEP}", "retention.ms", ""},
		{whole, "tiny-0", "log.retention.hours=9999999999999", "retention.ms", ""},
		{alone, "tiny-0", "log.retention.ms=7", "retention.ms", ""}, // the topic may have its own
	} {
		config, err := state.ParseServerProperties([]byte("log.dirs=" + c.dir + "\n" + c.config))
		check(t, err)
		d := open(t, logdir.Disk{}, broker.Options{Config: &config}, filepath.Join(c.dir, c.partition))[0]
		if got, _ := d.Partition(d.Partitions[0]).Settings().Get(c.name); got != c.want {
			t.Errorf("%s with %q: %s is %q, want %q", c.partition, c.config, c.name, got, c.want)
		}
	}
}

func TestTheMetadataIsReplayedFromASegmentThatIsOnlyASwap(t *testing.T) {
	dir := corpus.LogDir(t, "4.4-clean", "__cluster_metadata-0")
	endOffset := func() int64 {
		view, err := open(t, logdir.Disk{}, broker.Options{}, dir)[0].Node.Metadata()
		if check(t, err); !view.Complete() {
			t.Error("the replay stopped early")
		}
		return view.EndOffset()
	}
	want := endOffset()
	files, err := filepath.Glob(filepath.Join(dir, "__cluster_metadata-0", "*.log"))
	check(t, err)
	check(t, os.Rename(files[len(files)-1], files[len(files)-1]+".swap"))
	if got := endOffset(); got != want {
		t.Errorf("the replay ends at offset %d, want %d", got, want)
	}
}
