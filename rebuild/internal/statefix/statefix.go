// Package statefix plans the changes to the small files: a partition's epochs,
// topic id and snapshots, and a directory's checkpoints. It comes after the logs are mended.
package statefix

import (
	"errors"

	"kafsck/rebuild/internal/donor"
	"kafsck/rebuild/internal/plan"
	"kafsck/verify"
)

// Planner plans the partitions of one directory.
type Planner struct {
	donors *donor.Set
	topics *topicIDs
}

// NewPlanner reads nothing until a finding needs it.
func NewPlanner(d *plan.Dir, donors *donor.Set) *Planner { return &Planner{donors, newTopicIDs(d)} }

// Plan adds the steps for the findings about a partition's own small files. Where
// only some segments were asked for, it does so only after their log has changed.
func (s *Planner) Plan(p *plan.Partition) (err error) {
	if p.Only != nil && !p.AnyMoved() {
		p.Findings = nil
	}
	for _, f := range p.Findings {
		if plan.IsAlarm(f) {
			err = errors.Join(err, s.remedy(p, f))
		}
	}
	return errors.Join(err, keepASnapshot(p))
}

func (s *Planner) remedy(p *plan.Partition, f *verify.Finding) error {
	switch f.Remedy {
	case verify.RemedyRemoveOrphan:
		return removeOrphan(p, f)
	case verify.RemedyRemoveProducerSnapshot:
		return removeProducerSnapshot(p, f)
	case verify.RemedyRemoveKRaftSnapshot:
		return removeKRaftSnapshot(p, f)
	case verify.RemedyRewriteEpochs:
		return rewriteEpochs(p, f, s.donors)
	case verify.RemedyRewriteTopicID:
		return s.topics.rewrite(p, f)
	}
	return nil
}

// risksOfForgetting is for a change that removes the mention of an offset. One past the
// log's end may be the last sign of a loss, unless a clean stop has recorded that very end.
func risksOfForgetting(p *plan.Partition, offset int64) []plan.Risk {
	endIsProved := p.Draft.View.CleanShutdown() && p.Log.Acknowledged == p.Log.EndOffset
	if offset <= p.Log.EndOffset || endIsProved {
		return nil
	}
	return []plan.Risk{plan.DataLoss}
}
