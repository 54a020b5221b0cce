//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"kafsck/testdata/forge"
)

// verifyGrowth tries inputs on which time or memory could grow faster than the work.
func (b *bench) verifyGrowth() {
	verifyOpen := func(count int) job {
		count = b.scaled(count)
		return b.kafsck("verify", "--format", "json", openTransactions(count)).says(fmt.Sprintf(`"errors":0,"warnings":0,"notes":%d,`, count))
	}
	s := b.race(verifyOpen(10_000), verifyOpen(100_000))
	b.add(row{work: "`verify`, 100,000 open transactions", ours: s[1], beside: "a tenth as many", theirs: s[0], goal: within(15), memory: 200 * mib})

	var padded []sample
	for _, name := range []string{"recovery-point-offset-checkpoint", "small-0/leader-epoch-checkpoint", "small-0/00000000000000000000.snapshot"} {
		const dir = "padded"
		logDirectory(dir, "small", 1, 0)
		write(dir+"/small-0/00000000000000000000.snapshot", "\x00\x01")
		check(os.Truncate(dir+"/"+name, int64(b.scaled(250*mib))))
		padded = append(padded, b.race(b.kafsck("verify", dir).exiting(1).says(filepath.Base(name)))[0])
		check(os.RemoveAll(dir))
	}
	b.add(row{work: "`verify`, a state file padded to 250 MiB", ours: worstOf(padded), goal: under(5 * time.Second), memory: 100 * mib})
}

// openTransactions makes a partition in which as many others commit while that many stay open.
func openTransactions(count int) (folder string) {
	folder = fmt.Sprint("open", count, "-0")
	once(folder, func() {
		var log []byte
		for offset := range int64(2 * count) {
			log = append(log, forge.Batch{Offset: offset, Timestamp: -1, Producer: &forge.Producer{ID: offset}, Transactional: true, Records: forge.Values("value")}.Bytes()...)
		}
		for i := range int64(count) {
			log = append(log, forge.Marker(int64(2*count)+i, -1, forge.Producer{ID: 2 * i}, true).Bytes()...)
		}
		check(os.Mkdir(folder, 0o755))
		write(folder+"/00000000000000000000.log", string(log))
		write(folder+"/00000000000000000000.index", "")
	})
	return folder
}
