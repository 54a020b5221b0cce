package render

import (
	"encoding/hex"
	"unicode/utf8"

	"kafsck/format/batch"
	"kafsck/format/schema"
	"kafsck/format/text"
)

func (p *Printer) textBatch(b *Batch) {
	out := p.Out
	if uint8(b.Magic()) < 2 {
		out = appendField(out, "offset: ", b.LastOffset())
	} else {
		out = appendModernHeader(out, b.Batch)
	}
	out = append(appendField(out, " position: ", b.Position), ' ')
	out = appendField(append(out, timestampType(b.Batch)...), ": ", b.MaxTimestamp())
	out = appendField(out, " size: ", b.Size())
	out = appendField(out, " magic: ", int64(b.Magic()))
	out = append(append(out, " compresscodec: "...), b.Codec().String()...)
	out = appendField(out, " crc: ", int64(b.CRC()))
	p.Out = append(appendFlag(out, " isvalid: ", b.Intact), '\n')
}

func appendModernHeader(out []byte, b batch.Batch) []byte {
	out = appendField(out, "baseOffset: ", b.BaseOffset())
	out = appendField(out, " lastOffset: ", b.LastOffset())
	out = appendField(out, " count: ", int64(b.Count()))
	out = appendField(out, " baseSequence: ", int64(b.BaseSequence()))
	out = appendField(out, " lastSequence: ", lastSequence(b))
	out = appendField(out, " producerId: ", b.ProducerID())
	out = appendField(out, " producerEpoch: ", int64(b.ProducerEpoch()))
	out = appendField(out, " partitionLeaderEpoch: ", int64(b.LeaderEpoch()))
	out = appendFlag(out, " isTransactional: ", b.Transactional())
	out = appendFlag(out, " isControl: ", b.Control())
	horizon, set := b.DeleteHorizon()
	return appendOptional(append(out, " deleteHorizonMs: "...), horizon, set)
}

func appendOptional(out []byte, n int64, set bool) []byte {
	if set {
		return append(appendField(out, "OptionalLong[", n), ']')
	}
	return append(out, "OptionalLong.empty"...)
}

func lastSequence(b batch.Batch) int64 {
	if b.BaseSequence() == -1 {
		return -1
	}
	return sequenceAt(b, b.LastOffset())
}

func recordSequence(b batch.Batch, r *batch.Record) int64 {
	if b.BaseSequence() < 0 {
		return -1
	}
	return sequenceAt(b, r.Offset)
}

// sequenceAt overflows as Kafka's 32-bit sum does, which shows in damaged batches.
func sequenceAt(b batch.Batch, offset int64) int64 {
	const most = 1<<31 - 1
	base, delta := b.BaseSequence(), int32(offset-b.BaseOffset())
	if base > most-delta {
		return int64(delta - (most - base) - 1)
	}
	return int64(base + delta)
}

func (p *Printer) textRecord(b batch.Batch, r *batch.Record) {
	lead := "| "
	if !p.SkipMetadata {
		p.textMetadata(b, r)
		p.Out, lead = append(p.Out, p.partitionFields...), " "
	}
	switch {
	case !p.Data || b.Control():
	case p.Decoder != 0:
		p.Out = append(p.Out, lead...)
		_ = p.decoded.Decode(p.Decoder, r.Key, r.Value) // the text gives the error
		p.textDecoded(r)
	default:
		if r.Key != nil {
			p.Out, lead = append(append(p.Out, lead...), "key: "...), " "
			p.textAs(p.Key, r.Key)
		}
		if r.Value != nil {
			p.Out = append(append(p.Out, lead...), "payload: "...)
			p.textAs(p.Value, r.Value)
		}
	}
	p.Out = append(p.Out, '\n')
}

func (p *Printer) textMetadata(b batch.Batch, r *batch.Record) {
	out := append(appendField(p.Out, "| offset: ", r.Offset), ' ')
	out = appendField(append(out, timestampType(b)...), ": ", r.Timestamp)
	out = appendField(out, " keySize: ", sizeOf(r.Key))
	out = appendField(out, " valueSize: ", sizeOf(r.Value))
	if r.Message != nil {
		p.Out = appendField(appendFlag(out, " isValid: ", r.Message.Valid()), " crc: ", int64(r.Message.CRC()))
		return
	}
	p.Out = append(appendField(out, " sequence: ", recordSequence(b, r)), " headerKeys: ["...)
	separator := ""
	for key := range r.Headers() {
		p.Out, separator = append(p.Out, separator...), ","
		p.textBytes(key)
		p.spillIfFull()
	}
	p.Out = append(p.Out, ']')
	if b.Control() {
		p.Out = append(p.Out, ' ')
		_ = p.decoded.DecodeControl(r.Key, r.Value) // the text gives the error
		p.textDecoded(r)
	}
}

func (p *Printer) textDecoded(r *batch.Record) {
	if !p.Escape {
		p.Out = p.decoded.AppendText(p.Out, r.Offset)
		return
	}
	p.scratch = p.decoded.AppendText(p.scratch[:0], r.Offset)
	p.textBytes(p.scratch)
}

func (p *Printer) textAs(c Class, data []byte) {
	if c == String {
		p.textBytes(data)
	} else if n, ok := c.number(data); ok {
		p.Out = appendField(p.Out, "", n)
	} else if c == Bytes {
		p.Out = append(p.Out, "[B@"...)
		p.inPieces(data, hex.AppendEncode)
	} else {
		p.Out = append(appendField(p.Out, "<", sizeOf(data)), " bytes are too few for this decoder>"...)
	}
}

func (p *Printer) textBytes(data []byte) {
	if p.Escape {
		p.inPieces(data, text.AppendEscaped)
	} else {
		p.inPieces(data, schema.AppendUTF8)
	}
}

// pieceSize is a multiple of 3, so that pieces of base64 join up.
const pieceSize = 48 << 10

// inPieces encodes a large value bit by bit, never splitting a character, so
// that its output is not held whole.
func (p *Printer) inPieces(data []byte, encode func(dst, src []byte) []byte) {
	for len(data) > pieceSize {
		cut := pieceSize
		for back := range utf8.UTFMax {
			if utf8.RuneStart(data[pieceSize-back]) {
				cut -= back
				break
			}
		}
		p.Out, data = encode(p.Out, data[:cut]), data[cut:]
		p.spillIfFull()
	}
	p.Out = encode(p.Out, data)
}
