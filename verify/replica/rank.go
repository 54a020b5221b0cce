package replica

import "context"

// Ranking is the result of Rank. A side is an index into Replicas.
type Ranking struct {
	// Replicas has each side as its last comparison saw it.
	Replicas []*Replica
	Pairs    []Pair
	// Leader is the best side, or the first of several. It is -1 where none is better than another.
	Leader int
}

// Pair is one comparison within a Ranking.
type Pair struct {
	*Report
	SideA, SideB int
}

// Rank compares two or more replicas of a partition, each with the best of those
// before it. Open gives a side's source, anew each time that the side is read.
func Rank(ctx context.Context, sides int, open func(side int) Source) (*Ranking, error) {
	ranking := &Ranking{Replicas: make([]*Replica, sides), Leader: -1}
	best := 0
	for next := 1; next < sides; next++ {
		report, err := Compare(ctx, open(best), open(next))
		if err != nil {
			return nil, err
		}
		ranking.Replicas[best], ranking.Replicas[next] = report.A, report.B
		ranking.Pairs = append(ranking.Pairs, Pair{report, best, next})
		if report.Leader == report.B {
			best = next
		}
		if report.Leader != nil {
			ranking.Leader = best
		}
	}
	return ranking, nil
}
