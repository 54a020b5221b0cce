package rebuild

import (
	"cmp"
	"fmt"
	"slices"

	"kafsck/format/logdir"
	"kafsck/rebuild/internal/durable"
	"kafsck/verify/replica"
)

// donor is another copy of the partition.
type donor struct {
	name      string
	partition *logdir.Partition
	segments  []logdir.Segment
	sameTopic bool // both have a topic id, and it is the same
	refusal   string
}

// findDonors picks the copies of this partition among those that were given.
// One under a name that no selected partition has may be a copy of any.
func (l *logRepair) findDonors() error {
	l.donors = []*donor{}
	for _, dir := range l.Donors {
		for _, p := range dir.Partitions {
			named := p.Topic == l.partition.Topic && p.Number == l.partition.Number
			anonymous := !dir.Whole && !slices.ContainsFunc(l.partitions, func(other *partitionPlan) bool {
				return other != l.partitionPlan && other.partition.Topic == p.Topic && other.partition.Number == p.Number
			})
			if !named && !anonymous || p.Suffix == logdir.DeleteFolder && dir.Whole || sameFile(p.Path, l.partition.Path) {
				continue
			}
			d, err := l.vet(p)
			if err != nil {
				return err
			}
			l.donors = append(l.donors, d)
		}
	}
	// Another broker need not have every partition, but a donor for this one alone was meant to.
	if l.noCopyGiven = len(l.Donors) > 0 && len(l.donors) == 0; l.noCopyGiven && !l.partition.Dir.Whole && len(l.partitions) == 1 {
		l.donors = append(l.donors, &donor{refusal: "--from names no other copy of " + l.partition.Name})
	}
	return l.addLeftoverDonors()
}

// addLeftoverDonors offers the partition's own .swap, .cleaned and .deleted
// logs, which may hold the only good copy of a batch.
func (l *logRepair) addLeftoverDonors() error {
	listing, err := l.partition.List()
	if err != nil {
		return err
	}
	for _, name := range listing.Files {
		if name.Kind == logdir.Log && name.Leftover != "" {
			segments := []logdir.Segment{{Base: name.Offset, Leftover: name.Leftover}}
			l.donors = append(l.donors, &donor{name: name.String(), partition: l.partition, segments: segments, sameTopic: true})
		}
	}
	return nil
}

// vet compares the whole of both copies, so that a donor which has diverged is
// refused even where it agrees around the damage.
func (l *logRepair) vet(p *logdir.Partition) (*donor, error) {
	p = narrowed(p.Dir, p.Dir.FS, false, p).Partitions[0]
	listing, err := p.List()
	if listing == nil {
		return l.unreadable(p, err)
	}
	d := &donor{name: p.Path, partition: p, segments: slices.DeleteFunc(listing.Segments, func(s logdir.Segment) bool { return !p.Selects(s.Base) })}
	ours := cmp.Or(l.log.TopicID, l.topicIDIn(l.partition.Path))
	theirs, _ := p.TopicID() // the comparison below meets the same error
	if d.sameTopic = ours != "" && ours == theirs; ours != "" && theirs != "" && !d.sameTopic {
		d.refusal = fmt.Sprintf("%s has another topic id, %s, not %s", p.Path, theirs, ours)
		return d, nil
	}
	if p.Topic == l.partition.Topic && p.Number != l.partition.Number || !p.Dir.Bare && !l.partition.Dir.Bare && p.Topic != l.partition.Topic {
		d.refusal = fmt.Sprintf("%s is another partition", p.Path)
		return d, nil
	}

	// The names have been judged; the comparison is of content alone.
	own, other := l.drafted(), *p
	own.Topic, other.Topic, other.Number, other.Only = "", "", own.Number, nil
	report, err := replica.Compare(l.Ctx, replica.Folder(own, &logdir.Finder{}, 1), replica.Folder(&other, &logdir.Finder{}, 1))
	if err != nil {
		return l.unreadable(p, err)
	}
	if v := report.Divergence; v != nil && (v.Difference == replica.OtherContent || v.Difference == replica.OtherEpoch) {
		d.refusal = fmt.Sprintf("%s has diverged: from offset %d on it holds other records", p.Path, v.Offset)
		if v.EpochA != v.EpochB {
			d.refusal += fmt.Sprintf(", in leader epoch %d where this one has %d", v.EpochB, v.EpochA)
		}
	}
	return d, nil
}

// unreadable reports the failure, and leaves the other donors their turn.
func (l *logRepair) unreadable(p *logdir.Partition, err error) (*donor, error) {
	l.fail(err)
	return &donor{refusal: p.Path + " cannot all be read, so it may have diverged"}, l.Ctx.Err()
}

// checkDonors refuses what a shell makes of a * after --from: one donor, and the
// rest of its matches as paths to repair.
func checkDonors(dirs, donors []*logdir.Dir) error {
	if len(donors) == 0 {
		return nil
	}
	const advice = "each --from takes one folder, and what follows it is repaired"
	given := map[string][]*logdir.Partition{}
	for _, d := range donors {
		for _, p := range d.Partitions {
			given[p.Name] = append(given[p.Name], p)
		}
	}
	donorAt := func(p *logdir.Partition) int {
		return slices.IndexFunc(given[p.Name], func(d *logdir.Partition) bool { return sameFile(d.Path, p.Path) })
	}
	seen := map[string]*logdir.Partition{}
	for _, d := range dirs {
		for _, p := range d.Partitions {
			at, twin := donorAt(p), seen[p.Name]
			if at >= 0 && given[p.Name][at].Only != nil {
				return fmt.Errorf("%s: its files are given both as a donor and to be repaired; %s", p.Path, advice)
			}
			if twin != nil && (at < 0 || donorAt(twin) < 0) {
				return fmt.Errorf("%s and %s: both copies are given to be repaired; %s", twin.Path, p.Path, advice)
			}
			seen[p.Name] = p
		}
	}
	return nil
}

func sameFile(a, b string) bool { return durable.SameFile(logdir.Disk{}, a, b) }
