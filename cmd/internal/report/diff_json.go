package report

import (
	"kafsck/cmd/internal/term"
	"kafsck/verify"
	"kafsck/verify/replica"
)

type replicaJSON struct {
	Type string `json:"type"`
	partitionJSON
	Side           string        `json:"side"`
	Path           string        `json:"path"`
	Listing        string        `json:"listing,omitempty"`
	TopicID        string        `json:"topicId,omitempty"`
	LogStartOffset int64         `json:"logStartOffset"`
	LogEndOffset   int64         `json:"logEndOffset"`
	LastEpoch      *int32        `json:"lastLeaderEpoch,omitempty"`
	HighWatermark  *int64        `json:"highWatermark,omitempty"`
	Batches        int64         `json:"batches"`
	Only           []surplusJSON `json:"only"`
}

type surplusJSON struct {
	Reason      string `json:"reason"`
	Batches     int64  `json:"batches"`
	Records     int64  `json:"records"`
	FirstOffset int64  `json:"firstOffset"`
	LastOffset  int64  `json:"lastOffset"`
}

type diffFindingJSON struct {
	findingHead
	Side           string `json:"side,omitempty"`
	Position       *int64 `json:"position,omitempty"`
	Length         *int64 `json:"length,omitempty"`
	LastGoodOffset *int64 `json:"lastGoodOffset,omitempty"`
	NextGoodOffset *int64 `json:"nextGoodOffset,omitempty"`
}

type diffSummaryJSON struct {
	Type string `json:"type"`
	partitionJSON
	Errors           int    `json:"errors"`
	Warnings         int    `json:"warnings"`
	Complete         bool   `json:"complete"`
	Verdict          string `json:"verdict"`
	Compacted        *bool  `json:"compacted,omitempty"`
	CommonBatches    int64  `json:"commonBatches"`
	RewrittenMarkers int64  `json:"rewrittenMarkers"`
	RecordsOnlyInA   int64  `json:"recordsOnlyInA"`
	RecordsOnlyInB   int64  `json:"recordsOnlyInB"`
	*divergenceJSON
	BetterLeader string `json:"betterLeader,omitempty"`
	LeaderReason string `json:"leaderReason"`
}

type divergenceJSON struct {
	Offset     int64              `json:"firstDivergentOffset"`
	Difference replica.Difference `json:"difference"`
	EpochA     int32              `json:"leaderEpochA"`
	EpochB     int32              `json:"leaderEpochB"`
}

func replicaPartition(r *replica.Replica) partitionJSON {
	if r.Topic == "" {
		return partitionJSON{}
	}
	return partitionJSON{r.Topic, &r.Partition}
}

// DiffJSON prints each replica with its damage, and the summary.
func DiffJSON(out *term.Console, r *replica.Report) {
	for _, s := range diffSides(r) {
		printReplicaJSON(out, s)
	}
	summary := diffSummaryJSON{
		Type: "summary", partitionJSON: replicaPartition(r.A), Errors: DiffErrors(r), Complete: true, Verdict: diffVerdict(r),
		CommonBatches: r.Common, RewrittenMarkers: r.RewrittenMarkers, RecordsOnlyInA: r.A.OnlyRecords(), RecordsOnlyInB: r.B.OnlyRecords(),
		divergenceJSON: (*divergenceJSON)(r.Divergence), BetterLeader: leaderName(r), LeaderReason: r.LeaderReason,
	}
	if r.Policy != replica.PolicyUnknown {
		summary.Compacted = new(r.Policy == replica.Compacted)
	}
	finding := findingHead{Type: "finding", partitionJSON: summary.partitionJSON, Severity: verify.Error, Path: r.B.Path}
	if r.Unrelated != "" {
		finding.Code, finding.Message, finding.Fix = "replicas-unrelated", r.Unrelated, "compare two folders of one partition"
	} else if r.Divergence != nil {
		finding.Code, finding.Message = "replicas-diverge", "the replicas diverge "+describeDivergence(r.Divergence)
		finding.Fix = "save the records that only the other replica holds, then let the better leader lead"
	}
	if finding.Code != "" {
		out.PrintJSON(finding)
	}
	out.PrintJSON(summary)
}

func printReplicaJSON(out *term.Console, s diffSide) {
	object := replicaJSON{
		Type: "replica", partitionJSON: replicaPartition(s.Replica), Side: s.name, Path: s.Path, Listing: s.Listing, TopicID: s.TopicID,
		LogStartOffset: s.StartOffset, LogEndOffset: s.EndOffset, LastEpoch: unlessNone(s.LastEpoch), HighWatermark: unlessNone(s.HighWatermark),
		Batches: s.Batches, Only: []surplusJSON{},
	}
	for reason, only := range s.Only {
		if only.Batches > 0 {
			object.Only = append(object.Only, surplusJSON{surplusWords[reason].word, only.Batches, only.Records, only.FirstOffset, only.LastOffset})
		}
	}
	out.PrintJSON(object)
	for _, d := range s.Damage {
		finding := diffFindingJSON{
			findingHead: findingHead{"finding", verify.Code(d.Code), verify.Error, d.Path, object.partitionJSON, describeReplicaDamage(d), s.fix()},
			Side:        s.name, LastGoodOffset: unlessNone(d.LastGoodOffset), NextGoodOffset: unlessNone(d.NextGoodOffset),
		}
		if d.Length > 0 {
			finding.Position, finding.Length = &d.Position, &d.Length
		}
		out.PrintJSON(finding)
	}
}
