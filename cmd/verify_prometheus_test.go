package cmd

import (
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"kafsck/testdata/corpus"
)

// samples maps each series, without the prefix that all share, to its value.
func samples(t *testing.T, r result) map[string]float64 {
	t.Helper()
	all := map[string]float64{}
	for line := range strings.Lines(r.stdout) {
		if series, isSample := strings.CutPrefix(strings.TrimSpace(line), "kafsck_verify_"); isSample {
			at := strings.LastIndexByte(series, ' ')
			value, err := strconv.ParseFloat(series[at+1:], 64)
			if _, twice := all[series[:at]]; twice || err != nil {
				t.Fatalf("bad or repeated: %s", line)
			}
			all[series[:at]] = value
		}
	}
	return all
}

func wantSamples(t *testing.T, r result, want map[string]float64) {
	t.Helper()
	got := samples(t, r)
	for series, value := range want {
		if have, present := got[series]; !present || have != value {
			t.Errorf("want %s %v in\n%s", series, value, r.stdout)
		}
	}
}

func TestMetricsKeepTheirSeriesWhateverIsFound(t *testing.T) {
	dir := corpus.CopyDir(t, sampleDir)
	t.Chdir(dir)
	healthy := kafsck(t, "verify", "payments-0", "--format=prometheus").want(t, exitOK)
	damaged := kafsck(t, "verify", ".", "--format=prometheus").want(t, exitDamage)
	if a, b := slices.Sorted(maps.Keys(samples(t, healthy))), slices.Sorted(maps.Keys(samples(t, damaged))); !slices.Equal(a, b) {
		t.Errorf("the series differ:\n%v\n%v", a, b)
	}
	in := `{scope="full",log_dir="` + dir + `",`
	wantSamples(t, healthy, map[string]float64{"findings" + in + `severity="error"}`: 0, `complete{scope="full"}`: 1, `failed{scope="full"}`: 0})
	wantSamples(t, damaged, map[string]float64{
		"findings" + in + `severity="error"}`:                               3,
		"forecast_findings" + in + `start="next",outcome="blocks-readers"}`: 1,
		`complete{scope="full"}`:                                            1,
	})
}

func TestAFailedRunStillReports(t *testing.T) {
	absent, began := filepath.Join(t.TempDir(), "absent"), time.Now().Unix()
	r := kafsck(t, "verify", absent, "--quick", "--format=prometheus").want(t, exitFailed, absent)
	wantSamples(t, r, map[string]float64{`failed{scope="quick"}`: 1, `complete{scope="quick"}`: 0})
	if ended := int64(samples(t, r)[`timestamp_seconds{scope="quick"}`]); ended < began || ended > time.Now().Unix() {
		t.Errorf("the timestamp is %d, and the run began at %d", ended, began)
	}
	kafsck(t, "verify", absent, "--format=json").want(t, exitFailed, `"complete":false`)
}
