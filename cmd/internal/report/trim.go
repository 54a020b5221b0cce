package report

import (
	"fmt"
	"slices"
	"strings"

	"kafsck/cmd/internal/term"
	"kafsck/format/text"
	"kafsck/rebuild"
)

// Trim is a run of trim, with the flags that it was given.
type Trim struct {
	*rebuild.Trimmed
	Apply        bool
	Free, MoveTo string
	Topics       []string
	Invocation   Invocation
	// SomePartitions is set where a PATH is less than a log directory.
	SomePartitions bool
}

// rowsShown bounds each list of a plan in text. JSON has all.
const rowsShown = 40

// PrintPlan prints what goes from each disk, and what stays.
func (run Trim) PrintPlan(out *term.Console, asJSON bool) {
	for _, d := range run.Disks {
		if asJSON {
			run.printPlanJSON(out, d)
			continue
		}
		out.PrintIn(term.Bold, "%s: %s free%s. The broker needs about %s to start.", d.Path, text.Size(d.FreeBytes), inodeShortage(d), text.Size(d.StartBytes))
		printLeftovers(out, d)
		run.printOldestSegments(out, d)
		printKept(out, d)
		out.Printf("")
	}
}

func inodeShortage(d *rebuild.DiskTrim) string {
	if d.FreeInodes < 0 || d.FreeInodes >= d.StartInodes {
		return ""
	}
	return fmt.Sprintf(", and %s where a start needs about %s", text.Count(d.FreeInodes, "inode"), text.Number(d.StartInodes))
}

func printLeftovers(out *term.Console, d *rebuild.DiskTrim) {
	var rows [][]string
	for _, l := range d.Leftovers {
		what := text.Count(len(l.Paths), "leftover file")
		if l.WholeFolder() {
			what = "the whole folder"
		}
		rows = append(rows, []string{l.Partition.Name, text.Size(l.Bytes), what})
	}
	printSome(out, "The broker would delete these at its start:", []string{"Folder", "Size", "What"}, "lrl", rows)
}

var needSentences = map[string]string{
	"remote": "the remote tier has them", "expired": "past retention", "consumed": "every known group has read them", "unread": "no group is known",
}

func (run Trim) printOldestSegments(out *term.Console, d *rebuild.DiskTrim) {
	var rows [][]string
	maySpread := false
	for _, s := range d.Segments {
		maySpread = maySpread || s.MaySpread
		offsets, readers := fmt.Sprintf("%d to %d", s.FirstOffset, s.LastOffset), needSentences[s.Need.String()]
		if s.FirstOffset > s.LastOffset {
			offsets = "deleted already"
		}
		if len(s.UnreadBy) > 0 {
			readers = "not read by " + someOf(s.UnreadBy)
		}
		rows = append(rows, []string{
			s.Partition.Name, text.Number(s.Count), text.Size(s.Bytes), offsets, text.Time(s.FirstTimestamp), text.Time(s.LastTimestamp), orDash(s.LogStartOffset), readers,
		})
	}
	printSome(out, "These oldest segments would be "+run.verb()+":",
		[]string{"Partition", "Segments", "Size", "Offsets", "From", "To", "New log start", "Readers"}, "lrrlllrl", rows)
	if maySpread {
		out.Printf("Once this node leads one of these partitions, any other replicas delete the same offsets.")
	}
}

func (run Trim) verb() string {
	if run.MoveTo != "" {
		return "moved to " + run.MoveTo
	}
	return "deleted"
}

func printSome(out *term.Console, heading string, header []string, align string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	out.Printf("%s", heading)
	out.PrintTable(header, align, rows[:min(len(rows), rowsShown)])
	if len(rows) > rowsShown {
		out.Printf(" and %s more (--format json lists them)", text.Number(len(rows)-rowsShown))
	}
}

func someOf(names []string) string {
	if len(names) > foldAbove {
		return fmt.Sprintf("%s and %s more", strings.Join(names[:foldAbove], ", "), text.Number(len(names)-foldAbove))
	}
	return strings.Join(names, ", ")
}

// printKept names each reason once.
func printKept(out *term.Console, d *rebuild.DiskTrim) {
	var reasons []string
	folders := map[string][]string{}
	for _, kept := range d.Kept {
		if folders[kept.Reason] == nil {
			reasons = append(reasons, kept.Reason)
		}
		folders[kept.Reason] = append(folders[kept.Reason], kept.Partition.Name)
	}
	for _, reason := range reasons[:min(len(reasons), rowsShown)] {
		out.Printf("Kept %s: %s.", someOf(folders[reason]), reason)
	}
}

// space is the state of all the disks at the end of a run.
type space struct {
	free, freed, wanted, start int64
	// enough is for the disks as they are now, and planned for what the plan would leave.
	enough, planned bool
	// plannedBytes is planned, if inodes were no matter. startable is for the bytes that are free now.
	plannedBytes, startable bool
}

