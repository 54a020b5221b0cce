package report

import (
	"fmt"
	"strings"

	"kafsck/cmd/internal/term"
	"kafsck/format/text"
	"kafsck/verify/replica"
)

// surplusWords has each reason's word in JSON, and how it reads of the side that lacks the records.
var surplusWords = [...]struct{ word, sentence string }{
	replica.Lag:        {"lag", "lags behind"},
	replica.Retention:  {"retention", "has lost older segments to retention or deletion"},
	replica.Compaction: {"compaction", "is compacted further"},
	replica.Loss:       {"damage", "has lost batches to damage"},
	replica.Conflict:   {"divergence", "lacks what the other wrote"},
}

// diffSide is a replica with its letter.
type diffSide struct {
	*replica.Replica
	name, other string
	peer        *replica.Replica
}

func diffSides(r *replica.Report) []diffSide {
	return []diffSide{{r.A, "A", "B", r.B}, {r.B, "B", "A", r.A}}
}

func (s diffSide) fix() string {
	if s.Listing != "" {
		return "kafsck verify " + text.QuotePath(s.Path) + " # on the machine of " + s.name
	}
	if s.peer.Listing == "" && s.peer.Only[replica.Loss].Batches > 0 {
		return "kafsck repair --from " + text.QuotePath(s.peer.Path) + " " + text.QuotePath(s.Path)
	}
	return "kafsck verify " + text.QuotePath(s.Path)
}

// diffVerdict is the first word that applies.
func diffVerdict(r *replica.Report) string {
	switch {
	case r.Unrelated != "":
		return "unrelated"
	case r.Divergence != nil:
		return "divergent"
	case r.A.Damaged+r.B.Damaged > 0:
		return "damaged"
	case r.A.EndOffset != r.B.EndOffset:
		return "lagging"
	case r.A.Only[replica.Compaction].Batches+r.B.Only[replica.Compaction].Batches > 0:
		return "compacted"
	case r.A.Only[replica.Retention].Batches+r.B.Only[replica.Retention].Batches > 0:
		return "trimmed"
	}
	return "equal"
}

// DiffErrors counts the damage of both sides, and a divergence.
func DiffErrors(r *replica.Report) int {
	if r.Unrelated != "" || r.Divergence != nil {
		return r.A.Damaged + r.B.Damaged + 1
	}
	return r.A.Damaged + r.B.Damaged
}

// Diff prints a comparison of two replicas.
func Diff(out *term.Console, r *replica.Report) {
	var rows [][]string
	for _, s := range diffSides(r) {
		path := s.Path
		if s.Listing != "" {
			path += " (from " + s.Listing + ")"
		}
		rows = append(rows, []string{s.name, path, orDash(s.StartOffset), orDash(s.EndOffset), orDash(s.LastEpoch), orDash(s.HighWatermark), text.Number(s.Batches)})
	}
	out.PrintTable([]string{"", "Replica", "Log start", "Log end", "Last epoch", "High watermark", "Batches"}, "llrrrrr", rows)
	out.Printf("")
	printDifferences(out, r)
	printDiffVerdict(out, r)
	for _, s := range diffSides(r) {
		if s.Damaged > 0 {
			out.Printf("Next: %s", s.fix())
		}
	}
}

func printDifferences(out *term.Console, r *replica.Report) {
	for _, s := range diffSides(r) {
		for _, d := range s.Damage {
			out.PrintIn(term.Red, "%s is damaged: %s: %s", s.name, d.Path, describeReplicaDamage(d))
		}
		if more := s.Damaged - len(s.Damage); more > 0 {
			out.PrintIn(term.Red, "%s is damaged in %s", s.name, text.Count(more, "more place"))
		}
		if s.EndOffset < s.HighWatermark && s.Damaged == 0 {
			out.PrintIn(term.Yellow, "%s ends below its own high watermark, so it has lost %s, which were committed", s.name, text.Offsets(s.EndOffset, s.HighWatermark-1))
		}
		for reason, only := range s.Only {
			sentence := surplusWords[reason].sentence
			if replica.Reason(reason) == replica.Compaction && r.Policy == replica.PolicyUnknown {
				sentence = "is compacted further, or else has lost records, as the cleanup policy is not known"
			}
			if only.Batches > 0 {
				out.Printf("%s %s: only %s holds %s in %s, %s", s.other, sentence, s.name,
					text.Count(only.Records, "record"), text.Count(only.Batches, "batch"), text.Offsets(only.FirstOffset, only.LastOffset))
			}
		}
	}
	if r.RewrittenMarkers > 0 {
		out.Printf("Written again with the same outcome, as by a repair: %s", text.Count(r.RewrittenMarkers, "transaction marker"))
	}
}

func printDiffVerdict(out *term.Console, r *replica.Report) {
	if r.Unrelated != "" {
		out.PrintIn(term.Red, "These are not replicas of one partition: %s.", r.Unrelated)
		return
	}
	switch verdict := diffVerdict(r); {
	case r.Divergence != nil:
		out.PrintIn(term.Red, "The replicas diverge %s.", describeDivergence(r.Divergence))
		out.Printf("Only A holds %s, and only B holds %s.", text.Count(r.A.OnlyRecords(), "record"), text.Count(r.B.OnlyRecords(), "record"))
	case verdict == "equal":
		out.PrintIn(term.Green, "The replicas are equal.")
	case r.Common == 0:
		out.PrintIn(term.Yellow, "The replicas have no batch in common, so none could be compared.")
	case verdict == "damaged":
		out.PrintIn(term.Yellow, "The replicas agree on the %s that both hold, but there is damage.", text.Count(r.Common, "good batch"))
	default:
		out.PrintIn(term.Green, "The replicas agree on the %s that both hold.", text.Count(r.Common, "batch"))
	}
	if r.Leader == nil {
		out.PrintIn(term.Bold, "Neither is the better leader: %s.", r.LeaderReason)
	} else {
		out.PrintIn(term.Bold, "%s is the better leader: %s.", leaderName(r), r.LeaderReason)
	}
}

func leaderName(r *replica.Report) string {
	return map[*replica.Replica]string{r.A: "A", r.B: "B"}[r.Leader]
}

func describeDivergence(d *replica.Divergence) string {
	how := map[replica.Difference]string{
		replica.OtherContent: "they hold different records", replica.OtherEpoch: "different leaders wrote them",
		replica.MissingInA: "A lacks records, and the topic is not compacted", replica.MissingInB: "B lacks records, and the topic is not compacted",
	}[d.Difference]
	return fmt.Sprintf("at offset %d: %s (leader epoch %s in A, %s in B)", d.Offset, how, orDash(d.EpochA), orDash(d.EpochB))
}

func describeReplicaDamage(d replica.Damage) string {
	parts := []string{d.Code}
	if d.Length > 0 {
		parts = append(parts, fmt.Sprintf("%s at byte %d", text.Count(d.Length, "byte"), d.Position))
	}
	if d.LastGoodOffset >= 0 {
		parts = append(parts, fmt.Sprintf("last good offset %d", d.LastGoodOffset))
	}
	if d.NextGoodOffset >= 0 {
		parts = append(parts, fmt.Sprintf("next good offset %d", d.NextGoodOffset))
	}
	return strings.Join(parts, ", ")
}
