// Package donor finds the other copies of a partition among those that the
// operator gave, and refuses those that are not copies of the same log.
package donor

import (
	"context"
	"fmt"
	"slices"

	"kafsck/format/broker"
	"kafsck/format/logdir"
	"kafsck/rebuild/internal/durable"
	"kafsck/rebuild/internal/plan"
	"kafsck/verify/replica"
)

// Copy is another copy of a partition.
type Copy struct {
	// Name is how a step speaks of it.
	Name string
	Log  *broker.Log
	// Segments are those that may be used.
	Segments []logdir.Segment
	// SameTopic is set where both have a topic id, and it is the same.
	SameTopic bool
	// CleanedTo is the offset up to which it is known to be compacted, or -1.
	CleanedTo int64
	// Refusal says why it may not be used, as a clause. Nothing else is then set.
	Refusal string
}

// Set is the donors of one repair.
type Set struct {
	// Dirs are as they were given.
	Dirs []*logdir.Dir

	ctx   context.Context
	fail  func(error)
	named map[name][]*broker.Partition
	// anonymous are the folders under a name that no partition to repair has. They may be copies of any.
	anonymous []*broker.Partition
}

type name struct {
	topic  string
	number int32
}

// NewSet sorts the donors by the partitions to repair. Fail hears of each donor that cannot be read.
func NewSet(ctx context.Context, donors, repaired []*logdir.Dir, fail func(error)) *Set {
	s := &Set{Dirs: donors, ctx: ctx, fail: fail, named: map[name][]*broker.Partition{}}
	if len(donors) == 0 {
		return s
	}
	wanted := map[name]bool{}
	for _, d := range repaired {
		for _, p := range d.Partitions {
			wanted[name{p.Topic, p.Number}] = true
		}
	}
	for _, d := range broker.Open(donors, broker.Options{}) {
		for _, p := range d.Through(d.FS).Partitions {
			switch key := (name{p.Topic, p.Number}); {
			case p.Suffix == logdir.DeleteFolder && d.Whole:
			case wanted[key]:
				s.named[key] = append(s.named[key], d.Partition(p))
			case !d.Whole:
				s.anonymous = append(s.anonymous, d.Partition(p))
			}
		}
	}
	return s
}

// Given reports whether the operator gave any donor.
func (s *Set) Given() bool { return len(s.Dirs) > 0 }

// MayExtend reports a donor that ends after the partition does, or that cannot say. It reads little.
func (s *Set) MayExtend(p *plan.Partition) bool {
	return slices.ContainsFunc(s.candidates(p), func(other *broker.Partition) bool {
		log, err := other.Load()
		if err != nil {
			return true
		}
		standing, err := log.Standing()
		return err != nil || standing.EndOffset > p.Log.EndOffset
	})
}

func (s *Set) candidates(p *plan.Partition) []*broker.Partition {
	all := slices.Concat(s.named[name{p.Topic, p.Number}], s.anonymous)
	return slices.DeleteFunc(all, func(other *broker.Partition) bool { return durable.SameFile(p.Dir.FS, other.Path, p.Path) })
}

// CopiesOf vets each copy of a partition against its draft, which reads both in full.
func (s *Set) CopiesOf(p *plan.Partition) (copies []*Copy, err error) {
	for _, other := range s.candidates(p) {
		c, err := s.vet(p, other)
		if err != nil {
			s.fail(err)
			c = &Copy{Refusal: other.Path + " cannot all be read, so it may have diverged"}
		}
		copies = append(copies, c)
	}
	return copies, s.ctx.Err()
}

func (s *Set) vet(p *plan.Partition, other *broker.Partition) (*Copy, error) {
	ours := p.TopicID()
	theirs, _ := other.StoredTopicID() // "" where there is none to go by
	if ours != "" && theirs != "" && ours != theirs {
		return &Copy{Refusal: fmt.Sprintf("%s has another topic id, %s, not %s", other.Path, theirs, ours)}, nil
	}
	if other.Topic == p.Topic && other.Number != p.Number || !other.Dir.Bare && !p.Dir.Bare && other.Topic != p.Topic {
		return &Copy{Refusal: other.Path + " is another partition"}, nil
	}
	log, err := other.Load()
	if log == nil {
		return nil, err
	}
	if refusal, err := s.divergence(p.View(), other); refusal != "" || err != nil {
		return &Copy{Refusal: refusal}, err
	}
	segments := slices.DeleteFunc(slices.Clone(log.Segments), func(s logdir.Segment) bool { return !other.Selects(s.Base) })
	return &Copy{Name: other.Path, Log: log, Segments: segments, SameTopic: ours != "" && ours == theirs, CleanedTo: other.Checkpointed(logdir.CleanerFile)}, nil
}

// divergence compares the whole of both copies, so that a donor which has diverged
// is refused even where it agrees around the damage.
func (s *Set) divergence(own, other *broker.Partition) (refusal string, err error) {
	report, err := replica.Compare(s.ctx, contentOf(own), contentOf(other))
	if err != nil {
		return "", err
	}
	v := report.Divergence
	if v == nil || v.Difference != replica.OtherContent && v.Difference != replica.OtherEpoch {
		return "", nil
	}
	refusal = fmt.Sprintf("%s has diverged: from offset %d on it holds other records", other.Path, v.Offset)
	if v.EpochA != v.EpochB {
		refusal += fmt.Sprintf(", in leader epoch %d where this one has %d", v.EpochB, v.EpochA)
	}
	return refusal, nil
}

// contentOf is a whole partition without its name, which has been judged already.
func contentOf(p *broker.Partition) replica.Source {
	nameless := *p.Partition
	nameless.Topic, nameless.Number, nameless.Only = "", 0, nil
	return replica.InNode(p.Dir.Partition(&nameless), nil, 1)
}

// Leftovers offers a partition's own .swap, .cleaned and .deleted logs, which may hold the only good copy of a batch.
func Leftovers(p *plan.Partition) (copies []*Copy, err error) {
	log, err := p.Draft.View.Partition(p.Partition).Load()
	if err != nil {
		return nil, err
	}
	for _, file := range log.Listing.Files {
		if file.Kind == logdir.Log && file.Leftover != "" {
			segments := []logdir.Segment{{Base: file.Offset, Leftover: file.Leftover}}
			c := &Copy{Name: file.String(), Log: log, Segments: segments, SameTopic: true, CleanedTo: log.Checkpointed(logdir.CleanerFile)}
			if file.Leftover == logdir.Deleted { // it may be what the cleaner replaced
				c.CleanedTo = -1
			}
			copies = append(copies, c)
		}
	}
	return copies, nil
}
