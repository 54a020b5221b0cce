package cluster

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"kafsck/format/segment"
	"kafsck/testdata/forge"
)

// history is a partition's batches, as a leader wrote them.
type history []forge.Batch

// grow adds batches of one epoch, whose values depend on the writer.
func (h history) grow(random *rand.Rand, batches int, epoch int32, writer string) history {
	h = slices.Clone(h)
	widest := 1 + random.IntN(12)
	for range batches {
		offset := int64(random.IntN(2)) << 33
		if len(h) > 0 {
			offset = h[len(h)-1].NextOffset()
		}
		values := slices.Repeat([]string{fmt.Sprint(writer, random.Int())}, 1+random.IntN(widest))
		h = append(h, forge.Batch{Offset: offset, Epoch: epoch, Records: forge.Values(values...)})
	}
	return h
}

// cleaned drops some of the first batches, and some records of others.
func (h history) cleaned(random *rand.Rand, batches int) (kept history) {
	for i, b := range h {
		switch choice := random.IntN(3); {
		case i >= batches || choice == 0:
			kept = append(kept, b)
		case choice == 1:
			b.Records, b.SkipAfter = b.Records[:len(b.Records)-1], 1
			kept = append(kept, b)
		}
	}
	return kept
}

// replica rolls at random.
func (h history) replica(random *rand.Rand) *Replica {
	var segments []*tally
	perSegment := 1 + random.IntN(len(h))
	for i, b := range h {
		if i == 0 || random.IntN(perSegment) == 0 {
			segments = append(segments, newTally(b.Offset, 0))
		}
		segments[len(segments)-1].add(&segment.Span{Batch: b.Bytes()})
	}
	for _, s := range segments {
		s.finish()
	}
	t := sumOf(segments, 0)
	return &Replica{StartOffset: h[0].Offset, EndOffset: t.end, Epochs: t.epochs, Gaps: t.gaps, Digest: encodeMarks(thin(t.marks))}
}

func eachSeed(t *testing.T, check func(seed uint64, random *rand.Rand)) {
	t.Helper()
	for seed := range uint64(100) {
		check(seed, rand.New(rand.NewPCG(seed, 14)))
	}
}

func TestReplicasOfOneHistoryNeverFork(t *testing.T) {
	eachSeed(t, func(seed uint64, random *rand.Rand) {
		var all history
		for epoch := range int32(4) {
			all = all.grow(random, 1+random.IntN(150), epoch*2, "leader")
		}
		part := func() *Replica {
			h := all[:1+random.IntN(len(all))]
			h = h[random.IntN(len(h))*random.IntN(2):]
			return h.cleaned(random, random.IntN(len(h))*random.IntN(2)).replica(random)
		}
		a, b := part(), part()
		if parted := forkOf(a, b); parted.offset != noFork || len(a.Digest) > 800 {
			t.Errorf("seed %d: %+v, with a digest of %d bytes", seed, parted, len(a.Digest))
		}
	})
}

func TestOneChangedBatchShowsBetweenReplicasOfOneLength(t *testing.T) {
	eachSeed(t, func(seed uint64, random *rand.Rand) {
		all := history{}.grow(random, 1+random.IntN(600), 0, "leader")
		changed, at := slices.Clone(all), random.IntN(len(all))
		changed[at].Timestamp++
		if got := forkOf(all.replica(random), changed.replica(random)).content; all[at].Offset < got.From || all[at].Offset >= got.To {
			t.Errorf("seed %d: offset %d was changed, and %+v differs", seed, all[at].Offset, got)
		}
	})
}

// A leader that loses its tail and writes on in the same epoch forks with other batch bounds.
func TestAForkInOneEpochShowsDespiteLagRetentionAndCompaction(t *testing.T) {
	eachSeed(t, func(seed uint64, random *rand.Rand) {
		shared := history{}.grow(random, 400, 3, "leader")
		tail := 1 + random.IntN(100)
		a := shared.grow(random, tail, 3, "before")
		b := shared.grow(random, tail+random.IntN(tail), 3, "after")
		a, b = a[random.IntN(200):], b.cleaned(random, random.IntN(250))
		forkedAt := shared[len(shared)-1].NextOffset()
		if got := forkOf(a.replica(random), b.replica(random)).content; got.isEmpty() || got.To <= forkedAt {
			t.Errorf("seed %d: they fork at %d, and %+v differs", seed, forkedAt, got)
		}
	})
}

func TestAForkUnderAnotherLeaderIsPlacedExactly(t *testing.T) {
	eachSeed(t, func(seed uint64, random *rand.Rand) {
		shared := history{}.grow(random, 1+random.IntN(100), 1, "leader")
		a := shared.grow(random, 1+random.IntN(3), 1+int32(random.IntN(2)), "old")
		b := shared.grow(random, 1+random.IntN(500), 3, "new")
		want := fork{offset: shared[len(shared)-1].NextOffset()}
		if x, y := a.replica(random), b.replica(random); forkOf(x, y) != want || forkOf(y, x) != want {
			t.Errorf("seed %d: %+v, want %+v", seed, forkOf(x, y), want)
		}
	})
}

func TestOffsetsActAsSets(t *testing.T) {
	eachSeed(t, func(seed uint64, random *rand.Rand) {
		draw := func() (set offsets, bits uint64) {
			for range random.IntN(5) {
				from, to := random.Int64N(60), random.Int64N(60)
				set, bits = set.plus(offsets{{from, to}}), bits|(1<<to-1)&^(1<<from-1)
			}
			return set, bits
		}
		a, x := draw()
		b, y := draw()
		for want, set := range map[uint64]offsets{x | y: a.plus(b), x &^ y: a.minus(b), x & y: a.within(b)} {
			var got uint64
			for _, r := range set {
				got |= (1<<r.To - 1) &^ (1<<r.From - 1)
			}
			if got != want || !slices.Equal(set, offsetsIn(set...)) {
				t.Errorf("seed %d: of %v and %v: %v", seed, []Range(a), []Range(b), []Range(set))
			}
		}
	})
}

func BenchmarkTallySmallBatches(b *testing.B) {
	span := segment.Span{Batch: forge.Batch{Records: forge.Values("v")}.Bytes()}
	t := newTally(0, 0)
	for offset := int64(0); b.Loop(); offset++ {
		span.Batch.SetBaseOffset(offset)
		t.add(&span)
	}
}
