package cmd

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"kafsck/cmd/internal/flags"
	"kafsck/cmd/internal/report"
	"kafsck/dump"
	"kafsck/format/logdir"
	"kafsck/format/schema"
	"kafsck/format/text"
)

const (
	dumpLogName = "dump-log"
	formatTable = "table"
	formatRaw   = "raw"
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

A PATH is a .log, .index, .timeindex, .txnindex, .snapshot or checkpoint file,
quorum-state, a partition's folder or a log directory. A folder stands for its logs.

A search prints the records that meet all its flags, with their keys and values.
With no match it says so on stderr, and exits 0.`,
		Example: `  kafsck dump-log --files orders-0/00000000000000000000.log --print-data-log
  kafsck dump-log __consumer_offsets-12 --offsets-decoder
  kafsck dump-log orders-0 --key user-7 --from-time '2026-01-02 02:00' --to-time '2026-01-02 02:10'
  kafsck dump-log /var/lib/kafka --topic orders --value-hex 'de ad be ef' --format table
  kafsck dump-log orders-0 --from-offset 42 --to-offset 42 --format raw > value.bin
  kafsck dump-log /mnt/broker* --topic orders --best-replica --committed --format json > saved.jsonl`,
		RunE: func(cmd *cobra.Command, paths []string) error { return runDumpLog(a, cmd, o, paths) },
	}
	cmd.Flags().SortFlags = false
	flags.AddFormat(cmd, &o.format, formatTable, formatRaw)
	o.addKafkaFlags(cmd.Flags())
	o.addSearchFlags(cmd.Flags())
	o.addContentFlags(cmd.Flags())
	o.addOutputFlags(cmd.Flags())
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
	flags.AddTopics(set, &s.Topics, "search: partitions of these topics")
	set.Var(flags.Optional(flags.Decimal, &s.FromOffset), "from-offset", "search: records at or after this offset")
	set.Var(flags.Optional(flags.Decimal, &s.ToOffset), "to-offset", "search: records at or before this offset")
	set.Var(flags.Optional(flags.Time, &s.FromTime), "from-time", "search: records at or after this time (UTC unless it has a zone)")
	set.Var(flags.Optional(flags.Time, &s.ToTime), "to-time", "search: records at or before this time")
	set.Var(flags.Optional(flags.Decimal, &s.ProducerID), "producer-id", "search: records of this producer")
	set.BoolVar(&s.Committed, "committed", false, "search: only what a read_committed consumer gets")
	set.BoolVar(&s.OpenAsAborted, "open-as-aborted", false, "search: --committed, but pass over open transactions instead of stopping there")
	set.BoolVar(&o.BestReplica, "best-replica", false, "take each partition once, from the best of its folders")
}

func (o *dumpLogOptions) addContentFlags(set *pflag.FlagSet) {
	s := &o.Search
	appendHex := func(to *[][]byte) func(string) error {
		return func(typed string) error {
			data, err := flags.ParseHex(typed)
			*to = append(*to, data)
			return err
		}
	}
	set.StringArrayVar(&s.Keys, "key", nil, "search: records with exactly this `KEY`; repeat it for several")
	set.Func("key-hex", "search: --key, as `HEX`", appendHex(&s.KeyBytes))
	set.Func("value-contains", "search: values that hold this `TEXT`", func(part string) error {
		s.ValueContains = append(s.ValueContains, []byte(part))
		return nil
	})
	set.Func("value-hex", "search: values that hold these bytes, as `HEX`", appendHex(&s.ValueContains))
	set.StringArrayVar(&s.ValuePatterns, "value-regex", nil, "search: values with a match of this RE2 `PATTERN`, in which \\xHH is a byte")
	set.Func("header", "search: records with this header, `KEY[=VALUE]`", func(typed string) error {
		key, value, hasValue := strings.Cut(typed, "=")
		header := dump.Header{Key: key}
		if hasValue {
			header.Value = []byte(value)
		}
		s.Headers = append(s.Headers, header)
		return nil
	})
}

func (o *dumpLogOptions) addOutputFlags(set *pflag.FlagSet) {
	set.BoolVar(&o.Count, "count", false, "print only how many records there are")
	set.BoolVar(&o.PrintHeaders, "print-headers", false, "show the records' headers in a table, as --header does")
	set.Func("delimiter", "with --format raw, write this `TEXT` after each value, such as '\\n' or '\\0'", func(typed string) (err error) {
		o.Delimiter, err = flags.ParseEscaped(typed)
		return err
	})
	set.BoolVar(&o.LengthPrefix, "length-prefix", false, "with --format raw, write each value's size before it: 4 bytes, big-endian, -1 for null")
}

func runDumpLog(a *app, cmd *cobra.Command, o *dumpLogOptions, paths []string) error {
	if o.version {
		a.Printf("kafsck version %s", version())
		return nil
	}
	o.AsKafka = len(paths) == 0
	if paths = append(splitFiles(a.files, o.files), paths...); len(paths) == 0 {
		return fmt.Errorf("no PATH or --files given (see '%s --help')", cmd.CommandPath())
	}
	if err := o.imply(cmd.Flags()); err != nil {
		return err
	}
	o.Escape, o.Workers, o.AllowEmpty = a.IsTerminal, flags.Workers(o.source.jobs), o.source.allowEmpty
	for i, millis := range []*int64{o.Search.FromTime, o.Search.ToTime} {
		if millis != nil {
			a.Warn("%s is %s (%d)", [...]string{"--from-time", "--to-time"}[i], text.Time(*millis), *millis)
			report.OddTime(a.Console, *millis)
		}
	}
	a.files.limitRate(o.source.maxRate)
	return dump.FilesContext(a.ctx, a.Stdout, a.files, paths, o.Options, dumpReporter{a})
}

// imply sets what follows from other flags, and refuses those that do not go together.
func (o *dumpLogOptions) imply(set *pflag.FlagSet) error {
	o.Format = map[string]dump.Format{flags.Text: dump.Text, flags.JSON: dump.JSON, formatTable: dump.Table, formatRaw: dump.Raw}[o.format]
	for _, flag := range slices.Backward(decoderFlags) {
		if given, _ := set.GetBool(flag.name); given {
			o.Decoder = flag.decoder
		}
	}
	decodes := o.Decoder != 0 || set.Changed("key-decoder-class") || set.Changed("value-decoder-class")
	o.Data = o.Data || decodes || (o.Search.Active() || o.PrintHeaders) && !o.Records
	switch {
	case o.Format != dump.Raw && (set.Changed("delimiter") || o.LengthPrefix):
		return errors.New("--delimiter and --length-prefix go with --format raw")
	case set.Changed("delimiter") && o.LengthPrefix:
		return errors.New("give --delimiter or --length-prefix, not both")
	case o.PrintHeaders && o.Format != dump.Table && o.Format != dump.JSON:
		return errors.New("--print-headers goes with --format table; --format json always has them")
	}
	o.PrintHeaders = o.PrintHeaders || len(o.Search.Headers) > 0
	return nil
}

// splitFiles drops the spaces around a name, unless a file has them.
func splitFiles(fsys logdir.FS, lists []string) (paths []string) {
	for path := range strings.SplitSeq(strings.Join(lists, ","), ",") {
		if _, err := fsys.Stat(path); errors.Is(err, fs.ErrNotExist) {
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
