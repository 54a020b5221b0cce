//go:build kafka

package schema

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"kafsck/testdata/forge"
	"kafsck/testdata/kafka"
)

// Changed bytes reach what no serializer writes: invalid UTF-8, odd tags, versions and numbers.
func TestChangedRecordsPrintAsInKafka(t *testing.T) {
	samples := everyType(t)
	for flag, decoder := range decoderByFlag {
		t.Run(flag, func(t *testing.T) {
			records, dir := changedRecords(samples, decoder), t.TempDir()
			const name = "00000000000000000000.log"
			if err := os.WriteFile(filepath.Join(dir, name), forge.Batch{Records: records}.Bytes(), 0o600); err != nil {
				t.Fatal(err)
			}
			result := kafka.Dump(t, dir, "--files", name, flag)
			lines := strings.Split(strings.TrimSuffix(result.Stdout, "\n"), "\n| offset: ")[1:]
			if len(lines) != len(records) {
				t.Fatalf("Kafka printed %d of %d records: %s", len(lines), len(records), result.Stderr)
			}
			compared := 0
			for i, line := range lines {
				_, want, _ := strings.Cut(line, "headerKeys: [] ")
				if strings.HasPrefix(want, "key: Error at") || strings.HasPrefix(want, "payload: Error at") {
					continue
				}
				compared++
				var r Record
				_ = r.Decode(decoder, records[i].Key, records[i].Value)
				if got := string(r.AppendText(nil, int64(i))); got != want {
					t.Errorf("key %x, value %x:\n got %s\nwant %s", records[i].Key, records[i].Value, got, want)
				}
			}
			t.Logf("compared %d of %d records", compared, len(records))
			if compared < len(records)/10 {
				t.Error("Kafka read too few of them")
			}
		})
	}
}

func changedRecords(samples []sample, d Decoder) (records []forge.Record) {
	random := rand.New(rand.NewPCG(3, 4))
	for _, s := range samples {
		if s.decoder != d {
			continue
		}
		records = append(records, forge.Record{Key: mutate(random, s.key), Value: s.value})
		for range 60 {
			records = append(records, forge.Record{Key: s.key, Value: mutate(random, s.value)})
		}
	}
	return records
}
