//go:build kafka

package verify_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"kafsck/testdata/damage"
	"kafsck/testdata/kafka"
	"kafsck/verify"
)

var (
	record      = flag.Bool("record", false, "write what Kafka does to testdata/observed-*.jsonl")
	onlyRelease = flag.String("release", "", "try only this Kafka: 4.4 or 3.9")
)

// full is set for the whole matrices, which take many minutes.
var full = os.Getenv("KAFSCK_FULL") == "1"

var jars = map[damage.Release]kafka.Release{damage.V44: kafka.V44, damage.V39: kafka.V39}

// eachRelease runs a test on 4.4, and in the full matrix on 3.9 too.
func eachRelease(t *testing.T, test func(*testing.T, damage.Release)) {
	t.Parallel()
	for _, release := range releases {
		if string(release) == *onlyRelease || *onlyRelease == "" && (full || release == damage.V44) {
			t.Run(string(release), func(t *testing.T) { test(t, release) })
		}
	}
}

func onlyInFull(t *testing.T) {
	if t.Parallel(); !full {
		t.Skip("needs KAFSCK_FULL=1")
	}
}

// trial is one kind of damage after one kind of stop.
type trial struct {
	kind damage.Kind
	stop damage.Stop
	// watched is the damaged partition, or for the metadata log one that it describes.
	watched   *damage.Partition
	target    *damage.Partition
	uncovered int            // the metadata log's good batches after its snapshot
	good      []damage.Batch // before the start
	seen      observation
}

func TestForecastAgainstKafka(t *testing.T) {
	var recording sync.Mutex
	eachRelease(t, func(t *testing.T, release damage.Release) {
		starts, misses := planStarts(), expectedMisses(t, release)
		for _, name := range slices.Sorted(maps.Keys(starts)) {
			t.Run(strings.ReplaceAll(name, ",", ""), func(t *testing.T) { // a comma would end up in log.dirs
				t.Parallel()
				observe(t, release, starts[name])
				for _, tr := range starts[name] {
					checkAgainstKafka(t, tr.kind, run(t, verify.Options{Deep: true}, tr.kind.MakeFor(t, release, tr.stop).Dir), tr.seen, misses)
				}
				if *record {
					recording.Lock()
					defer recording.Unlock()
					save(t, release, starts[name])
				}
			})
		}
	})
}

// planStarts puts every trial that can share a broker on one of two. Of those that need their
// own, only the full matrix has all; otherwise the first for each code stands for the rest,
// and TestEveryKindOfDamage holds the others to what was recorded.
func planStarts() map[string][]*trial {
	starts, tried := map[string][]*trial{}, map[string]bool{}
	for _, kind := range damage.Kinds {
		for _, stop := range kind.Stops() {
			name := "shared, " + min(stop, damage.Crashed).String()
			if kind.Alone || strings.HasPrefix(kind.Topic, "__") || kind.Outcomes[stop] == "refuses-start" {
				if stop == damage.Unflushed && kind.Outcomes[stop] == kind.Outcomes[damage.Crashed] || !full && tried[kind.Code] {
					continue
				}
				name, tried[kind.Code] = trialName(kind, stop), true
			}
			starts[name] = append(starts[name], &trial{kind: kind, stop: stop})
		}
	}
	return starts
}

func save(t *testing.T, release damage.Release, trials []*trial) {
	all := recorded(t, release)
	for _, tr := range trials {
		all[tr.seen.Trial] = tr.seen
	}
	var out bytes.Buffer
	for _, name := range slices.Sorted(maps.Keys(all)) {
		check(t, json.NewEncoder(&out).Encode(all[name]))
	}
	write(t, observedFile(release), out.Bytes())
}

