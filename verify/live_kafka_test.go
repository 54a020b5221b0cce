//go:build kafka

package verify_test

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"kafsck/format/logdir"
	"kafsck/testdata/kafka"
	"kafsck/verify"
)

func startBusyBroker(t *testing.T) *kafka.Broker {
	broker := kafka.Start(t, kafka.Options{Settings: []string{
		"log.initial.task.delay.ms=0", "log.retention.check.interval.ms=100", "log.cleaner.backoff.ms=50", "log.segment.delete.delay.ms=100",
		"log.flush.offset.checkpoint.interval.ms=300", "log.flush.start.offset.checkpoint.interval.ms=300",
		"replica.high.watermark.checkpoint.interval.ms=300", "metadata.log.max.record.bytes.between.snapshots=2048",
		"broker.session.timeout.ms=120000", // or a freeze gets it fenced
	}})
	broker.Settings = broker.Settings[:len(broker.Settings)-1] // a restart waits for the session to end
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("alive: %v\n%s", broker.Alive(), strings.Join(regexp.MustCompile(`.*(ERROR|Terminating).*\n.*`).FindAllString(broker.Log(), 20), "\n"))
		}
	})
	topic := func(name string, settings ...string) kafka.Topic {
		return kafka.Topic{Name: name, Settings: append(settings, "internal.segment.bytes=20000", "file.delete.delay.ms=100", "index.interval.bytes=1000")}
	}
	compact := []string{"cleanup.policy=compact", "min.cleanable.dirty.ratio=0.01", "delete.retention.ms=100"}
	broker.Client().CreateTopic(topic("expiring", "retention.bytes=100000"), topic("preallocated", "retention.bytes=100000", "preallocate=true"),
		topic("trimmed"), topic("compacted", compact...), topic("txn", "retention.bytes=100000"), topic("txn-compacted", compact...))
	return broker
}

func startLoads(client *kafka.Client) (stop func()) {
	plain := client.StartLoad(kafka.Load{
		Partitions: []string{"expiring-0", "preallocated-0", "trimmed-0", "compacted-0"}, Pause: 2 * time.Millisecond, Producer: kafka.ProducerOptions{Idempotent: true},
	})
	stops := []func() map[string]int64{plain}
	for _, id := range []string{"one", "two"} {
		stops = append(stops, client.StartLoad(kafka.Load{Partitions: []string{"txn-0", "txn-compacted-0"}, Producer: kafka.ProducerOptions{TransactionalID: id}}))
	}
	return func() {
		for _, stop := range stops {
			stop()
		}
	}
}

// churn deletes records and a topic. The broker goes on with both after it returns.
func churn(client *kafka.Client, producer *kafka.Producer, round int) {
	name := fmt.Sprint("passing", round)
	client.CreateTopic(kafka.Topic{Name: name, Partitions: 2, Settings: []string{"file.delete.delay.ms=100"}})
	producer.Send(name+"-0", kafka.Values("a")...)
	client.DeleteRecords("trimmed-0", max(client.Range("trimmed-0").End-int64(round%3*100), 0))
	client.DeleteTopic(name)
}

var freezes = flag.Int("freezes", 200, "how often to freeze the busy broker")

// verifyRunning takes its turns with the modes.
func verifyRunning(t *testing.T, broker *kafka.Broker, turn int) {
	dirs, errs := logdir.Resolve(logdir.Disk{}, broker.Dir)
	report := verify.Run(dirs, verify.Options{Jobs: 2, Deep: turn%3 == 1, Quick: turn%3 == 2})
	wantNoAlarm(t, fmt.Sprint("run ", turn), report)
	if err := errors.Join(slices.Concat(errs, report.Failures)...); err != nil || report.Segments == 0 {
		t.Errorf("run %d read %d segments: %v", turn, report.Segments, err)
	}
}

// verifyFrozen sees what kill -9 would leave at this moment, without the cost of a restart.
func verifyFrozen(t *testing.T, broker *kafka.Broker) {
	if err := syscall.Kill(broker.PID(), syscall.SIGSTOP); err != nil {
		t.Error(err)
	}
	defer syscall.Kill(broker.PID(), syscall.SIGCONT) //nolint:errcheck // it fails only where the first did
	kafka.Await(10*time.Second, func() bool { return frozen(broker.PID()) })
	dirs, errs := logdir.Resolve(posing{}, broker.Dir)
	report := verify.Run(dirs, verify.Options{Jobs: 2})
	if err := errors.Join(slices.Concat(errs, report.Failures)...); err != nil {
		t.Error(err)
	}
	wantNoFalseAlarm(t, report)
}

func frozen(pid int) bool {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/stat", pid))
	return !slices.ContainsFunc(threads, func(path string) bool {
		stat, err := os.ReadFile(path)
		return err == nil && !strings.Contains(string(stat), ") T ")
	})
}

// wantNoFalseAlarm allows the warning for a write that the kill has really torn.
func wantNoFalseAlarm(t *testing.T, report *verify.Report) {
	for _, f := range alarms(report) {
		if f.Code != verify.TornBatch || f.Severity != verify.Warning {
			files, _ := fs.Glob(os.DirFS(filepath.Dir(f.Path)), "*")
			t.Errorf("%samong %s", describe([]*verify.Finding{f}), files)
		}
	}
}

func TestBusyBrokerRaisesNoAlarm(t *testing.T) {
	t.Parallel()
	broker := startBusyBroker(t)
	client := broker.Client()
	producer, stop := client.Producer(kafka.ProducerOptions{}), startLoads(client)
	var done atomic.Bool
	var verifying sync.WaitGroup
	defer verifying.Wait()
	verifying.Go(func() {
		defer done.Store(true)
		for turn := range 200 {
			verifyRunning(t, broker, turn)
			time.Sleep(30 * time.Millisecond)
		}
		for turn := 0; turn < *freezes && broker.Alive() && !t.Failed(); turn++ {
			verifyFrozen(t, broker)
			time.Sleep(30 * time.Millisecond)
		}
	})
	round := 0
	for ; !done.Load(); round++ {
		churn(client, producer, round)
	}
	for _, work := range []string{"Rolled new log segment", "Swapping in cleaned segment", "Deleted log .*log.deleted", "Deleted log for partition passing"} {
		times := len(regexp.MustCompile(work).FindAllString(broker.Log(), -1))
		if t.Logf("%s: %d times", work, times); times < 5 {
			t.Errorf("the broker was not busy enough")
		}
	}

	for kill := 0; kill == 0 || full && kill < 4; kill++ {
		churn(client, producer, round+kill)
		time.Sleep(time.Duration(kill) * 70 * time.Millisecond)
		broker.Kill()
		stop()
		wantNoFalseAlarm(t, run(t, verify.Options{Deep: true}, broker.Dir))
		broker.Restart()
		// The kill may have undone a deletion that was not checkpointed, and verify would rightly say so.
		client.DeleteRecords("trimmed-0", client.Range("trimmed-0").End)
		stop = startLoads(client)
		before := client.Range("expiring-0").End
		kafka.Await(kafka.Patience, func() bool { return client.Range("expiring-0").End > before+500 })
	}
	broker.Stop()
	stop()
	wantNoAlarm(t, "after a clean stop", run(t, verify.Options{Deep: true}, broker.Dir))
}
