package report

import (
	"fmt"
	"slices"
	"strings"

	"kafsck/cmd/internal/term"
	"kafsck/format/logdir"
	"kafsck/format/text"
	"kafsck/verify"
)

// Verify is a run of verify.
type Verify struct {
	Report     *verify.Report
	Dirs       []*logdir.Dir
	Options    verify.Options
	Invocation Invocation
}

// PrintText prints the findings, what was read, and the verdict.
func (run Verify) PrintText(out *term.Console) {
	report, dirs := run.Report, run.Dirs
	printFindings(out, report.Findings)
	out.Printf("Read %s in %s of %s: %s, %s.", text.Size(report.Bytes), text.Count(report.Segments, "segment"),
		text.Count(len(report.Logs), "partition"), text.Count(report.Batches, "batch"), text.Count(report.Records, "record"))
	switch {
	case run.Options.Quick:
		out.Printf("With --quick, only the ends of %s were read; damage inside them is not seen.", text.Count(report.Skipped, "other segment"))
	case !run.Options.ModifiedSince.IsZero():
		out.Printf("Skipped %s last written before %s.", text.Count(report.Skipped, "segment"), text.Time(run.Options.ModifiedSince.UnixMilli()))
	case !run.Options.Deep:
		out.Printf("Records were not decoded; --deep does that.")
	}
	out.Printf("%s", countsOf(report))

	running := slices.ContainsFunc(dirs, (*logdir.Dir).Running)
	colour, verdict := verdictOf(report, dirs, running, out.Failed())
	out.PrintIn(colour, "%s", verdict)
	if command := run.nextCommand(); command != "" {
		out.Printf("Next%s: %s", onceStopped(running), command)
	}
}

func countsOf(report *verify.Report) string {
	return fmt.Sprintf("%s, %s, %s.", text.Count(report.Count(verify.Error), "error"),
		text.Count(report.Count(verify.Warning), "warning"), text.Count(report.Count(verify.Note), "note"))
}

// verdictOf calls a start safe only if all that it will read has been read.
func verdictOf(report *verify.Report, dirs []*logdir.Dir, running, failed bool) (colour term.Colour, verdict string) {
	next, crash := worstOutcomes(report.Findings)
	lead := "Do not start this broker: it"
	switch {
	case running:
		lead = "This broker is running on damaged files. If it were killed now, its next start"
	case !slices.ContainsFunc(dirs, func(d *logdir.Dir) bool { return !d.Bare }):
		lead = "Do not give these files to a broker: it"
	}
	afterCrash := ""
	if report.LostRecordsAfterCrash > report.LostRecords {
		afterCrash = " After a crash or a failed start it would delete " + text.Count(report.LostRecordsAfterCrash, "good record") + "."
	}
	switch {
	case next == verify.RefusesStart && report.LostRecords > 0:
		return term.Red, lead + " would fail to come up, and would delete " + text.Count(report.LostRecords, "good record") + "."
	case next == verify.RefusesStart:
		return term.Red, lead + " would fail to come up." + afterCrash
	case next == verify.LosesData && report.LostRecords > 0:
		return term.Red, lead + " would delete " + text.Count(report.LostRecords, "good record") + "." + afterCrash
	case next == verify.LosesData && !slices.ContainsFunc(report.Findings, func(f *verify.Finding) bool { return f.Broker.Loss != nil }):
		return term.Red, lead + " would go on to lose data." + afterCrash
	case next == verify.LosesData:
		return term.Red, lead + " would delete damaged records that may yet be saved." + afterCrash
	case next == verify.ServesWrong:
		return term.Red, lead + " would silently give readers wrong results." + afterCrash
	case next == verify.BlocksReaders:
		return term.Red, lead + " would leave readers stuck." + afterCrash
	case crash >= verify.BlocksReaders:
		return term.Red, "The next start would do no harm, but one after a crash would." + afterCrash
	case failed:
		return term.Yellow, "No verdict: not everything could be read. See the errors above."
	}
	return safeVerdict(report, dirs, running)
}

func safeVerdict(report *verify.Report, dirs []*logdir.Dir, running bool) (colour term.Colour, verdict string) {
	colour, verdict = term.Green, "No damage found"
	if report.Count(verify.Warning) > 0 {
		colour, verdict = term.Yellow, "Only damage that the broker heals or tolerates was found"
	}
	whole := len(dirs) > 0 && !slices.ContainsFunc(dirs, func(d *logdir.Dir) bool { return !d.Whole || d.Bare })
	switch {
	case len(dirs) == 0:
		return term.Green, "Nothing of Kafka's is there yet."
	case slices.ContainsFunc(report.Findings, showsLoss):
		return term.Yellow, "A start would do no further harm, but records that were once here seem to be gone. Look at the findings first."
	case report.Skipped > 0:
		return colour, verdict + " in what was read."
	case running:
		return colour, verdict + ". The broker is running."
	case whole && len(dirs) > 1:
		return colour, verdict + ". It is safe to start on these directories."
	case whole:
		return colour, verdict + ". It is safe to start this broker."
	}
	return colour, verdict + " in these files."
}

func showsLoss(f *verify.Finding) bool {
	return f.Code == verify.CheckpointPastEnd || f.Code == verify.PartitionMissing || f.Code == verify.OrphanIndex && isAlarm(f)
}

// nextCommand is the least that covers every finding which a command of ours can mend.
func (run Verify) nextCommand() string {
	verb := ""
	for _, f := range run.Report.Findings {
		switch {
		case !isAlarm(f):
		case strings.HasPrefix(f.Fix, "kafsck repair"):
			verb = "repair"
		case strings.HasPrefix(f.Fix, "kafsck rebuild") && verb == "":
			verb = "rebuild"
		}
	}
	if verb == "" {
		return ""
	}
	if verb == "repair" && run.Options.Deep {
		verb += " --deep"
	}
	return run.Invocation.Command(verb)
}
