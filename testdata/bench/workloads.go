//go:build linux

package main

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"kafsck/testdata/forge"
)

const (
	kib = 1 << 10
	mib = 1 << 20
)

// workload is a partition of JSON events that Kafka's builder writes and Kafka's recovery indexes.
type workload struct {
	name, label, codec string
	perBatch           int
	segmentMiB         float64
	segments           int
}

var (
	big   = workload{"big-0", "16 KB batches", "none", 120, 1024, 1}
	tiny  = workload{"tiny-0", "191-byte batches", "none", 1, 1024, 1}
	tenth = workload{"tenth-0", "1 GiB in 10 segments", "none", 120, 102.4, 10}
	small = workload{"small-0", "20 KiB", "none", 10, 0.02, 1}
)

func compressed(codec string) workload { return workload{codec + "-0", codec, codec, 120, 256, 1} }

// once makes a file or a folder, unless an earlier run has finished doing so.
func once(path string, create func()) {
	if _, err := os.Stat(path + ".done"); err != nil {
		log.Println("making", path)
		check(os.RemoveAll(path))
		create()
		write(path+".done", "")
	}
}

func write(path, content string) { check(os.WriteFile(path, []byte(content), 0o644)) }

// scaled is a number of files.
func (b *bench) scaled(count int) int { return max(int(float64(count)*b.scale), 2) }

// need makes the workload, brings it into the page cache, and returns its folder.
func (b *bench) need(w workload) string {
	switch {
	case w.segmentMiB >= 1:
		w.segmentMiB *= b.scale
	case w.segments > 1:
		w.segments = b.scaled(w.segments)
	}
	once(w.name, func() {
		b.kafka("run", b.tool("MakeSegments.java"), w.name, w.codec, fmt.Sprint(w.perBatch), fmt.Sprint(w.segmentMiB), fmt.Sprint(w.segments)).run(nil)
		b.kafka("recover", w.name).run(nil)
	})
	readThrough(filesOf(w.name, "*"))
	return w.name
}

func filesOf(folder, pattern string) []string {
	return must(filepath.Glob(filepath.Join(folder, pattern)))
}

func logsOf(folder string) []string { return filesOf(folder, "*.log") }

func indexesOf(folder string) []string { return filesOf(folder, "*index") }

func sizeOf(paths ...string) (size int64) {
	for _, path := range paths {
		size += must(os.Stat(path)).Size()
	}
	return size
}

func copyFolder(to, from string) {
	check(os.RemoveAll(to))
	check(os.CopyFS(to, os.DirFS(from)))
}

// sameIndexes fails unless two folders hold the same indexes, byte for byte.
func sameIndexes(ours, kafkas string) {
	read := func(folder string) map[string]string {
		content := map[string]string{}
		for _, path := range indexesOf(folder) {
			content[filepath.Base(path)] = string(must(os.ReadFile(path)))
		}
		return content
	}
	if want := read(kafkas); len(want) == 0 || !maps.Equal(read(ours), want) {
		failf("the indexes in %s differ from Kafka's in %s", ours, kafkas)
	}
}

// kafkaDigest is of a dump by Kafka's tool. It is taken apart from the timed
// run, since a pipe would slow Kafka down.
func (b *bench) kafkaDigest(name string, dump job) (d digest) {
	once(name, func() { write(name, string(must(json.Marshal(dump.digest())))) })
	check(json.Unmarshal(must(os.ReadFile(name)), &d))
	return d
}

// lastEntry returns the time and the offset that end the .timeindex of a log.
func lastEntry(logPath string) (timestamp, offset int64) {
	stem := strings.TrimSuffix(logPath, ".log")
	must(fmt.Sscanf(filepath.Base(stem), "%d", &offset))
	entries := must(os.ReadFile(stem + ".timeindex"))
	entry := entries[len(entries)-12:]
	return int64(binary.BigEndian.Uint64(entry)), offset + int64(binary.BigEndian.Uint32(entry[8:]))
}

// logDirectory writes a broker's own files, for partitions that all end at one offset.
func logDirectory(dir, topic string, partitions int, recovered int64) {
	checkpoint := fmt.Appendf(nil, "0\n%d\n", partitions)
	for number := range partitions {
		checkpoint = fmt.Appendf(checkpoint, "%s %d %d\n", topic, number, recovered)
		folder := fmt.Sprintf("%s/%s-%d/", dir, topic, number)
		check(os.MkdirAll(folder, 0o755))
		write(folder+"leader-epoch-checkpoint", "0\n1\n0 0\n")
		write(folder+"partition.metadata", "version: 0\ntopic_id: YmVuY2htYXJrLXRvcGljMQ")
	}
	for name, content := range map[string]string{
		"meta.properties": "version=1\nnode.id=1\ncluster.id=c2FtcGxlLWNsdXN0ZXItMQ\n", ".lock": "",
		"recovery-point-offset-checkpoint": string(checkpoint), "replication-offset-checkpoint": string(checkpoint),
		"log-start-offset-checkpoint": "0\n0\n", "cleaner-offset-checkpoint": "",
	} {
		write(filepath.Join(dir, name), content)
	}
}

// killedBroker makes a directory of small partitions whose indexes are still
// preallocated. It returns the number of batches too.
func (b *bench) killedBroker(partitions int) (dir string, batches int) {
	model := b.need(small)
	dir = fmt.Sprint("killed", partitions)
	once(dir, func() {
		logDirectory(dir, "small", partitions, 0)
		for _, source := range filesOf(model, "0*") {
			content := string(must(os.ReadFile(source)))
			size := map[string]int64{".log": int64(len(content)), ".index": 10 * mib, ".timeindex": 10 * mib / 12 * 12}[filepath.Ext(source)]
			for number := range partitions {
				path := fmt.Sprintf("%s/small-%d/%s", dir, number, filepath.Base(source))
				write(path, content)
				check(os.Truncate(path, size))
			}
		}
	})
	return dir, partitions * len(forge.Walk(must(os.ReadFile(logsOf(model)[0]))))
}

// head returns the whole batches within the first bytes of a log.
func head(path string, size int64) []byte {
	file := must(os.Open(path))
	defer file.Close()
	data, end := must(io.ReadAll(io.LimitReader(file, size))), 0
	for end+headerSize <= len(data) && end+batchSize(data[end:]) <= len(data) {
		end += batchSize(data[end:])
	}
	return data[:end]
}
