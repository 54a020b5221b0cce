//go:build kafka

package verify_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"kafsck/testdata/damage"
	"kafsck/testdata/kafka"
	"kafsck/verify"
)

var firstSeed = flag.Uint64("seed", 0, "where random damage begins")

// randomKind spoils one or two of a partition's logs and indexes.
func randomKind(t *testing.T, seed uint64, topic string) damage.Kind {
	return damage.Kind{Name: fmt.Sprint("seed ", seed), Topic: topic, Apply: func(p *damage.Partition) {
		random := rand.New(rand.NewPCG(seed, 7))
		for range 1 + random.IntN(2) {
			files := slices.Concat(glob(t, p.Path, "*.log"), glob(t, p.Path, "*.log"), glob(t, p.Path, "*index"))
			files = append(files, slices.Repeat(glob(t, p.Path, "*1200.[li]*"), 3)...) // the active segment has the most rules
			path := files[random.IntN(len(files))]
			if data := read(t, path); len(data) > 0 {
				write(t, path, spoil(random, data, filepath.Ext(path) == ".log"))
			}
		}
	}}
}

// Whether a consumer meets random damage depends on how it fetches, so a forecast may be gloomier
// than what is seen. But a harmless one must be right, and so must every loss.
func TestRandomDamageAgainstKafka(t *testing.T) {
	for _, stops := range [][]damage.Stop{{damage.Clean}, {damage.Crashed, damage.Unflushed}} {
		t.Run(stops[0].String(), func(t *testing.T) {
			t.Parallel()
			var trials []*trial
			reports := map[*trial]*verify.Report{}
			for seed := *firstSeed; len(trials) < 150; seed++ {
				tr := &trial{kind: randomKind(t, seed, damage.Orders), stop: stops[int(seed)%len(stops)]}
				if len(trials) < 20 {
					tr.kind.Topic = damage.Payments
				}
				if reports[tr] = run(t, verify.Options{}, tr.kind.Make(t, tr.stop).Dir); worstOf(reports[tr]).Outcome != verify.RefusesStart {
					trials = append(trials, tr)
				}
			}
			observe(t, trials)
			for _, tr := range trials {
				report, worst := reports[tr], worstOf(reports[tr])
				// Retention takes a segment that looks expired only once it is the oldest.
				deferred := len(withCode(report, verify.TimeIndexUnsound)) > 0 && report.LostRecords > tr.seen.LostRecords
				mustAgree := worst.Outcome <= verify.Heals || tr.seen.LostRecords > 0 || report.LostRecords > 0
				if miss := missOf(tr.kind, report, tr.seen); miss != "" && mustAgree && !deferred {
					t.Errorf("MISS %s; Kafka: %+v\n%s", miss, tr.seen, describe(report.Findings))
				}
			}
		})
	}
}

func TestOwnersAndSecondDirectoriesAgainstKafka(t *testing.T) {
	t.Run("one partition twice", func(t *testing.T) {
		t.Parallel()
		p, second := healthyOrders(t, damage.Clean), t.TempDir()
		check(t, os.CopyFS(filepath.Join(second, p.Name), os.DirFS(p.Path)))
		write(t, filepath.Join(second, "meta.properties"), []byte("version=1\nnode.id=1\ncluster.id=c2FtcGxlLWNsdXN0ZXItMQ\n"))
		only(t, run(t, verify.Options{}, p.Dir, second), verify.DuplicatePartition)
		wantRefusal(t, kafka.Options{Dir: p.Dir, Settings: []string{"log.dirs=" + p.Dir + "," + second}}, "Duplicate log directories")
	})
	t.Run("a log that root owns", func(t *testing.T) {
		if t.Parallel(); os.Getuid() != 0 {
			t.Skip("needs root")
		}
		const user = 54321
		p := healthyOrders(t, damage.Clean)
		kafka.Chown(t, p.Dir, user)
		check(t, os.Chown(filepath.Join(p.Path, p.Batches[0].File), 0, 0))
		only(t, run(t, verify.Options{}, p.Dir), verify.NotWritable)
		wantRefusal(t, kafka.Options{Dir: p.Dir, User: user}, "AccessDeniedException")
	})
}

func wantRefusal(t *testing.T, options kafka.Options, words string) {
	if broker, started := kafka.TryStart(t, options); started || !strings.Contains(broker.Log(), words) {
		t.Errorf("started: %v\n%s", started, broker.Complaints())
	}
}
