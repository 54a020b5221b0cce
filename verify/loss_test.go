package verify_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"kafsck/format/logdir"
	"kafsck/testdata/badsectors"
	"kafsck/testdata/clusters"
	"kafsck/testdata/damage"
	"kafsck/testdata/forge"
	"kafsck/testdata/tiered"
	"kafsck/verify"
)

func TestAcknowledgedOffsetsThatAreGoneAreNamed(t *testing.T) {
	for name, intoBatch := range map[string]int64{"on a boundary": 0, "mid-batch": 100} {
		p := healthyOrders(t, damage.Crashed)
		cut := p.Batches[len(p.Batches)-3]
		check(t, os.Truncate(filepath.Join(p.Path, cut.File), cut.Position+intoBatch))
		f := only(t, run(t, verify.Options{}, p.Dir), verify.CheckpointPastEnd)
		wantFinding(t, f, verify.Error, verify.Ignores, verify.Ignores, "offsets 1470 to 1499")
		equal(t, name, *f.Gone, verify.Gone{FromOffset: 1470, ToOffset: 1499, Acknowledged: true, OtherReplicas: []int32{}})
	}
}

func TestOffsetsThatAreGoneNameTheOtherReplicas(t *testing.T) {
	dirs := clusters.Unpack(t, "4.4-static-killed").Dirs(1)
	end := clusters.LoseTail(t, clusters.Folder(t, dirs, "orders-0"), 1000)
	f := only(t, run(t, verify.Options{}, dirs...), verify.CheckpointPastEnd)
	equal(t, "loss", []any{f.Severity, f.Gone.FromOffset, slices.Sorted(slices.Values(f.Gone.OtherReplicas))}, []any{verify.Warning, end, []int32{2, 3}})
}

func TestAnOrphanIndexShowsALossOnlyAboveTheLogStart(t *testing.T) {
	p := damage.Add(t, damage.Healthy(t, damage.Clean), damage.Trimmed, damage.Clean)
	write(t, filepath.Join(p.Path, "00000000000000000000.index"), nil)
	f := only(t, run(t, verify.Options{}, p.Dir), verify.OrphanIndex)
	wantFinding(t, f, verify.Warning, verify.Heals, verify.Heals)

	check(t, os.Rename(filepath.Join(p.Path, "00000000000000000400.log"), filepath.Join(t.TempDir(), "away")))
	found := withCode(run(t, verify.Options{}, p.Dir), verify.OrphanIndex)
	equal(t, "gone", *found[len(found)-1].Gone, verify.Gone{FromOffset: 555, ToOffset: 799, Acknowledged: true, OtherReplicas: []int32{}})
}

// epochDamage is what may become of a tiered partition's leader-epoch-checkpoint. Nil removes the file.
var epochDamage = map[string][]byte{"missing": nil, "empty": {}, "zeroed": make([]byte, 30), "derived from local batches": []byte("0\n1\n99 900\n")}

func spoilEpochs(t *testing.T, folder string, content []byte) {
	if path := filepath.Join(folder, logdir.EpochsFile); content == nil {
		check(t, os.Remove(path))
	} else {
		write(t, path, content)
	}
}

func TestATieredPartitionWithoutItsEpochsLosesData(t *testing.T) {
	wantNoAlarm(t, "healthy", run(t, verify.Options{}, tiered.Unpack(t).Dir))
	for name, content := range epochDamage {
		dir := tiered.Unpack(t).Dir
		for _, topic := range []string{tiered.Trimmed, tiered.Copied, tiered.Plain} {
			spoilEpochs(t, filepath.Join(dir, topic+"-0"), content)
		}
		want := verify.Forecast{Outcome: verify.LosesData, Loss: &verify.Loss{FromOffset: tiered.TrimmedStart, Records: tiered.LocalStart - tiered.TrimmedStart}}
		equal(t, name, only(t, run(t, verify.Options{}, dir), verify.RemoteEpochsLost).Broker, want)
		check(t, os.RemoveAll(filepath.Join(dir, metadataFolder)))
		equal(t, name+", without metadata", only(t, run(t, verify.Options{}, dir), verify.RemoteEpochsLost).Broker, want)
	}
}

// unreadableSectors lie in a batch of the orders. TestAnUnreadableSectorAgainstKafka asks a real broker.
var unreadableSectors = []struct {
	stop        damage.Stop
	batch       int
	into        int64
	next, crash verify.Outcome
	lost        string
}{
	{damage.Clean, 60, 600, verify.BlocksReaders, verify.BlocksReaders, "offsets 600 to 609"},
	{damage.Clean, 130, 600, verify.BlocksReaders, verify.RefusesStart, "offsets 1300 to 1309"},
	{damage.Clean, 148, 0, verify.RefusesStart, verify.RefusesStart, "offsets 1470 to 1489"},
	{damage.Unflushed, 60, 600, verify.RefusesStart, verify.RefusesStart, "offsets 600 to 609"},
	{damage.Crashed, 130, 600, verify.RefusesStart, verify.RefusesStart, "offsets 1300 to 1309"},
}

