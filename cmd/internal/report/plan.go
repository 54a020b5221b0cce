package report

import (
	"slices"
	"strings"

	"kafsck/cmd/internal/term"
	"kafsck/format/logdir"
	"kafsck/format/text"
	"kafsck/rebuild"
	"kafsck/verify"
)

// Repair is a run of repair.
type Repair struct {
	*rebuild.Repaired
	Dirs    []*logdir.Dir
	Applied bool
	// Next is the command that carries out what this run did not, or "".
	Next string
}

func countTaken(steps []*rebuild.Step) (taken int) {
	for _, s := range steps {
		if s.Taken {
			taken++
		}
	}
	return taken
}

// PrintJSON prints the findings that are left, and the summary.
func (run Repair) PrintJSON(out *term.Console) {
	for _, said := range run.Resumed {
		out.Warn("%s", said)
	}
	printFindingsJSON(out, run.Left.Findings)
	plan := run.Plan
	out.PrintJSON(struct {
		summaryJSON
		Applied    bool   `json:"applied"`
		Steps      int    `json:"steps"`
		TakenSteps int    `json:"takenSteps"`
		DiskBytes  int64  `json:"diskBytes"`
		UndoBytes  int64  `json:"undoBytes"`
		UndoFile   string `json:"undoFile,omitempty"`
	}{summaryOf(out, run.Left), run.Applied, len(plan.Steps), countTaken(plan.Steps), plan.DiskBytes, plan.UndoBytes, run.UndoFile})
}

// PrintText prints what follows the steps: the damage that is left, and what to do next.
func (run Repair) PrintText(out *term.Console) {
	unexplained, gaps, left := run.sortLeft()
	if len(unexplained) > 0 {
		out.Printf("No step mends these:")
		printFindings(out, unexplained)
	}
	// An earlier cut leaves such a gap too, so it is no damage. Only a replica can fill it.
	if len(gaps) > 0 {
		printFindings(out, gaps)
	}
	for _, said := range run.Resumed {
		out.Printf("%s", said)
	}
	run.printWork(out, left)
	run.printVerdict(out, left)
	run.printNext(out, left)
}

// sortLeft picks the alarms and the gaps of which no step speaks, and counts all the alarms.
func (run Repair) sortLeft() (unexplained, gaps []*verify.Finding, alarms int) {
	waiting, losing := map[string]bool{}, map[string]bool{} // by the path of a file or a partition
	for _, s := range run.Plan.Steps {
		if !s.Taken {
			waiting[s.Path], waiting[folderOf(s)] = true, true
		}
		losing[folderOf(s)] = losing[folderOf(s)] || s.Loss != nil
	}
	for _, f := range run.Left.Findings {
		mendable := f.Remedy.Command() != "" || f.Remedy == verify.RemedyRefill
		switch {
		case isAlarm(f):
			if alarms++; !mendable || !waiting[f.Path] && (f.Partition == nil || !waiting[f.Partition.Path]) {
				unexplained = append(unexplained, f)
			}
		case f.Code == verify.OffsetGap && !losing[f.Partition.Path] && !waiting[f.Partition.Path]:
			gaps = append(gaps, f)
		}
	}
	return unexplained, gaps, alarms
}

func (run Repair) printWork(out *term.Console, left int) {
	switch taken := countTaken(run.Plan.Steps); {
	case taken > 0 && run.Applied:
		out.Printf("Carried out %s, and verified the result.", text.Count(taken, "step"))
	case taken > 0:
		out.Printf("This is a plan; nothing was changed. --apply carries out %s, using %s of disk, %s of it for the undo file.",
			text.Count(taken, "step"), text.Size(run.Plan.DiskBytes), text.Size(run.Plan.UndoBytes))
	case left > 0:
		out.Printf("Nothing was changed.")
	}
	if run.UndoFile != "" {
		out.Printf("To take it back: kafsck undo %s", text.QuotePath(run.UndoFile))
	}
}

func (run Repair) printVerdict(out *term.Console, left int) {
	is, lost := "is", lossesIn(slices.DeleteFunc(slices.Clone(run.Plan.Steps), func(s *rebuild.Step) bool { return !s.Taken }))
	if !run.Applied && run.Plan.Changes() {
		is = "would be"
	}
	givenUp := ""
	if len(lost) > 0 {
		givenUp = " Given up: " + lost.String() + "."
	}
	switch waiting := len(run.Plan.Steps) - countTaken(run.Plan.Steps); {
	case out.Failed():
		out.PrintIn(term.Red, "Not everything could be read, and what could not was left alone: see the errors above.%s", givenUp)
	case left > 0:
		out.PrintIn(term.Red, "Damage %s left: %s%s", is, countsOf(run.Left), givenUp)
	case waiting > 0:
		out.PrintIn(term.Yellow, "Not taken: %s, shown above.%s", text.Count(waiting, "step"), givenUp)
	case run.UndoFile != "" && givenUp == "":
		out.PrintIn(term.Green, "No damage is left.")
	case run.UndoFile != "" || run.Plan.Changes():
		out.PrintIn(term.Yellow, "No damage %s left.%s", is, givenUp)
	default:
		out.PrintIn(term.Green, "Nothing needs repair.")
	}
}

func (run Repair) printNext(out *term.Console, left int) {
	waitsFor := func(risk rebuild.Risk) bool {
		return slices.ContainsFunc(run.Plan.Steps, func(s *rebuild.Step) bool { return !s.Taken && slices.Contains(s.Needs, risk) })
	}
	switch {
	case run.Next != "":
		when := onceStopped(slices.ContainsFunc(run.Dirs, (*logdir.Dir).Running))
		if waitsFor(rebuild.Divergence) {
			when += ", only if no other replica has the records"
		}
		out.Printf("Next%s: %s", when, run.Next)
	case waitsFor(rebuild.TopicID):
		out.Printf("Next: no command helps until you know which topic id is right. If it is the new one, add --accept %s.", rebuild.TopicID)
	case left > 0:
		out.Printf("Next: no command mends what is left from these files alone. Follow the advice above.")
	}
}

// Risks writes risks as --accept takes them, each once.
func Risks(risks []rebuild.Risk) string {
	var words []string
	for _, word := range RiskWords {
		if slices.Contains(risks, rebuild.Risk(word)) {
			words = append(words, word)
		}
	}
	return strings.Join(words, ",")
}

// RiskWords are all that --accept takes.
var RiskWords = []string{
	string(rebuild.DataLoss), string(rebuild.BitFlip), string(rebuild.Divergence), string(rebuild.Undelete), string(rebuild.TopicID),
	string(rebuild.KeepDoubtful), string(rebuild.DropDoubtful),
}
