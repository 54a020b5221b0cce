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
	Errors   int  `json:"errors"`
	Warnings int  `json:"warnings"`
	Complete bool `json:"complete"`
}

// pairJSON is one comparison. Its A and B are the first and the second of the pair.
type pairJSON struct {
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

// rankingJSON sums up several comparisons.
type rankingJSON struct {
	Verdict      string `json:"verdict"`
	BetterLeader string `json:"betterLeader,omitempty"`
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

// PrintJSON prints each partition's replicas and findings. With just two replicas the summary holds their comparison.
func (d Diff) PrintJSON(out *term.Console) {
	summary := diffSummaryJSON{Type: "summary", Errors: d.Errors(), Complete: !out.Failed()}
	overall := rankingJSON{Verdict: worstVerdict(d.Partitions...)}
	for _, c := range d.Partitions {
		c.printReplicasJSON(out)
		if !d.Directories {
			summary.partitionJSON, overall.BetterLeader = replicaPartition(c.Replicas[0]), c.leader()
		}
		if !d.Directories && len(c.Pairs) == 1 {
			out.PrintJSON(struct {
				diffSummaryJSON
				pairJSON
			}{summary, c.pairJSON(c.Pairs[0])})
			return
		}
		c.printComparisonsJSON(out)
	}
	out.PrintJSON(struct {
		diffSummaryJSON
		rankingJSON
		Partitions int `json:"partitions"`
		Unmatched  int `json:"unmatchedPartitions"`
	}{summary, overall, len(d.Partitions), d.Unmatched})
}

func (c Compared) printReplicasJSON(out *term.Console) {
	for _, s := range c.sides() {
		printReplicaJSON(out, s)
	}
	for _, p := range c.Pairs {
		finding := findingHead{Type: "finding", partitionJSON: replicaPartition(p.A), Severity: verify.Error, Path: p.B.Path}
		if p.Unrelated != "" {
			finding.Code, finding.Message, finding.Fix = verify.ReplicasUnrelated, p.Unrelated, "compare two folders of one partition"
		} else if p.Divergence != nil {
			finding.Code, finding.Message = verify.ReplicasDiverge, "the replicas diverge "+c.describeDivergence(p)
			finding.Fix = "save the records that only the other replica holds, then let the better leader lead"
		}
		if finding.Code != "" {
			out.PrintJSON(finding)
		}
	}
}

func (c Compared) printComparisonsJSON(out *term.Console) {
	partition := replicaPartition(c.Replicas[0])
	for _, p := range c.Pairs {
		out.PrintJSON(struct {
			Type string `json:"type"`
			partitionJSON
			Sides [2]string `json:"sides"`
			pairJSON
		}{"comparison", partition, [2]string{c.Names[p.SideA], c.Names[p.SideB]}, c.pairJSON(p)})
	}
	out.PrintJSON(struct {
		Type string `json:"type"`
		partitionJSON
		rankingJSON
	}{"ranking", partition, rankingJSON{worstVerdict(c), c.leader()}})
}

func (c Compared) pairJSON(p replica.Pair) pairJSON {
	pair := pairJSON{
		Verdict: diffVerdict(p.Report), CommonBatches: p.Common, RewrittenMarkers: p.RewrittenMarkers,
		RecordsOnlyInA: p.A.OnlyRecords(), RecordsOnlyInB: p.B.OnlyRecords(),
		divergenceJSON: (*divergenceJSON)(p.Divergence), BetterLeader: c.leaderOf(p), LeaderReason: p.LeaderReason,
	}
	if p.Policy != replica.PolicyUnknown {
		pair.Compacted = new(p.Policy == replica.Compacted)
	}
	return pair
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
