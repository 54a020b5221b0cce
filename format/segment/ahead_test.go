package segment_test

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"slices"
	"testing"

	"kafsck/format/segment"
	"kafsck/testdata/forge"
)

// longLog has batches from a few bytes to more than a block that is read ahead.
func longLog(random *rand.Rand) (log []byte) {
	noise := make([]byte, 6<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	for offset := int64(0); len(log) < 36<<20; offset++ {
		size := random.IntN([]int{200, 20 << 10}[offset%2])
		if random.IntN(200) == 0 {
			size = random.IntN([]int{1 << 20, 2 << 20, len(noise)}[random.IntN(3)])
		}
		log = append(log, forge.Batch{Offset: offset, Records: []forge.Record{{Value: noise[:size]}}}.Bytes()...)
	}
	return log
}

var errSector = errors.New("bad sector")

// badSector cannot read one byte.
type badSector struct {
	io.ReaderAt
	at int64
}

func (b badSector) ReadAt(p []byte, at int64) (int, error) {
	if at <= b.at && b.at < at+int64(len(p)) {
		n, _ := b.ReaderAt.ReadAt(p[:b.at-at], at)
		return n, errSector
	}
	return b.ReaderAt.ReadAt(p, at)
}

func transcript(s segment.Segment, idle func() bool) (lines []string, err error) {
	scanner := s.Scan()
	defer scanner.Close()
	for scanner.ReadAhead(idle); scanner.Next(); {
		var whole []byte
		if scanner.Readable() {
			whole, _ = scanner.Whole(0)
		}
		lines = append(lines, fmt.Sprint(scanner.Position, scanner.Length, scanner.Cause, crc32.ChecksumIEEE(whole)))
	}
	return lines, scanner.Err()
}

func TestReadingAheadGivesTheSameSpans(t *testing.T) {
	for seed := range uint64(6) {
		random := rand.New(rand.NewPCG(seed, 0))
		log := longLog(random)
		for range seed {
			frames := forge.Walk(log)
			hit := frames[len(frames)-1-random.IntN(len(frames)/2)]
			log[hit.Position+hit.Size-1] ^= 1
		}
		for range seed % 3 {
			clear(log[10<<20+random.IntN(20<<20):][:1+random.IntN(1<<20)])
		}
		s := segment.Segment{Log: bytes.NewReader(log), Size: int64(len(log))}
		want, _ := transcript(s, nil)
		asked := 0
		got, err := transcript(s, func() bool { asked++; return seed < 3 || asked != 2 })
		if err != nil || asked == 0 || !slices.Equal(got, want) {
			t.Fatalf("seed %d: %d spans for %d, after %d questions: %v", seed, len(got), len(want), asked, err)
		}

		s.Log = badSector{s.Log, 9<<20 + random.Int64N(20<<20)}
		got, err = transcript(s, func() bool { return true })
		if !errors.Is(err, errSector) || !slices.Equal(got[:len(got)-1], want[:len(got)-1]) {
			t.Fatalf("seed %d: a bad sector gave %d spans and %v", seed, len(got), err)
		}
	}
}
