// Package dump selects and prints what a broker's files hold.
package dump

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"kafsck/dump/internal/render"
	"kafsck/format/batch"
	"kafsck/format/logdir"
	"kafsck/format/schema"
)

// Format is a form of output.
type Format uint8

// The formats.
const (
	Text  = Format(render.Text) // that of kafka-dump-log.sh 4.4.0
	JSON  = Format(render.JSON)
	Table = Format(render.Table)
)

// Options say what to print. The zero value gives every batch's header as text.
type Options struct {
	Format Format
	// Escape makes Text safe for a terminal. The other formats always are.
	Escape bool

	// Records adds each batch's records, and Data their keys and values.
	Records, Data      bool
	SkipRecordMetadata bool
	// Decoder reads an internal topic. Without it or a class, JSON and Table go by the topic's name.
	Decoder schema.Decoder
	// KeyClass and ValueClass name decoder classes that come with Kafka.
	KeyClass, ValueClass string

	// IndexSanityCheck and VerifyIndexOnly judge indexes without printing them.
	// With either, a folder stands for its indexes and not for its logs.
	IndexSanityCheck, VerifyIndexOnly bool

	// MaxBytes, unless nil, leaves out the batches that end later in their file.
	MaxBytes *int64
	// MaxBatchBytes is the largest batch to decode. Zero means batch.DefaultLimit.
	MaxBatchBytes int64
	Search        Search
	// Workers is the number of cores to use.
	Workers int
	// AllowEmpty accepts a folder that holds nothing of Kafka's.
	AllowEmpty bool
	// AsKafka picks files as Kafka's tool does. Paths that are all of unknown kinds
	// are then no error, and Text ignores leftovers that stand among other files.
	AsKafka bool
}

// Reporter hears what does not belong in the output. Its methods are called one
// at a time, each after all the output that precedes it has been written.
type Reporter interface {
	// Begin announces how many bytes of logs there are. The function may be called from any goroutine.
	Begin(size func() int64)
	// Note tells of something that is not wrong.
	Note(message string)
	// Damage tells what is wrong and where.
	Damage(message string)
	// Fail tells what could not be done. The dump goes on with the rest.
	Fail(err error)
}

// Files prints the files and folders at the paths, in their order. The error is
// for unusable options or a failed write; all else goes to the Reporter.
func Files(w io.Writer, fsys logdir.FS, paths []string, options Options, reporter Reporter) error {
	d := &dumper{Options: options, fsys: fsys}
	if err := d.prepare(); err != nil {
		return err
	}
	d.out = newOutput(w, reporter, d.Workers, d.MaxBatchBytes)
	files := newFinder(fsys, options).find(paths)
	reporter.Begin(func() int64 { return logSize(fsys, files) })
	for _, f := range files {
		if d.out.broken() {
			break
		}
		d.dump(f)
	}
	d.leave()
	if !options.AsKafka && len(files) > 0 && !slices.ContainsFunc(files, (*file).known) {
		d.out.fail(fmt.Errorf("%s: is not a .log, .index, .timeindex, .txnindex, .snapshot or .checkpoint file", files[0].path))
	}
	d.remarkOnSearch()
	return d.out.finish(d.Format, d.filtered || d.Search.Active() || leaveOutSegments(files))
}

// dumper is one run of Files.
type dumper struct {
	Options
	fsys  logdir.FS
	out   *output
	style render.Style
	// search is Search made ready; each partition narrows its own copy.
	search   filter
	filtered bool
	// What a search has met: logs, logs whose keys are decoded, and batches with and without a time.
	searched, decoded, timed, untimed bool
	buffer                            []byte // for batches that the scanner does not hold

	// What belongs to the folder of the latest file.
	folder   *folder
	reader   *committedReader
	lastGood int64
}

func (d *dumper) prepare() error {
	key, keyErr := render.ParseClass(d.KeyClass)
	value, valueErr := render.ParseClass(d.ValueClass)
	if err := errors.Join(keyErr, valueErr); err != nil {
		return err
	}
	d.MaxBatchBytes = cmp.Or(d.MaxBatchBytes, batch.DefaultLimit)
	d.Records = d.Records || d.Data || d.Search.Active()
	d.style = render.Style{
		Format: render.Format(d.Format), Escape: d.Escape, Records: d.Records, Data: d.Data,
		SkipMetadata: d.SkipRecordMetadata, Decoder: d.Decoder, Key: key, Value: value,
	}
	var err error
	d.search, err = d.Search.filter(key)
	return err
}

func (d *dumper) dump(f *file) {
	if f.folder != d.folder {
		d.leave()
		d.enter(f.folder)
	}
	d.searched = d.searched || f.err == nil && (f.kind == logdir.Log || f.kind == logdir.KRaftSnapshot)
	if f.path != "" && !d.skips(f) {
		d.out.begin(f.path, d.styleFor(f))
		d.out.printer().Line("Dumping " + f.path)
		if f.err == nil {
			f.err = d.dumpContent(f)
		}
	}
	switch {
	case f.err == nil:
	case f.listed && f.folder.overtaken(f.err):
		d.out.incomplete(fmt.Sprintf("%s: the running broker changed or deleted it during the dump", f.path))
	default:
		d.out.fail(f.err)
	}
}

func (d *dumper) dumpContent(f *file) error {
	if f.kind == logdir.Log || f.kind == logdir.KRaftSnapshot {
		return d.dumpLog(f)
	}
	if f.kind != "" && d.Search.Active() {
		d.out.note(f.path + ": the search applies only to logs, so this file is printed whole")
	}
	switch f.kind {
	case logdir.OffsetIndex, logdir.TimeIndex:
		return d.dumpIndex(f)
	case logdir.TxnIndex:
		return d.dumpTxnIndex(f)
	case logdir.Snapshot:
		return d.dumpProducers(f)
	}
	message := "Ignoring unknown file " + f.path
	if f.leftover != "" && parseFile(f.path).kind != "" {
		message += ", as Kafka's tool does; name it alone, or without --files, to dump it"
	}
	d.out.note(message)
	return nil
}

func (d *dumper) styleFor(f *file) *render.Style {
	style := d.style
	topic, number := f.folder.topic()
	if d.Format != Text && d.Decoder == 0 && d.KeyClass == "" && d.ValueClass == "" {
		if style.Decoder, _ = schema.ForTopic(topic); f.kind == logdir.KRaftSnapshot {
			style.Decoder = schema.ClusterMetadata
		}
	}
	d.decoded = d.decoded || style.Decoder != 0
	return style.For(f.path, topic, number)
}

// enter starts on a partition's folder, or on none.
func (d *dumper) enter(f *folder) {
	d.folder, d.lastGood = f, noOffset
	if f == nil {
		return
	}
	if d.Format == JSON {
		topic, number := f.topic()
		d.out.begin(f.Path, d.style.For(f.Path, topic, number))
		d.out.printer().Object("partition", f.describe())
	}
	for _, swap := range f.swaps() {
		d.out.note(swap + " is left out, though the next start may swap it in: name it to dump it")
	}
}

func (d *dumper) leave() {
	if d.reader != nil {
		d.reader.close(d)
		d.reader = nil
	}
}
