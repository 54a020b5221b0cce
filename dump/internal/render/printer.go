// Package render writes batches, records and index entries as Kafka's text, as
// JSON Lines or as a table. It appends to one reused buffer.
package render

import (
	"encoding/json"
	"strconv"

	"kafsck/format/batch"
	"kafsck/format/schema"
	"kafsck/format/text"
)

// Format is one of the three outputs.
type Format uint8

// The formats.
const (
	Text Format = iota
	JSON
	Table
)

// Style says how to print the content of one file.
type Style struct {
	Format       Format
	Records      bool
	Data         bool // keys and values
	SkipMetadata bool
	Escape       bool // Text is for a terminal
	Decoder      schema.Decoder
	Key, Value   Class

	// The JSON fields that every object of the file repeats, each after a comma.
	partitionFields, pathField string
}

// For returns the style for a file. The topic is empty where it is not known.
func (s Style) For(path, topic string, partition int32) *Style {
	s.Escape = s.Escape || s.Format == Table
	if s.Format != JSON {
		return &s
	}
	s.pathField = `,"path":` + string(marshal(path))
	if topic != "" {
		s.partitionFields = `,"topic":` + string(marshal(topic)) + `,"partition":` + strconv.Itoa(int(partition))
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
	switch p.Format {
	case Text:
		p.textRecord(b, r)
	case JSON:
		p.jsonRecord(b, r)
	case Table:
		p.tableRecord(b, r)
	}
	p.spillIfFull()
}

// Line prints a line for people. JSON has none.
func (p *Printer) Line(line string) {
	if p.Format != JSON {
		p.textBytes([]byte(line))
		p.Out = append(p.Out, '\n')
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
