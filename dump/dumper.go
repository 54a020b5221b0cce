package dump

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"kafsck/dump/internal/match"
	"kafsck/dump/internal/render"
	"kafsck/format/batch"
	"kafsck/format/logdir"
	"kafsck/format/schema"
)

// dumper is one run of Files.
type dumper struct {
	Options
	fsys   logdir.FS
	out    *output
	style  render.Style
	buffer []byte // for batches that the scanner does not hold

	search  *filter // nil without one; each partition narrows its own copy
	content *match.Matcher
	met     searchHistory
	cut     bool // MaxBytes has left something out
	behind  heldBack

	// What belongs to the folder of the latest file.
	folder    *folder
	committed *committedReader
	lastGood  int64
}

func newDumper(fsys logdir.FS, o Options, s *sink) (*dumper, error) {
	key, keyErr := render.ParseClass(o.KeyClass)
	value, valueErr := render.ParseClass(o.ValueClass)
	query, queryErr := o.Search.query(key)
	search, searchErr := newFilter(o, query)
	if err := errors.Join(keyErr, valueErr, queryErr, searchErr); err != nil {
		return nil, err
	}
	o.MaxBatchBytes = cmp.Or(o.MaxBatchBytes, batch.DefaultLimit)
	o.Records = o.Records || o.Data || o.PrintHeaders || search != nil
	style := render.Style{
		Format: render.Format(o.Format), Escape: o.Escape, Records: o.Records, Data: o.Data, CountOnly: o.Count,
		SkipMetadata: o.SkipRecordMetadata, Headers: o.PrintHeaders, Delimiter: o.Delimiter, LengthPrefix: o.LengthPrefix,
		Decoder: o.Decoder, Key: key, Value: value,
		// Text keeps Kafka's lines in a search by offset, time, key or producer.
		Partition: o.Format == Table && search != nil || o.Search.byContent() || len(o.Search.Topics) > 0,
	}
	out := newOutput(s, o.Workers, query, o.MaxBatchBytes)
	return &dumper{Options: o, fsys: fsys, out: out, style: style, search: search, content: query.Matcher()}, nil
}

func (d *dumper) dumpAll(files []*file) {
	for _, f := range files {
		if d.out.stopped() {
			break
		}
		if f.folder != d.folder {
			d.leavePartition()
			d.enterPartition(f.folder)
		}
		d.dump(f)
	}
	d.leavePartition()
	d.out.settled().flush()
}

func (d *dumper) dump(f *file) {
	d.met.logs = d.met.logs || f.err == nil && f.holdsBatches()
	if f.note != "" {
		d.out.settled().note("%s", f.note)
	}
	if f.path != "" && !d.skips(f) {
		d.announce(f)
		if f.err == nil {
			f.err = d.dumpContent(f)
		}
		d.out.settled().dropHeading()
	}
	switch out := d.out.settled(); {
	case f.err == nil:
	case f.listed && f.folder.overtaken(f.err):
		out.note("%s: the running broker changed or deleted it during the dump", f.path)
		out.incomplete = true
	default:
		out.fail(f.err)
	}
}

// announce names a file. A search names only the logs that have a match, and its table has one heading for all.
func (d *dumper) announce(f *file) {
	style, within := d.styleFor(f), d.filterFor(f)
	out := d.out.settled()
	out.begin(f.path, style, within)
	name := func() {
		if out.Line("Dumping " + f.path); f.err == nil && f.holdsBatches() {
			out.Line(f.heading)
		}
	}
	switch {
	case within == nil:
		if name(); f.holdsBatches() {
			out.head(out.Heading)
		}
	case d.Format != Table:
		out.head(name)
	case out.tally.records == 0:
		out.head(out.Heading)
	}
}

func (d *dumper) dumpContent(f *file) error {
	out := d.out.settled()
	switch {
	case f.holdsBatches():
		return d.dumpLog(f)
	case f.kind == "":
		out.note("Ignoring unknown file %s%s", f.path, f.whyIgnored())
		return nil
	case d.Count || d.Format == Raw:
		return fmt.Errorf("%s: holds no records; give a .log file or a folder", f.path)
	case d.Search.selectsRecords():
		out.note("%s: the search applies only to logs, so this file is printed whole", f.path)
	}
	entries := entryDump{fsys: d.fsys, out: out, file: f}
	switch f.kind {
	case logdir.OffsetIndex, logdir.TimeIndex:
		return entries.index(d.IndexSanityCheck, d.VerifyIndexOnly)
	case logdir.TxnIndex:
		return entries.abortedTxns()
	case logdir.Snapshot:
		return entries.producers()
	}
	return entries.stateFile()
}

func (d *dumper) styleFor(f *file) *render.Style {
	style := d.style
	topic, number := f.folder.topic()
	if (d.Format == JSON || d.Format == Table) && d.Decoder == 0 && d.KeyClass == "" && d.ValueClass == "" {
		if style.Decoder, _ = schema.ForTopic(topic); f.kind == logdir.KRaftSnapshot {
			style.Decoder = schema.ClusterMetadata
		}
	}
	d.met.decoder = d.met.decoder || style.Decoder != 0
	return style.For(f.path, topic, number)
}

// enterPartition takes nil for files that are in none.
func (d *dumper) enterPartition(f *folder) {
	d.folder, d.lastGood = f, noOffset
	if f == nil {
		return
	}
	out := d.out.settled()
	if out.begin(f.Path, d.style.For(f.Path, f.Topic, f.Number), nil); d.Format == JSON {
		out.Object("partition", f.describe())
	}
	if d.BestReplica && f.whole {
		remarkOnLoss(out, f)
	}
	remarkOnSwaps(out, f)
	remarkOnLogStart(out, f, d.Search)
}

func (d *dumper) leavePartition() {
	if r := d.committed; r != nil {
		d.committed = nil
		d.behind.add(r.finish(d.out.settled(), d.search.toOffset, d.styleFor))
	}
}

type summary struct {
	Errors   int64  `json:"errors"`
	Warnings int64  `json:"warnings"`
	Complete bool   `json:"complete"`
	Batches  int64  `json:"batches"`
	Records  *int64 `json:"records,omitempty"`
	Filtered bool   `json:"filtered,omitempty"`
	heldBack
}

func (d *dumper) finish(files []*file) error {
	out := d.out.settled()
	if !d.AsKafka && len(files) > 0 && !slices.ContainsFunc(files, (*file).known) {
		out.fail(fmt.Errorf("%s: is not a .log, .index, .timeindex, .txnindex, .snapshot or checkpoint file, nor quorum-state", files[0].path))
	}
	if d.search != nil && d.met.logs && !out.stopped() {
		remarkOnMatches(out, d.Options, d.met)
	}
	total := summary{
		Errors: out.errors, Warnings: out.warnings, Complete: !out.incomplete, Batches: out.tally.batches,
		Filtered: d.cut || d.Search.Active() || leaveOutSegments(files), heldBack: d.behind,
	}
	if d.search != nil || out.tally.records > 0 {
		total.Records = &out.tally.records
	}
	out.Style = &render.Style{Format: render.Format(d.Format)}
	if out.Object("summary", total); d.Count && d.Format != JSON {
		out.Out = append(strconv.AppendInt(out.Out, out.tally.records, 10), '\n')
	}
	out.flush()
	return out.err
}
