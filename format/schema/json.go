package schema

import (
	"encoding/base64"
	"math"
	"strconv"
)

// style holds the ways in which JSON departs from the plain fields.
type style struct {
	unknownTags   bool // list them; Kafka's text leaves them out
	unpackMembers bool // show a classic consumer's subscription and assignment as structs
	nameStatus    bool // show a transaction's status by name
}

var (
	asKafka         = style{}
	withUnknownTags = style{unknownTags: true}

	consumerProtocol  = lazyCatalog("consumer")
	packedFields      = map[string]int{"subscription": 0, "assignment": 1}
	transactionStates = []string{
		"Empty", "Ongoing", "PrepareCommit", "PrepareAbort", "CompleteCommit", "CompleteAbort", "Dead", "PrepareEpochFence",
	}
)

func (v Value) appendJSON(dst []byte, s style) []byte {
	n := v.node()
	if n.null {
		return append(dst, "null"...)
	}
	switch n.field.kind {
	case kindStruct:
		return v.appendStruct(dst, s)
	case kindList:
		dst = append(dst, '[')
		for i := range int(n.size) {
			dst = Value{v.m, int(n.start) + i}.appendJSON(separate(dst), s)
		}
		return append(dst, ']')
	case kindString:
		return appendQuoted(dst, v.content())
	case kindBytes:
		return v.appendBytes(dst, s)
	case kindUUID:
		return append(v.appendUUID(append(dst, '"')), '"')
	case kindBool:
		return strconv.AppendBool(dst, n.number != 0)
	case kindFloat64:
		return appendDouble(dst, math.Float64frombits(uint64(n.number)))
	default:
		if s.nameStatus && n.field.name == "transactionStatus" {
			return append(appendEnum(append(dst, '"'), transactionStates, n.number), '"')
		}
		return strconv.AppendInt(dst, n.number, 10)
	}
}

// separate appends a comma unless an object or array has just been opened.
func separate(dst []byte) []byte {
	if last := dst[len(dst)-1]; last == '{' || last == '[' {
		return dst
	}
	return append(dst, ',')
}

func (v Value) appendStruct(dst []byte, s style) []byte {
	n := v.node()
	dst = append(dst, '{')
	for i, f := range n.field.fields {
		child := Value{v.m, int(n.start) + i}
		if child.node().absent || f.tag >= 0 && child.isDefault() {
			continue
		}
		dst = append(append(append(separate(dst), '"'), f.name...), `":`...)
		dst = child.appendJSON(dst, s)
	}
	if s.unknownTags && n.nextUnknown != 0 {
		dst = v.appendUnknownTags(separate(dst))
	}
	return append(dst, '}')
}

func (v Value) appendUnknownTags(dst []byte) []byte {
	dst = append(dst, `"unknownTags":[`...)
	for v.node().nextUnknown != 0 {
		v.at = int(v.node().nextUnknown)
		dst = strconv.AppendInt(append(separate(dst), `{"tag":`...), v.Int(), 10)
		dst = append(appendBase64(append(dst, `,"bytes":`...), v.content()), '}')
	}
	return append(dst, ']')
}

// appendBytes unpacks the consumer protocol where it can. Clients choose those
// bytes, so ones that do not fit it are no error.
func (v Value) appendBytes(dst []byte, s style) []byte {
	if id, packed := packedFields[v.node().field.name]; packed && s.unpackMembers {
		if v.m.packed == nil {
			v.m.packed = new(message)
		}
		inner := v.m.packed
		inner.reset(v.content())
		inner.decode(consumerProtocol().values[id], int(inner.signed(2)))
		if inner.err == nil {
			return Value{m: inner}.appendJSON(dst, asKafka)
		}
	}
	return appendBase64(dst, v.content())
}

func appendBase64(dst, raw []byte) []byte {
	return append(base64.StdEncoding.AppendEncode(append(dst, '"'), raw), '"')
}

// appendEnum appends the name of a constant, or its number if it has none.
func appendEnum(dst []byte, names []string, id int64) []byte {
	if id >= 0 && id < int64(len(names)) {
		return append(dst, names[id]...)
	}
	return strconv.AppendInt(dst, id, 10)
}
