package verify

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"kafsck/format/broker"
	"kafsck/format/logdir"
	"kafsck/format/segment"
	"kafsck/format/state"
	"kafsck/format/text"
	"kafsck/verify/internal/forecast"
	"kafsck/verify/internal/startup"
)

// checkCheckpointFiles checks a directory's four offset checkpoints, once its logs are known.
func checkCheckpointFiles(d *directory) {
	for _, name := range []string{logdir.RecoveryPointFile, logdir.LogStartFile, logdir.HighWatermarkFile, logdir.CleanerFile} {
		d.rejected(BadCheckpoint, d.File(name), d.Offsets(name).Err)
	}
	if d.CleanShutdown() { // a young broker that was killed has written none yet
		checkCheckpointsExist(d)
	}
	if !d.Running() {
		checkListedPartitionsExist(&d.findings, d.Dir)
	}
}

func checkCheckpointsExist(d *directory) {
	served := func(p *partition) bool {
		view := d.Partition(p.partition)
		return !view.Retired() && !view.IsMetadata() && p.log.EndOffset > 0
	}
	if d.Identity == nil || !slices.ContainsFunc(d.partitions, served) {
		return
	}
	for _, name := range []string{logdir.RecoveryPointFile, logdir.HighWatermarkFile} {
		if c := d.Offsets(name); len(c.Entries) == 0 && c.Err == nil {
			d.add(CheckpointMissing, d.File(name), "the file is missing or lists no partition, though a clean stop lists them all")
		}
	}
	// The log start file came with leader epochs, in 0.11.
	hasEpochs := slices.ContainsFunc(d.partitions, func(p *partition) bool { return p.hasEpochs })
	info, err := d.FS.Stat(d.File(logdir.LogStartFile))
	if (err != nil || info.Size() == 0) && d.Offsets(logdir.LogStartFile).Err == nil && hasEpochs {
		d.add(CheckpointMissing, d.File(logdir.LogStartFile), "the file is missing or empty, though a clean stop writes it; deleted records may come back")
	}
}

// checkListedPartitionsExist makes only notes: to have a replica copied afresh, operators remove its folder.
func checkListedPartitionsExist(out *findings, d *broker.Dir) {
	present := make(map[string]bool, len(d.Partitions))
	for _, p := range d.Partitions {
		present[fmt.Sprint(p.Topic, "-", p.Number)] = true
	}
	for _, listed := range d.Offsets(logdir.HighWatermarkFile).Entries {
		name := fmt.Sprint(listed.Topic, "-", listed.Partition)
		if present[name] || listed.Offset == 0 {
			continue
		}
		exists := func(in *broker.Dir) bool {
			_, err := in.FS.Stat(in.File(name))
			return !errors.Is(err, fs.ErrNotExist)
		}
		// After a crash the checkpoint may lag behind a deletion or a move.
		if !slices.ContainsFunc(d.Node.Dirs, exists) && (d.CleanShutdown() || isStillAssigned(d.Node, listed)) {
			out.add(PartitionMissing, d.File(name), "the folder is gone, though its log had reached offset %d", listed.Offset)
		}
	}
}

func isStillAssigned(n *broker.Node, listed state.PartitionOffset) bool {
	metadata, _ := n.Metadata() // its own check reports the error
	return slices.Contains(metadata.Replicas(listed.Topic, listed.Partition), startup.NodeID(n))
}

// checkAgainstCheckpoints holds a partition's lines against its log. startInEpochs is Log.StartOffset.
func checkAgainstCheckpoints(out *findings, log *forecast.Log, startInEpochs int64) {
	if log.Dir.Running() || log.Retired() || log.IsMetadata() { // a running broker's checkpoints lag behind a truncation
		return
	}
	checkLogStart(out, log, startInEpochs)
	if log.End < 0 {
		return
	}
	if start := log.Checkpointed(logdir.LogStartFile); start > log.End {
		out.add(LogStartPastEnd, log.Dir.File(logdir.LogStartFile), "%s starts at offset %d, past the end of its log at %d", log.Name, start, log.End)
	}
	checkHighWatermark(out, log)
	for _, name := range []string{logdir.RecoveryPointFile, logdir.CleanerFile} {
		if offset := log.Checkpointed(name); offset > log.End && !log.EndsDamaged() {
			out.add(CheckpointPastEnd, log.Dir.File(name), "it has %s at offset %d, but the log ends at %d; unless the checkpoint is wrong, the log has lost %s",
				log.Name, offset, log.End, text.Offsets(log.End, offset-1))
		}
	}
}

// checkHighWatermark names the acknowledged offsets that the log's end has lost.
// Other damage at the end than a torn or zeroed tail may still hold them.
func checkHighWatermark(out *findings, log *forecast.Log) {
	watermark := log.Checkpointed(logdir.HighWatermarkFile)
	if watermark <= log.End {
		return
	}
	if log.EndsDamaged() {
		damage := log.Active().Damage
		if cause := damage[len(damage)-1].Cause; cause != segment.Torn && cause != segment.Zeros {
			return
		}
	}
	out.add(CheckpointPastEnd, log.Dir.File(logdir.HighWatermarkFile), "%s has lost %s, which had been acknowledged: its high watermark is %d, but the log ends at %d",
		log.Name, text.Offsets(log.End, watermark-1), watermark, log.End).showsGone(log, log.End, watermark-1)
}

// showsGone makes the finding the evidence of a loss. That is an error unless another replica may hold the offsets.
func (f *Finding) showsGone(log *forecast.Log, from, to int64) {
	metadata, _ := log.Dir.Node.Metadata() // without it no other replica is known
	others := []int32{}
	if self := startup.NodeID(log.Dir.Node); self >= 0 {
		others = slices.DeleteFunc(append(others, metadata.Replicas(log.Topic, log.Number)...), func(id int32) bool { return id == self })
	}
	f.with(forecast.RecordsGone).Gone = &Gone{from, to, from < log.Checkpointed(logdir.HighWatermarkFile), others}
	if len(others) == 0 {
		f.Severity = Error
	}
}

// checkLogStart finds deleted records that will come back. The broker cuts
// leader-epoch-checkpoint at the log start, so that file remembers it.
func checkLogStart(out *findings, log *forecast.Log, startInEpochs int64) {
	file := log.Dir.Offsets(logdir.LogStartFile)
	if log.Dir.Bare || file.Err != nil || startInEpochs <= max(log.Checkpointed(logdir.LogStartFile), 0) {
		return
	}
	// The checkpoint lags by up to a minute, so a killed broker may leave this.
	lagging := !log.Dir.CleanShutdown() && file.Exists
	out.add(LogStartLost, log.Dir.File(logdir.LogStartFile), "it lacks the start of %s, which %s puts at offset %d; the deleted records below that will come back",
		log.Name, logdir.EpochsFile, startInEpochs).noteIf(lagging)
}
