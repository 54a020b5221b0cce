package verify

import (
	"slices"

	"kafsck/format/logdir"
	"kafsck/format/state"
)

// snapshot is a producer snapshot.
type snapshot struct {
	offset int64
	valid  bool
	open   []state.Producer // those in a transaction
}

func (p *partition) readSnapshots() {
	names := slices.DeleteFunc(slices.Clone(p.listing.Files), func(name logdir.Name) bool {
		return name.Kind != logdir.Snapshot || name.Leftover != "" || !p.partition.Selects(name.Offset)
	})
	for i, name := range names {
		// A start reads the newest, and one for each segment that it recovers.
		if p.Quick && i < len(names)-2 && (p.clean || names[i+1].Offset <= p.checkpointed(logdir.RecoveryPointFile)) {
			continue
		}
		path := p.partition.File(name)
		data, err := logdir.ReadFile(p.dir.FS, path)
		var producers []state.Producer
		if err == nil {
			producers, err = state.ParseProducerSnapshot(data)
		}
		p.rejected(&p.findings, BadProducerSnapshot, path, err)
		idle := func(producer state.Producer) bool { return producer.CurrentTxnFirstOffset < 0 }
		p.snapshots = append(p.snapshots, snapshot{name.Offset, err == nil, slices.Clone(slices.DeleteFunc(producers, idle))})
	}
}

func (p *partition) checkSnapshotsAgainstLog() {
	if p.log.EndOffset < 0 || len(p.segments) > 0 && p.active().endsDamaged {
		return
	}
	for _, s := range p.snapshots {
		if s.valid && s.offset > p.log.EndOffset {
			p.add(BadProducerSnapshot, p.partition.File(logdir.Name{Offset: s.offset, Kind: logdir.Snapshot}),
				"it is of offset %d, past the end of the log at %d", s.offset, p.log.EndOffset)
		}
	}
}
