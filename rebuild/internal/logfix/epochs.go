package logfix

import (
	"io"

	"kafsck/format/batch"
	"kafsck/format/logdir"
	"kafsck/rebuild/internal/overlay"
	"kafsck/rebuild/internal/plan"
	"kafsck/verify"
)

// MendLoneEpochs takes the leader epochs that only verify proves, from the checkpoint
// or another segment. It needs findings whose positions still hold.
func MendLoneEpochs(p *plan.Partition) (changed bool, err error) {
	for _, f := range p.Found(verify.BadEpoch) {
		if f.Bytes.RightEpoch < 0 || !p.Selects(plan.OffsetInName(f.Path)) {
			continue
		}
		header, log := make(batch.Batch, batch.HeaderSize), overlay.FileAt{FS: p.Draft.Changes, Path: f.Path}
		if _, err := io.ReadFull(io.NewSectionReader(log, f.Bytes.Position, batch.HeaderSize), header); err != nil {
			return false, err
		}
		header.SetLeaderEpoch(f.Bytes.RightEpoch)
		p.Add(plan.MendHeader, f.Path, "in the batch at byte %d, set the leader epoch to %d, which its neighbours and %s give", f.Bytes.Position, f.Bytes.RightEpoch, logdir.EpochsFile)
		if err := p.Draft.Changes.Edit(f.Path, []overlay.Edit{{At: f.Bytes.Position, Length: batch.HeaderSize, With: overlay.Literal(header)}}); err != nil {
			return false, err
		}
		changed = true
	}
	return changed, nil
}

// LeaveBadEpochs explains the wrong leader epochs that are left.
func LeaveBadEpochs(p *plan.Partition) {
	for _, f := range p.Found(verify.BadEpoch) {
		p.Add(plan.Leave, f.Path, "nothing proves the leader epoch of the batch at byte %d; its records are intact", f.Bytes.Position).
			Note("Consumers are not affected, but a new follower may not join the ISR until retention has deleted the segment. Another replica's copy of the partition cures it.")
	}
}
