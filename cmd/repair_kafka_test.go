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
	"kafsck/format/text"
	"kafsck/testdata/corpus"
	"kafsck/testdata/damage"
	"kafsck/testdata/kafka"
)

const everyRisk = "--accept=data-loss,bit-flip,divergence,undelete,topic-id,drop-doubtful"

// patient is a damaged partition, and the offsets that a read_committed consumer is due once it is repaired.
type patient struct {
	*damage.Partition
	kind string
	due  []int64
}

// mendableKinds leaves out what only the operator can mend, and adds lost markers.
func mendableKinds() []damage.Kind {
	byHand := []string{"foreign-folder", "foreign-file", "stray-partition", "bad-meta-properties", "bad-quorum-state", "repair-unfinished"}
	return slices.DeleteFunc(slices.Clone(damage.Kinds), func(k damage.Kind) bool { return slices.Contains(byHand, k.Code) })
}

// lostMarkers are kinds of damage that a repair must answer with a new marker.
func lostMarkers(t *testing.T) (kinds []damage.Kind) {
	for name, offset := range map[string]int64{"abort marker zeroed": 499, "commit marker zeroed": 519, "last marker zeroed": 999} {
		kinds = append(kinds, damage.Kind{Name: name, Topic: damage.Payments, Outcomes: [3]string{"loses-data"}, Apply: func(p *damage.Partition) {
			b := p.Batches[slices.IndexFunc(p.Batches, func(b damage.Batch) bool { return b.BaseOffset == offset })]
			overwriteAt(t, filepath.Join(p.Path, b.File), b.Position, make([]byte, b.Size))
		}})
	}
	return kinds
}

// misplacedPages are kinds of damage that leave intact batches where they do not belong.
func misplacedPages(t *testing.T) (kinds []damage.Kind) {
	const page, first = 4096, "00000000000000000000.log"
	foreign := mustRead(t, filepath.Join("../testdata/sample/orders-1", first))
	for name, spoil := range map[string]func(log []byte){
		"a foreign first page": func(log []byte) { copy(log[:page], foreign) },
		"a foreign page":       func(log []byte) { copy(log[3*page:4*page], foreign[3*page:]) },
		"two pages exchanged": func(log []byte) {
			second := slices.Clone(log[page : 2*page])
			copy(log[page:2*page], log[5*page:])
			copy(log[5*page:], second)
		},
	} {
		kinds = append(kinds, damage.Kind{Name: name, Topic: damage.Orders, Outcomes: [3]string{"loses-data"}, Apply: func(p *damage.Partition) {
			log := mustRead(t, filepath.Join(p.Path, first))
			spoil(log)
			putFile(t, filepath.Join(p.Path, first), log)
		}})
	}
	return kinds
}

// admit damages one more partition of a directory and, if asked to, repairs it.
func admit(t *testing.T, dir string, kind damage.Kind, stop damage.Stop, repair bool) patient {
	p := patient{Partition: damage.Add(t, dir, kind.Topic, stop), kind: kind.Name}
	kind.Apply(p.Partition)
	good := p.Intact(".log", ".swap")
	if repair {
		path := p.Path
		if kind.Alone || strings.Contains(kind.Code, "checkpoint") {
			path = dir
		}
		kafsck(t, "repair", "--apply", everyRisk, path).want(t, 0)
		if len(p.Intact(".log")) < len(good) {
			t.Fatalf("%s: the repair lost good batches", kind.Name)
		}
	}
	if kind.Name == "log start lost" {
		p.Start = 0 // the risk of undelete
	}
	for _, b := range p.Intact(".log") {
		for offset := max(b.BaseOffset, p.Start); offset <= b.LastOffset && !b.Control && !b.Aborted; offset++ {
			p.due = append(p.due, offset)
		}
	}
	return p
}

