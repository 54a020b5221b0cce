package cmd

import (
	"fmt"
	"slices"
	"strings"

	"kafsck/format/logdir"
	"kafsck/format/text"
	"kafsck/verify"
)

func (a *app) printVerdict(report *verify.Report, dirs []*logdir.Dir, o *verifyOptions, paths []string) {
	a.printf("Read %s in %s of %s: %s, %s.", text.Size(report.Bytes), text.Count(report.Segments, "segment"),
		text.Count(len(report.Logs), "partition"), text.Count(report.Batches, "batch"), text.Count(report.Records, "record"))
	switch {
	case o.quick:
		a.printf("With --quick, only the ends of %s were read; damage inside them is not seen.", text.Count(report.Skipped, "other segment"))
	case o.modifiedSince != 0:
		a.printf("Skipped %s last written before %s.", text.Count(report.Skipped, "segment"), text.Time(o.modifiedSince))
	case !o.deep:
		a.printf("Records were not decoded; --deep does that.")
	}
	a.printf("%s", countsOf(report))

	running := slices.ContainsFunc(dirs, (*logdir.Dir).Running)
	colour, verdict := verdictOf(report, dirs, running, a.exitCode() >= exitFailed)
	a.printIn(colour, "%s", verdict)
	if command := nextCommand(report.Findings, o, paths); command != "" {
		a.printf("Next%s: %s", onceStopped(running), command)
	}
}

func onceStopped(running bool) string {
	if running {
		return ", once the broker is stopped"
	}
	return ""
}

func countsOf(report *verify.Report) string {
	return fmt.Sprintf("%s, %s, %s.", text.Count(report.Count(verify.Error), "error"),
		text.Count(report.Count(verify.Warning), "warning"), text.Count(report.Count(verify.Note), "note"))
}

// verdictOf calls a start safe only if all that it will read has been read.
func verdictOf(report *verify.Report, dirs []*logdir.Dir, running, failed bool) (colour, verdict string) {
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
		return red, lead + " would fail to come up, and would delete " + text.Count(report.LostRecords, "good record") + "."
	case next == verify.RefusesStart:
		return red, lead + " would fail to come up." + afterCrash
	case next == verify.LosesData && report.LostRecords > 0:
		return red, lead + " would delete " + text.Count(report.LostRecords, "good record") + "." + afterCrash
	case next == verify.LosesData && !slices.ContainsFunc(report.Findings, func(f *verify.Finding) bool { return f.Broker.Loss != nil }):
		return red, lead + " would go on to lose data." + afterCrash
	case next == verify.LosesData:
		return red, lead + " would delete damaged records that may yet be saved." + afterCrash
	case next == verify.ServesWrong:
		return red, lead + " would silently give readers wrong results." + afterCrash
	case next == verify.BlocksReaders:
		return red, lead + " would leave readers stuck." + afterCrash
	case crash >= verify.BlocksReaders:
		return red, "The next start would do no harm, but one after a crash would." + afterCrash
	case failed:
		return yellow, "No verdict: not everything could be read. See the errors above."
	}
	return safeVerdict(report, dirs, running)
}

func safeVerdict(report *verify.Report, dirs []*logdir.Dir, running bool) (colour, verdict string) {
	colour, verdict = green, "No damage found"
	if report.Count(verify.Warning) > 0 {
		colour, verdict = yellow, "Only damage that the broker heals or tolerates was found"
	}
	whole := len(dirs) > 0 && !slices.ContainsFunc(dirs, func(d *logdir.Dir) bool { return !d.Whole || d.Bare })
	switch {
	case len(dirs) == 0:
		return green, "Nothing of Kafka's is there yet."
	case slices.ContainsFunc(report.Findings, showsLoss):
		return yellow, "A start would do no further harm, but records that were once here seem to be gone. Look at the findings first."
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
func nextCommand(findings []*verify.Finding, o *verifyOptions, paths []string) string {
	verb := ""
	for _, f := range findings {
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
	if verb == "repair" && o.deep {
		verb += " --deep"
	}
	return commandLine(verb, &o.source, paths)
}

// commandLine is a kafsck command on the same files as this one, ready to paste.
func commandLine(verb string, s *source, paths []string) string {
	words := []string{"kafsck", verb}
	if s.config != "" {
		words = append(words, "--config", text.QuotePath(s.config))
	}
	if s.allowEmpty {
		words = append(words, "--allow-empty")
	}
	for _, path := range paths {
		words = append(words, text.QuotePath(path))
	}
	return strings.Join(words, " ")
}
