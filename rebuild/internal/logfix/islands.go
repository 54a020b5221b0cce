package logfix

import (
	"slices"

	"kafsck/format/text"
	"kafsck/rebuild/internal/plan"
)

func (r *damagedRange) doubtful() bool { return r.stretch.Doubtful > 0 }

func (r *damagedRange) holdsIntact() bool { return r.doubtful() || r.stretch.Foreign > 0 }

// overwroteEnd reports a log's end that is no crash's tail, and so held batches, whether or not a file names their offsets.
func (r *damagedRange) overwroteEnd() bool { return r.atLogEnd() && !r.crashTail && r.holdsIntact() }

// keepDoubtful takes the batches in doubt for the log's own, where that is accepted. It reports whether there were any.
func keepDoubtful(l *draftLog, ranges []*damagedRange) (kept bool) {
	if !l.Accepts(plan.KeepDoubtful) || !slices.ContainsFunc(ranges, (*damagedRange).doubtful) {
		return false
	}
	for _, r := range ranges {
		if r.doubtful() {
			l.rescan(r.in)
		}
	}
	l.keepsDoubtful = true
	return true
}

// leaveDoubtful is for intact batches that may be the log's own, or may have come with a block of another log.
func (c *cutter) leaveDoubtful(r *damagedRange) {
	first, last := int64(-1), int64(-1)
	for _, span := range r.spans {
		if span.Doubtful > 0 && first < 0 {
			first = span.Batch.BaseOffset()
		}
		if span.Doubtful > 0 {
			last = span.Batch.LastOffset()
		}
	}
	c.Add(plan.Leave, r.in.path, "%s with %s, among the %s at byte %d, may belong to another log: the damage beside them is what a misdirected block leaves, and nothing proves either",
		text.Count(r.stretch.Doubtful, "intact batch"), text.Offsets(first, last), text.Count(r.length, "bad byte"), r.position).
		Note("Another replica settles it. %s", fetchAdvice(r)).
		Note("Or look at the records with 'kafsck dump-log --print-data-log %s'. Then add --accept %s or --accept %s to the cut's consent.",
			text.QuotePath(r.in.path), plan.KeepDoubtful, plan.DropDoubtful)
	c.leaveUnsettled(r)
}

// noteIntact tells of the intact batches that go with a cut, or stay beside it.
func (c *cutter) noteIntact(r *damagedRange) {
	if n := r.stretch.Foreign; n > 0 {
		r.step.Note("They hold %s, which the offsets, epochs or indexes show not to belong here: a block of another log, an old block, or a record's value. The undo file keeps the bytes.",
			text.Count(n, "intact batch"))
	}
	if r.doubtful() {
		r.step.Needs = append(r.step.Needs, plan.DropDoubtful)
		r.step.Note("They hold %s that may be this log's own.", text.Count(r.stretch.Doubtful, "intact batch"))
	}
	if c.keepsDoubtful {
		r.step.Note("The intact batches that were in doubt stay, by --accept %s.", plan.KeepDoubtful)
	}
}
