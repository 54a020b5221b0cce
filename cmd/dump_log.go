package cmd

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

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
		RunE: func(cmd *cobra.Command, paths []string) error { return a.dumpLog(cmd, o, paths) },
	}
	cmd.Flags().SortFlags = false
	addFormatFlag(cmd, &o.format, formatTable)
	o.addKafkaFlags(cmd.Flags())
	o.addSearchFlags(cmd.Flags())
	addMaxBatchFlag(cmd, &o.MaxBatchBytes)
	o.source.addReadFlags(cmd)
	return cmd
}

func (o *dumpLogOptions) addKafkaFlags(flags *pflag.FlagSet) {
	flags.StringArrayVar(&o.files, "files", nil, "`PATHS` to dump, separated by commas")
	flags.BoolVar(&o.Records, "deep-iteration", false, "print each record, without its key and value")
	flags.BoolVar(&o.Data, "print-data-log", false, "print each record with its key and value")
	flags.BoolVar(&o.SkipRecordMetadata, "skip-record-metadata", false, "in text, print only the keys and values of records")
	flags.Var(optionalFlag{sizeFlag(new(int64)), &o.MaxBytes}, "max-bytes", "print only the batches within so many bytes of each log's start")
	flags.Var(sizeFlag(new(int64)), "max-message-size", "accepted for Kafka's sake; it has no effect")
	flags.BoolVar(&o.IndexSanityCheck, "index-sanity-check", false, "give indexes the quick check of a broker's start, without printing them")
	flags.BoolVar(&o.VerifyIndexOnly, "verify-index-only", false, "check indexes against their logs, without printing them")
	flags.BoolVar(&o.version, "version", false, "print kafsck's version")
	for _, flag := range decoderFlags {
		flags.Bool(flag.name, false, "decode records as those of "+flag.topic)
	}
	const classes = " with this `CLASS` of Kafka's: StringDecoder, IntegerDecoder, LongDecoder or DefaultDecoder"
	flags.StringVar(&o.KeyClass, "key-decoder-class", "", "print keys"+classes)
	flags.StringVar(&o.ValueClass, "value-decoder-class", "", "print values"+classes)
}

func (o *dumpLogOptions) addSearchFlags(flags *pflag.FlagSet) {
	s := &o.Search
	flags.Var(optionalFlag{decimalFlag(new(int64)), &s.FromOffset}, "from-offset", "search: records at or after this offset")
	flags.Var(optionalFlag{decimalFlag(new(int64)), &s.ToOffset}, "to-offset", "search: records at or before this offset")
	flags.Var(optionalFlag{timeFlag(new(int64)), &s.FromTime}, "from-time", "search: records at or after this time (UTC unless it has a zone)")
	flags.Var(optionalFlag{timeFlag(new(int64)), &s.ToTime}, "to-time", "search: records at or before this time")
	flags.StringArrayVar(&s.Keys, "key", nil, "search: records with exactly this `KEY`; repeat it for several")
	flags.Var(optionalFlag{decimalFlag(new(int64)), &s.ProducerID}, "producer-id", "search: records of this producer")
	flags.BoolVar(&s.Committed, "committed", false, "search: only what a read_committed consumer gets")
}

// optionalFlag is a number that stays nil unless it is given.
type optionalFlag struct {
	number
	given **int64
}

func (o optionalFlag) Set(s string) error {
	if *o.given != nil {
		return errors.New("it was given before, and takes one value")
	}
	*o.given = o.value
	return o.number.Set(s)
}

func (a *app) dumpLog(cmd *cobra.Command, o *dumpLogOptions, paths []string) error {
	if o.version {
		a.printf("kafsck version %s", version())
		return nil
	}
	o.AsKafka = len(paths) == 0
	if paths = append(splitFiles(o.files), paths...); len(paths) == 0 {
		return fmt.Errorf("no PATH or --files given (see '%s --help')", cmd.CommandPath())
	}
	o.imply(cmd.Flags())
	o.Escape, o.Workers, o.AllowEmpty = a.terminal, workers(o.source.jobs), o.source.allowEmpty
	for i, millis := range []*int64{o.Search.FromTime, o.Search.ToTime} {
		if millis != nil {
			a.warn("%s is %s (%d)", [...]string{"--from-time", "--to-time"}[i], text.Time(*millis), *millis)
			a.warnOfOddTime(*millis)
		}
	}
	a.limitReads(o.source.maxRate)
	return dump.Files(a.stdout, a.files(), paths, o.Options, dumpReporter{a})
}

// imply sets what follows from other flags.
func (o *dumpLogOptions) imply(flags *pflag.FlagSet) {
	o.Format = map[string]dump.Format{formatText: dump.Text, formatJSON: dump.JSON, formatTable: dump.Table}[o.format]
	for _, flag := range slices.Backward(decoderFlags) {
		if set, _ := flags.GetBool(flag.name); set {
			o.Decoder = flag.decoder
		}
	}
	decodes := o.Decoder != 0 || flags.Changed("key-decoder-class") || flags.Changed("value-decoder-class")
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

func (r dumpReporter) Begin(size func() int64) { r.progress.startSized(dumpLogName, size) }

func (r dumpReporter) Note(message string) {
	r.fail(r.stdout.Flush())
	r.warn("%s", message)
}

func (r dumpReporter) Damage(message string) {
	r.Note(message)
	r.damaged()
}

func (r dumpReporter) Fail(err error) {
	r.fail(r.stdout.Flush())
	r.fail(err)
}
