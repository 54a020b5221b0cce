package broker_test

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"kafsck/format/broker"
	"kafsck/format/logdir"
	"kafsck/format/segment"
	"kafsck/testdata/badsectors"
	"kafsck/testdata/corpus"
)

func TestRealBrokersLeaveNoDamage(t *testing.T) {
	for _, set := range corpus.Sets() {
		folders, _ := filepath.Glob(filepath.Join(corpus.LogDir(t, set), "*-[0-9]"))
		for _, folder := range folders {
			if found := damageIn(t, loadFolder(t, logdir.Disk{}, folder)); found != nil {
				t.Errorf("%s: %+v", set, found)
			}
		}
	}
}

func TestTheTailIsJudgedByHowTheBrokerStopped(t *testing.T) {
	const none = segment.HarmlessTail
	log, zeros := batches(0, 0, 0, 0), strings.Repeat("\x00", 5000)
	flipped := log[:len(log)-3] + "!" + log[len(log)-2:]
	for name, c := range map[string]struct {
		files files
		want  segment.Tail
	}{
		"zeros after a kill":           {files{at(0, ".log"): log + zeros}, none},
		"zeros after a clean stop":     {files{at(0, ".log"): log + zeros, logdir.CleanShutdownFile: ""}, segment.NoTail},
		"zeros over acknowledged":      {files{at(0, ".log"): log + zeros, logdir.HighWatermarkFile: "0\n1\nt 0 4\n"}, segment.NoTail},
		"zeros in a closed segment":    {files{at(0, ".log"): log + zeros, at(3, ".log"): ""}, segment.NoTail},
		"a bad CRC before zeros":       {files{at(0, ".log"): flipped + zeros}, segment.CrashTail},
		"torn above the recovery":      {files{at(0, ".log"): log[:len(log)-3], logdir.RecoveryPointFile: "0\n1\nt 0 2\n"}, segment.CrashTail},
		"torn below the recovery":      {files{at(0, ".log"): log[:len(log)-3], logdir.RecoveryPointFile: "0\n1\nt 0 3\n"}, segment.NoTail},
		"a bad CRC in the last batch":  {files{at(0, ".log"): flipped}, segment.NoTail},
		"zeros with a batch behind it": {files{at(0, ".log"): log + zeros + batches(50, 0, 0)}, segment.NoTail},
	} {
		got := none
		for _, d := range damageIn(t, c.files.load(t)) {
			got = d.Tail
		}
		if got != c.want {
			t.Errorf("%s: tail %d, want %d", name, got, c.want)
		}
	}
}

func TestAnEpochThatStandsAloneNeedsAWitness(t *testing.T) {
	const checkpoint = "t-0/" + logdir.EpochsFile
	for name, c := range map[string]struct {
		files     files
		bad       int
		lastEpoch int32
	}{
		"raised at a segment's end":   {files{at(0, ".log"): batches(0, 2, 2, 66), at(3, ".log"): batches(3, 2, 2)}, 1, 2},
		"raised before a new epoch":   {files{at(0, ".log"): batches(0, 2, 2, 66), at(3, ".log"): batches(3, 3, 3)}, 1, 3},
		"lowered at a segment's head": {files{at(0, ".log"): batches(0, 2, 2), at(2, ".log"): batches(2, 0, 2, 2)}, 1, 2},
		"raised at the log's end":     {files{at(0, ".log"): batches(0, 2, 2, 66), checkpoint: "0\n1\n2 0\n"}, 1, 2},
		"the same, with no witness":   {files{at(0, ".log"): batches(0, 2, 2, 66)}, 0, 2},
		"wrong, but in order":         {files{at(0, ".log"): batches(0, 2, 3, 6, 6), checkpoint: "0\n2\n2 0\n6 2\n"}, 1, 6},
		"new, by the checkpoint":      {files{at(0, ".log"): batches(0, 2, 2, 66), checkpoint: "0\n2\n2 0\n66 2\n"}, 0, 66},
		"new, in two batches":         {files{at(0, ".log"): batches(0, 2, 66), at(2, ".log"): batches(2, 66)}, 0, 66},
		"all batches deleted":         {files{at(9, ".log"): "", checkpoint: "0\n1\n4 9\n"}, 0, 4},
	} {
		log := c.files.load(t)
		standing, err := log.Standing()
		found := damageIn(t, log)
		if len(found) != c.bad || c.bad > 0 && found[0].Cause != segment.BadEpoch || standing.LastEpoch != c.lastEpoch || err != nil {
			t.Errorf("%s: %+v, %+v, %v", name, found, standing, err)
		}
	}
}

