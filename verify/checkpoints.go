package verify

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"kafsck/format/logdir"
	"kafsck/format/text"
)

var checkpointNames = []string{logdir.RecoveryPointFile, logdir.LogStartFile, logdir.HighWatermarkFile, logdir.CleanerFile}

type topicPartition struct {
	topic  string
	number int32
}

// checkpoint is one of the four offset checkpoints. Of a rejected one, offsets
// holds the lines that still read.
type checkpoint struct {
	offsets          map[topicPartition]int64
	exists, rejected bool
}

func (d *directory) readCheckpoints() {
	d.checkpoints = map[string]*checkpoint{}
	for _, name := range checkpointNames {
		read, err := d.dir.Checkpoint(name)
		c := &checkpoint{offsets: map[topicPartition]int64{}, exists: !d.dir.Bare && !errors.Is(err, fs.ErrNotExist)}
		c.rejected = c.exists && err != nil
		for _, entry := range read.Entries {
			c.offsets[topicPartition{entry.Topic, entry.Partition}] = entry.Offset
		}
		if c.rejected && d.dir.Whole {
			d.rejected(&d.findings, BadCheckpoint, d.dir.File(name), err)
		}
		d.checkpoints[name] = c
	}
}

// checkCheckpointsExist goes by a clean stop, which writes them all. A young
// broker that was killed has not written any yet.
func (d *directory) checkCheckpointsExist() {
	served := func(p *partition) bool { return p.usesCheckpoints() && p.log.EndOffset > 0 }
	if !d.clean || d.identity == nil || !slices.ContainsFunc(d.partitions, served) {
		return
	}
	for _, name := range []string{logdir.RecoveryPointFile, logdir.HighWatermarkFile} {
		if c := d.checkpoints[name]; len(c.offsets) == 0 && !c.rejected {
			d.add(CheckpointMissing, d.dir.File(name), "the file is missing or lists no partition, though a clean stop lists them all")
		}
	}
	// The log start file came with leader epochs, in 0.11.
	hasEpochs := func(p *partition) bool { return len(p.epochs.stored) > 0 }
	info, err := d.dir.FS.Stat(d.dir.File(logdir.LogStartFile))
	if (err != nil || info.Size() == 0) && !d.checkpoints[logdir.LogStartFile].rejected && slices.ContainsFunc(d.partitions, hasEpochs) {
		d.add(CheckpointMissing, d.dir.File(logdir.LogStartFile), "the file is missing or empty, though a clean stop writes it; deleted records may come back")
	}
}

// checkListedPartitionsExist makes only notes: to have a replica copied afresh,
// operators remove its folder.
func (d *directory) checkListedPartitionsExist() {
	if !d.clean {
		return // the checkpoint lags behind a deletion
	}
	listed := maps.Clone(d.checkpoints[logdir.HighWatermarkFile].offsets)
	for _, p := range d.dir.Partitions {
		delete(listed, topicPartition{p.Topic, p.Number})
	}
	for _, gone := range slices.SortedFunc(maps.Keys(listed), func(a, b topicPartition) int {
		return cmp.Or(cmp.Compare(a.topic, b.topic), cmp.Compare(a.number, b.number))
	}) {
		path := d.dir.File(fmt.Sprintf("%s-%d", gone.topic, gone.number))
		if _, err := d.dir.FS.Stat(path); listed[gone] > 0 && errors.Is(err, fs.ErrNotExist) {
			d.note(PartitionMissing, path, "the folder is gone, though its log had reached offset %d at the last stop", listed[gone]).
				advise("Unless it was moved to another log directory, or another replica is in sync, put it back: the broker starts it empty.")
		}
	}
}

// usesCheckpoints is false for the folders that the checkpoints' lines are not about.
func (p *partition) usesCheckpoints() bool { return !p.retired() && !p.isMetadata() }

func (p *partition) checkpointed(name string) int64 {
	if !p.usesCheckpoints() {
		return 0
	}
	return p.checkpoints[name].offsets[topicPartition{p.partition.Topic, p.partition.Number}]
}

func (p *partition) checkCheckpoints() {
	end := p.log.EndOffset
	if end < 0 || p.running { // a running broker's checkpoints lag behind a truncation
		return
	}
	if start := p.checkpointed(logdir.LogStartFile); start > end {
		p.add(LogStartPastEnd, p.dir.File(logdir.LogStartFile), "%s starts at offset %d, past the end of its log at %d", p.partition.Name, start, end)
	}
	if len(p.segments) > 0 && p.active().endsDamaged {
		return // that explains it
	}
	for _, name := range []string{logdir.RecoveryPointFile, logdir.HighWatermarkFile, logdir.CleanerFile} {
		if offset := p.checkpointed(name); offset > end {
			p.add(CheckpointPastEnd, p.dir.File(name), "it has %s at offset %d, but the log ends at %d; unless the checkpoint is wrong, the log has lost %s",
				p.partition.Name, offset, end, text.Offsets(end, offset-1))
		}
	}
}

// checkLogStart finds deleted records that will come back. The broker cuts
// leader-epoch-checkpoint at the log start, so that file remembers it.
func (p *partition) checkLogStart() {
	start := p.log.StartOffset
	if !p.usesCheckpoints() || p.dir.Bare || p.running || p.checkpoints[logdir.LogStartFile].rejected || start <= p.checkpointed(logdir.LogStartFile) {
		return
	}
	// The checkpoint lags by up to a minute, so a killed broker may leave this.
	lagging := !p.clean && p.checkpoints[logdir.LogStartFile].exists
	p.add(LogStartLost, p.dir.File(logdir.LogStartFile), "it lacks the start of %s, which %s puts at offset %d; the deleted records below that will come back",
		p.partition.Name, logdir.EpochsFile, start).noteIf(lagging)
}
