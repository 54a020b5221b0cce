// Package dump selects and prints what a broker's files hold.
package dump

import (
	"context"
	"io"

	"kafsck/dump/internal/render"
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
	Raw   = Format(render.Raw) // the values of records, as they are
)

// Options say what to print. The zero value gives every batch's header as text.
type Options struct {
	Format Format
	// Escape makes Text and Raw safe for a terminal. The other formats always are.
	Escape bool

	// Records adds each batch's records, and Data their keys and values.
	Records, Data      bool
	SkipRecordMetadata bool
	// PrintHeaders adds the records' headers to a Table.
	PrintHeaders bool
	// Count prints how many records there are in place of the records.
	Count bool
	// Delimiter follows each value in Raw.
	Delimiter []byte
	// LengthPrefix puts each value's size before it in Raw: four bytes, big-endian, and -1 for null.
	LengthPrefix bool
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
	// BestReplica takes each partition once, from the best of its folders.
	BestReplica bool
	// Workers is the number of cores to use.
	Workers int
	// AllowEmpty accepts a folder that holds nothing of Kafka's.
	AllowEmpty bool
	// AsKafka picks files as Kafka's tool does. Paths that are all of unknown kinds are then
	// no error, and Text ignores leftovers and state files that stand among other files.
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

// Files is [FilesContext] without a way to cancel it.
func Files(w io.Writer, fsys logdir.FS, paths []string, options Options, reporter Reporter) error {
	return FilesContext(context.Background(), w, fsys, paths, options, reporter)
}

// FilesContext prints the files and folders at the paths, in their order. The error
// is for unusable options, a failed write or the context's end. All else goes to the Reporter.
func FilesContext(ctx context.Context, w io.Writer, fsys logdir.FS, paths []string, options Options, reporter Reporter) error {
	fsys = logdir.WithContext(ctx, fsys)
	d, err := newDumper(fsys, options, &sink{ctx: ctx, w: w, reporter: reporter})
	if err != nil {
		return err
	}
	files := findFiles(fsys, paths, options)
	reporter.Begin(func() int64 { return logSize(fsys, files) })
	d.dumpAll(files)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return d.finish(files)
}
