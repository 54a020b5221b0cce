//go:build linux

package main

import (
	"encoding/binary"
	"fmt"
	"os"
	"regexp"
	"strings"
	"time"

	"kafsck/dump"
	"kafsck/testdata/forge"
)

const kafkaGrep = "Kafka's dump tool and `grep`"

var traceField = regexp.MustCompile(`"trace":"(\w+)"`)

func (b *bench) search() {
	b.searchSegment(big, 1.5, true, "verify")
	b.searchSegment(tiny, 1.5, false, "verify")
	for _, codec := range []string{"gzip", "snappy", "lz4", "zstd"} {
		b.searchSegment(compressed(codec), 1, codec == "zstd", "verify", "--deep")
	}
}

// searchSegment looks for the random trace id of one record in the middle.
func (b *bench) searchSegment(w workload, limit float64, besideKafka bool, verify ...string) {
	folder := b.need(w)
	middle, _ := middleOf(folder)
	offset := fmt.Sprint(middle)
	trace := traceField.FindStringSubmatch(b.kafsck("dump-log", folder, "--from-offset", offset, "--to-offset", offset).output())[1]
	search := b.kafsck("dump-log", folder, "--value-contains", trace).says("| offset: " + offset + " ")
	work := "`dump-log --value-contains`, " + w.label

	s := b.race(b.kafsck(append(verify, folder)...), search)
	b.add(row{work: work, ours: s[1], beside: "`" + strings.Join(verify, " ") + "`", theirs: s[0], goal: within(limit)})
	if besideKafka { // grep fails the job if it finds nothing
		piped := job{args: []string{"sh", "-c", `"$0" dump --print-data-log --files "$1" | grep -F "$2"`, b.tool("kafka"), logsOf(folder)[0], trace}}
		b.add(row{work: work, ours: s[1], beside: kafkaGrep, theirs: b.race(piped)[0], goal: fasterBy(25)})
	}
}

func (b *bench) groups() {
	const partitionsEach = 100
	count := b.scaled(2000)
	dir := committedOffsets(count, partitionsEach)
	for _, format := range []string{"text", "json", "csv"} {
		list := b.kafsck("groups", dir, "--format", format)
		if got := list.digest().Lines; got/partitionsEach != count { // a table also has its heading
			failf("%v printed %d rows", list, got)
		}
		b.add(row{work: "`groups --format " + format + "`, 200,000 rows", ours: b.race(list)[0], goal: under(2 * time.Second), memory: 100 * mib})
	}
}

// committedOffsets makes a __consumer_offsets in which each group has committed three times for each of its partitions.
func committedOffsets(groups, partitionsEach int) (dir string) {
	placement := dump.GroupPlacement{Partitions: 50}
	once("commits", func() {
		logs, ends := make([][]byte, placement.Partitions), make([]int64, placement.Partitions)
		for i := range 3 * groups {
			group := fmt.Sprint("order-fulfilment-service-", i%groups)
			home := placement.PartitionOf(group)
			commits := forge.Batch{Offset: ends[home]}
			for partition := range partitionsEach {
				commits.Records = append(commits.Records, offsetCommit(group, fmt.Sprint("customer-events-", i%groups%500), partition, i))
			}
			logs[home], ends[home] = append(logs[home], commits.Bytes()...), commits.NextOffset()
		}
		for number, log := range logs {
			folder := fmt.Sprintf("commits/%s-%d", dump.OffsetsTopic, number)
			check(os.MkdirAll(folder, 0o755))
			write(folder+"/00000000000000000000.log", string(log))
		}
	})
	return "commits"
}

// offsetCommit has key version 1 and value version 3.
func offsetCommit(group, topic string, partition, offset int) forge.Record {
	be := binary.BigEndian
	key := append(be.AppendUint16([]byte{0, 1}, uint16(len(group))), group...)
	key = append(be.AppendUint16(key, uint16(len(topic))), topic...)
	value := append(be.AppendUint64([]byte{0, 3}, uint64(offset)), make([]byte, 4+2)...) // leader epoch 0, no metadata
	return forge.Record{Key: be.AppendUint32(key, uint32(partition)), Value: be.AppendUint64(value, 1_760_000_000_000)}
}
