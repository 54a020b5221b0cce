package render

import (
	"encoding/base64"
	"encoding/binary"
	"slices"
	"unicode/utf8"

	"kafsck/format/batch"
	"kafsck/format/text"
)

func (p *Printer) jsonBatch(b *Batch) {
	p.openObject("batch")
	out := appendField(p.Out, `,"position":`, b.Position)
	out = appendField(out, `,"size":`, b.Size())
	out = appendField(out, `,"baseOffset":`, b.BaseOffset())
	out = appendField(out, `,"lastOffset":`, b.LastOffset())
	out = appendField(out, `,"count":`, int64(b.Count()))
	out = appendField(out, `,"magic":`, int64(b.Magic()))
	out = append(append(out, `,"compression":"`...), b.Codec().String()...)
	out = append(append(out, `","timestampType":"`...), timestampType(b.Batch)...)
	out = appendField(out, `","maxTimestamp":`, b.MaxTimestamp())
	out = appendField(out, `,"partitionLeaderEpoch":`, int64(b.LeaderEpoch()))
	out = appendField(out, `,"producerId":`, b.ProducerID())
	out = appendField(out, `,"producerEpoch":`, int64(b.ProducerEpoch()))
	out = appendField(out, `,"baseSequence":`, int64(b.BaseSequence()))
	out = appendFlag(out, `,"transactional":`, b.Transactional())
	out = appendFlag(out, `,"control":`, b.Control())
	if horizon, set := b.DeleteHorizon(); set {
		out = appendField(out, `,"deleteHorizonMs":`, horizon)
	}
	if b.Wrapper() {
		out = append(out, `,"wrapper":true`...)
	}
	if b.Damage != "" {
		out = append(append(append(out, `,"damage":"`...), b.Damage...), '"')
	}
	out = appendField(out, `,"crc":`, int64(b.CRC()))
	p.Out = append(appendFlag(out, `,"valid":`, b.Intact), "}\n"...)
}

func (p *Printer) jsonRecord(b batch.Batch, r *batch.Record) {
	out := append(append(p.Out, `{"type":"record"`...), p.partitionFields...)
	out = appendField(out, `,"offset":`, r.Offset)
	out = appendField(out, `,"timestamp":`, r.Timestamp)
	out = appendField(out, `,"keySize":`, sizeOf(r.Key))
	out = appendField(out, `,"valueSize":`, sizeOf(r.Value))
	p.Out = appendFlag(out, `,"control":`, b.Control())
	if b.Control() {
		p.Out = append(append(append(p.Out, `,"controlType":"`...), controlType(r.Key)...), '"')
	}
	switch {
	case !p.Data:
	case b.Control():
		p.jsonDecoded(r, p.decoded.DecodeControl(r.Key, r.Value))
	case p.Decoder != 0:
		p.jsonDecoded(r, p.decoded.Decode(p.Decoder, r.Key, r.Value))
	default:
		p.jsonAs(p.Key, `,"key`, r.Key)
		p.jsonAs(p.Value, `,"value`, r.Value)
	}
	p.jsonHeaders(r)
}

func (p *Printer) jsonHeaders(r *batch.Record) {
	p.Out = append(p.Out, `,"headers":[`...)
	opening := `{"key`
	for key, value := range r.Headers() {
		p.jsonAs(String, opening, key)
		if p.Data {
			p.jsonAs(String, `,"value`, value)
		}
		p.Out, opening = append(p.Out, '}'), `,{"key`
		p.spillIfFull()
	}
	p.Out = append(p.Out, "]}\n"...)
}

// controlType is Kafka's name for the type in a control record's key.
func controlType(key []byte) string {
	names := [...]string{"ABORT", "COMMIT", "LEADER_CHANGE", "SNAPSHOT_HEADER", "SNAPSHOT_FOOTER", "KRAFT_VERSION", "KRAFT_VOTERS"}
	if len(key) < 4 || int(binary.BigEndian.Uint16(key[2:])) >= len(names) {
		return "UNKNOWN"
	}
	return names[key[3]]
}

// jsonDecoded gives the bytes of whatever the decoder has no object for.
func (p *Printer) jsonDecoded(r *batch.Record, err error) {
	var ok bool
	if p.scratch, ok = p.decoded.AppendKeyJSON(p.scratch[:0]); ok {
		p.jsonObject(`,"key":`, p.scratch)
	} else {
		p.jsonAs(String, `,"key`, r.Key)
	}
	if p.scratch, ok = p.decoded.AppendValueJSON(p.scratch[:0]); ok {
		p.jsonObject(`,"value":`, p.scratch)
	} else {
		p.jsonAs(String, `,"value`, r.Value)
	}
	if err != nil {
		p.jsonObject(`,"decodeError":`, marshal(err.Error()))
	}
}

func (p *Printer) jsonObject(label string, encoded []byte) {
	p.Out = append(p.Out, label...)
	p.inPieces(encoded, func(dst, piece []byte) []byte {
		if slices.ContainsFunc(piece, func(b byte) bool { return b > '~' }) {
			piece = text.EscapeJSON(piece)
		}
		return append(dst, piece...)
	})
}

// jsonAs takes a label that lacks its closing quote, since the name may get a suffix.
func (p *Printer) jsonAs(c Class, label string, data []byte) {
	p.Out = append(p.Out, label...)
	if data == nil {
		p.Out = append(p.Out, `":null`...)
	} else if c == String && utf8.Valid(data) {
		p.Out = append(p.Out, `":"`...)
		p.inPieces(data, appendJSONText)
		p.Out = append(p.Out, '"')
	} else if n, ok := c.number(data); ok {
		p.Out = appendField(p.Out, `":`, n)
	} else {
		p.Out = append(p.Out, `Base64":"`...)
		for piece := range slices.Chunk(data, pieceSize) {
			p.Out = base64.StdEncoding.AppendEncode(p.Out, piece)
			p.spillIfFull()
		}
		p.Out = append(p.Out, '"')
	}
}
