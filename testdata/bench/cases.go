//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

const (
	theFloor     = "the floor"
	kafkaRecover = "Kafka's recovery"
	kafkaDump    = "Kafka's dump tool"
)

func floorOf(folder string) job { return helper(append([]string{"floor"}, logsOf(folder)...)...) }

func (b *bench) scan() {
	b.scanSegment(big, 1.25)
	b.scanSegment(tiny, 1.25)
	b.cold()
}

// scanSegment has rebuild work on a second link to the log, so that Kafka's indexes stay to compare with.
func (b *bench) scanSegment(w workload, limit float64) {
	const bare = "unindexed-0"
	folder := b.need(w)
	path := logsOf(folder)[0]
	rebuild := b.kafsck("rebuild", "--all", bare).after(func() {
		check(os.RemoveAll(bare))
		check(os.Mkdir(bare, 0o755))
		check(os.Link(path, filepath.Join(bare, filepath.Base(path))))
		unix.Sync()
	})
	s := b.race(floorOf(folder), b.kafka("recover", folder), b.kafsck("verify", folder), rebuild)
	sameIndexes(bare, folder)
	for i, command := range []string{"`verify`, ", "`rebuild --all`, "} {
		b.add(row{work: command + w.label, ours: s[2+i], beside: theFloor, theirs: s[0], goal: within(limit)})
		b.add(row{work: command + w.label, ours: s[2+i], beside: kafkaRecover, theirs: s[1], goal: fasterBy(5)})
	}
}

func (b *bench) dump() {
	b.dumpSegment(tiny, 30)
	b.dumpSegment(big, 25, "--print-data-log")
	b.dumpSegment(compressed("zstd"), 18, "--print-data-log")
}

func (b *bench) dumpSegment(w workload, factor float64, flags ...string) {
	command := "dump-log"
	for _, flag := range flags {
		command += " " + flag
	}
	flags = append(flags, "--files", logsOf(b.need(w))[0])
	kafka, text := b.kafka(append([]string{"dump"}, flags...)...), b.kafsck(append([]string{"dump-log"}, flags...)...)

	want := b.kafkaDigest(w.name+" "+command, kafka)
	if got := text.digest(); got != want {
		failf("%v printed %+v, but Kafka's tool %+v", text, got, want)
	}
	s := b.race(kafka, text)
	b.add(row{work: fmt.Sprintf("`%s`, %s", command, w.label), ours: s[1], beside: kafkaDump, theirs: s[0], goal: fasterBy(factor)})
}

// middleOf returns an offset and a time halfway through a workload.
func middleOf(folder string) (offset, timestamp int64) {
	const firstTimestamp = 1_760_000_000_000 // as in MakeSegments.java
	logs := logsOf(folder)
	timestamp, offset = lastEntry(logs[len(logs)-1])
	return offset / 2, (firstTimestamp + timestamp) / 2
}

func (b *bench) cold() {
	folder := b.need(tenth)
	evict := func() {
		for _, path := range filesOf(folder, "*") {
			file := must(os.Open(path))
			check(unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED))
			check(file.Close())
		}
	}
	s := b.race(helper(append([]string{"read"}, logsOf(folder)...)...).after(evict), b.kafsck("verify", folder).after(evict))
	b.add(row{work: "`verify`, 1 GiB not in the page cache", ours: s[1], beside: "a sequential read", theirs: s[0], goal: within(1.25)})
}

// linear is the most that ten times the work may cost, with a tenth for noise.
const linear = 11

func (b *bench) size() {
	verifyKilled := func(partitions int) job {
		dir, batches := b.killedBroker(b.scaled(partitions))
		return b.kafsck("verify", "--format", "json", dir).says(fmt.Sprintf(`"batches":%d,`, batches))
	}
	s := b.race(verifyKilled(4000), verifyKilled(40000))
	b.add(row{work: "`verify`, a killed broker's 4,000 partitions", ours: s[0], goal: under(2 * time.Second), memory: 100 * mib})
	b.add(row{work: "`verify`, 40,000 partitions", ours: s[1], beside: "a tenth as many", theirs: s[0], goal: within(linear), memory: 100 * mib})
	b.verifyGrowth()

	b.planGrowth()
}
