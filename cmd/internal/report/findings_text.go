package report

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"kafsck/cmd/internal/term"
	"kafsck/format/logdir"
	"kafsck/format/text"
	"kafsck/verify"
)

const (
	// More findings of one kind than this are folded into a line.
	foldAbove = 3
	// Bad bytes each tell their own story, so a partition shows this many.
	stretchesShown = 8
	indent         = "           "
)

var severityColours = map[verify.Severity]term.Colour{verify.Error: term.Red, verify.Warning: term.Yellow}

// kind is what findings must share to be folded.
type kind struct {
	code        verify.Code
	severity    verify.Severity
	next, crash verify.Outcome
}

func kindOf(f *verify.Finding) kind {
	return kind{f.Code, f.Severity, f.Broker.Outcome, f.BrokerAfterCrash.Outcome}
}

// listedUnder is the folder that a finding is listed under.
func listedUnder(f *verify.Finding) string {
	if f.Partition != nil {
		return f.Partition.Path
	}
	return f.Dir.Path
}

// printFindings prints errors, then warnings, then notes.
func printFindings(out *term.Console, findings []*verify.Finding) {
	for _, severity := range []verify.Severity{verify.Error, verify.Warning, verify.Note} {
		printOfOneSeverity(out, slices.DeleteFunc(slices.Clone(findings), func(f *verify.Finding) bool { return f.Severity != severity }))
	}
}

// printOfOneSeverity groups by partition, and folds what repeats.
func printOfOneSeverity(out *term.Console, findings []*verify.Finding) {
	alike := map[kind][]*verify.Finding{}
	for _, f := range findings {
		if foldable(f) {
			alike[kindOf(f)] = append(alike[kindOf(f)], f)
		}
	}
	var folders []string
	byFolder := map[string][]*verify.Finding{}
	for _, f := range findings {
		switch same, folder := alike[kindOf(f)], listedUnder(f); {
		case len(same) > foldAbove && f == same[0]:
			printFolded(out, same)
		case len(same) > foldAbove && foldable(f):
		default:
			if byFolder[folder] == nil {
				folders = append(folders, folder)
			}
			byFolder[folder] = append(byFolder[folder], f)
		}
	}
	for _, folder := range folders {
		printFindingsIn(out, folder, byFolder[folder])
	}
}

// foldable is false for bad bytes that do harm. The torn tails of a power loss do none.
func foldable(f *verify.Finding) bool { return f.Bytes == nil || f.Severity != verify.Error }

func printFolded(out *term.Console, same []*verify.Finding) {
	first, partitions := same[0], map[*logdir.Partition]bool{}
	for _, f := range same {
		partitions[f.Partition] = true
	}
	where := listedUnder(first)
	if len(partitions) > 1 {
		where = text.Count(len(partitions), "partition")
	}
	out.PrintIn(severityColours[first.Severity], "  %-8s %s, %s times in %s (--format json lists them)", first.Severity, first.Code, text.Number(len(same)), where)
	out.Printf("%ssuch as %s: %s", indent, first.Path, first.Message)
	printConsequences(out, first, false)
	out.Printf("")
}

func printFindingsIn(out *term.Console, folder string, findings []*verify.Finding) {
	out.PrintIn(term.Bold, "%s", folder)
	stretches := 0
	for i, f := range findings {
		if f.Bytes != nil {
			if stretches++; stretches > stretchesShown {
				continue
			}
		}
		name := ""
		if f.Path != folder {
			name = " in " + filepath.Base(f.Path)
		}
		out.PrintIn(severityColours[f.Severity], "  %-8s %s%s", f.Severity, f.Code, name)
		out.Printf("%s%s", indent, f.Message)
		if f.Bytes != nil && !slices.ContainsFunc(findings[:i], func(g *verify.Finding) bool { return g.Bytes != nil && g.Path == f.Path }) {
			out.Printf("%s%s", indent, damageMap(f, findings[i:]))
		}
		printConsequences(out, f, true)
	}
	if stretches > stretchesShown {
		out.Printf("  and %s of bad bytes (--format json lists them)", text.Count(stretches-stretchesShown, "more stretch"))
	}
	out.Printf("")
}

// damageMap draws all the bad bytes of one file, from its start to its end.
func damageMap(f *verify.Finding, all []*verify.Finding) string {
	const width = 50
	cells, size := []byte(strings.Repeat(".", width)), max(f.Bytes.FileSize, 1)
	for _, each := range all {
		if b := each.Bytes; b != nil && each.Path == f.Path {
			for i := b.Position * width / size; i <= min((b.Position+b.Length-1)*width/size, width-1); i++ {
				cells[i] = 'X'
			}
		}
	}
	return fmt.Sprintf("[%s] %s", cells, text.Size(f.Bytes.FileSize))
}

func printConsequences(out *term.Console, f *verify.Finding, withLoss bool) {
	if isAlarm(f) {
		next, crash := describeForecast(f, f.Broker, withLoss), describeForecast(f, f.BrokerAfterCrash, withLoss)
		out.Printf("%snext start: %s", indent, next)
		if crash != next {
			out.Printf("%safter a crash: %s", indent, crash)
		}
	}
	switch {
	case f.Remedy == verify.RemedyAbortTransaction:
		out.Printf("%sif it hangs: %s", indent, f.Fix)
	case f.Remedy != verify.RemedyNone && f.Remedy.Command() == "": // the verdict gives our own commands
		out.Printf("%sfix: %s", indent, f.Fix)
	}
}

func forgetsMetadata(f *verify.Finding, start verify.Forecast) bool {
	ofMetadata := f.Partition != nil && f.Partition.Topic == logdir.MetadataTopic || f.Code == verify.MetadataLost || f.Code == verify.WrongMode
	return ofMetadata && isAlarm(f) && start.Outcome == verify.LosesData
}

func describeForecast(f *verify.Finding, start verify.Forecast, withLoss bool) string {
	switch loss := start.Loss; {
	case forgetsMetadata(f, start):
		return "the node forgets topics, ACLs and settings"
	case f.Gone != nil && start.Outcome <= verify.Heals:
		return "the broker goes on without these offsets, and erases this sign of them"
	case withLoss && loss != nil && loss.Records > 0 && loss.Bytes == 0:
		return fmt.Sprintf("the broker loses %s from offset %d", text.Count(loss.Records, "good record"), loss.FromOffset)
	case withLoss && loss != nil && loss.Records > 0:
		return fmt.Sprintf("the broker loses %s (%s) from offset %d", text.Count(loss.Records, "good record"), text.Size(loss.Bytes), loss.FromOffset)
	}
	return outcomeSentences[start.Outcome]
}

var outcomeSentences = map[verify.Outcome]string{
	verify.Ignores:       "the broker ignores it",
	verify.Heals:         "the broker heals it",
	verify.BlocksReaders: "readers get stuck there",
	verify.ServesWrong:   "readers silently get wrong results",
	verify.LosesData:     "the broker loses data",
	verify.RefusesStart:  "the broker does not start",
}