func (run Trim) space(out *term.Console) space {
	total := space{enough: true, planned: true, plannedBytes: true, startable: true}
	for _, d := range run.Disks {
		enough, free, err := d.SufficesNow(run.Applied)
		out.Fail(err)
		freed, inodes := d.Freed()
		planned := d.Suffices(freed, inodes)
		total.free, total.freed, total.wanted, total.start = total.free+free, total.freed+freed, total.wanted+d.WantedBytes, total.start+d.StartBytes
		total.enough, total.planned = total.enough && enough, total.planned && planned
		total.plannedBytes, total.startable = total.plannedBytes && d.Suffices(freed, d.StartInodes), total.startable && free >= d.StartBytes
	}
	return total
}

// PrintOutcome prints the summary, and reports whether the disks have the space that is wanted.
func (run Trim) PrintOutcome(out *term.Console, asJSON bool) (enough bool) {
	total := run.space(out)
	if asJSON {
		run.printSummaryJSON(out, total)
		return total.enough
	}
	for _, said := range run.Resumed {
		out.Printf("%s", said)
	}
	run.printChanges(out, total)
	goal := "the " + text.Size(total.wanted) + " asked for"
	if total.wanted == 0 {
		goal = "what the broker needs to start"
	}
	switch {
	case total.enough && !total.startable:
		out.PrintIn(term.Yellow, "%s is free, which covers %s, but not what the broker needs to start.", text.Size(total.free), goal)
	case total.enough:
		out.PrintIn(term.Green, "%s is free, which covers %s.", text.Size(total.free), goal)
	case total.planned && run.Applied:
		out.PrintIn(term.Red, "Only %s is free, which falls short of %s. Root had written into the file system's reserve, often 5%%, and that fills up first.", text.Size(total.free), goal)
	case total.planned:
		out.PrintIn(term.Yellow, "That would cover %s.", goal)
	case total.plannedBytes:
		out.PrintIn(term.Red, "That leaves enough bytes, but too few inodes for the broker to start.")
	default:
		out.PrintIn(term.Red, "That falls short of %s.", goal)
	}
	if next := run.next(total); next != "" {
		out.Printf("Next: %s", next)
	}
	return total.enough
}

func (run Trim) printChanges(out *term.Console, total space) {
	undo := "A deletion has no undo."
	if run.MoveTo != "" {
		undo = "The undo file goes there too."
	}
	switch {
	case run.Applied:
		out.Printf("%s %s.", map[bool]string{true: "Deleted", false: "Moved away"}[run.MoveTo == ""], text.Size(total.freed))
	case run.NeedsConsent:
		out.Printf("Nothing was changed: deleting segments needs --accept data-loss, and has no undo. It would free %s.", text.Size(total.freed))
		out.Printf("With --move-to DIR they go to another disk instead, and can be brought back.")
	case run.Changes():
		out.Printf("This is a plan; nothing was changed. With --apply, %s would be %s. %s", text.Size(total.freed), run.verb(), undo)
	default:
		out.Printf("There is nothing to remove.")
	}
	if run.UndoFile != "" {
		out.Printf("To take it back, before the broker starts: kafsck undo %s", text.QuotePath(run.UndoFile))
	}
}

// awaitsTopics reports a partition that stays for a reason which --topic lifts, as that reason says.
func (run Trim) awaitsTopics() bool {
	return slices.ContainsFunc(run.Disks, func(d *rebuild.DiskTrim) bool {
		for _, kept := range d.Kept {
			if strings.Contains(kept.Reason, "--topic") {
				return true
			}
		}
		return false
	})
}

// next is the command that gets nearer to the goal, or what to do where none does.
func (run Trim) next(total space) string {
	pending, words := run.Changes() && !run.Applied, []string{"trim"}
	switch {
	case run.Free == "" && (!total.planned || run.Applied && !total.enough), total.enough && !total.startable && !pending:
		words = append(words, "--free", fmt.Sprintf("%dMiB", 4*total.start>>20+1)) // so that the broker can also work for a while
	case !total.planned && (run.SomePartitions || len(run.Topics) > 0):
		return "ask for less, or give the whole log directory and more topics. These partitions have no more to give."
	case !total.planned && run.awaitsTopics():
		return "name the topics that are not compacted with --topic, or grow the disk."
	case pending && !total.planned: // nobody should paste a command that takes all there is
		return "ask for less, or grow the disk. This plan takes all that a trim can."
	case pending && run.Free != "":
		words = append(words, "--apply", "--free", text.Quote(run.Free))
	case pending:
		words = append(words, "--apply")
	case !total.enough && total.planned:
		return "run the same command again, or ask for more."
	case !total.enough:
		return "grow the disk, or move other files off it. A trim can take no more."
	default:
		return ""
	}
	for _, topic := range run.Topics {
		words = append(words, "--topic", text.Quote(topic))
	}
	if run.MoveTo != "" {
		words = append(words, "--move-to", text.QuotePath(run.MoveTo))
	} else if pending && slices.ContainsFunc(run.Disks, func(d *rebuild.DiskTrim) bool { return len(d.Segments) > 0 }) {
		words = append(words, "--accept", string(rebuild.DataLoss))
	}
	return run.Invocation.Command(strings.Join(words, " "))
}
