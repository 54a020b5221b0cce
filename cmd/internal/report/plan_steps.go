package report

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"kafsck/cmd/internal/term"
	"kafsck/format/text"
	"kafsck/rebuild"
)

const (
	// More routine steps of one kind than this, in as many partitions, are folded into a few lines.
	routineStepsShown = 3
	// Other steps each tell their own story, so this many of a kind are shown.
	stepsShown = 8
	stepIndent = "      "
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

// StepsJSON prints an object for each step of a plan.
func StepsJSON(out *term.Console, steps []*rebuild.Step) {
	for _, s := range steps {
		out.PrintJSON(stepJSON{"step", s.Action, s.Path, partitionOf(s.Partition), s.Message, s.Notes, s.Taken, s.Needs, s.Unresolved, s.Loss, s.DiskBytes})
	}
}

// stepKind is what steps must share to be folded.
type stepKind struct {
	action      rebuild.Action
	file, needs string
	taken       bool
}

func kindOfStep(s *rebuild.Step) stepKind {
	kind := stepKind{action: s.Action, needs: Risks(s.Needs), taken: s.Taken}
	if s.Action == rebuild.ActionRewriteFile || s.Action == rebuild.ActionRemoveFile || s.Action == rebuild.ActionLeave {
		kind.file = cmp.Or(filepath.Ext(s.Path), filepath.Base(s.Path))
	}
	return kind
}

func folderOf(s *rebuild.Step) string {
	if s.Partition != nil {
		return s.Partition.Path
	}
	return s.Dir.Path
}

func countFolders(steps []*rebuild.Step) int {
	folders := map[string]bool{}
	for _, s := range steps {
		folders[folderOf(s)] = true
	}
	return len(folders)
}

func isRoutine(s *rebuild.Step) bool { return len(s.Notes)+len(s.Needs) == 0 }

// Steps prints a plan's steps by partition, and then those that repeat. A question for the operator is never folded.
func Steps(out *term.Console, steps []*rebuild.Step) {
	var kinds []stepKind
	alike := map[stepKind][]*rebuild.Step{}
	for _, s := range steps {
		if kind := kindOfStep(s); len(s.Unresolved) == 0 {
			if alike[kind] = append(alike[kind], s); len(alike[kind]) == 1 {
				kinds = append(kinds, kind)
			}
		}
	}
	kinds = slices.DeleteFunc(kinds, func(kind stepKind) bool { return !worthFolding(alike[kind]) })
	printByFolder(out, slices.DeleteFunc(slices.Clone(steps), func(s *rebuild.Step) bool {
		return len(s.Unresolved) == 0 && slices.Contains(kinds, kindOfStep(s))
	}))
	for _, kind := range kinds {
		printFoldedSteps(out, alike[kind])
	}
}

// worthFolding leaves it to printByFolder to fold the same step on many files of a few partitions.
func worthFolding(alike []*rebuild.Step) bool {
	first, widespread := alike[0], countFolders(alike) > routineStepsShown
	varied := slices.ContainsFunc(alike, func(s *rebuild.Step) bool { return s.Message != first.Message })
	return isRoutine(first) && widespread || len(alike) > stepsShown && (widespread || varied)
}

func printFoldedSteps(out *term.Console, alike []*rebuild.Step) {
	first, where := alike[0], folderOf(alike[0])
	if n := countFolders(alike); n > 1 {
		where = text.Count(n, "partition")
	}
	colour, status := statusOf(first)
	out.PrintIn(colour, "%s%s, %s times in %s (--format json lists them)%s", first.Action, status, text.Number(len(alike)), where, diskOf(alike))
	out.Printf("%ssuch as %s: %s", stepIndent, first.Path, first.Message)
	printNotes(out, first)
	if lost := lossesIn(alike); len(lost) > 0 {
		out.Printf("%sIn all: %s.", stepIndent, lost)
	}
	out.Printf("")
}

func printByFolder(out *term.Console, steps []*rebuild.Step) {
	for i := 0; i < len(steps); {
		s := steps[i]
		if i == 0 || folderOf(steps[i-1]) != folderOf(s) {
			out.PrintIn(term.Bold, "%s", folderOf(s))
		}
		// Routine steps in a row are one line.
		alike := 1
		for i+alike < len(steps) && isRoutine(steps[i+alike]) && steps[i+alike].Message == s.Message && folderOf(steps[i+alike]) == folderOf(s) {
			alike++
		}
		if alike <= routineStepsShown {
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
	colour, status := statusOf(s)
	out.PrintIn(colour, "  %s %s%s", s.Action, name, status)
	out.Printf("%s%s%s", stepIndent, s.Message, diskOf(alike))
	printNotes(out, s)
}

func printNotes(out *term.Console, s *rebuild.Step) {
	for _, note := range s.Notes {
		out.Printf("%s%s", stepIndent, note)
	}
}

func statusOf(s *rebuild.Step) (term.Colour, string) {
	switch needs := Risks(s.Needs); {
	case s.Taken && needs != "":
		return term.Yellow, " (accepted: " + needs + ")"
	case s.Taken:
		return "", ""
	case len(s.Unresolved) > 0 && needs == "":
		return term.Red, " (needs --resolve)"
	case len(s.Unresolved) > 0:
		return term.Red, " (needs --accept " + needs + " and --resolve)"
	case needs != "":
		return term.Red, " (needs --accept " + needs + ")"
	}
	return term.Red, ""
}

// diskOf is the taken steps' share of the plan's disk space, where that is worth a mention.
func diskOf(steps []*rebuild.Step) string {
	var bytes int64
	for _, s := range steps {
		if s.Taken {
			bytes += s.DiskBytes
		}
	}
	if bytes < 1<<20 {
		return ""
	}
	return "; takes " + text.Size(bytes) + " of disk"
}

// losses are steps that give up offsets, the largest first.
type losses []*rebuild.Step

func lossesIn(steps []*rebuild.Step) losses {
	lost := slices.DeleteFunc(slices.Clone(steps), func(s *rebuild.Step) bool { return s.Loss == nil })
	slices.SortStableFunc(lost, func(a, b *rebuild.Step) int { return cmp.Compare(offsetsLostBy(b), offsetsLostBy(a)) })
	return lost
}

func offsetsLostBy(s *rebuild.Step) int64 { return s.Loss.LastOffset - s.Loss.FirstOffset + 1 }

func (l losses) String() string {
	largest := text.Offsets(l[0].Loss.FirstOffset, l[0].Loss.LastOffset)
	if p := l[0].Partition; p != nil {
		largest += " of " + p.Name
	}
	if len(l) == 1 {
		return largest
	}
	var total int64
	for _, s := range l {
		total += offsetsLostBy(s)
	}
	return fmt.Sprintf("%s in %s, most of all %s", text.Count(total, "offset"), text.Count(len(l), "place"), largest)
}