// repairedDirectory holds every kind of damage to a user's topic, and one to the groups' offsets.
func repairedDirectory(t *testing.T, stop damage.Stop) (dir string, patients []patient) {
	dir = damage.Healthy(t, stop)
	for _, kind := range slices.Concat(mendableKinds(), lostMarkers(t), misplacedPages(t)) {
		if kind.Outcomes[stop] != "" && !strings.HasPrefix(kind.Topic, "__") {
			patients = append(patients, admit(t, dir, kind, stop, true))
			restoreCheckpointFiles(t, dir)
		}
	}
	admit(t, dir, damage.Named(t, "group offsets: hole"), stop, true)
	kafsck(t, "verify", "--deep", dir).want(t, 0)
	return dir, patients
}

// restoreCheckpointFiles brings back, empty, those that no repair needs to, since damage.Add edits them.
func restoreCheckpointFiles(t *testing.T, dir string) {
	for _, name := range []string{logdir.CleanerFile, logdir.RecoveryPointFile, logdir.HighWatermarkFile} {
		if _, err := os.Stat(filepath.Join(dir, name)); err != nil {
			noError(t, os.WriteFile(filepath.Join(dir, name), []byte("0\n0\n"), 0o644))
		}
	}
}

// asAfterACrash makes the next start recover every segment.
func asAfterACrash(t *testing.T, dir string) string {
	noError(t, errors.Join(os.Remove(filepath.Join(dir, ".kafka_cleanshutdown")), os.Remove(filepath.Join(dir, logdir.RecoveryPointFile))))
	return dir
}

func readCommitted(client *kafka.Client, patients []patient) (readings []kafka.Reading) {
	for some := range slices.Chunk(patients, 24) {
		var fetches []kafka.Fetch
		for _, p := range some {
			fetches = append(fetches, kafka.Fetch{Partition: p.Name, Committed: true, Bytes: 8 << 10})
		}
		readings = append(readings, client.Read(fetches...)...)
	}
	return readings
}

func wantServed(t *testing.T, client *kafka.Client, patients []patient) {
	t.Helper()
	for i, got := range readCommitted(client, patients) {
		p := patients[i]
		if !got.Complete() || !slices.Equal(got.Offsets(), p.due) {
			t.Errorf("%s: got %d records up to offset %d, want %d. %s", p.kind, len(got.Records), got.Position, len(p.due), got.Failure)
		}
		if at := slices.IndexFunc(got.Records, func(r kafka.Record) bool { return !strings.HasPrefix(string(r.Value), fmt.Sprint(r.Offset, " ")) }); at >= 0 {
			t.Errorf("%s: offset %d holds %q", p.kind, got.Records[at].Offset, got.Records[at].Value)
		}
	}
}

func startRepaired(t *testing.T, dir string, patients []patient, unrepaired ...patient) *kafka.Broker {
	broker := kafka.Start(t, kafka.Options{Dir: dir})
	wantServed(t, broker.Client(), patients)
	if got, err := broker.Client().CommittedOffsets("group-1490"); err != nil || got["orders-0"] != 1490 {
		t.Errorf("the last group has %v, %v", got, err)
	}
	for line := range strings.Lines(broker.Log()) {
		expected := func(p patient) bool { return strings.Contains(line, "partition="+p.Name+",") }
		if strings.Contains(line, "Corruption found") && !slices.ContainsFunc(unrepaired, expected) {
			t.Errorf("the broker has cut a log: %s", line)
		}
	}
	return broker
}

// repairMetadata does several kinds of damage to the metadata log, and repairs them.
func repairMetadata(t *testing.T, dir string, stop damage.Stop, kinds ...string) {
	log := damage.Add(t, dir, logdir.MetadataTopic, stop)
	for _, kind := range kinds {
		damage.Named(t, kind).Apply(log)
	}
	kafsck(t, "repair", "--apply", everyRisk, dir).want(t, 0, "Carried out")
}

