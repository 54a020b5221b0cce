package cmd

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"kafsck/format/logdir"
	"kafsck/format/text"
	"kafsck/rebuild"
	"kafsck/verify"
)

type repairOptions struct {
	source
	format      string
	apply, deep bool
	accept      risks
	resolve     resolutions
	from        []string
	backup      string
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

  data-loss    unreadable records are cut out
  bit-flip     one bit is corrected from the CRC, which other damage can pass for
  divergence   this replica would rejoin the others without the lost records
  undelete     a lost log start is reset, so deleted records may come back

The replaced bytes go to an undo file first. If a repair is interrupted, the same
command finishes it.`,
		Example: `  kafsck repair /var/lib/kafka
  kafsck repair --apply /var/lib/kafka
  kafsck repair --apply --from /mnt/broker2/orders-0 /var/lib/kafka/orders-0
  kafsck repair --apply --accept bit-flip,data-loss --resolve 1003=abort /var/lib/kafka`,
		RunE: func(cmd *cobra.Command, paths []string) error { return a.repair(cmd, &o, paths) },
	}
	o.addFlags(cmd)
	addFormatFlag(cmd, &o.format)
	addMaxBatchFlag(cmd, &o.maxBatch)
	o.interval.add(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&o.apply, "apply", false, "carry the plan out")
	flags.BoolVar(&o.deep, "deep", false, "also decode every record (default: unless a PATH is a whole log directory)")
	flags.Var(&o.accept, "accept", "the risks to take: "+strings.Join(riskWords, ", "))
	flags.Var(o.resolve, "resolve", "the outcome of a transaction whose marker is lost, or 'open' if it has none yet; repeats")
	flags.StringArrayVar(&o.from, "from", nil, "fill damage from the replica, or the copied segment files, in `DIR`; repeats")
	flags.StringVar(&o.backup, "backup", "", "the undo `FILE` (default: kafsck-TIME.undo in the log directory)")
	return cmd
}

func (a *app) repair(cmd *cobra.Command, o *repairOptions, paths []string) error {
	if info, err := os.Stat(o.backup); err == nil && info.IsDir() {
		return fmt.Errorf("%s: is a folder, and --backup names the undo file itself", o.backup)
	}
	dirs, err := a.resolve(cmd, &o.source, paths)
	if err != nil {
		return err
	}
	donors, errs := logdir.Resolve(a.files(), o.from...)
	if err := errors.Join(errs...); err != nil {
		return fmt.Errorf("--from: %w", err)
	}
	deep := o.deep || !cmd.Flags().Changed("deep") && !slices.ContainsFunc(dirs, func(d *logdir.Dir) bool { return d.Whole })
	if o.apply {
		a.beginWriting()
	}
	a.progress.start("repair", dirs)
	result, err := rebuild.Repair(a.ctx, dirs, rebuild.RepairOptions{
		Read:  o.fill(verify.Options{Deep: deep, MaxBatchBytes: o.maxBatch, IndexInterval: o.interval.bytes}),
		Apply: o.apply, Accept: o.accept, Resolve: o.resolve, Donors: donors, Backup: o.backup,
		OnPlan: func(plan *rebuild.Plan) { a.showPlan(plan, o) },
	})
	if unfinished, ok := errors.AsType[*rebuild.UnfinishedError](err); ok {
		a.fail(err)
		a.warn("the repair is unfinished, and nothing is lost. Run the same command to finish it, or: kafsck undo %s", text.QuotePath(unfinished.UndoFile))
		return nil
	}
	if err != nil {
		return a.writeFailed(err)
	}
	a.takeResult(&result.Result)
	if !o.apply && result.Plan.Changes() {
		a.damaged()
	}
	if o.format == formatJSON {
		a.printRepairJSON(result, o)
	} else {
		a.printRepairOutcome(result, o, dirs, paths)
	}
	return nil
}

// showPlan flushes, so that the plan is on record before the first change.
func (a *app) showPlan(plan *rebuild.Plan, o *repairOptions) {
	a.progress.stop()
	if o.format == formatJSON {
		a.printStepsJSON(plan.Steps)
	} else {
		a.printSteps(plan.Steps)
	}
	a.fail(a.stdout.Flush())
	if o.apply && plan.Changes() {
		// Each changed file is read for its two hashes, to be copied, and to be verified.
		a.progress.startSized("writing", func() int64 { return 4 * plan.DiskBytes })
	}
}

var riskWords = []string{string(rebuild.DataLoss), string(rebuild.BitFlip), string(rebuild.Divergence), string(rebuild.Undelete)}

// risks is --accept.
type risks []rebuild.Risk

func (r *risks) Type() string { return "LIST" }

func (r *risks) String() string {
	return strings.Join(slices.DeleteFunc(slices.Clone(riskWords), func(word string) bool { return !slices.Contains(*r, rebuild.Risk(word)) }), ",")
}

func (r *risks) Set(list string) error {
	words, err := wordsFrom(list, riskWords)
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
