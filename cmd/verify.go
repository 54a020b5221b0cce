package cmd

import (
	"errors"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"kafsck/cmd/internal/flags"
	"kafsck/cmd/internal/report"
	"kafsck/verify"
)

type verifyOptions struct {
	source
	format        string
	deep, quick   bool
	failOn        failOn
	modifiedSince int64
	maxBatch      int64
}

func newVerifyCommand(a *app) *cobra.Command {
	var o verifyOptions
	cmd := &cobra.Command{
		Use:   "verify PATH...",
		Short: "Find damage, and forecast what the broker will do about it",
		Long: `Checks framing, CRCs, offsets, indexes and state files, and says what the broker's
next start will bring. It changes and locks nothing, so it can run beside a broker.`,
		Example: `  kafsck verify /var/lib/kafka
  kafsck verify --deep /var/lib/kafka/orders-0
  kafsck verify --quick --fail-on loses-data,refuses-start /var/lib/kafka
  kafsck verify --config /etc/kafka/server.properties --max-rate 50MiB --modified-since 24h
  kafsck verify --format json /var/lib/kafka | jq 'select(.severity == "error")'`,
		RunE: func(cmd *cobra.Command, paths []string) error { return runVerify(a, cmd, &o, paths) },
	}
	o.addFlags(cmd)
	flags.AddFormat(cmd, &o.format, formatPrometheus)
	flags.AddMaxBatch(cmd, &o.maxBatch)
	cmd.Flags().BoolVar(&o.deep, "deep", false, "also decode every record")
	cmd.Flags().BoolVar(&o.quick, "quick", false, "read only what the next start will read, and the ends of the other segments")
	cmd.Flags().Var(flags.Since(&o.modifiedSince), "modified-since", "skip the segments last written before this: an age such as 24h or 7d, or a time")
	cmd.Flags().Var(&o.failOn, "fail-on", "exit 1 only for these: error, warning, gone, gone-unreplicated, or outcomes of the next start ("+strings.Join(outcomeWords(), ", ")+")")
	return cmd
}

func runVerify(a *app, cmd *cobra.Command, o *verifyOptions, paths []string) error {
	if o.deep && o.quick {
		return errors.New("give --deep or --quick, not both: one reads more than usual, and the other less")
	}
	began := time.Now()
	dirs, err := o.resolve(a, cmd, paths)
	if err != nil && o.format == flags.Text {
		return err
	}
	a.Fail(err) // a script still gets its summary or its metrics, which say that the run failed
	options := o.fill(verify.Options{Deep: o.deep, Quick: o.quick, MaxBatchBytes: o.maxBatch})
	if o.modifiedSince != 0 {
		options.ModifiedSince = time.UnixMilli(o.modifiedSince)
	}
	debug.SetGCPercent(40) // what is learned of each partition stays in use, so the usual headroom would double the memory
	a.Progress.Start("verify", dirs)
	found := verify.Run(dirs, options)
	a.Progress.Stop()
	for _, err := range found.Failures {
		a.Fail(err)
	}
	if slices.ContainsFunc(found.Findings, o.failOn.matches) {
		a.damaged()
	}
	run := report.Verify{Report: found, Dirs: dirs, Options: options, Invocation: o.invocation(paths)}
	switch o.format {
	case flags.JSON:
		run.PrintJSON(a.Console)
	case formatPrometheus:
		run.PrintMetrics(a.Console, time.Since(began))
	default:
		run.PrintText(a.Console)
	}
	return nil
}

// failOn is the words of --fail-on. Without any, every error and warning counts.
type failOn []string

// The words for offsets that are already lost: any, and those for which the metadata shows no other replica.
const gone, goneUnreplicated = "gone", "gone-unreplicated"

func outcomeWords() (words []string) {
	for outcome := verify.RefusesStart; outcome >= verify.Ignores; outcome-- {
		words = append(words, outcome.String())
	}
	return words
}

func (f *failOn) String() string { return strings.Join(*f, ",") }
func (f *failOn) Type() string   { return "LIST" }

func (f *failOn) Set(list string) error {
	words, err := flags.Words(list, append([]string{string(verify.Error), string(verify.Warning), gone, goneUnreplicated}, outcomeWords()...))
	*f = append(*f, words...)
	return err
}

func (f *failOn) matches(found *verify.Finding) bool {
	if found.Severity == verify.Note {
		return false
	}
	return len(*f) == 0 || slices.ContainsFunc(*f, func(word string) bool {
		if word == gone || word == goneUnreplicated {
			return found.Gone != nil && (word == gone || len(found.Gone.OtherReplicas) == 0)
		}
		return word == string(verify.Warning) || word == string(found.Severity) || word == found.Broker.Outcome.String()
	})
}

const formatPrometheus = "prometheus"
