package statefix

import (
	"slices"

	"kafsck/format/broker"
	"kafsck/format/logdir"
	"kafsck/format/remote"
	"kafsck/format/state"
	"kafsck/rebuild/internal/donor"
	"kafsck/rebuild/internal/plan"
	"kafsck/verify"
)

const fromBatches = "write it anew from the batches, keeping the lines that agree with them"

// rewriteEpochs derives leader-epoch-checkpoint. The local batches are enough only
// where no offset is remote: the broker deletes every remote segment whose epochs the file lacks.
func rewriteEpochs(p *plan.Partition, f *verify.Finding, donors *donor.Set) error {
	view := p.View()
	stored, storedErr := view.Epochs()
	if storedErr == nil && p.AwaitsLostEnd() && len(stored) > 0 && stored[len(stored)-1].StartOffset > p.Log.EndOffset {
		return nil // a refill needs the epochs of the lost end
	}
	if disputed, err := leaveDisputedEpoch(p, view, f.Path); disputed || err != nil {
		return err
	}
	logStart := max(view.Checkpointed(logdir.LogStartFile), 0)
	reachesStart := storedErr == nil && len(stored) > 0 && len(p.Log.Epochs) > 0 && stored[0] == p.Log.Epochs[0] && stored[0].StartOffset <= logStart
	derived := state.FormatEpochs(p.Log.Epochs)
	if len(p.Log.Segments) == 0 || logStart >= p.Log.Segments[0].Base {
		return p.Draft.Rewrite(p.Add(plan.RewriteFile, f.Path, fromBatches), derived)
	}
	tiered, known := p.Tiered()
	if known && !tiered {
		return p.Draft.Rewrite(p.Add(plan.RewriteFile, f.Path, fromBatches), derived)
	}
	epochs, source, err := restoreEpochs(p, logStart, donors)
	switch {
	case err != nil:
		return err
	case epochs != nil:
		return p.Draft.Rewrite(p.Add(plan.RewriteFile, f.Path, "write it anew from the batches, with the epochs of the remote offsets from %s", source), state.FormatEpochs(epochs))
	case reachesStart:
		return p.Draft.Rewrite(p.Add(plan.RewriteFile, f.Path, fromBatches), derived)
	case tiered:
		p.Add(plan.Leave, f.Path, "the offsets below %d are in remote storage, and nothing here gives their leader epochs", p.Log.Segments[0].Base).
			Note("Without them the broker deletes the remote segments. Add --from with another replica, or with the log directory of a broker that has %s.", remote.MetadataTopic)
		return nil
	}
	return p.Draft.Rewrite(p.AddRisky(plan.RewriteFile, f.Path, []plan.Risk{plan.DataLoss}, fromBatches).
		Note("Nothing here says whether the topic is tiered. If it is, the broker would then delete its remote segments. If not, nothing is lost."), derived)
}

// leaveDisputedEpoch reports an epoch that only the last batch carries, and that the metadata
// log does not know. No CRC covers it, and once in the file it would outrank every other replica.
func leaveDisputedEpoch(p *plan.Partition, view *broker.Partition, path string) (bool, error) {
	if len(p.Log.Epochs) < 2 || !view.Settings().Known() {
		return false, nil
	}
	last := p.Log.Epochs[len(p.Log.Epochs)-1]
	metadata, _ := view.Dir.Node.Metadata() // Known has seen it complete
	recorded, exists := metadata.Image().Topics.Named(p.Topic).Partition(p.Number)
	if !exists || last.Epoch <= recorded.LeaderEpoch {
		return false, nil
	}
	log, err := view.Load()
	if err != nil {
		return false, err
	}
	standing, err := log.Standing()
	if err != nil || standing.LastEpoch == last.Epoch {
		return false, err
	}
	p.Add(plan.Leave, path, "only the last batch, at offset %d, has leader epoch %d, and the metadata log knows none above %d", last.StartOffset, last.Epoch, recorded.LeaderEpoch).
		Note("Either that field is damaged or the metadata log is behind. Copy %s from another replica or a backup, and repair again.", logdir.EpochsFile)
	return true, nil
}

// restoreEpochs returns nil where nothing proves the epochs of the remote offsets.
func restoreEpochs(p *plan.Partition, logStart int64, donors *donor.Set) (epochs logdir.Epochs, source string, err error) {
	localStart := p.Log.Segments[0].Base
	if older, proved := p.Remote().Epochs(p.TopicID(), p.Number, localStart); proved {
		if epochs = joinEpochs(older, p.Log.Epochs, logStart, localStart); epochs != nil {
			return epochs, remote.MetadataTopic, nil
		}
	}
	copies, err := donors.CopiesOf(p)
	for _, from := range copies {
		if epochs = joinEpochs(olderEpochsOf(from, p, logStart), p.Log.Epochs, logStart, localStart); epochs != nil {
			return epochs, from.Name, err
		}
	}
	return nil, "", err
}

// olderEpochsOf is a replica's epochs below the first local segment, if they reach the
// log start and lead to the epoch of the first local batch. Otherwise it is nil.
func olderEpochsOf(from *donor.Copy, p *plan.Partition, logStart int64) logdir.Epochs {
	if !from.SameTopic {
		return nil
	}
	theirs, err := from.Log.Epochs()
	localStart := p.Log.Segments[0].Base
	if err != nil || len(theirs) == 0 || theirs[0].StartOffset > max(logStart, from.Log.Checkpointed(logdir.LogStartFile)) {
		return nil
	}
	if ours := logdir.Epochs(p.Log.Epochs).At(localStart); p.Log.EndOffset > localStart && ours != theirs.At(localStart) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(theirs), func(e state.EpochStart) bool { return e.StartOffset >= localStart })
}

// joinEpochs takes older from the log start to localStart, and local from there on.
// It is nil where they do not make one rising list.
func joinEpochs(older, local logdir.Epochs, logStart, localStart int64) logdir.Epochs {
	if len(older) == 0 {
		return nil
	}
	joined := epochsFrom(older, logStart)
	for _, e := range epochsFrom(local, localStart) {
		switch latest := joined[len(joined)-1].Epoch; {
		case e.Epoch < latest:
			return nil
		case e.Epoch > latest:
			joined = append(joined, e)
		}
	}
	return joined
}

// epochsFrom cuts a list at an offset, as the broker does when the log start moves.
func epochsFrom(epochs logdir.Epochs, start int64) logdir.Epochs {
	cut := slices.Clone(epochs)
	for i := range cut {
		cut[i].StartOffset = max(cut[i].StartOffset, start)
	}
	return logdir.NewEpochs(cut)
}