// Each of the three brokers also starts on another repair of its metadata log.
func TestKafkaServesWhatWasRepaired(t *testing.T) {
	dir, patients := repairedDirectory(t, damage.Clean)
	t.Run("and then crashed", func(t *testing.T) {
		dir := corpus.CopyDir(t, dir)
		repairMetadata(t, dir, damage.Clean, "metadata: one bit, all under a snapshot")
		unrepaired := admitUnrepaired(t, dir)
		wantSurvivorsAsDocumented(t, startRepaired(t, asAfterACrash(t, dir), patients, unrepaired...).Client(), unrepaired, patients)
	})
	t.Run("after a crash", func(t *testing.T) {
		dir, patients := repairedDirectory(t, damage.Crashed)
		repairMetadata(t, dir, damage.Crashed, "newest KRaft snapshot flipped")
		startRepaired(t, dir, patients)
	})
	t.Run("after a clean stop", func(t *testing.T) {
		repairMetadata(t, dir, damage.Clean, "metadata: zero tail", "older KRaft snapshot flipped")
		leader := startRepaired(t, dir, patients)
		followerCopies(t, leader, slices.DeleteFunc(patients, func(p patient) bool { return p.Bad == nil && p.Topic != damage.Payments }))
	})
}

// followerCopies has a new broker copy the partitions, lose a part of two, be refilled, and lead them all.
func followerCopies(t *testing.T, leader *kafka.Broker, patients []patient) {
	follower, client := leader.Join(kafka.Options{}), leader.Client()
	awaitISR := func() {
		for _, p := range patients {
			if !client.AwaitISR(p.Name, time.Minute, 1, 2) {
				t.Fatalf("%s: the follower did not join the ISR:\n%s", p.kind, follower.Complaints())
			}
		}
	}
	for _, p := range patients {
		client.Reassign(p.Name, 1, 2)
	}
	awaitISR()
	follower.Stop()

	for _, topic := range []string{damage.Orders, damage.Payments} {
		p := patients[slices.IndexFunc(patients, func(p patient) bool { return p.Topic == topic })]
		folder := filepath.Join(follower.Dir, p.Name)
		overwriteAt(t, filepath.Join(folder, "00000000000000000000.log"), 10_000, make([]byte, 8192))
		kafsck(t, "repair", folder).want(t, 1, "data-loss,divergence")
		kafsck(t, "repair", "--apply", "--from", p.Path, folder).want(t, 0, "refill")
	}
	follower.Restart()
	awaitISR()
	for _, p := range patients {
		client.MakeLeader(p.Name, follower.ID)
	}
	wantServed(t, client, patients)
}

// survivorKinds are the rows of the table in docs/repair.md.
var survivorKinds = []string{
	"abort marker zeroed", "commit marker zeroed", "torn last batch", "zero tail, closed", "hole, closed", "hole, active", "garbage batch",
	"payload bit, first batch", "payload bit, closed", "length a little long", "offset raised far", "magic 0",
	"closed segment cut inside a batch", ".swap torn", "log start past the end", "topic id missing",
}

func admitUnrepaired(t *testing.T, dir string) (patients []patient) {
	for _, kind := range append(mendableKinds(), lostMarkers(t)...) {
		if slices.Contains(survivorKinds, kind.Name) {
			patients = append(patients, admit(t, dir, kind, damage.Clean, false))
		}
	}
	return patients
}

// wantSurvivorsAsDocumented compares what Kafka's recovery leaves with what a repair does.
func wantSurvivorsAsDocumented(t *testing.T, client *kafka.Client, unrepaired, repaired []patient) {
	manual, err := os.ReadFile("../docs/repair.md")
	if noError(t, err); len(unrepaired) != len(survivorKinds) {
		t.Fatalf("only %d of the kinds exist", len(unrepaired))
	}
	for i, got := range readCommitted(client, unrepaired) {
		kind := unrepaired[i].kind
		served := repaired[slices.IndexFunc(repaired, func(p patient) bool { return p.kind == kind })].due
		row := fmt.Sprintf("| %s | %s | %s |", kind, text.Number(len(got.Records)), text.Number(len(served)))
		if !strings.Contains(strings.ReplaceAll(string(manual), "`", ""), row) {
			t.Errorf("the manual lacks the row %s", row)
		}
	}
}