// observe starts one broker on all the trials' damage.
func observe(t *testing.T, release damage.Release, trials []*trial) {
	broker, started := kafka.TryStart(t, kafka.Options{Release: jars[release], Dir: prepare(t, release, trials), Settings: []string{
		"log.initial.task.delay.ms=0", "log.retention.check.interval.ms=500",
	}})
	if started {
		awaitConsequences(t, release, broker, trials)
	}
	if !broker.Alive() {
		if len(trials) > 1 {
			t.Fatalf("the shared broker died:\n%s", broker.Complaints())
		}
		t.Log(broker.Complaints())
		trials[0].seen.Outcome = "refuses-start"
		return
	}
	defer broker.Kill()
	client := broker.Client()
	producer := client.Producer(kafka.ProducerOptions{Settings: []string{"retries=0"}})
	for some := range slices.Chunk(trials, 24) {
		var fetches []kafka.Fetch
		for _, tr := range some {
			// The second consumer makes the broker look up every batch in the index.
			fetches = append(fetches, kafka.Fetch{Partition: tr.watched.Name}, kafka.Fetch{Partition: tr.watched.Name, Bytes: 1, Committed: true, Unchecked: true})
		}
		readings := client.Read(fetches...)
		for i, tr := range some {
			var detail string
			tr.seen.Outcome, detail = tr.judge(client, producer, readings[2*i], readings[2*i+1])
			t.Logf("%s: %s: %.300s", tr.seen.Trial, tr.seen.Outcome, detail)
		}
	}
}

// awaitConsequences waits for what a broker does only after it has started, where the
// recorded trial saw it die or lose records. Otherwise it allows a round of retention.
func awaitConsequences(t *testing.T, release damage.Release, broker *kafka.Broker, trials []*trial) {
	time.Sleep(time.Second)
	earlier := recorded(t, damage.V44) // for a trial that this release has not had yet
	maps.Copy(earlier, recorded(t, release))
	for _, tr := range trials {
		switch seen := earlier[tr.seen.Trial]; {
		case seen.Outcome == "refuses-start":
			kafka.Await(time.Minute, func() bool { return !broker.Alive() })
		case seen.LostRecords > 0 && tr.kind.Code == string(verify.TimeIndexUnsound):
			kafka.Await(time.Minute, func() bool { return len(tr.watched.Intact(".log")) <= len(tr.good)-int(seen.LostRecords/10) })
		}
	}
}

func prepare(t *testing.T, release damage.Release, trials []*trial) (dir string) {
	dir = release.Healthy(t, trials[0].stop)
	for _, tr := range trials {
		tr.seen.Trial, tr.target = trialName(tr.kind, tr.stop), damage.Add(t, dir, tr.kind.Topic, tr.stop)
		if tr.watched = tr.target; tr.kind.Topic == "__cluster_metadata" {
			tr.watched = damage.Add(t, dir, damage.Orders, tr.stop)
		}
	}
	for _, tr := range trials {
		tr.kind.Apply(tr.target)
		tr.good, tr.uncovered = tr.watched.Intact(".log", ".swap"), tr.uncoveredMetadata()
	}
	return dir
}

// judge returns the worst that happened to the partition, and how it showed.
func (tr *trial) judge(client *kafka.Client, producer *kafka.Producer, plain, picky kafka.Reading) (outcome, detail string) {
	if tr.countLoss(plain); tr.seen.LostRecords > 0 {
		return "loses-data", fmt.Sprintf("%+v", tr.seen)
	}
	if left := tr.uncoveredMetadata(); left < tr.uncovered {
		return "loses-data", fmt.Sprintf("%d of %d metadata batches are left", left, tr.uncovered)
	}
	if tr.kind.Topic == "__consumer_offsets" {
		return judgeGroups(client)
	}
	wrong := tr.wrongIn(plain, false) + tr.wrongIn(picky, true)
	readable := plain.Complete() && picky.Complete()
	if wrong == "" && readable {
		wrong = tr.wrongByTime(client, plain)
	}
	written, err := tr.produce(producer)
	switch {
	case err != nil:
		return "stops-producers", err.Error()
	case wrong != "":
		return "serves-wrong", wrong
	case !readable:
		return "blocks-readers", fmt.Sprint(plain.Position, " ", plain.Failure, "; ", picky.Position, " ", picky.Failure)
	}
	if again := client.Read(kafka.Fetch{Partition: tr.watched.Name, From: plain.End})[0]; !again.Complete() || len(again.Records) != written {
		return "blocks-readers", "new records: " + again.Failure
	}
	return "harmless", ""
}

