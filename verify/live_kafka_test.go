//go:build kafka

package verify_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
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
	}})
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

func TestBusyBrokerRaisesNoAlarm(t *testing.T) {
	broker := startBusyBroker(t)
	client := broker.Client()
	producer, stop := client.Producer(kafka.ProducerOptions{}), startLoads(client)
	done := make(chan struct{})
	go func() {
		defer close(done)
		for i := range 200 {
			dirs, errs := logdir.Resolve(logdir.Disk{}, broker.Dir)
			report := verify.Run(dirs, verify.Options{Jobs: 2, Deep: i%3 == 1, Quick: i%3 == 2})
			wantNoAlarm(t, fmt.Sprint("run ", i), report)
			if err := errors.Join(slices.Concat(errs, report.Failures)...); err != nil || report.Segments == 0 {
				t.Errorf("run %d read %d segments: %v", i, report.Segments, err)
			}
			time.Sleep(30 * time.Millisecond)
		}
	}()
	round := 0
	for running := true; running; round++ {
		select {
		case <-done:
			running = false
		default:
			churn(client, producer, round)
		}
	}
	for _, work := range []string{"Rolled new log segment", "Swapping in cleaned segment", "Deleted log .*log.deleted", "Deleted log for partition passing"} {
		times := len(regexp.MustCompile(work).FindAllString(broker.Log(), -1))
		if t.Logf("%s: %d times", work, times); times < 5 {
			t.Errorf("the broker was not busy enough")
		}
	}

	for kill := range 4 {
		churn(client, producer, round+kill)
		time.Sleep(time.Duration(kill) * 70 * time.Millisecond)
		broker.Kill()
		stop()
		checkStopped(t, broker, verify.Error)
		broker.Restart()
		stop = startLoads(client)
		time.Sleep(2 * time.Second)
	}
	broker.Stop()
	stop()
	checkStopped(t, broker, verify.Error, verify.Warning)
}

func checkStopped(t *testing.T, broker *kafka.Broker, forbidden ...verify.Severity) {
	report := run(t, verify.Options{Deep: true}, broker.Dir)
	for _, f := range alarms(report) {
		if t.Log(describe([]*verify.Finding{f})); slices.Contains(forbidden, f.Severity) {
			t.Errorf("a false alarm, among %q", glob(t, filepath.Dir(f.Path), "*"))
		}
	}
}
