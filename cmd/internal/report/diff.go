package report

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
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

// MaxDiffSides is how many sides have a letter.
const MaxDiffSides = 26

// SideName is the letter of one of diff's arguments.
func SideName(side int) string { return string(rune('A' + side)) }

// Diff is all that a run of diff has compared.
type Diff struct {
	Paths []string
	// Directories is set where partitions were matched by name. Unmatched counts those that only one side has.
	Directories bool
	Unmatched   int
	Partitions  []Compared
}

// Compared is the replicas of one partition, with the letter of each.
type Compared struct {
	*replica.Ranking
	Names []string
}

// diffSide is a replica within one comparison.
type diffSide struct {
	*replica.Replica
	name, other string
	peer        *replica.Replica
}

func (c Compared) sidesOf(p replica.Pair) [2]diffSide {
	a, b := c.Names[p.SideA], c.Names[p.SideB]
	return [2]diffSide{{p.A, a, b, p.B}, {p.B, b, a, p.A}}
}

// sides has each replica once, within the comparison that shows best what mends it.
func (c Compared) sides() []diffSide {
	sides := make([]diffSide, len(c.Replicas))
	for _, p := range c.Pairs {
		for i, side := range [2]int{p.SideA, p.SideB} {
			if sides[side].Replica == nil || !sides[side].mendable() {
				sides[side] = c.sidesOf(p)[i]
			}
		}
	}
	return sides
}

func (s diffSide) mendable() bool {
	return s.peer.Listing == "" && s.peer.Only[replica.Loss].Batches > 0
}