func TestAnUnreadableSector(t *testing.T) {
	for _, c := range unreadableSectors {
		p, disk := healthyOrders(t, c.stop), &badsectors.FS{}
		b := p.Batches[c.batch]
		check(t, disk.Spoil(filepath.Join(p.Path, b.File), (b.Position+c.into)/512*512, 512))
		report := runOn(t, disk, verify.Options{}, p.Dir)
		wantFinding(t, only(t, report, verify.Unreadable), verify.Error, c.next, c.crash, "cannot read 512", c.lost)
		equal(t, "failures and alarms", []int{len(report.Failures), len(alarms(report))}, []int{0, 1})
	}
}

func TestAStrayFolderHasItsRecordsAndTheWayBack(t *testing.T) {
	p := healthyOrders(t, damage.Clean)
	stray := p.Path + ".dfea3cbb989d4f5aa8fdd181e72b1119-stray"
	check(t, os.Rename(p.Path, stray))
	wantFinding(t, only(t, run(t, verify.Options{}, p.Dir), verify.RetiredFolder), verify.Note, verify.Ignores, verify.Ignores, "1,500 records", "mv "+stray+" "+p.Path)
}

func TestTheWayBackFromStrayMakesRoomFirst(t *testing.T) {
	p := healthyOrders(t, damage.Clean)
	check(t, os.CopyFS(p.Path+".dfea3cbb989d4f5aa8fdd181e72b1119-stray", os.DirFS(p.Path)))
	wantFinding(t, only(t, run(t, verify.Options{}, p.Dir), verify.RetiredFolder), verify.Note, verify.Ignores, verify.Ignores, "move "+p.Path+" out of the log directory")
}

func TestAStrayFolderNeedsNoEpochs(t *testing.T) {
	p := healthyOrders(t, damage.Clean)
	spoilEpochs(t, p.Path, nil)
	check(t, os.Rename(p.Path, p.Path+".dfea3cbb989d4f5aa8fdd181e72b1119-stray"))
	wantNoAlarm(t, "alarms", run(t, verify.Options{}, p.Dir))
}

func TestDamageAtASegmentsEdgeHasItsNeighbourInAnother(t *testing.T) {
	p := healthyOrders(t, damage.Clean)
	path := filepath.Join(p.Path, "00000000000000000400.log")
	log := read(t, path)
	log[100], log[len(log)-100] = ^log[100], ^log[len(log)-100]
	write(t, path, log)
	var neighbours []int64
	for _, f := range withCode(run(t, verify.Options{}, p.Dir), verify.BadCRC) {
		neighbours = append(neighbours, f.Bytes.LastGoodOffset, f.Bytes.NextGoodOffset)
	}
	equal(t, "neighbours", neighbours, []int64{399, 410, 789, 800})
}

func TestASegmentsGapsAreAddedUp(t *testing.T) {
	p := healthyOrders(t, damage.Crashed)
	late := func(offset int64) forge.Batch {
		return forge.Batch{Offset: offset, Epoch: 2, Timestamp: damage.TimeOf(offset), Records: forge.Values("a")}
	}
	appendTo(t, p, late(1510), late(1511), late(1517), late(1518))
	wantFinding(t, only(t, run(t, verify.Options{}, p.Dir), verify.OffsetGap), verify.Note, verify.Ignores, verify.Ignores, "offsets 1500 to 1509", "15 offsets in 2 gaps")
}

func TestRecoveryDoesNotDieOfWhatLiesBehindItsCut(t *testing.T) {
	p := damage.Named(t, "offset under the base").Make(t, damage.Unflushed)
	equal(t, "alone", worstOf(run(t, verify.Options{}, p.Dir)).Outcome, verify.RefusesStart)
	path := filepath.Join(p.Path, p.Batches[0].File)
	log := read(t, path)
	log[p.Batches[3].Position+14] ^= 1 // an epoch, which recovery passes
	log[p.Batches[10].Position+100] ^= 1
	write(t, path, log)
	worst := worstOf(run(t, verify.Options{}, p.Dir))
	if worst.Outcome != verify.LosesData || worst.Loss.FromOffset != 100 {
		t.Errorf("got %+v", worst)
	}
}
