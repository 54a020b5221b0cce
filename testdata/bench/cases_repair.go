//go:build linux

package main

import (
	"fmt"
	"os"
)

// planGrowth plans the repair of a broker that lost power while it wrote to every partition.
func (b *bench) planGrowth() {
	plan := func(partitions int) job {
		partitions = b.scaled(partitions)
		return b.kafsck("repair", b.tornBroker(partitions)).exiting(1).says("No damage would be left")
	}
	s := b.race(plan(400), plan(4000))
	b.add(row{work: "`repair`, a plan for 4,000 torn partitions", ours: s[1], beside: "a tenth as many", theirs: s[0], goal: within(15), memory: 150 * mib})
}

func (b *bench) tornBroker(partitions int) string {
	model, dir := b.need(small), fmt.Sprint("power-cut", partitions)
	once(dir, func() {
		for number := range partitions {
			copyFolder(fmt.Sprintf("%s/small-%d", dir, number), model)
		}
		logDirectory(dir, "small", partitions, 0)
		for pattern, size := range map[string]int64{"*.log": sizeOf(logsOf(model)[0]) - 50, "*.index": 10 * mib, "*.timeindex": 10 * mib / 12 * 12} {
			for _, path := range filesOf(dir, "*/"+pattern) {
				check(os.Truncate(path, size))
			}
		}
	})
	return dir
}
