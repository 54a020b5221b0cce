package logfix

import (
	"cmp"
	"slices"

	"kafsck/format/batch"
	"kafsck/format/logdir"
	"kafsck/format/text"
	"kafsck/rebuild/internal/overlay"
	"kafsck/rebuild/internal/plan"
	"kafsck/rebuild/internal/txn"
)

// cutter decides on the damage that nothing else has mended.
type cutter struct {
	*draftLog
	answers *txn.Answers
	// donorNote says why the donors did not help, or is "".
	donorNote string
}

func (c *cutter) cut(ranges []*damagedRange) error {
	var lossy []*damagedRange
	for _, r := range ranges {
		decide := c.decideBytes
		if r.length == 0 {
			decide = c.decideGap
		}
		if decide(r) {
			lossy = append(lossy, r)
		}
	}
	if err := keepOutcomes(c, lossy); err != nil {
		return err
	}
	for _, r := range lossy {
		c.carryOut(r)
	}
	return nil
}

// decideBytes reports whether the range's offsets are to be given up.
func (c *cutter) decideBytes(r *damagedRange) (lossy bool) {
	switch {
	case r.onlyPadding(c.Log.Compacted):
		c.trim(r, "cut off %s of zeros at byte %d; no record was there", text.Size(r.length), r.position)
	case c.tornByCrash(r):
		c.trim(r, "cut off the %s at byte %d that a crash left unfinished, as the broker would; the log then ends at offset %d", text.Size(r.length), r.position, r.first)
	case len(r.refusals) > 0:
		c.leaveRefused(r)
	case r.lessCompacted != "" && !c.Accepts(c.risksOf(r)...) && len(r.flips) == 0:
		c.offerRefill(r)
	case r.doubtful() && !c.Accepts(plan.DropDoubtful):
		c.leaveDoubtful(r)
	case c.view.IsMetadata():
		c.leaveMetadata(r, "%s at byte %d are bad, and the metadata log is never cut: topics could go with them", text.Size(r.length), r.position)
	case len(r.flips) == len(r.spans) && !c.Accepts(c.risksOf(r)...):
		c.offerFlips(r)
	default:
		describeCut(c, r)
		c.noteIntact(r)
		return true
	}
	return false
}

// decideGap is for missing offsets. There is nothing to cut, but the files that
// name them would go, and a marker may have gone with them.
func (c *cutter) decideGap(r *damagedRange) (lossy bool) {
	switch {
	case len(r.refusals) > 0:
		c.leaveRefused(r)
	case c.view.IsMetadata() && !r.atLogEnd() && r.last >= c.kraftSnapshotEnd():
		c.leaveMetadata(r, "it lacks %s, which no snapshot covers: topics and ACLs could be gone with them", text.Offsets(r.first, r.last))
	case r.witnessed && r.lessCompacted != "" && !c.Accepts(c.risksOf(r)...):
		c.offerRefill(r)
	case r.witnessed:
		describeCut(c, r)
		return true
	default:
		return !r.atLogEnd()
	}
	return false
}

func (c *cutter) trim(r *damagedRange, format string, args ...any) {
	c.Add(plan.Trim, r.in.path, format, args...)
	c.replace(r.in, r.position, r.length, nil)
}

// tornByCrash reports the tail that the broker would cut too. With consent, a cut is better where it can keep the offsets.
func (c *cutter) tornByCrash(r *damagedRange) bool {
	if !r.crashTail || len(r.flips) > 0 {
		return false
	}
	// The metadata log is never closed, but a clean stop says how far it reached.
	return !r.losesOffsets() || !c.cleanShutdown() && (!mayPad(c.draftLog, r) || !c.Accepts(plan.DataLoss))
}

func (c *cutter) kraftSnapshotEnd() (end int64) {
	for _, name := range c.view.Listing.Files {
		if name.Kind == logdir.KRaftSnapshot && name.Leftover == "" {
			end = name.Offset
		}
	}
	return end
}

// leaveUnsettled keeps the indexes that name the lost offsets. Beside bad bytes it does so only
// where the broker rebuilds them anyway, since unsound ones would add to the damage,
// or where they may be what tells foreign batches from the log's own.
func (c *cutter) leaveUnsettled(r *damagedRange) {
	keep := r.witnessed || r.holdsIntact() || r.atLogEnd() && r.indexed() && !c.cleanShutdown()
	c.LeaveUnsettled(plan.Unsettled{FromBase: min(r.in.Base, r.first), LastOffset: r.last, KeepsIndexes: keep, AtLogEnd: r.atLogEnd()})
}

func (c *cutter) leaveRefused(r *damagedRange) {
	s := c.Add(plan.Leave, r.in.path, "no donor can be used for %s", text.Offsets(r.first, r.last))
	for _, refusal := range r.refusals {
		s.Note("Refused: %s.", refusal)
	}
	s.Note("Give another donor, or leave --from out to go on without one.")
	c.leaveUnsettled(r)
}

func (c *cutter) leaveMetadata(r *damagedRange, format string, args ...any) {
	c.Add(plan.Leave, r.in.path, format, args...).Note("Every node of the cluster has this log. %s", fetchAdvice(r))
	for _, f := range r.flips {
		f.addStep(&c.Steps)
	}
	c.leaveUnsettled(r)
}

func (c *cutter) offerFlips(r *damagedRange) {
	for _, f := range r.flips {
		f.addStep(&c.Steps).Note("%s", fetchAdvice(r)).Note("Or --accept %s cuts the batch out.", joined(c.risksOf(r), ","))
	}
	c.leaveUnsettled(r)
}

func (c *cutter) offerRefill(r *damagedRange) {
	c.AddRisky(plan.Refill, r.in.path, []plan.Risk{plan.Undelete}, "copy %s from %s", text.Offsets(r.first, r.last), r.lessCompacted).Note(revivalNote).
		Note("A replica's log directory that is compacted as far needs no consent. Or --accept %s gives the offsets up.", joined(c.risksOf(r), ","))
	c.leaveUnsettled(r)
}

// risksOf leaves divergence out at the log's end, which a leader fills again, and for offsets that are missing already.
func (c *cutter) risksOf(r *damagedRange) []plan.Risk {
	if c.hasPeers() && r.losesOffsets() && !r.atLogEnd() && r.length > 0 {
		return []plan.Risk{plan.DataLoss, plan.Divergence}
	}
	return []plan.Risk{plan.DataLoss}
}

// carryOut replaces a range with its markers and its padding, unless it must wait.
func (c *cutter) carryOut(r *damagedRange) {
	// Before an empty active segment, readers would wait short of the end.
	if r.step != nil && r.after == nil && r.losesOffsets() && r.first >= r.in.Base {
		pad(c.draftLog, r)
	}
	switch {
	case r.waits():
		c.leaveUnsettled(r)
	case r.length > 0 || len(r.filling) > 0:
		slices.SortFunc(r.filling, func(a, b batch.Batch) int { return cmp.Compare(a.BaseOffset(), b.BaseOffset()) })
		c.replace(r.in, r.position, r.length, overlay.Literal(slices.Concat(r.filling...)))
		c.MarkMoved(r.in.Base)
	case r.step != nil:
		c.MarkMoved(r.in.Base) // so that its indexes stop naming the lost offsets
	}
}

// addConsequence adds a step that stands or falls with a range's cut.
func addConsequence(l *draftLog, r *damagedRange, action plan.Action, format string, args ...any) {
	l.AddRisky(action, r.in.path, r.step.Needs, format, args...).Taken = r.step.Taken
}
