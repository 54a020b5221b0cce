package report

import (
	"cmp"
	"fmt"
	"path/filepath"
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
	printFindings(out, run.Report.Findings)
	run.printExtent(out)
	out.Printf("%s", countsOf(run.Report))

	v := verdict{Report: run.Report, dirs: run.Dirs, running: slices.ContainsFunc(run.Dirs, (*logdir.Dir).Running)}
	colour, sentence := v.judge(out.Failed())
	out.PrintIn(colour, "%s%s", sentence, worstPartitions(run.Report))
	if command, advice := run.next(); command != "" {
		out.Printf("Next%s: %s", onceStopped(v.running), command)
	} else if advice != "" {
		out.Printf("Next: %s", advice)
	}
	if v.has(needsMetadataCopy) {
		out.Printf("If no other node has the metadata log, see 'kafsck cluster plan --help'.")
	}
}

func (run Verify) printExtent(out *term.Console) {
	report := run.Report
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
}

func countsOf(report *verify.Report) string {
	return fmt.Sprintf("%s, %s, %s.", text.Count(report.Count(verify.Error), "error"),
		text.Count(report.Count(verify.Warning), "warning"), text.Count(report.Count(verify.Note), "note"))
}

// verdict calls a start safe only where what was read proves it.
type verdict struct {
	*verify.Report
	dirs    []*logdir.Dir
	running bool
}

func (v verdict) has(matches func(*verify.Finding) bool) bool {
	return slices.ContainsFunc(v.Findings, matches)
}

func needs(remedy verify.Remedy) func(*verify.Finding) bool {
	return func(f *verify.Finding) bool { return f.Remedy == remedy }
}

func (v verdict) judge(failed bool) (term.Colour, string) {
	next, crash := worstOutcomes(v.Findings)
	gone := goneSentence(v.Findings)
	switch {
	case next >= verify.BlocksReaders:
		return term.Red, v.lead() + " would " + v.harm(next) + "." + v.afterCrash() + gone
	case crash >= verify.BlocksReaders:
		return term.Red, "The next start would do no harm, but one after a crash would." + v.afterCrash() + gone
	case failed:
		return term.Yellow, "No verdict: not everything could be read. See the errors above." + gone
	case gone != "":
		return term.Red, "A start would do no further harm here." + gone
	case v.has(suggestsLoss):
		return term.Yellow, "A start would do no further harm, but records that were once here seem to be gone. Look at the findings first."
	case len(v.dirs) == 0:
		return term.Green, "Nothing of Kafka's is there yet."
	case v.Count(verify.Warning) > 0:
		return term.Yellow, "Only damage that the broker heals or tolerates was found" + v.reach()
	}
	return term.Green, "No damage found" + v.reach()
}

func suggestsLoss(f *verify.Finding) bool {
	signs := []verify.Code{verify.CheckpointPastEnd, verify.PartitionMissing, verify.MetadataLost, verify.OffsetGap}
	return slices.Contains(signs, f.Code) || f.Code == verify.OrphanIndex && isAlarm(f)
}

// needsMetadataCopy reports metadata records that are gone from this node. A repair never cuts that log.
func needsMetadataCopy(f *verify.Finding) bool {
	overwritten := []verify.Code{verify.Zeros, verify.Garbage, verify.TornBatch}
	return f.Code == verify.MetadataGap || slices.Contains(overwritten, f.Code) && forgetsMetadata(f, f.Broker)
}

func (v verdict) lead() string {
	switch {
	case v.running:
		return "This broker is running on damaged files. If it were killed now, its next start"
	case !slices.ContainsFunc(v.dirs, func(d *logdir.Dir) bool { return !d.Bare }) && !v.has(func(f *verify.Finding) bool { return f.Code == verify.BadMetaProperties }):
		return "Do not give these files to a broker: it"
	}
	return "Do not start this broker: it"
}

func (v verdict) harm(next verify.Outcome) string {
	lost, _ := v.lostRecords()
	var harms []string
	if next == verify.RefusesStart {
		harms = append(harms, "fail to come up")
	}
	if v.has(func(f *verify.Finding) bool { return forgetsMetadata(f, f.Broker) }) {
		harms = append(harms, "forget topics, ACLs and settings")
	}
	switch {
	case lost > 0:
		harms = append(harms, "delete "+text.Count(lost, "good record"))
	case harms != nil:
	case next == verify.BlocksReaders:
		return "leave readers stuck"
	case next == verify.ServesWrong:
		return "silently give readers wrong results"
	case v.has(func(f *verify.Finding) bool { return f.Broker.Loss != nil }):
		return "delete damaged records that may yet be saved"
	default:
		return "go on to lose data"
	}
	return strings.Join(harms, ", and would ")
}

// lostRecords leaves out those of the metadata log, whose number tells an operator nothing.
func (v verdict) lostRecords() (next, afterCrash int64) {
	for _, log := range v.Logs {
		if log.Partition.Topic != logdir.MetadataTopic {
			next, afterCrash = next+log.LostRecords, afterCrash+log.LostRecordsAfterCrash
		}
	}
	return next, afterCrash
}

