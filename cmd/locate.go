package cmd

import (
	"bufio"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"kafsck/cmd/internal/flags"
	"kafsck/cmd/internal/report"
	"kafsck/format/logdir"
	"kafsck/format/text"
)

type question struct {
	kind      string
	value     int64
	fromStdin bool
}

func parseQuestion(kind, s string) (q question, err error) {
	parse := text.ParseNumber
	if kind == report.AskTime {
		parse = text.ParseTime
	}
	q.kind = kind
	q.value, err = parse(s)
	return q, err
}

// questionFlag adds to a list that the three flags share, which keeps their order.
type questionFlag struct {
	questions  *[]question
	kind, name string
}

func (f questionFlag) String() string { return "" }
func (f questionFlag) Type() string   { return f.name }

func (f questionFlag) Set(s string) (err error) {
	q := question{kind: f.kind, fromStdin: true}
	if strings.TrimSpace(s) != "-" {
		q, err = parseQuestion(f.kind, s)
	} else if slices.ContainsFunc(*f.questions, func(q question) bool { return q.fromStdin }) {
		err = errors.New("only one flag can read stdin")
	}
	*f.questions = append(*f.questions, q)
	return err
}

type locateOptions struct {
	questions []question
	explain   bool
	format    string
	maxBatch  int64
}

func newLocateCommand(a *app) *cobra.Command {
	var o locateOptions
	cmd := &cobra.Command{
		Use:   "locate PATH (--offset N | --time TIME | --position N)...",
		Short: "Find the file and byte position of an offset or a time",
		Long: `Find the batch that holds an offset, the first record at or after a time, or the
batch at a byte position that a broker's error names.

PATH is a partition's folder or a file of one segment. The flags repeat and mix,
and are answered in order. The value - reads one question a line from stdin.
A missing or wrong index makes a lookup slower, and does not change its answer.

Exit code 1 means that an answer is out of range or damaged.`,
		Example: `  kafsck locate /var/lib/kafka/orders-0 --offset 1234 --explain
  kafsck locate /var/lib/kafka/orders-0 --time '2026-01-02 15:04:05,123'
  kafsck locate /var/lib/kafka/orders-0/00000000000000001000.log --position 52811
  kafsck locate /var/lib/kafka/orders-0 --offset - --format json < offsets.txt`,
		RunE: func(cmd *cobra.Command, paths []string) error { return runLocate(a, cmd, &o, paths) },
	}
	cmd.Flags().Var(questionFlag{&o.questions, report.AskOffset, "N"}, report.AskOffset, "find the batch that holds this offset")
	cmd.Flags().Var(questionFlag{&o.questions, report.AskTime, "TIME"}, report.AskTime, "find the first record at or after this time: epoch milliseconds, RFC 3339 or a date; UTC by default")
	cmd.Flags().Var(questionFlag{&o.questions, report.AskPosition, "N"}, report.AskPosition, "find the batch that holds this byte of a segment's .log")
	cmd.Flags().BoolVar(&o.explain, "explain", false, "show the steps and the bytes read")
	flags.AddFormat(cmd, &o.format)
	flags.AddMaxBatch(cmd, &o.maxBatch)
	return cmd
}

// locator answers the questions of one run.
type locator struct {
	*app
	shown  report.Locate
	search *logdir.Search
	// remarked is set once a time has drawn a remark, which is not repeated.
	remarked bool
}

