//go:build kafka

package verify_test

import (
	"strings"
	"testing"

	"kafsck/testdata/kafka"
)

// Kafka's dump tool stops at the first batch that it cannot decode, so each of those takes a run.
func TestOddStreamsAgainstKafka(t *testing.T) {
	t.Parallel()
	dump := func(log []byte) kafka.Result {
		return kafka.Dump(t, folderWith(t, log), "--print-data-log", "--files", "00000000000000000000.log")
	}
	var log []byte
	records := 0
	for _, s := range oddStreams {
		if s.decodes {
			log, records = append(log, s.batch(int64(records))...), records+3
		} else if result := dump(s.batch(0)); result.Exit == 0 || !strings.Contains(result.Stdout, "isvalid: true") {
			t.Errorf("%s: %+v", s.name, result)
		}
	}
	if result := dump(log); result.Exit != 0 || strings.Count(result.Stdout, "| offset: ") != records {
		t.Errorf("want %d records: %+v", records, result)
	}
}
