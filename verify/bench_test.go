package verify_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"kafsck/format/logdir"
	"kafsck/testdata/damage"
	"kafsck/testdata/forge"
	"kafsck/verify"
)

// A killed broker's directory of 4,000 small partitions, each with sparse indexes of 10 MB.
func BenchmarkManyPartitions(b *testing.B) {
	const partitions, segment = 4000, "00000000000000000000"
	dir := damage.Healthy(b, damage.Crashed)
	files := map[string][]byte{
		segment + ".log": forge.Log(forge.Batch{Timestamp: 1000, Records: forge.Values("a", "b")}), segment + ".index": nil, segment + ".timeindex": nil,
		logdir.EpochsFile: []byte("0\n1\n0 0\n"), logdir.TopicIDFile: []byte("version: 0\ntopic_id: b3RoZXItdG9waWMtaWQtMQ"),
	}
	for i := range partitions {
		folder := filepath.Join(dir, fmt.Sprint("small-", i))
		err := os.Mkdir(folder, 0o755)
		for name, data := range files {
			err = errors.Join(err, os.WriteFile(filepath.Join(folder, name), data, 0o644))
		}
		if err = errors.Join(err, os.Truncate(filepath.Join(folder, segment+".index"), 10485760), os.Truncate(filepath.Join(folder, segment+".timeindex"), 10485756)); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportAllocs()
	for b.Loop() {
		dirs, _ := logdir.Resolve(logdir.Disk{}, dir)
		if report := verify.Run(dirs, verify.Options{Jobs: runtime.GOMAXPROCS(0)}); report.Segments < partitions || len(alarms(report)) > 0 {
			b.Fatalf("read %d segments:\n%.2000s", report.Segments, describe(alarms(report)))
		}
	}
}