func runLocate(a *app, cmd *cobra.Command, o *locateOptions, paths []string) error {
	if len(paths) != 1 || len(o.questions) == 0 {
		return fmt.Errorf("give one PATH, and --offset, --time or --position (see '%s --help')", cmd.CommandPath())
	}
	p, err := onePartition(a, cmd, paths[0])
	if err != nil {
		return err
	}
	log, err := new(source).view(a, []*logdir.Dir{p.Dir})[0].Partition(p).Load()
	if err != nil {
		return err
	}
	search, err := log.Search(newFinder(a.Console, o.maxBatch))
	if err != nil {
		return err
	}
	defer search.Close()
	if p.Only != nil {
		if err := search.Narrow(namedFile(paths[0], p)); err != nil {
			return err
		}
	}
	l := locator{app: a, search: search, shown: report.Locate{
		Out: a.Console, JSON: o.format == flags.JSON, Explain: o.explain, Partition: p, Segments: len(search.Segments()),
	}}
	for _, q := range o.questions {
		if q.fromStdin {
			a.Fail(l.answerStdin(q.kind))
		} else {
			a.Fail(l.answer(q))
		}
	}
	l.shown.PrintNext()
	return nil
}

// namedFile is the file that a path selects, with the suffix that a leftover has.
func namedFile(path string, p *logdir.Partition) logdir.Name {
	target, _ := filepath.EvalSymlinks(path)
	for _, spelling := range []string{path, target} {
		if name, ok := logdir.ParseName(filepath.Base(spelling)); ok && name.Offset == p.Only[0] {
			return name
		}
	}
	return logdir.Name{Offset: p.Only[0], Kind: logdir.Log}
}

// answerStdin goes on past a bad line. It answers as it reads, so that a
// program can hold a dialogue with it.
func (l *locator) answerStdin(kind string) error {
	const maxLine = 64 << 10
	lines := bufio.NewScanner(flushingReader{l.app})
	lines.Buffer(make([]byte, maxLine), maxLine)
	number := 1
	for ; lines.Scan(); number++ {
		line := strings.TrimSpace(strings.TrimPrefix(lines.Text(), "\ufeff"))
		if strings.Contains(line, "\x00") {
			return fmt.Errorf("stdin, line %d: holds zero bytes, as UTF-16 does: save the list as UTF-8", number)
		}
		for asked := range strings.SplitSeq(line, "\r") { // some spreadsheets end their lines so
			if strings.TrimSpace(asked) == "" {
				continue
			}
			if q, err := parseQuestion(kind, asked); err != nil {
				l.Fail(l.shown.Unanswered(kind, nil, fmt.Errorf("stdin, line %d: %w", number, err)))
			} else {
				l.Fail(l.answer(q))
			}
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("stdin, line %d: is longer than %s: give one %s a line", number, text.Size(maxLine), kind)
	}
	return lines.Err()
}

// flushingReader reads stdin, and first sends out what is waiting for stdout.
type flushingReader struct{ app *app }

func (r flushingReader) Read(p []byte) (int, error) {
	if err := r.app.Stdout.Flush(); err != nil {
		return 0, err
	}
	return r.app.stdin.Read(p)
}

func (l *locator) answer(q question) (err error) {
	before := l.Progress.BytesRead.Load()
	found := report.Answer{Kind: q.kind, Asked: q.value}
	switch q.kind {
	case report.AskOffset:
		found.Location, err = l.search.Offset(q.value)
	case report.AskTime:
		found.Location, err = l.search.Time(q.value)
	default:
		found.Location, err = l.search.Position(q.value)
	}
	if err == nil && found.Status == logdir.OutOfRange {
		found.Start, found.End, err = l.search.Range()
	}
	if err != nil {
		return l.shown.Unanswered(q.kind, &q.value, err)
	}
	found.BytesRead = l.Progress.BytesRead.Load() - before
	if found.Status == logdir.OutOfRange || found.Status == logdir.Damaged {
		l.damaged()
	}
	l.shown.Print(&found)
	if q.kind == report.AskTime && !l.remarked {
		l.remarked = report.OddTime(l.Console, q.value) || found.Status == logdir.OutOfRange && l.warnOfNoTimes()
	}
	return nil
}

func (l *locator) warnOfNoTimes() (warned bool) {
	ends, err := l.search.Ends()
	if warned = err == nil && ends.LastOffset >= 0 && ends.FirstTimestamp < 0 && ends.LastTimestamp < 0; warned {
		l.Warn("these records have no timestamps, as before Kafka 0.10, so no time finds them")
	}
	return warned
}
