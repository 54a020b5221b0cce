package cmd

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"kafsck/cmd/internal/flags"
	"kafsck/cmd/internal/report"
	"kafsck/dump"
	"kafsck/format/schema"
	"kafsck/format/text"
)

const (
	dumpLogName = "dump-log"
	formatTable = "table"
)

// decoderFlags are in the order in which Kafka's tool prefers them.
var decoderFlags = []struct {
	name, topic string
	decoder     schema.Decoder
}{
	{"offsets-decoder", "__consumer_offsets", schema.Offsets},
	{"transaction-log-decoder", "__transaction_state", schema.TransactionLog},
	{"cluster-metadata-decoder", "__cluster_metadata", schema.ClusterMetadata},
	{"remote-log-metadata-decoder", "__remote_log_metadata", schema.RemoteLogMetadata},
	{"share-group-state-decoder", "__share_group_state", schema.ShareGroupState},
}

type dumpLogOptions struct {
	dump.Options
	source  source
	files   []string
	format  string
	version bool
}

func newDumpLogCommand(a *app) *cobra.Command {
	o := new(dumpLogOptions)
	cmd := &cobra.Command{
		Use:   dumpLogName + " PATH...",
		Short: "Print batches, records, indexes and snapshots",
		Long: `Print what a broker's files hold. It takes the flags of kafka-dump-log.sh and
prints the same text, but goes on past damage, explains it on stderr and exits 1.

A PATH is a .log, .index, .timeindex, .txnindex, .snapshot or .checkpoint file,
a partition's folder or a log directory. A folder stands for its .log files.

A search prints the records that match, with their keys and values.`,
		Example: `  kafsck dump-log --files orders-0/00000000000000000000.log --print-data-log
  kafsck dump-log orders-0 --format table
  kafsck dump-log orders-0 --from-offset 1200 --to-offset 1209
  kafsck dump-log orders-0 --key user-7 --from-time '2026-01-02 02:00' --to-time '2026-01-02 02:10'
  kafsck dump-log orders-0 --committed --format json > saved.jsonl
  kafsck dump-log __consumer_offsets-12 --offsets-decoder`,
		RunE: func(cmd *cobra.Command, paths []string) error { return runDumpLog(a, cmd, o, paths) },
	}
	cmd.Flags().SortFlags = false
	flags.AddFormat(cmd, &o.format, formatTable)
	o.addKafkaFlags(cmd.Flags())
	o.addSearchFlags(cmd.Flags())
	flags.AddMaxBatch(cmd, &o.MaxBatchBytes)
	o.source.addReadFlags(cmd)
	return cmd
}

func (o *dumpLogOptions) addKafkaFlags(set *pflag.FlagSet) {
	set.StringArrayVar(&o.files, "files", nil, "`PATHS` to dump, separated by commas")
	set.BoolVar(&o.Records, "deep-iteration", false, "print each record, without its key and value")
	set.BoolVar(&o.Data, "print-data-log", false, "print each record with its key and value")
	set.BoolVar(&o.SkipRecordMetadata, "skip-record-metadata", false, "in text, print only the keys and values of records")
	set.Var(flags.Optional(flags.Size, &o.MaxBytes), "max-bytes", "print only the batches within so many bytes of each log's start")
	set.Var(flags.Size(new(int64)), "max-message-size", "accepted for Kafka's sake; it has no effect")
	set.BoolVar(&o.IndexSanityCheck, "index-sanity-check", false, "give indexes the quick check of a broker's start, without printing them")
	set.BoolVar(&o.VerifyIndexOnly, "verify-index-only", false, "check indexes against their logs, without printing them")
	set.BoolVar(&o.version, "version", false, "print kafsck's version")
	for _, flag := range decoderFlags {
		set.Bool(flag.name, false, "decode records as those of "+flag.topic)
	}
	const classes = " with this `CLASS` of Kafka's: StringDecoder, IntegerDecoder, LongDecoder or DefaultDecoder"
	set.StringVar(&o.KeyClass, "key-decoder-class", "", "print keys"+classes)
	set.StringVar(&o.ValueClass, "value-decoder-class", "", "print values"+classes)
}

