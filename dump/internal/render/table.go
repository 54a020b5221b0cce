package render

import (
	"strconv"
	"unicode/utf8"

	"kafsck/format/batch"
	"kafsck/format/text"
)

// Rows are printed as they come, so columns have fixed widths. A longer cell
// pushes the rest of its row to the right, and is never cut.
const (
	offsetWidth = 12
	sizeWidth   = 10
	smallWidth  = 6
	timeWidth   = 24
	keyWidth    = 24
	gap         = "  "
	spaces      = "                                "
)

// Heading prints the names of a log's columns, in a table only.
func (p *Printer) Heading() {
	switch {
	case p.Format != Table:
	case !p.Records:
		p.Line("  POSITION        SIZE   BASE OFFSET   LAST OFFSET   COUNT  MAX TIME (UTC)            CODEC    EPOCH    PRODUCER  KIND         STATE")
	case !p.Data:
		p.Line("      OFFSET  TIME (UTC)                  PRODUCER    KEY SIZE  VALUE SIZE  KIND")
	default:
		p.Line("      OFFSET  TIME (UTC)                KEY                       VALUE")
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
	p.numberCell(r.Offset, offsetWidth)
	p.timeCell(r.Timestamp)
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

func (p *Printer) tableData(r *batch.Record) {
	decoded := p.Decoder != 0 && p.decoded.Decode(p.Decoder, r.Key, r.Value) == nil
	start := len(p.Out)
	short := p.dataCell(p.Key, r.Key, decoded, p.decoded.AppendKeyJSON) < pieceSize
	if short { // so nothing was spilled
		p.pad(keyWidth - utf8.RuneCount(p.Out[start:]))
	}
	p.Out = append(p.Out, gap...)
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
