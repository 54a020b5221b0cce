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
	empty  bool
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
		p.snapshots = append(p.snapshots, snapshot{name.Offset, err == nil, len(data) == 0, slices.Clone(slices.DeleteFunc(producers, idle))})
	}
}

func (p *partition) checkSnapshotsAgainstLog() {
	if p.log.EndOffset < 0 {
		return
	}
	endsDamaged := len(p.segments) > 0 && p.active().endsDamaged
	for _, s := range p.snapshots {
		if s.offset < p.log.EndOffset {
			continue
		}
		path := p.partition.File(logdir.Name{Offset: s.offset, Kind: logdir.Snapshot})
		if s.valid && s.offset > p.log.EndOffset && !endsDamaged {
			p.add(BadProducerSnapshot, path, "it is of offset %d, past the end of the log at %d", s.offset, p.log.EndOffset)
		}
		if at := slices.IndexFunc(p.all, func(f *Finding) bool { return f.Path == path }); at >= 0 {
			// A broker that is killed as it rolls may have created the file, and no more.
			p.all[at].noteIf(p.all[at].Code == BadProducerSnapshot && s.empty && s.offset == p.log.EndOffset && !p.clean)
		}
	}
}
