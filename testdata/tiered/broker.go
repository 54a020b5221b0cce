//go:build kafka

package tiered

import (
	"testing"

	"kafsck/testdata/kafka"
)

// Start starts a broker on the set, with tasks that run often. Settings are "key=value" lines that override its own.
func (s Set) Start(tb testing.TB, settings ...string) *kafka.Broker {
	tb.Helper()
	own := []string{
		"rlmm.config.remote.log.metadata.topic.num.partitions=3", "remote.log.manager.task.interval.ms=300",
		"log.initial.task.delay.ms=100", "log.retention.check.interval.ms=300", "log.segment.delete.delay.ms=0",
	}
	return kafka.Start(tb, kafka.Options{Dir: s.Dir, RemoteDir: s.Remote, Settings: append(own, settings...)})
}
