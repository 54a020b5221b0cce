//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

var half = workload{"half-0", "512 MiB", "none", 120, 512, 1}

func (b *bench) write() {
	b.tornTail()
	b.manyTornTails()
	b.trimPlan()
	b.copyTo()
}

func removeAll(paths ...string) {
	for _, path := range paths {
		check(os.RemoveAll(path))
	}
	unix.Sync()
}

// tear cuts into the last batch of a log, and leaves its indexes preallocated, as a crash does.
func tear(log string, bytes int64) {
	check(os.Truncate(log, sizeOf(log)-bytes))
	for _, index := range indexesOf(filepath.Dir(log)) {
		check(os.Truncate(index, 10*mib/24*24))
	}
}

// tornTail gets its damage back by an undo, which spares a copy for each run.
func (b *bench) tornTail() {
	const dir, folder, undo = "torn", "torn/half-0", "torn.undo"
	removeAll(dir, undo)
	defer removeAll(dir, undo)
	copyFolder(folder, b.need(half))
	logDirectory(dir, "half", 1, 0)
	log := logsOf(folder)[0]
	tear(log, 2*kib)
	torn := sizeOf(log)
	restore := b.undoer(undo)

	repair := b.kafsck("repair", "--apply", "--backup", undo, dir).after(restore)
	if repair.run(nil); sizeOf(log) >= torn || sizeOf(log) < torn-16*kib {
		failf("%v left %d bytes of %d", repair, sizeOf(log), torn)
	}
	b.kafka("recover", linkedCopy("recovered", folder)).says("cut 0 bytes")
	removeAll("recovered")
	s := b.race(b.kafsck("verify", dir).exiting(1).after(restore), repair)
	b.add(row{work: "`repair --apply`, a torn tail in 512 MiB", ours: s[1], beside: "`verify`", theirs: s[0], goal: within(3)})
}

// linkedCopy is for Kafka's recovery, which writes indexes and a snapshot beside the log.
func linkedCopy(parent, folder string) string {
	copied := filepath.Join(parent, filepath.Base(folder))
	check(os.MkdirAll(copied, 0o755))
	for _, log := range logsOf(folder) {
		check(os.Link(log, filepath.Join(copied, filepath.Base(log))))
	}
	return copied
}

// undoer takes the last repair back, if there has been one.
func (b *bench) undoer(undo string) func() {
	return func() {
		if _, err := os.Stat(undo); err == nil {
			b.kafsck("undo", undo).run(nil)
			removeAll(undo)
		}
	}
}

func (b *bench) manyTornTails() {
	const dir, undo = "torn-many", "torn-many.undo"
	removeAll(dir, undo)
	defer removeAll(dir, undo)
	model, partitions := b.need(small), b.scaled(500)
	for number := range partitions {
		folder := fmt.Sprintf("%s/small-%d", dir, number)
		copyFolder(folder, model)
		tear(logsOf(folder)[0], 100)
	}
	logDirectory(dir, "small", partitions, 0)
	repair := b.kafsck("repair", "--apply", "--backup", undo, dir).after(b.undoer(undo))
	repair.run(nil)
	b.kafsck("verify", dir).run(nil)
	b.add(row{work: "`repair --apply`, torn tails in 500 partitions", ours: b.race(repair)[0], goal: under(time.Second), memory: 64 * mib})
}

// trimPlan asks for more space than there is, so that it must weigh and take every partition's older segment.
func (b *bench) trimPlan() {
	const dir = "full"
	model, partitions := b.need(workload{"pair-0", "20 KiB in 2 segments", "none", 10, 0.01, 2}), b.scaled(4000)
	once(dir, func() {
		for number := range partitions {
			copyFolder(fmt.Sprintf("%s/pair-%d", dir, number), model)
		}
		_, last := lastEntry(logsOf(model)[1])
		logDirectory(dir, "pair", partitions, last+1)
		write(dir+"/.kafka_cleanshutdown", `{"version":0,"brokerEpoch":1}`)
	})
	trim := b.kafsck("trim", "--free", "100%", "--topic", "pair", dir).exiting(1).says("would be deleted")
	s := b.race(b.kafsck("verify", dir), trim)
	b.add(row{work: "`trim`, a plan for 4,000 partitions", ours: s[1], beside: "`verify`", theirs: s[0], goal: within(1)})
}

func (b *bench) copyTo() {
	const dir, folder, copied = "dying", "dying/tenth-0", "rescued"
	removeAll(dir, copied)
	defer removeAll(dir, copied)
	copyFolder(folder, b.need(tenth))
	logs := logsOf(folder)
	_, last := lastEntry(logs[len(logs)-1])
	logDirectory(dir, "tenth", 1, last+1)
	write(dir+"/.kafka_cleanshutdown", `{"version":0,"brokerEpoch":1}`)
	tidy := func() { removeAll(copied) }

	ours := b.kafsck("repair", "--apply", "--copy-to", copied, dir).after(tidy)
	ours.run(nil)
	job{args: []string{"diff", "-r", "-x", ".lock", dir, copied}}.run(nil)
	s := b.race(job{args: []string{"sh", "-c", `cp -a --reflink=never "$0" "$1" && sync -f "$1"`, dir, copied}}.after(tidy), ours)
	b.add(row{work: "`repair --copy-to`, " + tenth.label, ours: s[1], beside: "`cp -a` and `sync`", theirs: s[0], goal: within(1.5), memory: 64 * mib})
}
