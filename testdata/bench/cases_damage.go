//go:build linux

package main

import (
	"bytes"
	"encoding/binary"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"kafsck/testdata/forge"
)

func (b *bench) mend() {
	b.cutHole()
	const replica = "replica"
	ours, theirs := b.need(big), filepath.Join(replica, big.name)
	copyFolder(theirs, ours)
	defer os.RemoveAll(replica)
	s := b.race(b.kafsck("verify", ours, theirs), b.kafsck("diff", ours, theirs))
	b.add(row{work: "`diff`, " + big.label, ours: s[1], beside: "`verify` of both", theirs: s[0], goal: within(1.2)})
}

// cutHole zeroes a thousandth of a segment, in its middle.
func (b *bench) cutHole() {
	const dir, folder, undo, copied = "holed", "holed/big-0", "holed.undo", "copied"
	source := logsOf(b.need(big))[0]
	hole := sizeOf(source) / 1024
	_, last := lastEntry(source)
	tidy := func() {
		for _, path := range []string{dir, undo, copied} {
			check(os.RemoveAll(path))
		}
		unix.Sync()
	}
	defer tidy()
	damage := func() {
		tidy()
		copyFolder(folder, big.name)
		logDirectory(dir, "big", 1, last+1)
		write(dir+"/.kafka_cleanshutdown", `{"version":0,"brokerEpoch":1}`)
		file := must(os.OpenFile(logsOf(folder)[0], os.O_WRONLY, 0))
		must(file.WriteAt(make([]byte, hole), sizeOf(source)/2))
		check(file.Close())
		unix.Sync()
	}
	repair := b.kafsck("repair", "--apply", "--accept", "data-loss", "--backup", undo, dir).after(damage)
	repair.run(nil)
	lost := sizeOf(source) - sizeOf(logsOf(folder)...)
	if lost > hole+32*kib {
		failf("%v cut %d bytes for a hole of %d", repair, lost, hole)
	}
	saved, replaced := sizeOf(undo), lost+sizeOf(indexesOf(big.name)...)+sizeOf(indexesOf(folder)...)
	if saved*10 > replaced*11+10*kib {
		failf("%v wrote an undo file of %d bytes for %d that it replaced", repair, saved, replaced)
	}
	b.kafsck("verify", dir).run(nil)
	b.kafka("recover", folder).says("cut 0 bytes")

	s := b.race(job{args: []string{"sh", "-c", `cp "$0" "$1" && sync "$1"`, logsOf(folder)[0], copied}}.after(damage), repair)
	b.add(row{work: "`repair --apply`, a 1 MiB hole in 1 GiB", ours: s[1], beside: "`cp` and `sync`", theirs: s[0], goal: within(1.5)})
}

// badLog is a segment, and what verify must say of it.
type badLog struct {
	content []byte
	verdict string
	exit    int
}

func (b *bench) badLogs() []badLog {
	plain := func(offset int64) []byte {
		return forge.Batch{Offset: offset, Timestamp: 1000, Records: forge.Values("value")}.Bytes()
	}
	claiming := func(length uint32, batch []byte) []byte {
		binary.BigEndian.PutUint32(batch[8:], length)
		return batch
	}
	size := int(16 * mib * b.scale)
	var lengths, nested, bombs []byte
	for offset := int64(0); len(lengths) < size; offset += 2 {
		lengths = append(append(lengths, claiming(math.MaxInt32, plain(offset))...), plain(offset+1)...)
	}
	for offset := int64(0); len(nested) < size; offset += 2 {
		outer := forge.Batch{Offset: offset, Timestamp: 1000, Records: []forge.Record{{Value: slices.Concat(plain(offset), plain(offset+1))}}}
		nested = append(append(nested, claiming(60, outer.Bytes())...), plain(offset+1)...)
	}
	for i, codec := range forge.Codecs[1:] {
		bombs = append(bombs, forge.Batch{Offset: int64(i), Timestamp: 1000, Codec: codec, Records: []forge.Record{{Value: make([]byte, 512*mib)}}}.Bytes()...)
	}
	headers := slices.Concat(plain(0), bytes.Repeat(claiming(uint32(size/2), plain(1))[:headerSize], size/headerSize), plain(2))
	flipped := head(logsOf(b.need(tiny))[0], int64(4*size))
	for at, bad := 0, false; at < len(flipped); at, bad = at+batchSize(flipped[at:]), !bad {
		if bad {
			flipped[at+headerSize+20] ^= 0x55
		}
	}
	return []badLog{
		{lengths, "bad-length", 1},      // 16 MiB in which every second length claims 2 GiB
		{bombs, "--max-batch-bytes", 2}, // A bomb of 512 MiB in each codec
		{headers, "garbage", 1},         // 16 MiB of header-like bytes
		{flipped, "bad-crc", 1},         // 64 MiB in which every second CRC is bad
		{nested, "bad-length", 1},       // 16 MiB of damaged batches whose values hold batches
	}
}

func (b *bench) badInput() {
	const folder = "bad-0"
	defer os.RemoveAll(folder)
	check(os.MkdirAll(folder, 0o755))
	var samples []sample
	for _, bad := range b.badLogs() {
		for suffix, content := range map[string][]byte{".log": bad.content, ".index": nil, ".timeindex": nil} {
			write(folder+"/00000000000000000000"+suffix, string(content))
		}
		samples = append(samples, b.race(
			b.kafsck("verify", "--deep", "--format", "json", folder).exiting(bad.exit).says(bad.verdict),
			b.kafsck("dump-log", "--print-data-log", folder).exiting(bad.exit))...)
	}
	b.add(row{work: "Bad input, the worst of five kinds", ours: worstOf(samples), goal: under(10 * time.Second), memory: 400 * mib})
}
