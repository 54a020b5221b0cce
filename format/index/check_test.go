package index_test

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"

	"kafsck/format/index"
)

const checkedBase = 100

// laid is a batch of a made-up segment.
type laid struct{ position, last, time int64 }

func randomSegment(random *rand.Rand) (batches []laid) {
	b := laid{last: checkedBase - 1}
	for i := range 1 + random.Int64N(8) {
		b.last, b.time = b.last+1+random.Int64N(3), 1+i+random.Int64N(5)
		batches = append(batches, b)
		b.position += 1 + random.Int64N(2)
	}
	return batches
}

// nudge moves a few fields of a built index by a little, and may drop entries.
func nudge(random *rand.Rand, built []byte, entrySize int) []byte {
	for range random.IntN(3) {
		if len(built) == 0 {
			break
		}
		end := entrySize * (1 + random.IntN(len(built)/entrySize))
		if random.IntN(4) == 0 {
			built = slices.Delete(built, end-entrySize, end)
			continue
		}
		field := built[end-4*(1+random.IntN(2)):]
		binary.BigEndian.PutUint32(field, uint32(max(int(binary.BigEndian.Uint32(field))+random.IntN(7)-3, 0)))
	}
	return built
}

// floor finds the last entry that qualifies, by going through them all.
func floor(file *index.File, atMost func(index.Entry) bool) (found index.Entry) {
	found.Offset = checkedBase
	for i := range file.Len() {
		if atMost(file.At(i)) {
			found = file.At(i)
		}
	}
	return found
}

// offsetsRight looks up every offset. A start also looks up the last entry's, to find the log's end.
func offsetsRight(batches []laid, file *index.File) bool {
	last := floor(file, func(index.Entry) bool { return true }).Offset
	for offset := int64(checkedBase); offset <= max(last, batches[len(batches)-1].last); offset++ {
		entry := floor(file, func(e index.Entry) bool { return e.Offset <= offset })
		from := slices.IndexFunc(batches, func(b laid) bool { return b.position == entry.Position })
		if from < 0 || from > slices.IndexFunc(batches, func(b laid) bool { return b.last >= offset }) {
			return false
		}
	}
	return true
}

// timesRight looks up every time. Retention and the choice of segment go by the last entry.
func timesRight(batches []laid, file *index.File) bool {
	var newest int64
	for _, b := range batches {
		newest = max(newest, b.time)
	}
	for time := range newest + 1 {
		entry := floor(file, func(e index.Entry) bool { return e.Timestamp <= time })
		from := slices.IndexFunc(batches, func(b laid) bool { return b.last >= entry.Offset })
		if from < 0 || from > slices.IndexFunc(batches, func(b laid) bool { return b.time >= time }) {
			return false
		}
	}
	return floor(file, func(index.Entry) bool { return true }).Timestamp == newest
}

// inOrder is what a binary search needs, and what a broker demands when it appends.
func inOrder(file *index.File, follows func(a, b index.Entry) bool) bool {
	for i := 1; i < file.Len(); i++ {
		if !follows(file.At(i-1), file.At(i)) {
			return false
		}
	}
	return true
}

func TestCheckerAgreesWithLookups(t *testing.T) {
	verdicts := map[[2]bool]int{}
	for seed := range uint64(100_000) {
		random := rand.New(rand.NewPCG(seed, 5))
		batches, builder := randomSegment(random), index.NewBuilder(checkedBase, random.Int64N(3))
		for _, b := range batches {
			builder.Add(b.position, b.last, b.time)
		}
		rawOffsets, rawTimes := builder.Finish()
		rawOffsets, rawTimes = nudge(random, rawOffsets, index.OffsetEntrySize), nudge(random, rawTimes, index.TimeEntrySize)
		offsets := index.NewOffsets(bytes.NewReader(rawOffsets), int64(len(rawOffsets)), checkedBase)
		times := index.NewTimes(bytes.NewReader(rawTimes), int64(len(rawTimes)), checkedBase)

		checker := index.NewChecker(checkedBase, offsets, times)
		for _, b := range batches {
			checker.Batch(b.position, b.last, b.time)
		}
		offsetsFault, timesFault := checker.Finish(true)
		want := [2]bool{
			offsetsRight(batches, offsets) && inOrder(offsets, func(a, b index.Entry) bool { return b.Offset > a.Offset && b.Position > a.Position }),
			timesRight(batches, times) && inOrder(times, func(a, b index.Entry) bool { return b.Timestamp > a.Timestamp && b.Offset >= a.Offset }),
		}
		if verdicts[want]++; want != [2]bool{offsetsFault == nil, timesFault == nil} {
			t.Fatalf("seed %d: sound by lookups: %v; by the checker: %v, %v\n%v\n%x\n%x", seed, want, offsetsFault, timesFault, batches, rawOffsets, rawTimes)
		}
	}
	if len(verdicts) != 4 {
		t.Errorf("some verdicts never came up: %v", verdicts)
	}
}
