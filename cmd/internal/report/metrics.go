package report

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"kafsck/cmd/internal/term"
	"kafsck/format/logdir"
	"kafsck/format/text"
	"kafsck/verify"
)

// gauges writes Prometheus's text format. Every series has the label scope, so
// that the files of a nightly and a weekly run can lie side by side.
type gauges struct {
	out         io.Writer
	scope, name string
}

var labelEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

func (g *gauges) begin(name, help string) *gauges {
	g.name = "kafsck_verify_" + name
	fmt.Fprintf(g.out, "# HELP %s %s\n# TYPE %[1]s gauge\n", g.name, help)
	return g
}

// add takes the labels as names and values in turn.
func (g *gauges) add(value any, labels ...string) {
	fmt.Fprintf(g.out, `%s{scope="%s"`, g.name, g.scope)
	for pair := range slices.Chunk(labels, 2) {
		fmt.Fprintf(g.out, `,%s="%s"`, pair[0], labelEscapes.Replace(pair[1]))
	}
	fmt.Fprintf(g.out, "} %v\n", value)
}

func (run Verify) scope() string {
	switch {
	case !run.Options.ModifiedSince.IsZero():
		return "recent"
	case run.Options.Quick:
		return "quick"
	case run.Options.Deep:
		return "deep"
	}
	return "full"
}

// PrintMetrics prints the same series whatever was found, and none for a topic or a file.
func (run Verify) PrintMetrics(out *term.Console, took time.Duration) {
	report, dirs := run.Report, run.Dirs
	g := &gauges{out: out.Stdout, scope: run.scope()}
	g.addDirs(findingsByDir(report, dirs))
	g.begin("lost_records", "Good records that a start would delete.")
	g.add(report.LostRecords, "start", "next")
	g.add(report.LostRecordsAfterCrash, "start", "after-crash")
	gone, _ := countGone(report.Findings)
	g.begin("gone_offsets", "Offsets that the logs have already lost.").add(gone)
	bit := map[bool]int{true: 1}
	g.begin("read_bytes", "Bytes of the segments that were read in full.").add(report.Bytes)
	g.begin("skipped_segments", "Segments that --quick or --modified-since left out.").add(report.Skipped)
	g.begin("failed", "1 if something could not be read.").add(bit[out.Failed()])
	g.begin("complete", "1 if nothing failed and nothing was skipped.").add(bit[summaryOf(out, report).Complete])
	g.begin("duration_seconds", "How long the run took.").add(took.Round(time.Millisecond).Seconds())
	g.begin("timestamp_seconds", "When the run ended.").add(time.Now().Unix())
}

// findingsByDir has a key for each directory, which is its label.
func findingsByDir(report *verify.Report, dirs []*logdir.Dir) map[string][]*verify.Finding {
	labels, byLabel := map[string]string{}, map[string][]*verify.Finding{}
	for _, d := range dirs {
		labels[d.Path] = text.Escape(Absolute(d.Path))
		byLabel[labels[d.Path]] = nil
	}
	for _, f := range report.Findings {
		label, given := labels[f.Dir.Path]
		if !given {
			label = text.Escape(Absolute(f.Dir.Path)) // an empty one
		}
		byLabel[label] = append(byLabel[label], f)
	}
	return byLabel
}

func (g *gauges) addDirs(findings map[string][]*verify.Finding) {
	dirs := slices.Sorted(maps.Keys(findings))
	count := func(matches func(*verify.Finding) bool, labels ...string) {
		for _, dir := range dirs {
			n := 0
			for _, f := range findings[dir] {
				if matches(f) {
					n++
				}
			}
			g.add(n, append([]string{"log_dir", dir}, labels...)...)
		}
	}
	g.begin("findings", "Findings in a log directory.")
	for _, severity := range []verify.Severity{verify.Error, verify.Warning, verify.Note} {
		count(func(f *verify.Finding) bool { return f.Severity == severity }, "severity", string(severity))
	}
	g.begin("forecast_findings", "Errors and warnings, by what they will bring at a start.")
	for outcome := verify.Ignores; outcome <= verify.RefusesStart; outcome++ {
		count(func(f *verify.Finding) bool { return isAlarm(f) && f.Broker.Outcome == outcome }, "start", "next", "outcome", outcome.String())
		count(func(f *verify.Finding) bool { return isAlarm(f) && f.BrokerAfterCrash.Outcome == outcome }, "start", "after-crash", "outcome", outcome.String())
	}
}