func TestSwapsAreSettledAsAStartWould(t *testing.T) {
	plain := files{at(0, ".log"): batches(0, 0, 0), at(2, ".log"): batches(2, 0, 0), at(4, ".log"): batches(4, 0, 0), at(6, ".log"): ""}
	for name, c := range map[string]struct {
		added    files
		segments string
		fates    []broker.Fate
	}{
		"one for two":      {files{at(0, ".log.swap"): batches(0, 0, 0, 0, 0)}, "0.swap 4 6", []broker.Fate{broker.Installed}},
		"still cleaning":   {files{at(0, ".index.cleaned"): "", at(0, ".log.swap"): batches(0, 0, 0, 0, 0)}, "0 2 4 6", []broker.Fate{broker.Dropped, broker.Dropped}},
		"cut short":        {files{at(0, ".log.swap"): batches(0, 0, 0)[:100]}, "0 2 4 6", []broker.Fate{broker.Harmful}},
		"one lies between": {files{at(0, ".log.swap"): batches(0, 0, 0), at(4, ".log.swap"): batches(4, 0, 0)}, "0.swap 2 4.swap 6", []broker.Fate{broker.Installed, broker.Swept, broker.Installed}},
	} {
		maps.Copy(c.added, plain)
		log := c.added.load(t)
		var segments []string
		for _, s := range log.Segments {
			segments = append(segments, fmt.Sprint(s.Base, s.Leftover))
		}
		sameFate := func(file broker.Leftover, fate broker.Fate) bool { return file.Fate == fate }
		if strings.Join(segments, " ") != c.segments || !slices.EqualFunc(log.Leftovers, c.fates, sameFate) {
			t.Errorf("%s: %v, %+v", name, segments, log.Leftovers)
		}
	}
}

func TestALookupFindsASegmentThatIsOnlyASwap(t *testing.T) {
	search, err := files{at(0, ".log.swap"): batches(0, 0, 0), at(2, ".log"): batches(2, 0)}.load(t).Search(&logdir.Finder{})
	check(t, err)
	defer search.Close()
	if found, err := search.Offset(1); err != nil || found.Status != logdir.Found || !strings.HasSuffix(found.Path, ".log.swap") {
		t.Errorf("%+v, %v", found, err)
	}
}

func TestALookupNamesBadSectorsAndFindsWhatLiesBehindThem(t *testing.T) {
	folder := filepath.Join(corpus.LogDir(t, "4.4-clean"), "java-none-0")
	sound, err := loadFolder(t, logdir.Disk{}, folder).Search(&logdir.Finder{})
	check(t, err)
	defer sound.Close()
	disk, bad := &badsectors.FS{}, badsectors.Range{Position: 4096, Length: 4096}
	path := filepath.Join(folder, sound.Segments()[0].Name(logdir.Log).String())
	check(t, disk.Spoil(path, bad.Position, bad.Length))
	search, err := loadFolder(t, logdir.Sparing(disk), folder).Search(&logdir.Finder{Warn: func(err error) { t.Error(err) }})
	check(t, err)
	defer search.Close()
	lost := 0
	for offset := range sound.Segments()[1].Base {
		want, _ := sound.Offset(offset)
		got, err := search.Offset(offset)
		ok := got.Status == logdir.Found && got.Position == want.Position
		if bad.Touches(want.Position, want.Position+want.Length) {
			lost, ok = lost+1, got.Status == logdir.Damaged && got.Cause == segment.Unreadable
		}
		if !ok || err != nil {
			t.Fatalf("offset %d: %+v, %v", offset, got, err)
		}
	}
	if lost == 0 || disk.Failures.Load() > 12 {
		t.Errorf("%d offsets lost, in %d failed reads", lost, disk.Failures.Load())
	}
}

func TestReplicasRankByEpochThenEndThenSoundness(t *testing.T) {
	whole := batches(0, 1, 1, 1, 1)
	worstFirst := []string{batches(0, 0, 0, 0, 0, 0, 64), batches(0, 1, 1, 1), whole[:70] + "!" + whole[71:], whole, batches(0, 2, 2)}
	var logs []*broker.Log
	for i, content := range worstFirst {
		logs = append(logs, files{at(0, ".log"): content}.load(t))
		if best, err := broker.Best(logs); err != nil || best != logs[i] {
			t.Errorf("replica %d loses to %d: %v", i, slices.Index(logs, best), err)
		}
	}
}
