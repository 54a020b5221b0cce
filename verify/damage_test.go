package verify_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"kafsck/testdata/damage"
	"kafsck/verify"
)

var releases = []damage.Release{damage.V44, damage.V39}

func TestEveryKindOfDamage(t *testing.T) {
	t.Parallel()
	for _, release := range releases {
		if testing.Short() && release != damage.V44 {
			continue
		}
		seen, misses := recorded(t, release), expectedMisses(t, release)
		for i, kind := range damage.Kinds {
			if testing.Short() && i%6 != 0 {
				continue
			}
			for _, stop := range kind.Stops() {
				t.Run(fmt.Sprint(release, " ", trialName(kind, stop)), func(t *testing.T) {
					p := kind.MakeFor(t, release, stop)
					report := run(t, verify.Options{Deep: true}, p.Dir)
					if release == damage.V44 {
						checkFinding(t, kind, stop, p, report)
						checkQuick(t, kind.Outcomes[stop], p.Dir)
					}
					if observed, tried := seen[trialName(kind, stop)]; tried {
						checkAgainstKafka(t, kind, report, observed, misses)
					} else if stop != damage.Unflushed { // some of those would only repeat the start after a crash
						t.Error("no broker has tried it: run TestForecastAgainstKafka with -record")
					}
					if t.Failed() {
						t.Log("\n" + describe(report.Findings))
					}
				})
			}
		}
	}
}

// Whatever makes the next start fail or lose records must not escape --quick.
func checkQuick(t *testing.T, outcome, dir string) {
	if outcome != "loses-data" && outcome != "refuses-start" {
		return
	}
	report := run(t, verify.Options{Quick: true}, dir)
	if !slices.ContainsFunc(report.Findings, func(f *verify.Finding) bool { return f.Broker.Outcome.String() == outcome }) {
		t.Errorf("with Quick, no finding %s:\n%s", outcome, describe(report.Findings))
	}
}

func TestTheScoresInTheDocs(t *testing.T) {
	t.Parallel()
	for _, release := range releases {
		seen := recorded(t, release)
		missed := slices.DeleteFunc(expectedMisses(t, release), func(name string) bool { _, tried := seen[name]; return !tried })
		score := fmt.Sprintf("| %d of %d |", len(seen)-len(missed), len(seen))
		if !strings.Contains(string(read(t, "../docs/forecast.md")), score) {
			t.Errorf("docs/forecast.md does not say %q for %s", score, release)
		}
	}
}

func trialName(kind damage.Kind, stop damage.Stop) string { return fmt.Sprint(kind.Name, ", ", stop) }

func checkFinding(t *testing.T, kind damage.Kind, stop damage.Stop, p *damage.Partition, report *verify.Report) {
	next, crash := kind.Outcomes[stop], kind.Outcomes[max(stop, damage.Crashed)]
	if kind.Code == "" || next == "note" {
		wantNoAlarm(t, "alarms", report)
	}
	if kind.Code == "" {
		return
	}
	found := withCode(report, verify.Code(kind.Code))
	if len(found) == 0 || p.Bad != nil && len(found) > 1 {
		t.Fatalf("%d findings of %s:\n%s", len(found), kind.Code, describe(report.Findings))
	}
	f := found[0]
	if next == "note" {
		return
	}
	equal(t, "next start", f.Broker.Outcome.String(), next)
	if crash != "" && crash != "note" {
		equal(t, "after a crash", f.BrokerAfterCrash.Outcome.String(), crash)
	}
	severity := verify.Error
	if harmless(next) && harmless(crash) && f.Gone == nil {
		severity = verify.Warning
	}
	equal(t, "severity", f.Severity, severity)
	if b := f.Bytes; p.Bad != nil {
		equal(t, "stretch", damage.Stretch{
			File: filepath.Base(f.Path), Position: b.Position, Length: b.Length, LastGoodOffset: b.LastGoodOffset, NextGoodOffset: b.NextGoodOffset,
		}, *p.Bad)
	}
}

func harmless(outcome string) bool {
	return slices.Contains([]string{"", "note", "ignores", "heals"}, outcome)
}

// observedFile holds what the starts of a release brought, as TestForecastAgainstKafka -record wrote it.
func observedFile(release damage.Release) string {
	return fmt.Sprint("testdata/observed-", release, ".jsonl")
}

// observation is what a real broker did about one kind of damage.
type observation struct {
	Trial string `json:"trial"`
	// Outcome is a forecast's word, "harmless" for both of those that are, or "stops-producers".
	Outcome string `json:"outcome"`
	End     int64  `json:"end"`
	// The good batches that are no longer in the log.
	LostFrom    int64 `json:"lostFrom,omitempty"`
	LostRecords int64 `json:"lostRecords,omitempty"`
	LostBytes   int64 `json:"lostBytes,omitempty"`
}

func recorded(t *testing.T, release damage.Release) map[string]observation {
	all := map[string]observation{}
	for line := range bytes.Lines(read(t, observedFile(release))) {
		var o observation
		check(t, json.Unmarshal(line, &o))
		all[o.Trial] = o
	}
	return all
}

// checkAgainstKafka wants a hit, unless the trial is among the expected misses.
func checkAgainstKafka(t *testing.T, kind damage.Kind, report *verify.Report, observed observation, misses []string) {
	t.Helper()
	miss := missOf(kind, report, observed)
	named := slices.Contains(misses, observed.Trial)
	switch {
	case miss != "" && !named:
		t.Errorf("MISS %s: %s; Kafka: %+v", observed.Trial, miss, observed)
	case miss == "" && named:
		t.Errorf("%s is named as a miss, but is none", observed.Trial)
	}
}

func expectedMisses(t *testing.T, release damage.Release) (trials []string) {
	var groups []struct {
		Releases []damage.Release
		Trials   []string
	}
	check(t, json.Unmarshal(read(t, "testdata/misses.json"), &groups))
	for _, group := range groups {
		if slices.Contains(group.Releases, release) {
			trials = append(trials, group.Trials...)
		}
	}
	return trials
}

func worstOf(report *verify.Report) (worst verify.Forecast) {
	for _, f := range alarms(report) {
		next := f.Broker
		if next.Outcome > worst.Outcome || next.Loss != nil && worst.Outcome == next.Outcome && (worst.Loss == nil || next.Loss.FromOffset < worst.Loss.FromOffset) {
			worst = next
		}
	}
	return worst
}

// missOf says how the worst forecast of a report differs from what Kafka did.
func missOf(kind damage.Kind, report *verify.Report, o observation) string {
	worst := worstOf(report)
	outcome, loss := worst.Outcome.String(), worst.Loss
	if harmless(outcome) {
		outcome = "harmless"
	}
	switch {
	case worst.Outcome == verify.LosesData && o.Outcome == "stops-producers" && report.LostRecords == 0:
	case loss != nil && loss.Records == 0 && o.Outcome == "harmless" && o.End == loss.FromOffset: // only the bad batch went
	case outcome != o.Outcome:
		return "forecast " + outcome
	case worst.Outcome != verify.LosesData, kind.Topic == "__cluster_metadata":
	case loss == nil || report.LostRecords != o.LostRecords || loss.FromOffset > o.LostFrom:
		return fmt.Sprintf("forecast a loss of %d records, %+v", report.LostRecords, loss)
	case loss.Records == o.LostRecords && loss.Bytes != o.LostBytes, o.End <= o.LostFrom && o.End != loss.FromOffset:
		return fmt.Sprintf("forecast a loss of %+v", loss)
	}
	return ""
}