func (o *dumpLogOptions) addSearchFlags(set *pflag.FlagSet) {
	s := &o.Search
	set.Var(flags.Optional(flags.Decimal, &s.FromOffset), "from-offset", "search: records at or after this offset")
	set.Var(flags.Optional(flags.Decimal, &s.ToOffset), "to-offset", "search: records at or before this offset")
	set.Var(flags.Optional(flags.Time, &s.FromTime), "from-time", "search: records at or after this time (UTC unless it has a zone)")
	set.Var(flags.Optional(flags.Time, &s.ToTime), "to-time", "search: records at or before this time")
	set.StringArrayVar(&s.Keys, "key", nil, "search: records with exactly this `KEY`; repeat it for several")
	set.Var(flags.Optional(flags.Decimal, &s.ProducerID), "producer-id", "search: records of this producer")
	set.BoolVar(&s.Committed, "committed", false, "search: only what a read_committed consumer gets")
}

func runDumpLog(a *app, cmd *cobra.Command, o *dumpLogOptions, paths []string) error {
	if o.version {
		a.Printf("kafsck version %s", version())
		return nil
	}
	o.AsKafka = len(paths) == 0
	if paths = append(splitFiles(o.files), paths...); len(paths) == 0 {
		return fmt.Errorf("no PATH or --files given (see '%s --help')", cmd.CommandPath())
	}
	o.imply(cmd.Flags())
	o.Escape, o.Workers, o.AllowEmpty = a.IsTerminal, flags.Workers(o.source.jobs), o.source.allowEmpty
	for i, millis := range []*int64{o.Search.FromTime, o.Search.ToTime} {
		if millis != nil {
			a.Warn("%s is %s (%d)", [...]string{"--from-time", "--to-time"}[i], text.Time(*millis), *millis)
			report.OddTime(a.Console, *millis)
		}
	}
	a.files.limitRate(o.source.maxRate)
	return dump.Files(a.Stdout, a.files, paths, o.Options, dumpReporter{a})
}

// imply sets what follows from other set.
func (o *dumpLogOptions) imply(set *pflag.FlagSet) {
	o.Format = map[string]dump.Format{flags.Text: dump.Text, flags.JSON: dump.JSON, formatTable: dump.Table}[o.format]
	for _, flag := range slices.Backward(decoderFlags) {
		if given, _ := set.GetBool(flag.name); given {
			o.Decoder = flag.decoder
		}
	}
	decodes := o.Decoder != 0 || set.Changed("key-decoder-class") || set.Changed("value-decoder-class")
	o.Data = o.Data || decodes || o.Search.Active() && !o.Records
}

// splitFiles drops the spaces around a name, unless a file has them.
func splitFiles(lists []string) (paths []string) {
	for path := range strings.SplitSeq(strings.Join(lists, ","), ",") {
		if _, err := os.Lstat(path); errors.Is(err, os.ErrNotExist) {
			path = strings.TrimSpace(path)
		}
		if path != "" {
			paths = append(paths, path)
		}
	}
	return paths
}

// respellKafkaFlags rewrites what Kafka's option parser accepts and ours does
// not: a long flag with one dash, and a decoder class flag without a value.
func respellKafkaFlags(root *cobra.Command, args []string) []string {
	cmd, _, err := root.Find(args)
	if err != nil || cmd.Name() != dumpLogName {
		return args
	}
	args = slices.Clone(args)
	for i := 0; i < len(args) && args[i] != "--"; i++ {
		name, _, hasValue := strings.Cut(strings.TrimLeft(args[i], "-"), "=")
		flag := cmd.Flags().Lookup(name)
		if flag == nil || !strings.HasPrefix(args[i], "-") {
			continue
		}
		args[i] = "--" + strings.TrimLeft(args[i], "-")
		switch {
		case hasValue || flag.NoOptDefVal != "":
		case strings.HasSuffix(name, "-class") && (i+1 == len(args) || strings.HasPrefix(args[i+1], "-")):
			args[i] += "="
		default:
			i++ // its value
		}
	}
	return args
}

// dumpReporter flushes stdout first, so that a message stands beside what it is about.
type dumpReporter struct{ *app }

func (r dumpReporter) Begin(size func() int64) { r.Progress.StartSized(dumpLogName, size) }

func (r dumpReporter) Note(message string) {
	r.Flush()
	r.Warn("%s", message)
}

func (r dumpReporter) Damage(message string) {
	r.Note(message)
	r.damaged()
}

func (r dumpReporter) Fail(err error) {
	r.Flush()
	r.Console.Fail(err)
}
