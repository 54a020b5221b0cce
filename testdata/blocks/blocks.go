// Package blocks writes a random partition, and then puts intact batches where
// they do not belong, as a disk does that writes a block to the wrong place.
package blocks

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"kafsck/format/index"
	"kafsck/testdata/forge"
)

// Page is the size of a block.
const Page = 4096

// Kind is a way to damage the log.
type Kind string

// The kinds. The last two bring in nothing foreign.
const (
	Misdirected Kind = "misdirected" // a sibling partition's page, at the same position
	FirstPage   Kind = "first page"  // the same, over the start of the segment
	LastPage    Kind = "last page"   // the same, over the end of the active segment
	Stale       Kind = "stale"       // what the page held in an older epoch
	Embedded    Kind = "embedded"    // a zeroed header, whose value holds batches
	Swapped     Kind = "swapped"     // two pages exchanged
	TwoHoles    Kind = "two holes"   // zeros or noise on both sides of the log's own batches
)

// Kinds lists them all.
var Kinds = []Kind{Misdirected, FirstPage, LastPage, Stale, Embedded, Swapped, TwoHoles}

// Case is a damaged partition, t-0, with one segment.
type Case struct {
	Dir, Folder string
	// Replica is the folder of an undamaged copy.
	Replica string
	// Log is the segment as it was, and Damaged as it is.
	Log, Damaged []byte
	// About describes the draw.
	About string

	batches map[string]bool
}

// shape is what a log has in common with its siblings.
type shape struct {
	Size, Spread int // of a value
	Records      int // in a batch, or 0 for any number
	Producer     bool
	Indexed      bool
	Clean        bool
}

// New draws a case that leaves a trace. The same seed gives the same one.
func New(tb testing.TB, kind Kind, seed uint64) Case {
	random := rand.New(rand.NewPCG(seed, 13))
	c, s := draw(random, kind)
	for c.isSeamless() {
		c, s = draw(random, kind)
	}
	c.Dir, c.Replica = tb.TempDir(), filepath.Join(tb.TempDir(), "t-0")
	c.Folder, c.About = filepath.Join(c.Dir, "t-0"), fmt.Sprintf("%s, seed %d, %+v: %s", kind, seed, s, c.About)
	s.save(tb, c.Folder, c.Log, c.Damaged)
	s.save(tb, c.Replica, c.Log, c.Log)
	return c
}

// isSeamless reports a foreign page whose first batch follows the log's own with
// no CRC broken, no epoch changed and no step back, and that nothing after it
// exposes by a step back. No reader can tell that from a log with a gap.
func (c Case) isSeamless() bool {
	own, entered := forge.Walk(c.Log), false
	var last forge.Frame
	for i, f := range forge.Walk(c.Damaged) {
		intact := bytes.Equal(f.In(c.Damaged), forge.Seal(bytes.Clone(f.In(c.Damaged))))
		switch {
		case !intact:
			return entered
		case i > 0 && f.BaseOffset <= last.LastOffset, f.Epoch != own[0].Epoch:
			return false
		}
		last, entered = f, entered || !c.Owns(f.In(c.Damaged))
	}
	return entered
}

func draw(random *rand.Rand, kind Kind) (Case, shape) {
	s := shape{Size: 40 + random.IntN(150), Records: random.IntN(4), Producer: random.IntN(2) == 0, Indexed: random.IntN(4) > 0, Clean: random.IntN(2) == 0}
	switch random.IntN(4) {
	case 0:
		s.Size, s.Records = 186, 1 // batches of 256 bytes, so that pages hold whole ones
	case 1:
		s.Records = max(s.Records, 1)
	default:
		s.Spread = 1 + random.IntN(s.Size)
	}
	c := Case{Log: s.write(random, "own", 0, 5, kind == Embedded)}
	c.Damaged, c.batches = bytes.Clone(c.Log), map[string]bool{}
	for _, f := range forge.Walk(c.Log) {
		c.batches[string(f.In(c.Log))] = true
	}
	c.About = c.spoil(random, kind, s)
	return c, s
}

