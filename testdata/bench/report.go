//go:build linux

package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"
)

const usualMemory = 64 * mib

// row is a timing to judge.
type row struct {
	work         string
	ours, theirs sample
	beside       string // what theirs is of
	goal         goal
	memory       int64 // 0 for usualMemory
}

// goal judges a time, perhaps against another. Its result is a ratio, to be followed by the other's name.
type goal func(ours, theirs time.Duration) (result, goal string, met bool)

func within(factor float64) goal {
	return func(ours, theirs time.Duration) (string, string, bool) {
		ratio := float64(ours) / float64(theirs)
		return fmt.Sprintf("%.2f×", ratio), fmt.Sprintf("%v×", factor), ratio <= factor
	}
}

func fasterBy(factor float64) goal {
	return func(ours, theirs time.Duration) (string, string, bool) {
		ratio := float64(theirs) / float64(ours)
		return fmt.Sprintf("%.0f× faster than", ratio), fmt.Sprintf("%v×", factor), ratio >= factor
	}
}

func under(limit time.Duration) goal {
	return func(ours, _ time.Duration) (string, string, bool) { return "", timeText(limit), ours < limit }
}

// line is a row, judged and put in words.
type line struct {
	work, ours, result, goal string
	met                      bool
}

func timeText(d time.Duration) string {
	if d < 999500*time.Microsecond {
		return fmt.Sprintf("%.3g ms", d.Seconds()*1000)
	}
	return fmt.Sprintf("%.3g s", d.Seconds())
}

func bytesText(n int64) string { return humanize.IBytes(uint64(n)) }

func (b *bench) add(r row) {
	l := line{work: r.work, ours: fmt.Sprintf("%s, %s", timeText(r.ours.Wall), bytesText(r.ours.Peak))}
	l.result, l.goal, l.met = r.goal(r.ours.Wall, r.theirs.Wall)
	if r.memory != 0 {
		l.goal += ", " + bytesText(r.memory)
	}
	l.met = l.met && r.ours.Peak <= cmp.Or(r.memory, usualMemory)
	l.result = strings.TrimSpace(l.result + " " + r.beside)
	b.rows = append(b.rows, r)
	b.record(l, "CPU "+timeText(r.ours.CPU), "the other "+timeText(r.theirs.Wall))
}

func (r row) besideKafka() bool { return strings.HasPrefix(r.beside, "Kafka's") }

// record prints a line, with notes that the docs leave out.
func (b *bench) record(l line, notes ...string) {
	b.lines = append(b.lines, l)
	verdict := "met"
	if !l.met {
		verdict = "MISSED"
	}
	cells := append([]string{l.work, l.ours, l.result, "goal " + l.goal}, notes...)
	fmt.Printf("%-6s  %s\n", verdict, strings.NewReplacer("`", "", "; ; ", "; ").Replace(strings.Join(cells, "; ")))
}

func (b *bench) score() string {
	met := slices.DeleteFunc(slices.Clone(b.lines), func(l line) bool { return !l.met })
	return fmt.Sprintf("%d of %d goals are met.", len(met), len(b.lines))
}

// table gives a work that has several goals one row.
func (b *bench) table() string {
	var merged []line
	for _, l := range b.lines {
		if !l.met {
			l.goal += " **missed**"
		}
		if last := len(merged) - 1; last >= 0 && merged[last].work == l.work {
			merged[last].result, merged[last].goal = merged[last].result+"; "+l.result, merged[last].goal+"; "+l.goal
		} else {
			merged = append(merged, l)
		}
	}
	table := "| Work | kafsck | Its time | Goal |\n|---|---|---|---|\n"
	for _, l := range merged {
		table += fmt.Sprintf("| %s | %s | %s | %s |\n", l.work, l.ours, l.result, l.goal)
	}
	return table
}

func hardware() string {
	processor := runtime.GOARCH
	if match := regexp.MustCompile(`model name\s*: (.*)`).FindSubmatch(must(os.ReadFile("/proc/cpuinfo"))); match != nil {
		processor = string(match[1])
	}
	var system unix.Sysinfo_t
	check(unix.Sysinfo(&system))
	java, _, _ := strings.Cut(job{args: []string{"java", "--version"}}.output(), "\n")
	fileSystem := strings.Fields(job{args: []string{"df", "--output=fstype", "."}}.output())[1]
	return fmt.Sprintf("Measured on %s with %d cores of %s, %s of memory, Linux and %s, %s, and %s.",
		time.Now().Format(time.DateOnly), runtime.NumCPU(), processor, bytesText(int64(system.Totalram)*int64(system.Unit)),
		fileSystem, runtime.Version(), strings.Join(strings.Fields(java)[:2], " "))
}

// writeDocs replaces the chart, and the part of the page that lies between the two marks.
func (b *bench) writeDocs() {
	const begin, end = "<!-- The benchmark writes from here. -->\n", "<!-- The benchmark writes up to here. -->\n"
	path := filepath.Join(b.root, "docs", "performance.md")
	before, rest, _ := strings.Cut(string(must(os.ReadFile(path))), begin)
	_, after, found := strings.Cut(rest, end)
	if !found {
		failf("%s lacks the marks around its figures", path)
	}
	write(path, fmt.Sprintf("%s%s\n%s %s\n\n%s\n%s%s", before, begin, hardware(), b.score(), b.table(), end, after))
	write(filepath.Join(b.root, "docs", "performance.svg"), b.chart())
}
