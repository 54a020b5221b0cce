package cmd

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"kafsck/verify"
)

type verifyOptions struct {
	source
	format      string
	deep, quick bool
	failOn      failOn
	jobs        int64
	maxBatch    int64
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
  kafsck verify --format json /var/lib/kafka | jq 'select(.severity == "error")'`,
		RunE: func(cmd *cobra.Command, paths []string) error { return a.verify(cmd, &o, paths) },
	}
	o.addFlags(cmd)
	addFormatFlag(cmd, &o.format)
	addJobsFlag(cmd, &o.jobs)
	addMaxBatchFlag(cmd, &o.maxBatch)
	cmd.Flags().BoolVar(&o.deep, "deep", false, "also decode every record")
	cmd.Flags().BoolVar(&o.quick, "quick", false, "read only what the next start will read, and the ends of the other segments")
	cmd.Flags().Var(&o.failOn, "fail-on", "exit 1 only for these: error, or outcomes of the next start ("+strings.Join(outcomeWords(), ", ")+")")
	cmd.MarkFlagsMutuallyExclusive("deep", "quick")
	return cmd
}

func (a *app) verify(cmd *cobra.Command, o *verifyOptions, paths []string) error {
	dirs, err := a.resolve(cmd, &o.source, paths)
	if err != nil {
		return err
	}
	a.progress.start("verify", dirs)
	report := verify.Run(dirs, verify.Options{Deep: o.deep, Quick: o.quick, Jobs: workers(o.jobs), MaxBatchBytes: o.maxBatch})
	a.progress.stop()
	for _, err := range report.Failures {
		a.fail(err)
	}
	if slices.ContainsFunc(report.Findings, o.failOn.matches) {
		a.damaged()
	}
	if o.format == formatJSON {
		a.printFindingsJSON(report.Findings)
		a.printJSON(a.verifySummary(report, o))
		return nil
	}
	a.printFindings(report.Findings)
	a.printVerdict(report, dirs, o, paths)
	return nil
}

// failOn is the words of --fail-on. Without any, every error and warning counts.
type failOn []string

func outcomeWords() (words []string) {
	for outcome := verify.RefusesStart; outcome >= verify.Ignores; outcome-- {
		words = append(words, outcome.String())
	}
	return words
}

func (f *failOn) String() string { return strings.Join(*f, ",") }
func (f *failOn) Type() string   { return "LIST" }

func (f *failOn) Set(list string) error {
	words, err := wordsFrom(list, append([]string{string(verify.Error), string(verify.Warning)}, outcomeWords()...))
	*f = append(*f, words...)
	return err
}

func (f *failOn) matches(found *verify.Finding) bool {
	if found.Severity == verify.Note {
		return false
	}
	return len(*f) == 0 || slices.ContainsFunc(*f, func(word string) bool {
		return word == string(verify.Warning) || word == string(found.Severity) || word == found.Broker.Outcome.String()
	})
}

// wordsFrom reads a list that is separated by commas or spaces.
func wordsFrom(list string, allowed []string) ([]string, error) {
	words := strings.Fields(strings.ToLower(strings.ReplaceAll(list, ",", " ")))
	if len(words) == 0 || slices.ContainsFunc(words, func(word string) bool { return !slices.Contains(allowed, word) }) {
		return nil, fmt.Errorf("choose from %s", strings.Join(allowed, ", "))
	}
	return words, nil
}