func (s shape) write(random *rand.Rand, owner string, offset int64, epoch int32, embeds bool) (log []byte) {
	const start = 1_700_000_000_000
	producer := forge.Producer{ID: random.Int64N(3)}
	for size := 10*Page + random.IntN(Page); len(log) < size; {
		b := forge.Batch{Offset: offset, Epoch: epoch, Timestamp: start + int64(len(log)) + random.Int64N(20)}
		for range max(s.Records, 1) + random.IntN(5)*max(1-s.Records, 0) {
			b.Records = append(b.Records, forge.Record{Value: fmt.Appendf(nil, "%-*s", s.Size+random.IntN(s.Spread+1), fmt.Sprint(owner, offset, random.Uint32()))})
		}
		if embeds && (len(log) > 4*Page || len(log) > size-Page) {
			inner := shape{Size: 40, Records: 1}.write(random, "inner", offset+random.Int64N(3)-8, epoch, false)
			b.Records[0].Value, embeds = inner[:forge.Walk(inner)[8+random.IntN(8)].Position], false
			size = []int{size, 0}[random.IntN(2)]
		}
		if s.Producer {
			b.Producer = &producer
		}
		log, offset = append(log, b.Bytes()...), b.NextOffset()
		producer.Sequence += int32(len(b.Records))
	}
	return log
}

func (c *Case) spoil(random *rand.Rand, kind Kind, s shape) string {
	pages := (len(c.Log) - 1) / Page
	at := (1 + random.IntN(pages-1)) * Page
	switch kind {
	case Misdirected, FirstPage, LastPage:
		at = map[Kind]int{Misdirected: at, FirstPage: 0, LastPage: pages * Page}[kind]
		from := []int64{random.Int64N(6), random.Int64N(2000)}[random.IntN(2)]
		sibling := append(s.write(random, "sibling", from, 5, false), make([]byte, Page)...)
		copy(c.Damaged[at:], sibling[at:at+Page])
		return fmt.Sprintf("page at %d of a log from offset %d", at, from)
	case Stale:
		copy(c.Damaged[at:], s.write(random, "stale", 0, 4, false)[at:at+Page])
	case Embedded:
		frames := forge.Walk(c.Log)
		outer := frames[slices.IndexFunc(frames, func(f forge.Frame) bool { return bytes.Contains(f.In(c.Log), []byte("inner")) })]
		at = int(outer.Position) / 512 * 512
		clear(c.Damaged[at : (outer.Position+80)/512*512+512])
	case Swapped:
		other := (at + (1+random.IntN(pages-1))*Page) % (pages * Page)
		copy(c.Damaged[at:at+Page], c.Log[other:])
		copy(c.Damaged[other:other+Page], c.Log[at:])
		return fmt.Sprintf("pages at %d and %d", at, other)
	case TwoHoles:
		return c.punch(random, 2*Page+random.IntN(Page)) + ", " + c.punch(random, 4*Page+random.IntN(2*Page))
	}
	return fmt.Sprint("at ", at)
}

func (c *Case) punch(random *rand.Rand, at int) string {
	size := []int{1 + random.IntN(300), 512, Page}[random.IntN(3)]
	if size >= 512 {
		at -= at % size
	}
	noise := random.IntN(2)
	for i := range size {
		c.Damaged[at+i] = byte(random.Uint32()) * byte(noise)
	}
	return fmt.Sprintf("%d bytes of %s at %d", size, []string{"zeros", "noise"}[noise], at)
}

// save writes a partition whose other files describe the healthy log.
func (s shape) save(tb testing.TB, folder string, healthy, log []byte) {
	builder, end := index.NewBuilder(0, index.DefaultInterval), int64(0)
	for _, f := range forge.Walk(healthy) {
		builder.Add(f.Position, f.LastOffset, f.MaxTimestamp)
		end = f.LastOffset + 1
	}
	const stem = "00000000000000000000"
	files := map[string][]byte{
		stem + ".log": log, "leader-epoch-checkpoint": []byte("0\n1\n5 0\n"),
		"../meta.properties": []byte("version=0\nbroker.id=1\n"), "../log-start-offset-checkpoint": []byte("0\n0\n"),
	}
	if s.Indexed {
		files[stem+".index"], files[stem+".timeindex"] = builder.Finish()
	}
	if s.Clean {
		files["../.kafka_cleanshutdown"] = nil
		files["../recovery-point-offset-checkpoint"] = fmt.Appendf(nil, "0\n1\nt 0 %d\n", end)
		files["../replication-offset-checkpoint"] = files["../recovery-point-offset-checkpoint"]
	}
	check(tb, os.Mkdir(folder, 0o755))
	for name, content := range files {
		check(tb, os.WriteFile(filepath.Join(folder, name), content, 0o644))
	}
}

// Owns reports whether the log held a batch.
func (c Case) Owns(batch []byte) bool {
	return c.batches[string(batch)]
}

// Untouched lists the log's batches that still stand where they stood.
func (c Case) Untouched() []forge.Frame {
	return slices.DeleteFunc(forge.Walk(c.Log), func(f forge.Frame) bool { return !bytes.Equal(f.In(c.Log), f.In(c.Damaged)) })
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
