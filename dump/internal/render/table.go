package render

import (
	"fmt"
	"strconv"
	"unicode/utf8"

	"kafsck/format/batch"
	"kafsck/format/text"
)

// Rows are printed as they come, so columns have fixed widths. A longer cell
// pushes the rest of its row to the right, and is never cut.
const (
	offsetWidth  = 12
	sizeWidth    = 10
	smallWidth   = 6
	timeWidth    = 24
	keyWidth     = 24
	headersWidth = 32
	gap          = "  "
	spaces       = "                                "
)

const partitionCells = "%-20s  %9v  "

// Heading prints the names of a log's columns, in a table only.
func (p *Printer) Heading() {
	if p.Format != Table {
		return
	}
	if !p.Records {
		p.Line("  POSITION        SIZE   BASE OFFSET   LAST OFFSET   COUNT  MAX TIME (UTC)            CODEC    EPOCH    PRODUCER  KIND         STATE")
		return
	}
	line := "      OFFSET  TIME (UTC)                "
	if p.Partition {
		line = fmt.Sprintf(partitionCells, "TOPIC", "PARTITION") + line
	}
	if p.Headers {
		line += fmt.Sprintf("%-*s", headersWidth, "HEADERS") + gap
	}
	if p.Data {
		p.Line(line + "KEY                       VALUE")
	} else {
		p.Line(line + "  PRODUCER    KEY SIZE  VALUE SIZE  KIND")
	}
}

func (p *Printer) tableBatch(b *Batch) {
	p.numberCell(b.Position, sizeWidth)
	p.numberCell(b.Size(), sizeWidth)
	if b.Wrapper() {
		p.rightCell([]byte("?"), offsetWidth)
		p.numberCell(b.LastOffset(), offsetWidth)
		p.rightCell([]byte("?"), smallWidth)
	} else {
		p.numberCell(b.BaseOffset(), offsetWidth)
		p.numberCell(b.LastOffset(), offsetWidth)
		p.numberCell(int64(b.Count()), smallWidth)
	}
	p.timeCell(b.MaxTimestamp())
	p.wordCell(b.Codec().String(), smallWidth)
	p.numberCell(int64(b.LeaderEpoch()), smallWidth)
	p.numberCell(b.ProducerID(), sizeWidth)
	p.wordCell(kindOf(b.Batch), len("transaction"))
	if b.Damage == "" {
		p.Out = append(p.Out, "ok"...)
	}
	p.Out = append(append(p.Out, b.Damage...), '\n')
}

func kindOf(b batch.Batch) string {
	switch {
	case b.Control():
		return "control"
	case b.Transactional():
		return "transaction"
	}
	return "data"
}

func (p *Printer) tableRecord(b batch.Batch, r *batch.Record) {
	p.Out = append(p.Out, p.partitionFields...)
	p.numberCell(r.Offset, offsetWidth)
	p.timeCell(r.Timestamp)
	if p.Headers {
		p.headersCell(r)
	}
	switch {
	case !p.Data:
		p.numberCell(b.ProducerID(), sizeWidth)
		p.numberCell(sizeOf(r.Key), sizeWidth)
		p.numberCell(sizeOf(r.Value), sizeWidth)
		if b.Control() {
			p.Out = append(p.Out, controlType(r.Key)...)
		} else {
			p.Out = append(p.Out, kindOf(b)...)
		}
	case b.Control():
		p.wordCell("(control)", keyWidth)
		_ = p.decoded.DecodeControl(r.Key, r.Value) // the text gives the error
		p.textDecoded(r)
	default:
		p.tableData(r)
	}
	p.Out = append(p.Out, '\n')
}

// headersCell prints key=value for each header. It leaves out a null value, and all values without Data.
func (p *Printer) headersCell(r *batch.Record) {
	cell, separator := p.scratch[:0], ""
	for key, value := range r.Headers() {
		cell, separator = append(append(cell, separator...), key...), ","
		if value != nil && p.Data {
			cell = append(append(cell, '='), value...)
		}
	}
	start := len(p.Out)
	p.scratch = cell
	p.textBytes(cell)
	p.endCell(start, len(cell), headersWidth)
}

// endCell pads a cell that began at a place in Out, and was printed from so many bytes.
func (p *Printer) endCell(start, size, width int) {
	if size < pieceSize { // a longer one may have been spilled
		p.pad(width - utf8.RuneCount(p.Out[start:]))
	}
	p.Out = append(p.Out, gap...)
}

func (p *Printer) tableData(r *batch.Record) {
	decoded := p.Decoder != 0 && p.decoded.Decode(p.Decoder, r.Key, r.Value) == nil
	start := len(p.Out)
	p.endCell(start, p.dataCell(p.Key, r.Key, decoded, p.decoded.AppendKeyJSON), keyWidth)
	p.dataCell(p.Value, r.Value, decoded, p.decoded.AppendValueJSON)
}

// dataCell returns the size of what it printed from.
func (p *Printer) dataCell(c Class, data []byte, decoded bool, appendJSON func([]byte) ([]byte, bool)) int {
	if decoded {
		if p.scratch, decoded = appendJSON(p.scratch[:0]); decoded {
			c, data = String, p.scratch
		}
	}
	if data == nil {
		p.Out = append(p.Out, "(null)"...)
	} else {
		p.textAs(c, data)
	}
	return len(data)
}

func (p *Printer) pad(n int) { p.Out = append(p.Out, spaces[:max(n, 0)]...) }

func (p *Printer) numberCell(n int64, width int) {
	var digits [20]byte
	p.rightCell(strconv.AppendInt(digits[:0], n, 10), width)
}

func (p *Printer) rightCell(cell []byte, width int) {
	p.pad(width - len(cell))
	p.Out = append(append(p.Out, cell...), gap...)
}

func (p *Printer) wordCell(word string, width int) {
	p.Out = append(p.Out, word...)
	p.pad(width - len(word))
	p.Out = append(p.Out, gap...)
}

func (p *Printer) timeCell(millis int64) {
	start := len(p.Out)
	p.Out = text.AppendTime(p.Out, millis)
	p.wordCell("", timeWidth-(len(p.Out)-start))
}