func (v verdict) afterCrash() string {
	if next, afterCrash := v.lostRecords(); afterCrash > next {
		return " After a crash or a failed start it would delete " + text.Count(afterCrash, "good record") + "."
	}
	return ""
}

// reach ends a verdict without harm by saying how far it holds.
func (v verdict) reach() string {
	switch {
	case v.Skipped > 0:
		return " in what was read."
	case v.running:
		return ". The broker is running."
	case slices.ContainsFunc(v.dirs, func(d *logdir.Dir) bool { return !d.Whole || d.Bare }):
		return " in these files."
	case v.has(needs(verify.RemedyVerifyNode)):
		return " in these files. Not all of the node was seen, so what a start would do cannot be known."
	case v.has(needs(verify.RemedyVerifyCluster)):
		return " on this node. What the other nodes hold cannot be known from here."
	case len(v.dirs) > 1:
		return ". It is safe to start on these directories."
	}
	return ". It is safe to start this broker."
}

func goneSentence(findings []*verify.Finding) string {
	all, unreplicated := countGone(findings)
	switch {
	case all == 0:
		return ""
	case unreplicated == all:
		return " It has already lost " + text.Count(all, "offset") + ", and no other replica is known to hold them."
	case unreplicated == 0:
		return " It has already lost " + text.Count(all, "offset") + ", which other replicas may hold."
	}
	return " It has already lost " + text.Count(all, "offset") + "; no other replica is known for " + text.Number(unreplicated) + " of them."
}

// worstPartitions names those with errors or lost offsets, by their harm and then by the records at stake.
func worstPartitions(report *verify.Report) string {
	worst := map[*logdir.Partition]verify.Outcome{}
	for _, f := range report.Findings {
		if f.Partition != nil && (f.Severity == verify.Error || f.Gone != nil) {
			worst[f.Partition] = max(worst[f.Partition], f.Broker.Outcome)
		}
	}
	if len(worst) == 0 || len(report.Logs) == 1 {
		return ""
	}
	logs := slices.DeleteFunc(slices.Clone(report.Logs), func(log *verify.Log) bool { _, harmed := worst[log.Partition]; return !harmed })
	slices.SortStableFunc(logs, func(a, b *verify.Log) int {
		return cmp.Or(cmp.Compare(worst[b.Partition], worst[a.Partition]), cmp.Compare(b.LostRecords, a.LostRecords), cmp.Compare(b.LostRecordsAfterCrash, a.LostRecordsAfterCrash))
	})
	var names []string
	for _, log := range logs[:min(len(logs), foldAbove)] {
		names = append(names, filepath.Base(log.Partition.Path))
	}
	if more := len(logs) - len(names); more > 0 {
		names = append(names, "and "+text.Count(more, "more partition"))
	}
	return " Worst: " + strings.Join(names, ", ") + "."
}

// next is the command on these files that helps most, or else advice. Both are "" where nothing is needed.
func (run Verify) next() (command, advice string) {
	v := verdict{Report: run.Report}
	alarmFor := func(verb string) bool {
		return v.has(func(f *verify.Finding) bool { return isAlarm(f) && f.Remedy.Command() == verb })
	}
	const wholeNode = "'kafsck verify --config server.properties' judges the whole node."
	switch {
	case v.has(func(f *verify.Finding) bool { return f.Code == verify.WrongMode }): // the other findings follow from it
		return "", "no kafsck command mends this; check that server.properties is this node's own."
	case alarmFor("trim"): // the others need room to write
		return run.Invocation.Command("trim"), ""
	case v.has(func(f *verify.Finding) bool {
		return f.Severity == verify.Error && f.Remedy == verify.RemedyRecoverCluster
	}):
		return "", "see 'kafsck cluster plan --help', unless the metadata log can be restored."
	case v.has(func(f *verify.Finding) bool { return f.Code == verify.Unreadable }):
		return run.Invocation.Command("repair --apply --copy-to NEW_DISK"), ""
	case v.has(func(f *verify.Finding) bool {
		return needsMetadataCopy(f) || isAlarm(f) && f.Gone != nil && len(f.Gone.OtherReplicas) > 0
	}):
		return run.Invocation.Command("repair --from OTHER_NODE"), ""
	case v.has(needs(verify.RemedyVerifyNode)) && v.has(needs(verify.RemedyRewriteTopicID)) && run.Options.Config == nil:
		return "", wholeNode + " A repair takes topic ids from its metadata log."
	case alarmFor("repair --deep"), alarmFor("repair") && run.Options.Deep:
		return run.Invocation.Command("repair --deep"), ""
	case alarmFor("repair"), v.has(func(f *verify.Finding) bool { return f.Code == verify.RemoteEpochsLost }):
		return run.Invocation.Command("repair"), ""
	case alarmFor("rebuild"):
		return run.Invocation.Command("rebuild"), ""
	case v.has(isAlarm):
		return "", "no kafsck command mends this; each finding says what to do."
	case v.has(needs(verify.RemedyVerifyNode)):
		return "", wholeNode
	case v.has(needs(verify.RemedyVerifyCluster)):
		return "", "if the other nodes stopped too, run 'kafsck cluster verify' on all of them before any start."
	case v.has(suggestsLoss):
		return "", "no command brings records back from these files alone; each finding says what to do."
	}
	return "", ""
}
