package cmd

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"kafsck/cmd/internal/flags"
	"kafsck/cmd/internal/report"
	"kafsck/cmd/internal/term"
	"kafsck/format/batch"
	"kafsck/format/logdir"
	"kafsck/format/text"
	"kafsck/rebuild"
	"kafsck/verify"
)

type repairOptions struct {
	source
	format      string
	apply, deep bool
	appendTail  bool
	accept      risks
	resolve     resolutions
	from        []string
	backup      string
	copyTo      string
	interval    intervalFlag
	maxBatch    int64
}

func newRepairCommand(a *app) *cobra.Command {
	o := repairOptions{resolve: resolutions{}}
	cmd := &cobra.Command{
		Use:   "repair PATH...",
		Short: "Plan how to mend the damage, and with --apply do it",
		Long: `Prints a plan that loses only what is already gone. With --apply it carries out
the steps that risk nothing, and those whose risk --accept names:

  data-loss    unreadable or missing records are given up
  bit-flip     one bit is corrected from the CRC, which other damage can pass for
  divergence   this replica would rejoin the others without the lost records
  undelete     deleted or compacted records may come back
  topic-id     a folder gets an id that may be another topic's
  keep-doubtful, drop-doubtful
               intact batches that may be another log's stay, or go with a cut

The replaced bytes go to an undo file first. If a repair is interrupted, the same
command finishes it.`,
		Example: `  kafsck repair /var/lib/kafka
  kafsck repair --apply /var/lib/kafka
  kafsck repair --apply --from /mnt/broker2/orders-0 /var/lib/kafka/orders-0
  kafsck repair --apply --accept bit-flip,data-loss --resolve 1003=abort /var/lib/kafka
  kafsck repair --apply --accept data-loss --copy-to /mnt/new/kafka /var/lib/kafka`,
		RunE: func(cmd *cobra.Command, paths []string) error { return runRepair(a, cmd, &o, paths) },
	}
	o.addFlags(cmd)
	flags.AddFormat(cmd, &o.format)
	flags.AddMaxBatch(cmd, &o.maxBatch)
	o.interval.add(cmd)
	set := cmd.Flags()
	set.BoolVar(&o.apply, "apply", false, "carry the plan out")
	set.BoolVar(&o.deep, "deep", false, "also decode every record (default: unless a PATH is a whole log directory)")
	set.Var(&o.accept, "accept", "the risks to take: "+strings.Join(report.RiskWords, ", "))
	set.Var(o.resolve, "resolve", "the outcome of a transaction whose marker is lost, or 'open' if it has none yet; repeats")
	set.StringArrayVar(&o.from, "from", nil, "fill damage from the replica, or the copied segment files, in `DIR`; repeats")
	set.BoolVar(&o.appendTail, "append-tail", false, "with --from, also append what a longer replica holds after a log's end")
	set.StringVar(&o.backup, "backup", "", "the undo `FILE` (default: kafsck-TIME.undo in the log directory)")
	set.StringVar(&o.copyTo, "copy-to", "", "leave a failing log directory as it is, and write a mended copy to the empty `DIR`")
	return cmd
}

func runRepair(a *app, cmd *cobra.Command, o *repairOptions, paths []string) error {
	if info, err := os.Stat(o.backup); err == nil && info.IsDir() {
		return fmt.Errorf("%s: is a folder, and --backup names the undo file itself", o.backup)
	}
	if cmd.Flags().Changed("copy-to") && strings.TrimSpace(o.copyTo) == "" {
		return errors.New("--copy-to is empty: give it a folder on another disk")
	}
	if o.appendTail && len(o.from) == 0 {
		return errors.New("--append-tail needs --from, to name the longer replica")
	}
	dirs, err := o.source.resolve(a, cmd, paths)
	if err != nil {
		return err
	}
	donors, errs := logdir.Resolve(a.files, o.from...)
	if err := errors.Join(errs...); err != nil {
		return fmt.Errorf("--from: %w", err)
	}
	deep := o.deep || !cmd.Flags().Changed("deep") && !slices.ContainsFunc(dirs, func(d *logdir.Dir) bool { return d.Whole })
	if o.apply {
		a.beginWriting()
	}
	a.Progress.Start("repair", dirs)
	result, err := repairOrCopy(a, o, dirs, rebuild.RepairOptions{
		Read:  o.fill(verify.Options{Deep: deep, MaxBatchBytes: o.maxBatch, IndexInterval: o.interval.bytes}),
		Apply: o.apply, Accept: o.accept, Resolve: o.resolve, Donors: donors, AppendTail: o.appendTail, Backup: o.backup,
		OnWarning: func(message string) { a.Warn("%s", message) },
		OnPlan:    func(plan *rebuild.Plan) { showPlan(a.Console, plan, o) },
	})
	if unfinished, ok := errors.AsType[*rebuild.UnfinishedError](err); ok {
		a.Fail(err)
		a.Warn("the repair is unfinished, and nothing is lost. Run the same command to finish it, or: kafsck undo %s", text.QuotePath(unfinished.UndoFile))
		return nil
	}
	if err != nil {
		return a.writeFailed(err)
	}
	a.takeResult(&result.Result)
	if !o.apply && result.Plan.Changes() {
		a.damaged()
	}
	run := report.Repair{Repaired: result, Dirs: dirs, Applied: o.apply, Next: o.nextCommand(result.Plan, paths)}
	if o.format == flags.JSON {
		run.PrintJSON(a.Console)
	} else {
		run.PrintText(a.Console)
	}
	return nil
}

