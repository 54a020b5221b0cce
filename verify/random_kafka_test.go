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

// freshSeeds begin where no rule was ever fitted. Move it on before mending a miss that it shows.
const freshSeeds = 11_000_000

// Whether a consumer meets random damage depends on how it fetches, so a forecast may be gloomier
// than what is seen. But a harmless one must be right, and so must every loss.
func TestRandomDamageAgainstKafka(t *testing.T) {
	eachRelease(t, func(t *testing.T, release damage.Release) {
		for _, stops := range [][]damage.Stop{{damage.Clean}, {damage.Crashed, damage.Unflushed}} {
			t.Run(stops[0].String(), func(t *testing.T) {
				t.Parallel()
				scoreRandomDamage(t, release, stops, *firstSeed)
			})
			t.Run("fresh "+stops[0].String(), func(t *testing.T) {
				onlyInFull(t)
				scoreRandomDamage(t, release, stops, freshSeeds+uint64(stops[0])*1000+uint64(slices.Index(releases, release))*2000)
			})
		}
	})
}

// scoreRandomDamage has its seeds share one broker, but for those that are forecast
// to stop it: each of them takes a start, so only the full matrix has them.
func scoreRandomDamage(t *testing.T, release damage.Release, stops []damage.Stop, firstSeed uint64) {
	var shared, alone []*trial
	reports := map[*trial]*verify.Report{}
	count := 60
	if full {
		count = 150
	}
	for i := range count {
		tr := &trial{kind: randomKind(t, firstSeed+uint64(i), damage.Orders), stop: stops[i%len(stops)]}
		if i < count*2/15 {
			tr.kind.Topic = damage.Payments
		}
		if reports[tr] = run(t, verify.Options{}, tr.kind.MakeFor(t, release, tr.stop).Dir); worstOf(reports[tr]).Outcome != verify.RefusesStart {
			shared = append(shared, tr)
		} else if full {
			alone = append(alone, tr)
		}
	}
	observe(t, release, shared)
	for _, tr := range alone {
		observe(t, release, []*trial{tr})
	}
	score, misses := map[string]int{}, expectedMisses(t, release)
	for _, tr := range slices.Concat(shared, alone) {
		grade := gradeOf(tr, reports[tr])
		if score[grade]++; grade != "exact" {
			t.Logf("%s: %s; Kafka: %+v\n%s", grade, missOf(tr.kind, reports[tr], tr.seen), tr.seen, describe(reports[tr].Findings))
		}
		if grade == "missed" && !slices.Contains(misses, "random "+tr.seen.Trial) {
			t.Errorf("MISS %s", tr.seen.Trial)
		}
	}
	t.Logf("score: %v", score)
}

func gradeOf(tr *trial, report *verify.Report) string {
	// Retention takes a segment that looks expired only once it is the oldest.
	deferred := len(withCode(report, verify.TimeIndexUnsound)) > 0 && report.LostRecords > tr.seen.LostRecords
	worst := worstOf(report).Outcome
	mustAgree := worst <= verify.Heals || worst == verify.RefusesStart || tr.seen.LostRecords > 0 || report.LostRecords > 0
	switch {
	case missOf(tr.kind, report, tr.seen) == "":
		return "exact"
	case mustAgree && !deferred:
		return "missed"
	case tr.seen.Outcome == "harmless":
		return "alarm, no harm seen"
	}
	return "alarm, other harm seen"
}

func TestOwnersAgainstKafka(t *testing.T) {
	if t.Parallel(); os.Getuid() != 0 {
		t.Skip("needs root")
	}
	for name, file := range map[string]string{"a log": "orders-0/00000000000000000000.log", "the directory": "."} {
		if full || file != "." {
			t.Run("root owns "+name, func(t *testing.T) {
				t.Parallel()
				const user = 54321
				p := healthyOrders(t, damage.Clean)
				kafka.Chown(t, p.Dir, user)
				check(t, os.Chown(filepath.Join(p.Dir, file), 0, 0))
				only(t, run(t, verify.Options{}, p.Dir), verify.NotWritable)
				wantRefusal(t, kafka.Options{Dir: p.Dir, User: user}, "AccessDeniedException")
			})
		}
	}
}

func wantRefusal(t *testing.T, options kafka.Options, words string) {
	if broker, started := kafka.TryStart(t, options); started || !strings.Contains(broker.Log(), words) {
		t.Errorf("started: %v\n%s", started, broker.Complaints())
	}
}
