//go:build promtool && unix

package cmd

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"kafsck/testdata/corpus"
)

const rulesFile = "../docs/kafsck.rules.yml"

func promtool(t *testing.T, stdin string, args ...string) {
	t.Helper()
	cmd := exec.Command("promtool", args...)
	cmd.Stdin = strings.NewReader(stdin)
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("promtool %v: %v\n%s", args, err, output)
	}
}

func TestPromtoolAcceptsTheMetricsWhateverTheNames(t *testing.T) {
	args := []string{"verify", "--format=prometheus"}
	for _, name := range oddNames() {
		dir := filepath.Join(t.TempDir(), name)
		corpus.CopyDirTo(t, sampleDir, dir)
		args = append(args, dir)
	}
	promtool(t, kafsck(t, args...).want(t, exitDamage).stdout, "check", "metrics")
}

func TestPromtoolFiresTheAlertsOnRealMetrics(t *testing.T) {
	promtool(t, "", "check", "rules", rulesFile)
	healthy := corpus.LogDir(t, "4.4-clean")
	unstartable, unindexed := corpus.CopyDir(t, healthy), corpus.CopyDir(t, healthy)
	must(t, os.Mkdir(filepath.Join(unstartable, "backup"), 0o700))
	must(t, os.Remove(filepath.Join(unindexed, "trimmed-0/00000000000000000500.index")))
	for _, c := range []struct {
		args   []string
		age    float64
		alerts []string
	}{
		{[]string{healthy}, 7 * 86400, nil},
		{[]string{healthy, "--modified-since=1s"}, 86400, nil},
		{[]string{healthy}, 9 * 86400, []string{"KafsckStale"}},
		{[]string{healthy, "--modified-since=1s"}, 3 * 86400, []string{"KafsckStale"}},
		{[]string{sampleDir}, 0, []string{"KafkaLogDamaged"}},
		{[]string{unstartable}, 0, []string{"KafkaLogDamaged", "KafkaRestartUnsafe"}},
		{[]string{unindexed}, 0, []string{"KafkaLogNeedsAttention"}},
		{[]string{t.TempDir()}, 0, []string{"KafsckFailed"}},
	} {
		wantAlerts(t, kafsck(t, append([]string{"verify", "--format=prometheus"}, c.args...)...), c.age, c.alerts)
	}
}

// wantAlerts evaluates the rules at time 0, on a run that ended so many seconds before.
func wantAlerts(t *testing.T, r result, age float64, alerts []string) {
	t.Helper()
	type object = map[string]any
	var input, firing []object
	for series, value := range samples(t, r) {
		if strings.HasPrefix(series, "timestamp_seconds") {
			value = -age
		}
		input = append(input, object{"series": "kafsck_verify_" + series, "values": fmt.Sprint(value)})
	}
	for _, alert := range alerts {
		firing = append(firing, object{"labels": fmt.Sprintf("{alertname=%q}", alert), "value": 1})
	}
	rules, err := filepath.Abs(rulesFile)
	must(t, err)
	test, err := json.Marshal(object{"rule_files": []string{rules}, "tests": []object{{
		"interval": "1m", "input_series": input,
		"promql_expr_test": []object{{"expr": "count by (alertname) (ALERTS)", "eval_time": "0m", "exp_samples": firing}},
	}}})
	must(t, err)
	promtool(t, "", "test", "rules", putFile(t, filepath.Join(t.TempDir(), "test.yml"), test))
}