// risks is --accept.
type risks []rebuild.Risk

func (r *risks) String() string { return report.Risks(*r) }
func (r *risks) Type() string   { return "LIST" }

func (r *risks) Set(list string) error {
	words, err := flags.Words(list, report.RiskWords)
	for _, word := range words {
		*r = append(*r, rebuild.Risk(word))
	}
	return err
}

// resolutions is --resolve.
type resolutions map[rebuild.Transaction]rebuild.Outcome

func (r resolutions) Type() string { return "PRODUCER=commit|abort" }

func (r resolutions) String() string {
	var pairs []string
	for txn, outcome := range r {
		pairs = append(pairs, transactionWord(txn)+"="+string(outcome))
	}
	slices.Sort(pairs)
	return strings.Join(pairs, ",")
}

func (r resolutions) Set(list string) error {
	for pair := range strings.SplitSeq(list, ",") {
		name, word, _ := strings.Cut(pair, "=")
		txn, err := parseTransaction(name)
		outcome := rebuild.Outcome(strings.ToLower(strings.TrimSpace(word)))
		if err != nil || !slices.Contains([]rebuild.Outcome{rebuild.Commit, rebuild.Abort, rebuild.Open}, outcome) {
			return errors.New("write a producer id and its outcome, as in 1003=commit, or 1003@5200=abort for its transaction at one offset")
		}
		if earlier, given := r[txn]; given && earlier != outcome {
			return fmt.Errorf("producer %s is given two outcomes", transactionWord(txn))
		}
		r[txn] = outcome
	}
	return nil
}

func parseTransaction(word string) (txn rebuild.Transaction, err error) {
	producer, offset, exact := strings.Cut(word, "@")
	txn.Offset = rebuild.AnyOffset
	if txn.ProducerID, err = text.ParseNumber(producer); err == nil && exact {
		txn.Offset, err = text.ParseNumber(offset)
	}
	return txn, err
}

func transactionWord(txn rebuild.Transaction) string {
	if txn.Offset == rebuild.AnyOffset {
		return fmt.Sprint(txn.ProducerID)
	}
	return fmt.Sprintf("%d@%d", txn.ProducerID, txn.Offset)
}

// nextCommand carries out this plan, with the consent that its other steps ask for.
// An outcome that only the operator knows is left for them to fill in.
func (o *repairOptions) nextCommand(plan *rebuild.Plan, paths []string) string {
	accept, unresolved := slices.Clone(o.accept), questionsOf(plan)
	for _, s := range plan.Steps {
		if !slices.Contains(s.Needs, rebuild.TopicID) { // pasted without a look, it could serve a deleted topic
			accept = append(accept, s.Needs...)
		}
	}
	if accept.String() == o.accept.String() && len(unresolved) == 0 && (o.apply || !plan.Changes() && o.copyTo == "") {
		return ""
	}
	words := []string{"repair --apply"}
	add := func(flag, value string) {
		if value != "" {
			words = append(words, flag, value)
		}
	}
	if o.deep {
		words = append(words, "--deep")
	}
	if o.appendTail {
		words = append(words, "--append-tail")
	}
	answers := maps.Clone(o.resolve)
	maps.DeleteFunc(answers, func(txn rebuild.Transaction, _ rebuild.Outcome) bool { return slices.Contains(plan.Unused, txn) })
	add("--accept", accept.String())
	add("--resolve", answers.String())
	add("--resolve", strings.Join(unresolved, ","))
	for _, donor := range o.from {
		add("--from", text.QuotePath(donor))
	}
	if o.backup != "" && (!o.apply || !plan.Changes()) {
		add("--backup", text.QuotePath(o.backup))
	}
	if o.copyTo != "" && o.apply {
		paths = []string{o.copyTo} // the old disk has given what it can
	} else if o.copyTo != "" {
		add("--copy-to", text.QuotePath(o.copyTo))
	}
	add("--index-interval-bytes", o.interval.String())
	if o.maxBatch != batch.DefaultLimit {
		add("--max-batch-bytes", fmt.Sprint(o.maxBatch))
	}
	return o.invocation(paths).Command(strings.Join(words, " "))
}

// questionsOf words the unknown outcomes for --resolve, with offsets where a producer has several.
func questionsOf(plan *rebuild.Plan) (questions []string) {
	asked, ofProducer := map[rebuild.Transaction]bool{}, map[int64]int{}
	for _, s := range plan.Steps {
		for _, txn := range s.Unresolved {
			if !asked[txn] {
				asked[txn] = true
				ofProducer[txn.ProducerID]++
			}
		}
	}
	for txn := range asked {
		if ofProducer[txn.ProducerID] == 1 {
			txn.Offset = rebuild.AnyOffset
		}
		questions = append(questions, transactionWord(txn)+"=OUTCOME")
	}
	slices.Sort(questions)
	return questions
}

// showPlan flushes, so that the plan is on record before the first change.
func showPlan(out *term.Console, plan *rebuild.Plan, o *repairOptions) {
	out.Progress.Stop()
	for _, txn := range plan.Unused {
		out.Warn("warning: --resolve %s=%s is not used, since no such transaction has lost its marker here", transactionWord(txn), o.resolve[txn])
	}
	if o.format == flags.JSON {
		report.StepsJSON(out, plan.Steps)
	} else {
		report.Steps(out, plan.Steps)
	}
	out.Flush()
	if o.apply && plan.Changes() {
		// A changed file is read to be copied, and up to twice for its digests.
		out.Progress.StartSized("writing", func() int64 { return 3 * plan.DiskBytes })
	}
}
