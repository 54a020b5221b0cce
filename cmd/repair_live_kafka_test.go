//go:build kafka

package cmd

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"kafsck/format/logdir"
	"kafsck/testdata/corpus"
	"kafsck/testdata/damage"
	"kafsck/testdata/forge"
	"kafsck/testdata/kafka"
)

// ledger is a topic that one idempotent producer fills, on a broker that runs as its own user where the test is root.
type ledger struct {
	broker   *kafka.Broker
	producer *kafka.Producer
	written  []int64
}

const ledgerPartition, brokerUser = "ledger-0", 4242

func (l *ledger) write(t *testing.T, first int64) {
	var records []kafka.Record
	for offset := first; offset < first+10; offset++ {
		records = append(records, kafka.Record{Timestamp: damage.TimeOf(offset), Value: fmt.Appendf(nil, "%-200d", offset)})
		l.written = append(l.written, offset)
	}
	if last := l.producer.Send(ledgerPartition, records...); last != first+9 {
		t.Fatalf("the records from %d went in up to offset %d", first, last)
	}
}

func (l *ledger) files(t *testing.T, pattern string) []string {
	paths, err := filepath.Glob(filepath.Join(l.broker.Dir, ledgerPartition, pattern))
	noError(t, err)
	return paths
}

func (l *ledger) lastBatch(t *testing.T) (path string, last forge.Frame) {
	path = slices.Max(l.files(t, "*.log"))
	log, err := os.ReadFile(path)
	noError(t, err)
	frames := forge.Walk(log)
	return path, frames[len(frames)-1]
}

// readBack reads from the start, from many offsets, and by every record's time.
func (l *ledger) readBack(t *testing.T) {
	client, fetches, times := l.broker.Client(), []kafka.Fetch{}, []int64{}
	for i, offset := range l.written {
		if times = append(times, damage.TimeOf(offset)); i%97 == 0 {
			fetches = append(fetches, kafka.Fetch{Partition: ledgerPartition, From: offset, Bytes: 4096})
		}
	}
	for i, got := range client.Read(fetches...) {
		if !got.Complete() || !slices.Equal(got.Offsets(), l.written[97*i:]) {
			t.Errorf("from offset %d: got %d records. %s", fetches[i].From, len(got.Records), got.Failure)
		}
	}
	if got, err := client.OffsetsForTimes(ledgerPartition, times...); err != nil || !slices.Equal(got, l.written) {
		t.Errorf("by time: got %v, %v", got, err)
	}
}

func TestRebuildAndRepairUnderARealBroker(t *testing.T) {
	options := kafka.Options{Settings: []string{"log.initial.task.delay.ms=100", "log.flush.offset.checkpoint.interval.ms=100"}}
	if os.Geteuid() == 0 {
		options.User = brokerUser
	}
	l := &ledger{broker: kafka.Start(t, options)}
	dir, client := l.broker.Dir, l.broker.Client()
	client.CreateTopic(kafka.Topic{Name: "ledger", Settings: []string{"internal.segment.bytes=50000", "segment.ms=946080000000"}})
	l.producer = client.Producer(kafka.ProducerOptions{Idempotent: true})
	for offset := int64(0); offset < 1000; offset += 10 {
		l.write(t, offset)
	}
	kafsck(t, "rebuild", "--all", dir).want(t, 3)
	kafsck(t, "repair", "--apply", dir).want(t, 3)
	kafsck(t, "repair", dir).want(t, 0, "Nothing needs repair")

	// Once the recovery point has passed them, the broker takes the closed segments' indexes as they are.
	l.awaitRecoveryPoint(t)
	l.broker.Kill()
	offsets, times := l.files(t, "*.index"), l.files(t, "*.timeindex")
	overwriteAt(t, offsets[0], 12, []byte{0, 0, 0x80, 1})
	noError(t, errors.Join(os.Remove(offsets[1]), os.Truncate(times[2], 0), os.Remove(times[3])))
	kafsck(t, "verify", dir).want(t, 1)
	kafsck(t, "rebuild", dir).want(t, 0)

	// A link leads to the partition, so that its real path shows no log directory.
	link, moved := filepath.Join(dir, ledgerPartition), filepath.Join(dir+"-elsewhere", ledgerPartition)
	noError(t, errors.Join(os.Mkdir(filepath.Dir(moved), 0o755), os.Rename(link, moved), os.Symlink(moved, link)))
	l.broker.Restart()
	l.readBack(t)
	kafsck(t, "rebuild", "--all", moved).want(t, 3, "is open for writing")

	l.write(t, 1000)
	l.broker.Stop()
	kafsck(t, "repair", "--apply", moved).want(t, 0)
	noError(t, errors.Join(os.Remove(link), os.Rename(moved, link), os.Remove(filepath.Dir(moved))))
	l.goOnAfterATailCut(t)
	for name, file := range corpus.Fingerprint(t, filepath.Join(dir, ledgerPartition)) {
		if options.User != 0 && file.UID != brokerUser {
			t.Errorf("%s belongs to user %d", name, file.UID)
		}
	}
}

func (l *ledger) awaitRecoveryPoint(t *testing.T) {
	active, _ := logdir.ParseName(filepath.Base(slices.Max(l.files(t, "*.log"))))
	if !kafka.Await(time.Minute, func() bool {
		points, _ := os.ReadFile(filepath.Join(l.broker.Dir, logdir.RecoveryPointFile)) // it may not be there yet
		return strings.Contains(string(points), fmt.Sprintln("ledger 0", active.Offset))
	}) {
		t.Fatal("the recovery point did not reach the active segment")
	}
}

// goOnAfterATailCut shows by the producer's epoch that the broker never refused its sequence number.
func (l *ledger) goOnAfterATailCut(t *testing.T) {
	path, lost := l.lastBatch(t)
	noError(t, os.Truncate(path, lost.Position+lost.Size/2))
	l.written = l.written[:len(l.written)-10]
	kafsck(t, "repair", "--apply", "--accept", "data-loss", l.broker.Dir).want(t, 0, "keep-offsets")
	for _, snapshot := range l.files(t, "*.snapshot") {
		noError(t, os.Remove(snapshot)) // so that the log alone must do, as on a follower
	}
	l.broker.Restart()
	l.write(t, lost.LastOffset+1)
	l.readBack(t)
	want := lost.Producer
	want.Sequence += lost.Count
	if _, next := l.lastBatch(t); next.Producer != want {
		t.Errorf("the producer went on as %+v, want %+v", next.Producer, want)
	}
}
