// Package render writes batches, records and index entries as Kafka's text, as
// JSON Lines, as a table or as raw values. It appends to one reused buffer.
package render

import (
	"encoding/json"
	"fmt"

	"kafsck/format/batch"
	"kafsck/format/schema"
	"kafsck/format/text"
)

// Format is a form of output.
type Format uint8

// The formats.
const (
	Text Format = iota
	JSON
	Table
	Raw
)

// Style says how to print the content of one file.
type Style struct {
	Format       Format
	Records      bool
	Data         bool // keys and values
	SkipMetadata bool
	Headers      bool // a table shows them
	Partition    bool // each record in text or a table names its own
	CountOnly    bool // batches, records and lines are left out
	Escape       bool // Text and Raw are for a terminal
	LengthPrefix bool
	Delimiter    []byte
	Decoder      schema.Decoder
	Key, Value   Class

	// What every record or object of the file repeats, ready to append.
	partitionFields, pathField string
}

// For returns the style for a file. The topic is empty where it is not known.
func (s Style) For(path, topic string, partition int32) *Style {
	s.Escape = s.Escape || s.Format == Table
	switch {
	case s.Format == JSON:
		if s.pathField = `,"path":` + string(marshal(path)); topic != "" {
			s.partitionFields = fmt.Sprintf(`,"topic":%s,"partition":%d`, marshal(topic), partition)
		}
	case !s.Partition:
	case s.Format == Table && topic == "":
		s.partitionFields = fmt.Sprintf(partitionCells, "-", "-")
	case s.Format == Table:
		s.partitionFields = fmt.Sprintf(partitionCells, text.Escape(topic), partition)
	case topic != "":
		s.partitionFields = fmt.Sprintf(" topic: %s partition: %d", text.Escape(topic), partition)
	}
	return &s
}

// spillSize is how much output a Printer holds before it calls Spill.
const spillSize = 2 << 20

// Printer collects output, for one goroutine at a time.
type Printer struct {
	*Style
	// Out is what has been printed and not yet taken.
	Out []byte
	// Spill must empty Out. It may be called in the middle of a line.
	Spill func()

	decoded schema.Record
	scratch []byte
}

func (p *Printer) spillIfFull() {
	if len(p.Out) >= spillSize {
		p.Spill()
	}
}

// Batch is a batch with what is known of it from outside.
type Batch struct {
	batch.Batch
	Position int64
	Intact   bool   // its CRC holds
	Damage   string // the code of the finding about it, if there is one
}

// Batch prints a batch's header.
func (p *Printer) Batch(b *Batch) {
	switch {
	case p.CountOnly:
	case p.Format == Text:
		p.textBatch(b)
	case p.Format == JSON:
		p.jsonBatch(b)
	case !p.Records:
		p.tableBatch(b)
	}
	p.spillIfFull()
}

// Record prints a record of a batch.
func (p *Printer) Record(b batch.Batch, r *batch.Record) {
	switch {
	case p.CountOnly:
	case p.Format == Text:
		p.textRecord(b, r)
	case p.Format == JSON:
		p.jsonRecord(b, r)
	case p.Format == Table:
		p.tableRecord(b, r)
	default:
		p.rawValue(r.Value)
	}
	p.spillIfFull()
}

// Line prints a line for people, in text and tables. It is escaped in a pipe too, since it may hold a path.
func (p *Printer) Line(line string) {
	if (p.Format == Text || p.Format == Table) && !p.CountOnly {
		p.Out = append(text.AppendEscaped(p.Out, []byte(line)), '\n')
	}
}

// Object prints, in JSON only, an object about the file: its type, partition
// and path, and then the fields of a struct.
func (p *Printer) Object(kind string, fields any) {
	if p.Format != JSON {
		return
	}
	p.openObject(kind)
	if encoded := marshal(fields); len(encoded) > len("{}") {
		p.Out = append(append(p.Out, ','), encoded[1:len(encoded)-1]...)
	}
	p.Out = append(p.Out, "}\n"...)
	p.spillIfFull()
}

func (p *Printer) openObject(kind string) {
	out := append(append(append(p.Out, `{"type":"`...), kind...), '"')
	p.Out = append(append(out, p.partitionFields...), p.pathField...)
}

func marshal(value any) []byte {
	encoded, _ := json.Marshal(value) // strings, numbers and structs of them cannot fail
	return text.EscapeJSON(encoded)
}

func appendField(dst []byte, label string, n int64) []byte {
	return appendInt(append(dst, label...), n)
}

func appendFlag(dst []byte, label string, set bool) []byte {
	if dst = append(dst, label...); set {
		return append(dst, "true"...)
	}
	return append(dst, "false"...)
}

// sizeOf is -1 for null.
func sizeOf(data []byte) int64 {
	if data == nil {
		return -1
	}
	return int64(len(data))
}

func timestampType(b batch.Batch) string {
	switch {
	case b.Magic() == 0:
		return "NoTimestampType"
	case b.LogAppendTime():
		return "LogAppendTime"
	}
	return "CreateTime"
}
