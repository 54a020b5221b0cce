package logfix

import (
	"math"

	"kafsck/format/logdir"
	"kafsck/format/text"
	"kafsck/rebuild/internal/donor"
	"kafsck/rebuild/internal/overlay"
	"kafsck/rebuild/internal/plan"
)

// refiller copies lost batches from other replicas, and from the partition's own leftovers.
type refiller struct {
	*draftLog
	set *donor.Set
	// copies are vetted when they are first needed.
	copies          []*donor.Copy
	vetted, noneHas bool
}

func (f *refiller) vet() error {
	if f.vetted {
		return nil
	}
	copies, err := f.set.CopiesOf(f.Partition)
	if err != nil {
		return err
	}
	// Another broker need not have every partition, but a donor for this one alone was meant to.
	if f.noneHas = f.set.Given() && len(copies) == 0; f.noneHas && !f.Dir.Whole && len(f.Dir.Partitions) == 1 {
		copies = append(copies, &donor.Copy{Refusal: "--from names no other copy of " + f.Name})
	}
	leftovers, err := donor.Leftovers(f.Partition)
	f.copies, f.vetted = append(copies, leftovers...), true
	return err
}

// note says why the donors did not help with a range that is cut, or is "".
func (f *refiller) note() string {
	switch {
	case f.noneHas:
		return "No donor has a copy of this partition."
	case f.set.Given():
		return "No donor has these offsets together with the batches around them."
	}
	return ""
}

// refill takes what each range lacks from the first donor that has any of it.
func (f *refiller) refill(ranges []*damagedRange) error {
	for _, r := range ranges {
		if !r.losesOffsets() && !r.overwroteEnd() || r.undecodable || r.onlyPadding(f.Log.Compacted) {
			continue
		}
		if err := f.vet(); err != nil {
			return err
		}
		if err := f.refillRange(r); err != nil {
			return err
		}
	}
	return nil
}

func (f *refiller) refillRange(r *damagedRange) error {
	r.refusals, r.lessCompacted = nil, ""
	for _, from := range f.copies {
		if from.Refusal != "" {
			r.refusals = append(r.refusals, from.Refusal)
			continue
		}
		got, err := fetchFor(f.draftLog, r, from)
		if err != nil {
			return err
		}
		if !got.trustworthy() {
			continue
		}
		switch offer := (supply{from.Name, got.runs, f.risksOf(r, got)}); {
		case !f.Accepts(offer.needs...):
			r.lessCompacted = from.Name
		case f.fill(r, offer):
			return nil
		}
	}
	return nil
}

// supply is what one donor can put into a range, and the consent that this takes.
type supply struct {
	source string
	runs   []*run
	needs  []plan.Risk
}

const revivalNote = "That copy may hold records that the cleaner has removed here. It would not remove them again, so a deleted key could come back."

// risksOf is for a donor that the cleaner has not taken as far. Batches of just the range's size are what was there.
func (f *refiller) risksOf(r *damagedRange, got *fetch) []plan.Risk {
	cleanedTo := f.view.Checkpointed(logdir.CleanerFile)
	if r.first >= cleanedTo || got.from.CleanedTo >= cleanedTo || contentOf(got.runs).Size() == r.length {
		return nil
	}
	return []plan.Risk{plan.Undelete}
}

func contentOf(runs []*run) (all overlay.Content) {
	for _, each := range runs {
		all = append(all, each.content...)
	}
	return all
}

func (f *refiller) addStep(from supply, path, format string, args ...any) *plan.Step {
	s := f.AddRisky(plan.Refill, path, from.needs, format, args...)
	if from.needs != nil {
		s.Note(revivalNote)
	}
	return s
}

// fill replaces the range, or as much of each end of it as the runs cover.
func (f *refiller) fill(r *damagedRange, from supply) bool {
	all, head, tail := contentOf(from.runs), from.runs[0], from.runs[len(from.runs)-1]
	// Batches that take just the range's bytes are what was there, whatever their offsets.
	whole := r.length > 0 && all.Size() == r.length || head == tail && head.fromStart && head.toEnd
	switch {
	case whole && f.wasSegment(r):
		return f.restoreSegment(r, from, head)
	case r.first < r.in.Base: // a part of a lost first segment has no place in the next
		return false
	case r.in.size+all.Size()-r.length > math.MaxInt32:
		return false
	case whole:
		f.copyIn(r, from, &run{content: all, first: head.first, last: tail.last}, r.position, r.length)
		return true
	}
	rest := r.length
	if head.fromStart {
		f.copyIn(r, from, head, r.position, min(head.content.Size(), rest))
		rest = max(rest-head.content.Size(), 0)
	}
	if n := min(tail.content.Size(), rest); tail.toEnd {
		f.copyIn(r, from, tail, r.end()-n, n)
	}
	return head.fromStart || tail.toEnd
}

func (f *refiller) copyIn(r *damagedRange, from supply, batches *run, position, length int64) {
	s := f.addStep(from, r.in.path, "copy %s (%s) from %s to byte %d", text.Offsets(batches.first, batches.last), text.Size(batches.content.Size()), from.source, position)
	noteUnreadable(f.draftLog, s, r)
	f.replace(r.in, position, length, batches.content)
}

// wasSegment reports missing offsets that had a file of their own.
func (f *refiller) wasSegment(r *damagedRange) bool {
	if base, found := firstOrphan(f.Partition, r); found && base == r.first && r.length == 0 {
		return true
	}
	return r.length == 0 && r.position == r.in.size && r.in.size > 0 && !r.atLogEnd() && !r.indexed()
}

func (f *refiller) restoreSegment(r *damagedRange, from supply, batches *run) bool {
	path := f.File(logdir.Name{Offset: r.first, Kind: logdir.Log})
	attrs, err := f.attrsOf(r.in.path)
	if err != nil || batches.content.Size() > math.MaxInt32 || f.Draft.Changes.Put(path, batches.content, attrs) != nil {
		return false
	}
	f.addStep(from, path, "restore the segment, with %s (%s) from %s", text.Offsets(batches.first, batches.last), text.Size(batches.content.Size()), from.source)
	f.MarkMoved(r.first)
	f.rescan(r.in)
	return true
}
