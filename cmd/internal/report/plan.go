package report

import (
	"path/filepath"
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

type stepJSON struct {
	Type   string         `json:"type"`
	Action rebuild.Action `json:"action"`
	Path   string         `json:"path"`
	partitionJSON
	Message    string                `json:"message"`
	Notes      []string              `json:"notes,omitempty"`
	Taken      bool                  `json:"taken"`
	Needs      []rebuild.Risk        `json:"needs,omitempty"`
	Unresolved []rebuild.Transaction `json:"unresolved,omitempty"`
	Loss       *rebuild.Loss         `json:"loss,omitempty"`
	DiskBytes  int64                 `json:"diskBytes"`
}

// StepsJSON prints an object for each step of a plan.
func StepsJSON(out *term.Console, steps []*rebuild.Step) {
	for _, s := range steps {
		out.PrintJSON(stepJSON{"step", s.Action, s.Path, partitionOf(s.Partition), s.Message, s.Notes, s.Taken, s.Needs, s.Unresolved, s.Loss, s.DiskBytes})
	}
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
		UndoFile   string `json:"undoFile,omitempty"`
	}{summaryOf(out, run.Left), run.Applied, len(plan.Steps), countTaken(plan.Steps), plan.DiskBytes, run.UndoFile})
}

func folderOf(s *rebuild.Step) string {
	if s.Partition != nil {
		return s.Partition.Path
	}
	return s.Dir.Path
}

// Steps prints a plan's steps by partition.
func Steps(out *term.Console, steps []*rebuild.Step) {
	for i := 0; i < len(steps); {
		s := steps[i]
		if i == 0 || folderOf(steps[i-1]) != folderOf(s) {
			out.PrintIn(term.Bold, "%s", folderOf(s))
		}
		// Routine steps in a row are one line.
		alike := slices.IndexFunc(steps[i:], func(other *rebuild.Step) bool {
			return other.Message != s.Message || folderOf(other) != folderOf(s) || len(other.Notes)+len(other.Needs) > 0
		})
		if alike < 0 {
			alike = len(steps) - i
		}
		if alike <= foldAbove {
			alike = 1
		}
		printStep(out, steps[i:i+alike])
		if i += alike; i == len(steps) || folderOf(steps[i]) != folderOf(s) {
			out.Printf("")
		}
	}
}

func printStep(out *term.Console, alike []*rebuild.Step) {
	s, name := alike[0], filepath.Base(alike[0].Path)
	if len(alike) > 1 {
		name += " and " + text.Count(len(alike)-1, "more file")
	}
	colour, status := term.Colour(""), ""
	switch needs := Risks(s.Needs); {
	case s.Taken && needs != "":
		colour, status = term.Yellow, " (accepted: "+needs+")"
	case s.Taken:
	case len(s.Unresolved) > 0 && needs == "":
		colour, status = term.Red, " (needs --resolve)"
	case len(s.Unresolved) > 0:
		colour, status = term.Red, " (needs --accept "+needs+" and --resolve)"
	case needs != "":
		colour, status = term.Red, " (needs --accept "+needs+")"
	default:
		colour = term.Red
	}
	out.PrintIn(colour, "  %s %s%s", s.Action, name, status)
	message := s.Message
	if s.DiskBytes >= 1<<20 {
		message += "; takes " + text.Size(s.DiskBytes) + " of disk"
	}
	out.Printf("      %s", message)
	for _, note := range s.Notes {
		out.Printf("      %s", note)
	}
}

// PrintText prints what follows the steps: the damage that is left, and what to do next.
func (run Repair) PrintText(out *term.Console) {
	plan, explained := run.Plan, map[string]bool{}
	for _, s := range plan.Steps {
		explained[s.Path] = explained[s.Path] || !s.Taken
	}
	left := slices.DeleteFunc(slices.Clone(run.Left.Findings), func(f *verify.Finding) bool { return !isAlarm(f) })
	if unexplained := slices.DeleteFunc(slices.Clone(left), func(f *verify.Finding) bool { return explained[f.Path] }); len(unexplained) > 0 {
		out.Printf("No step mends these:")
		printFindings(out, unexplained)
	}
	if len(plan.Steps) == 0 && len(left) == 0 {
		printGaps(out, run.Left.Findings)
	}
	for _, said := range run.Resumed {
		out.Printf("%s", said)
	}
	taken := countTaken(plan.Steps)
	switch {
	case taken > 0 && run.Applied:
		out.Printf("Carried out %s, and verified the result.", text.Count(taken, "step"))
	case taken > 0:
		out.Printf("This is a plan; nothing was changed. --apply carries out %s, using %s of disk, %s of it for the undo file.",
			text.Count(taken, "step"), text.Size(plan.DiskBytes), text.Size(plan.UndoBytes))
	case len(left) > 0:
		out.Printf("Nothing was changed.")
	}
	if run.UndoFile != "" {
		out.Printf("To take it back: kafsck undo %s", text.QuotePath(run.UndoFile))
	}
	run.printVerdict(out, len(left))
	if run.Next != "" {
		when := onceStopped(slices.ContainsFunc(run.Dirs, (*logdir.Dir).Running))
		if slices.ContainsFunc(plan.Steps, func(s *rebuild.Step) bool { return !s.Taken && slices.Contains(s.Needs, rebuild.Divergence) }) {
			when += ", only if no other replica has the records"
		}
		out.Printf("Next%s: %s", when, run.Next)
	}
}

// printGaps names what only a replica can bring back. An earlier cut leaves the same, so it is no damage.
func printGaps(out *term.Console, findings []*verify.Finding) {
	if gaps := slices.DeleteFunc(slices.Clone(findings), func(f *verify.Finding) bool { return f.Code != verify.OffsetGap }); len(gaps) > 0 {
		printFindings(out, gaps)
	}
}

func (run Repair) printVerdict(out *term.Console, left int) {
	switch {
	case out.Failed():
		out.PrintIn(term.Red, "Not everything could be read, and what could not was left alone: see the errors above.")
	case left > 0 && (run.Applied || !run.Plan.Changes()):
		out.PrintIn(term.Red, "Damage is left: %s", countsOf(run.Left))
	case left > 0:
		out.PrintIn(term.Red, "Damage would be left: %s", countsOf(run.Left))
	case run.UndoFile != "":
		out.PrintIn(term.Green, "No damage is left.")
	case run.Plan.Changes():
		out.PrintIn(term.Yellow, "No damage would be left.")
	default:
		out.PrintIn(term.Green, "Nothing needs repair.")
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
var RiskWords = []string{string(rebuild.DataLoss), string(rebuild.BitFlip), string(rebuild.Divergence), string(rebuild.Undelete), string(rebuild.TopicID)}