func (tr *trial) uncoveredMetadata() int {
	if tr.target == tr.watched {
		return 0
	}
	return len(slices.DeleteFunc(tr.target.Intact(".log"), func(b damage.Batch) bool { return b.BaseOffset < tr.target.Start }))
}

func (tr *trial) countLoss(r kafka.Reading) {
	kept := map[int64]bool{}
	for _, b := range tr.watched.Intact(".log") {
		kept[b.BaseOffset] = b.BaseOffset < r.End
	}
	tr.seen.End = r.End
	for _, b := range slices.Backward(tr.good) {
		if !kept[b.BaseOffset] {
			tr.seen.LostFrom, tr.seen.LostBytes = b.BaseOffset, tr.seen.LostBytes+b.Size
			if !b.Control {
				tr.seen.LostRecords += int64(b.Count)
			}
		}
	}
}

// wrongIn finds a record that the consumer passed over without a word, or should not have got.
func (tr *trial) wrongIn(r kafka.Reading, committed bool) string {
	batches := tr.watched.Batches
	if tr.watched.Bad == nil {
		batches = tr.good // batches that are gone without a trace cannot be served
	}
	due := map[int64]bool{}
	for _, b := range batches {
		for offset := max(b.BaseOffset, tr.watched.Start); offset <= b.LastOffset && offset < r.Position; offset++ {
			if !b.Control && (!committed || !b.Aborted) {
				due[offset] = true
			}
		}
	}
	for _, got := range r.Records {
		asWritten := slices.Contains([]string{"order", "payment", "aborted"}, strings.TrimRight(strings.TrimPrefix(string(got.Value), fmt.Sprint(got.Offset, " ")), " "))
		if !due[got.Offset] || !asWritten && r.Complete() {
			return fmt.Sprintf("got %.20q at offset %d. ", got.Value, got.Offset)
		}
		delete(due, got.Offset)
	}
	if len(due) > 0 {
		return fmt.Sprintf("skipped %d records from offset %d. ", len(due), slices.Min(slices.Collect(maps.Keys(due))))
	}
	return ""
}

func (tr *trial) wrongByTime(client *kafka.Client, r kafka.Reading) string {
	if tr.kind.Topic == damage.Payments {
		return "" // its markers carry the broker's time
	}
	for _, offset := range []int64{5, 605, 795, 1205, 1495} {
		want := int64(-1)
		if at := slices.IndexFunc(r.Records, func(r kafka.Record) bool { return r.Offset >= offset }); at >= 0 {
			want = r.Records[at].Offset
		}
		if got, err := client.OffsetsForTimes(tr.watched.Name, damage.TimeOf(offset)); err != nil || got[0] != want {
			return fmt.Sprintf("the time of offset %d gave %v, %v", want, got, err)
		}
	}
	return ""
}

// produce writes batches like those in the log, enough for an index entry.
func (tr *trial) produce(producer *kafka.Producer) (written int, err error) {
	batch := slices.Repeat([]kafka.Record{{Timestamp: damage.TimeOf(2000), Value: make([]byte, 140)}}, 10)
	for ; written < 40 && err == nil; written += len(batch) {
		_, err = producer.TrySend(tr.watched.Name, batch...)
	}
	return written, err
}

// judgeGroups asks for groups before, at and after the damage. Each has committed the offset in its name.
func judgeGroups(client *kafka.Client) (outcome, detail string) {
	for _, offset := range []int64{100, 200, 1490} {
		got, err := client.CommittedOffsets(fmt.Sprint("group-", offset))
		if err != nil {
			return "blocks-readers", err.Error()
		}
		if got["orders-0"] != offset {
			return "serves-wrong", fmt.Sprintf("group-%d has %v", offset, got)
		}
	}
	return "harmless", ""
}