func (s diffSide) fix() string {
	if s.Listing != "" {
		return "kafsck verify " + text.QuotePath(s.Path) + " # on the machine of " + s.name
	}
	if s.mendable() {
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

// worstVerdict is the first in the order of diffVerdict that any pair has.
func worstVerdict(partitions ...Compared) string {
	order := []string{"unrelated", "divergent", "damaged", "lagging", "compacted", "trimmed", "equal"}
	worst := len(order) - 1
	for _, c := range partitions {
		for _, p := range c.Pairs {
			worst = min(worst, slices.Index(order, diffVerdict(p.Report)))
		}
	}
	return order[worst]
}

// Errors counts the damage of each replica, and the pairs that diverge.
func (d Diff) Errors() (n int) {
	for _, c := range d.Partitions {
		n += c.errors()
	}
	return n
}

func (c Compared) errors() (n int) {
	for _, s := range c.sides() {
		n += s.Damaged
	}
	for _, p := range c.Pairs {
		if p.Unrelated != "" || p.Divergence != nil {
			n++
		}
	}
	return n
}

func (c Compared) leader() string {
	if c.Leader < 0 {
		return ""
	}
	return c.Names[c.Leader]
}

func (c Compared) leaderOf(p replica.Pair) string {
	return map[*replica.Replica]string{p.A: c.Names[p.SideA], p.B: c.Names[p.SideB]}[p.Leader]
}

// Print shows one partition in full. Of directories it shows those with errors in full, and a line for each that differs.
func (d Diff) Print(out *term.Console) {
	if !d.Directories {
		d.Partitions[0].print(out)
		return
	}
	var rows [][]string
	for _, c := range d.Partitions {
		if c.errors() > 0 {
			c.print(out)
			out.Printf("")
		}
		if verdict := worstVerdict(c); verdict != "equal" {
			rows = append(rows, []string{filepath.Base(c.Replicas[0].Path), strings.Join(c.Names, " "), verdict, cmp.Or(c.leader(), "-")})
		}
	}
	for side, path := range d.Paths {
		out.Printf("%s is %s", SideName(side), path)
	}
	if len(rows) > 0 {
		out.PrintTable([]string{"Partition", "In", "Verdict", "Best leader"}, "llll", rows)
	}
	out.PrintIn(map[bool]term.Colour{true: term.Green, false: term.Red}[d.Errors() == 0], "Compared %s: %s equal, %s. Left out %s that only one side has.",
		text.Count(len(d.Partitions), "partition"), text.Number(len(d.Partitions)-len(rows)), text.Count(d.Errors(), "error"), text.Number(d.Unmatched))
}

func (c Compared) print(out *term.Console) {
	sides := c.sides()
	printReplicaTable(out, sides)
	for _, s := range sides {
		printReplicaDamage(out, s)
	}
	for _, p := range c.Pairs {
		if len(c.Pairs) > 1 {
			out.PrintIn(term.Bold, "%s and %s:", c.Names[p.SideA], c.Names[p.SideB])
		}
		c.printSurplus(out, p)
		c.printVerdict(out, p)
	}
	if len(c.Pairs) > 1 && c.Leader >= 0 {
		out.PrintIn(term.Bold, "Of all %d, %s is the best leader.", len(sides), c.leader())
	}
	for _, s := range sides {
		if s.Damaged > 0 {
			out.Printf("Next: %s", s.fix())
		}
	}
}

func printReplicaTable(out *term.Console, sides []diffSide) {
	var rows [][]string
	for _, s := range sides {
		path := s.Path
		if s.Listing != "" {
			path += " (from " + s.Listing + ")"
		}
		rows = append(rows, []string{s.name, path, orDash(s.StartOffset), orDash(s.EndOffset), orDash(s.LastEpoch), orDash(s.HighWatermark), text.Number(s.Batches)})
	}
	out.PrintTable([]string{"", "Replica", "Log start", "Log end", "Last epoch", "High watermark", "Batches"}, "llrrrrr", rows)
	out.Printf("")
}

func printReplicaDamage(out *term.Console, s diffSide) {
	for _, d := range s.Damage {
		out.PrintIn(term.Red, "%s is damaged: %s: %s", s.name, d.Path, describeReplicaDamage(d))
	}
	if more := s.Damaged - len(s.Damage); more > 0 {
		out.PrintIn(term.Red, "%s is damaged in %s", s.name, text.Count(more, "more place"))
	}
	if s.EndOffset < s.HighWatermark && s.Damaged == 0 {
		out.PrintIn(term.Yellow, "%s ends below its own high watermark, so it has lost %s, which were committed", s.name, text.Offsets(s.EndOffset, s.HighWatermark-1))
	}
}

func (c Compared) printSurplus(out *term.Console, p replica.Pair) {
	for _, s := range c.sidesOf(p) {
		for reason, only := range s.Only {
			sentence := surplusWords[reason].sentence
			if replica.Reason(reason) == replica.Compaction && p.Policy == replica.PolicyUnknown {
				sentence = "is compacted further, or else has lost records, as the cleanup policy is not known"
			}
			if only.Batches > 0 {
				out.Printf("%s %s: only %s holds %s in %s, %s", s.other, sentence, s.name,
					text.Count(only.Records, "record"), text.Count(only.Batches, "batch"), text.Offsets(only.FirstOffset, only.LastOffset))
			}
		}
	}
	if p.RewrittenMarkers > 0 {
		out.Printf("Written again with the same outcome, as by a repair: %s", text.Count(p.RewrittenMarkers, "transaction marker"))
	}
}

func (c Compared) printVerdict(out *term.Console, p replica.Pair) {
	switch verdict := diffVerdict(p.Report); {
	case p.Unrelated != "":
		out.PrintIn(term.Red, "These are not replicas of one partition: %s.", p.Unrelated)
		return
	case p.Divergence != nil:
		out.PrintIn(term.Red, "The replicas diverge %s.", c.describeDivergence(p))
		if p.A.OnlyRecords()+p.B.OnlyRecords() > 0 {
			out.Printf("Only %s holds %s, and only %s holds %s.", c.Names[p.SideA], text.Count(p.A.OnlyRecords(), "record"), c.Names[p.SideB], text.Count(p.B.OnlyRecords(), "record"))
		}
	case verdict == "equal":
		out.PrintIn(term.Green, "The replicas are equal.")
	case p.Common == 0:
		out.PrintIn(term.Yellow, "The replicas have no batch in common, so none could be compared.")
	case verdict == "damaged":
		out.PrintIn(term.Yellow, "The replicas agree on the %s that both hold, but there is damage.", text.Count(p.Common, "good batch"))
	default:
		out.PrintIn(term.Green, "The replicas agree on the %s that both hold.", text.Count(p.Common, "batch"))
	}
	if p.Leader == nil {
		out.PrintIn(term.Bold, "Neither is the better leader: %s.", p.LeaderReason)
	} else {
		out.PrintIn(term.Bold, "%s is the better leader: %s.", c.leaderOf(p), p.LeaderReason)
	}
}

func (c Compared) describeDivergence(p replica.Pair) string {
	d, a, b := p.Divergence, c.Names[p.SideA], c.Names[p.SideB]
	how := map[replica.Difference]string{
		replica.OtherContent: "they hold different records", replica.OtherEpoch: "different leaders wrote them",
		replica.MissingInA: a + " lacks records, and the topic is not compacted", replica.MissingInB: b + " lacks records, and the topic is not compacted",
	}[d.Difference]
	return fmt.Sprintf("at offset %d: %s (leader epoch %s in %s, %s in %s)", d.Offset, how, orDash(d.EpochA), a, orDash(d.EpochB), b)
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
