package cmd

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"kafsck/format/batch"
	"kafsck/format/logdir"
	"kafsck/format/text"
	"kafsck/rebuild"
	"kafsck/verify"
)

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

func (a *app) printStepsJSON(steps []*rebuild.Step) {
	for _, s := range steps {
		a.printJSON(stepJSON{"step", s.Action, s.Path, partitionOf(s.Partition), s.Message, s.Notes, s.Taken, s.Needs, s.Unresolved, s.Loss, s.DiskBytes})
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

func (a *app) printRepairJSON(result *rebuild.Repaired, o *repairOptions) {
	for _, said := range result.Resumed {
		a.warn("%s", said)
	}
	a.printFindingsJSON(result.Left.Findings)
	plan := result.Plan
	a.printJSON(struct {
		summaryJSON
		Applied    bool   `json:"applied"`
		Steps      int    `json:"steps"`
		TakenSteps int    `json:"takenSteps"`
		DiskBytes  int64  `json:"diskBytes"`
		UndoFile   string `json:"undoFile,omitempty"`
	}{a.summaryOf(result.Left), o.apply, len(plan.Steps), countTaken(plan.Steps), plan.DiskBytes, result.UndoFile})
}

func folderOf(s *rebuild.Step) string {
	if s.Partition != nil {
		return s.Partition.Path
	}
	return s.Dir.Path
}

func (a *app) printSteps(steps []*rebuild.Step) {
	for i := 0; i < len(steps); {
		s := steps[i]
		if i == 0 || folderOf(steps[i-1]) != folderOf(s) {
			a.printIn(bold, "%s", folderOf(s))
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
		a.printStep(steps[i : i+alike])
		if i += alike; i == len(steps) || folderOf(steps[i]) != folderOf(s) {
			a.printf("")
		}
	}
}

func (a *app) printStep(alike []*rebuild.Step) {
	s, name := alike[0], filepath.Base(alike[0].Path)
	if len(alike) > 1 {
		name += " and " + text.Count(len(alike)-1, "more file")
	}
	colour, status := "", ""
	switch needs := risks(s.Needs); {
	case s.Taken && len(needs) > 0:
		colour, status = yellow, " (accepted: "+needs.String()+")"
	case s.Taken:
	case len(s.Unresolved) > 0 && len(needs) == 0:
		colour, status = red, " (needs --resolve)"
	case len(s.Unresolved) > 0:
		colour, status = red, " (needs --accept "+needs.String()+" and --resolve)"
	case len(needs) > 0:
		colour, status = red, " (needs --accept "+needs.String()+")"
	default:
		colour = red
	}
	a.printIn(colour, "  %s %s%s", s.Action, name, status)
	message := s.Message
	if s.DiskBytes >= 1<<20 {
		message += "; takes " + text.Size(s.DiskBytes) + " of disk"
	}
	a.printf("      %s", message)
	for _, note := range s.Notes {
		a.printf("      %s", note)
	}
}

func (a *app) printRepairOutcome(result *rebuild.Repaired, o *repairOptions, dirs []*logdir.Dir, paths []string) {
	plan, explained := result.Plan, map[string]bool{}
	for _, s := range plan.Steps {
		explained[s.Path] = explained[s.Path] || !s.Taken
	}
	left := slices.DeleteFunc(slices.Clone(result.Left.Findings), func(f *verify.Finding) bool { return !isAlarm(f) })
	if unexplained := slices.DeleteFunc(slices.Clone(left), func(f *verify.Finding) bool { return explained[f.Path] }); len(unexplained) > 0 {
		a.printf("No step mends these:")
		a.printFindings(unexplained)
	}
	if len(plan.Steps) == 0 && len(left) == 0 {
		a.printGaps(result.Left.Findings)
	}
	for _, said := range result.Resumed {
		a.printf("%s", said)
	}
	taken := countTaken(plan.Steps)
	switch {
	case taken > 0 && o.apply:
		a.printf("Carried out %s, and verified the result.", text.Count(taken, "step"))
	case taken > 0:
		a.printf("This is a plan; nothing was changed. --apply carries out %s, using %s of disk, %s of it for the undo file.",
			text.Count(taken, "step"), text.Size(plan.DiskBytes), text.Size(plan.UndoBytes))
	case len(left) > 0:
		a.printf("Nothing was changed.")
	}
	if result.UndoFile != "" {
		a.printf("To take it back: kafsck undo %s", text.QuotePath(result.UndoFile))
	}
	a.printRepairVerdict(result, o, len(left))
	if next := o.nextCommand(plan, paths); next != "" {
		when := onceStopped(slices.ContainsFunc(dirs, (*logdir.Dir).Running))
		if slices.ContainsFunc(plan.Steps, func(s *rebuild.Step) bool { return !s.Taken && slices.Contains(s.Needs, rebuild.Divergence) }) {
			when += ", only if no other replica has the records"
		}
		a.printf("Next%s: %s", when, next)
	}
}

// printGaps names what only a replica can bring back. An earlier cut leaves the same, so it is no damage.
func (a *app) printGaps(findings []*verify.Finding) {
	if gaps := slices.DeleteFunc(slices.Clone(findings), func(f *verify.Finding) bool { return f.Code != verify.OffsetGap }); len(gaps) > 0 {
		a.printFindings(gaps)
	}
}

func (a *app) printRepairVerdict(result *rebuild.Repaired, o *repairOptions, left int) {
	switch {
	case a.exitCode() >= exitFailed:
		a.printIn(red, "Not everything could be read, and what could not was left alone: see the errors above.")
	case left > 0 && (o.apply || !result.Plan.Changes()):
		a.printIn(red, "Damage is left: %s", countsOf(result.Left))
	case left > 0:
		a.printIn(red, "Damage would be left: %s", countsOf(result.Left))
	case result.UndoFile != "":
		a.printIn(green, "No damage is left.")
	case result.Plan.Changes():
		a.printIn(yellow, "No damage would be left.")
	default:
		a.printIn(green, "Nothing needs repair.")
	}
}

// nextCommand carries out this plan, with the consent that its other steps ask for.
// An outcome that only the operator knows is left for them to fill in.
func (o *repairOptions) nextCommand(plan *rebuild.Plan, paths []string) string {
	accept, unresolved := slices.Clone(o.accept), questionsOf(plan)
	for _, s := range plan.Steps {
		accept = append(accept, s.Needs...)
	}
	if accept.String() == o.accept.String() && len(unresolved) == 0 && (o.apply || !plan.Changes()) {
		return ""
	}
	words := []string{"repair --apply"}
	add := func(flag, value string) {
		if value != "" {
			words = append(words, flag, value)
		}
	}
	if o.deep {
		words = append(words, "--deep")
	}
	add("--accept", accept.String())
	add("--resolve", o.resolve.String())
	add("--resolve", strings.Join(unresolved, ","))
	for _, donor := range o.from {
		add("--from", text.QuotePath(donor))
	}
	if o.backup != "" && (!o.apply || !plan.Changes()) {
		add("--backup", text.QuotePath(o.backup))
	}
	add("--index-interval-bytes", o.interval.String())
	if o.maxBatch != batch.DefaultLimit {
		add("--max-batch-bytes", fmt.Sprint(o.maxBatch))
	}
	return commandLine(strings.Join(words, " "), &o.source, paths)
}

// questionsOf words the unknown outcomes for --resolve, with offsets where a producer has several.
func questionsOf(plan *rebuild.Plan) (questions []string) {
	asked, ofProducer := map[rebuild.Transaction]bool{}, map[int64]int{}
	for _, s := range plan.Steps {
		for _, txn := range s.Unresolved {
			if !asked[txn] {
				asked[txn] = true
				ofProducer[txn.ProducerID]++
			}
		}
	}
	for txn := range asked {
		if ofProducer[txn.ProducerID] == 1 {
			txn.Offset = rebuild.AnyOffset
		}
		questions = append(questions, transactionWord(txn)+"=OUTCOME")
	}
	slices.Sort(questions)
	return questions
}
