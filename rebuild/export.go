package rebuild

import (
	"cmp"
	"slices"

	"kafsck/format/logdir"
	"kafsck/rebuild/internal/journal"
	"kafsck/rebuild/internal/plan"
	"kafsck/rebuild/internal/txn"
)

// exportPlan lists each directory's steps: those of its partitions, and then those for its own files.
func exportPlan(drafts []*plan.Dir, cost journal.Cost) *Plan {
	p := &Plan{DiskBytes: cost.DiskBytes, UndoBytes: cost.UndoBytes}
	for _, d := range drafts {
		var steps []*plan.Step
		for _, each := range d.Partitions {
			steps = append(steps, each.All...)
		}
		for _, s := range append(steps, d.All...) {
			p.Steps = append(p.Steps, exportStep(s, d.View.Dir))
		}
	}
	shareDiskBytes(p, cost.ByPath)
	return p
}

// shareDiskBytes gives each file's bytes to the first step that changes it, and the rest to the first step of all.
func shareDiskBytes(p *Plan, byPath map[string]int64) {
	rest, counted := p.DiskBytes, map[string]bool{}
	for _, s := range p.Steps {
		if s.Action == ActionLeave || counted[s.Path] {
			continue
		}
		if counted[s.Path] = s.Taken; s.Taken {
			s.DiskBytes, rest = byPath[s.Path], rest-byPath[s.Path]
		} else if info, err := s.Dir.FS.Stat(s.Path); err == nil && s.Action != ActionWriteMarker && s.Action != ActionKeepOffsets {
			s.DiskBytes = info.Size()
		}
	}
	if first := slices.IndexFunc(p.Steps, func(s *Step) bool { return s.Taken }); first >= 0 {
		p.Steps[first].DiskBytes += rest
	}
}

func unusedAnswers(given map[Transaction]Outcome, answers *txn.Answers) (unused []Transaction) {
	for name := range given {
		if !answers.Used(txn.Name(name)) {
			unused = append(unused, name)
		}
	}
	slices.SortFunc(unused, func(a, b Transaction) int {
		return cmp.Or(cmp.Compare(a.ProducerID, b.ProducerID), cmp.Compare(a.Offset, b.Offset))
	})
	return unused
}

func exportStep(s *plan.Step, dir *logdir.Dir) *Step {
	step := &Step{Action: Action(s.Action), Path: s.Path, Dir: dir, Partition: s.Partition, Message: s.Message, Notes: s.Notes, Taken: s.Taken}
	step.Needs, step.Loss = convertWords[Risk](s.Needs), (*Loss)(s.Loss)
	for _, name := range s.Unresolved {
		step.Unresolved = append(step.Unresolved, Transaction(name))
	}
	return step
}

func convertWords[To, From ~string](words []From) (converted []To) {
	for _, word := range words {
		converted = append(converted, To(word))
	}
	return converted
}
