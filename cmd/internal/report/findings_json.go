package report

import (
	"cmp"
	"slices"

	"kafsck/cmd/internal/term"
	"kafsck/format/logdir"
	"kafsck/verify"
)

// findingHead begins every finding that has a fix.
type findingHead struct {
	Type     string          `json:"type"`
	Code     verify.Code     `json:"code"`
	Severity verify.Severity `json:"severity"`
	Path     string          `json:"path"`
	partitionJSON
	Message string `json:"message"`
	Fix     string `json:"fix"`
}

type findingJSON struct {
	findingHead
	Broker           string        `json:"broker"`
	BrokerAfterCrash string        `json:"brokerAfterCrash"`
	Loss             *verify.Loss  `json:"loss,omitempty"`
	LossAfterCrash   *verify.Loss  `json:"lossAfterCrash,omitempty"`
	Remedy           verify.Remedy `json:"remedy"`
	Gone             *verify.Gone  `json:"gone,omitempty"`
	Line             int           `json:"line,omitempty"`
	*verify.BadBytes
	*verify.Transaction
}

func printFindingsJSON(out *term.Console, findings []*verify.Finding) {
	for _, f := range findings {
		out.PrintJSON(findingJSON{
			findingHead: findingHead{"finding", f.Code, f.Severity, f.Path, partitionOf(f.Partition), f.Message, f.Fix},
			Remedy:      f.Remedy, Gone: f.Gone, Line: f.Line, BadBytes: f.Bytes, Transaction: f.Transaction,
			Broker: f.Broker.Outcome.String(), BrokerAfterCrash: f.BrokerAfterCrash.Outcome.String(),
			Loss: f.Broker.Loss, LossAfterCrash: f.BrokerAfterCrash.Loss,
		})
	}
}

// summaryJSON begins the last line of every command that reports findings.
type summaryJSON struct {
	Type     string `json:"type"`
	Errors   int    `json:"errors"`
	Warnings int    `json:"warnings"`
	Notes    int    `json:"notes"`
	Complete bool   `json:"complete"`
}

// summaryOf is incomplete after any failure, also one that came before the report.
func summaryOf(out *term.Console, report *verify.Report) summaryJSON {
	return summaryJSON{
		Type: "summary", Errors: report.Count(verify.Error), Warnings: report.Count(verify.Warning), Notes: report.Count(verify.Note),
		Complete: report.Complete() && !out.Failed(),
	}
}

// PrintJSON prints the findings and the summary.
func (run Verify) PrintJSON(out *term.Console) {
	report := run.Report
	printFindingsJSON(out, report.Findings)
	next, crash := worstOutcomes(report.Findings)
	gone, unreplicated := countGone(report.Findings)
	out.PrintJSON(struct {
		summaryJSON
		Deep                    bool   `json:"deep"`
		Quick                   bool   `json:"quick"`
		Partitions              int    `json:"partitions"`
		Segments                int64  `json:"segments"`
		SkippedSegments         int64  `json:"skippedSegments"`
		Batches                 int64  `json:"batches"`
		Records                 int64  `json:"records"`
		Bytes                   int64  `json:"bytes"`
		Broker                  string `json:"broker"`
		BrokerAfterCrash        string `json:"brokerAfterCrash"`
		LostRecords             int64  `json:"lostRecords"`
		LostRecordsAfterCrash   int64  `json:"lostRecordsAfterCrash"`
		GoneOffsets             int64  `json:"goneOffsets"`
		GoneUnreplicatedOffsets int64  `json:"goneUnreplicatedOffsets"`
	}{
		summaryOf(out, report), run.Options.Deep, run.Options.Quick, len(report.Logs), report.Segments, report.Skipped, report.Batches, report.Records, report.Bytes,
		next.String(), crash.String(), report.LostRecords, report.LostRecordsAfterCrash, gone, unreplicated,
	})
}

func worstOutcomes(findings []*verify.Finding) (next, crash verify.Outcome) {
	for _, f := range findings {
		if f.Severity != verify.Note {
			next, crash = max(next, f.Broker.Outcome), max(crash, f.BrokerAfterCrash.Outcome)
		}
	}
	return next, crash
}

// countGone adds up the offsets that are already lost, each once, and those of them with no other replica.
func countGone(findings []*verify.Finding) (all, unreplicated int64) {
	losses := slices.DeleteFunc(slices.Clone(findings), func(f *verify.Finding) bool { return f.Gone == nil })
	slices.SortFunc(losses, func(a, b *verify.Finding) int { return cmp.Compare(a.Gone.FromOffset, b.Gone.FromOffset) })
	countedUpTo := map[*logdir.Partition]int64{}
	for _, f := range losses {
		from := max(f.Gone.FromOffset, countedUpTo[f.Partition])
		fresh := max(f.Gone.ToOffset+1-from, 0)
		if all, countedUpTo[f.Partition] = all+fresh, from+fresh; len(f.Gone.OtherReplicas) == 0 {
			unreplicated += fresh
		}
	}
	return all, unreplicated
}
