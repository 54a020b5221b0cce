package schema

import "strconv"

// AppendText appends what kafka-dump-log.sh 4.4.0 prints for the record, without
// a leading space: "key: K payload: V" or one of the two, and for a control
// record such as "SnapshotFooter {...}". Some lines name the record's offset.
//
// After a decoding error it appends Kafka's "Error at ..., skipping." with our
// own cause. A type or version that Kafka's tool fails on comes as in JSON.
func (r *Record) AppendText(dst []byte, offset int64) []byte {
	switch {
	case r.err != nil:
		return r.appendErrorText(dst, offset)
	case r.decoder == control:
		return r.appendControlText(dst)
	case r.decoder.framed():
	case r.layout == nil:
		dst = strconv.AppendInt(append(dst, "key: Unknown record type "...), int64(r.typeID), 10)
		dst = strconv.AppendInt(append(dst, " at offset "...), offset, 10)
		return append(dst, ", skipping."...)
	default:
		dst = append(r.appendKey(append(dst, "key: "...)), ' ')
	}
	dst = append(dst, "payload: "...)
	switch {
	case r.value.data == nil:
		return append(dst, "<DELETE>"...)
	case r.decoder == RemoteLogMetadata && !r.unknown:
		return appendRemoteText(dst, r.Value(), remoteTemplates[r.typeID])
	}
	return r.appendValue(dst, asKafka)
}

func (r *Record) appendErrorText(dst []byte, offset int64) []byte {
	switch r.decoder {
	case control:
		dst = append(dst, "Error at offset "...)
	case ClusterMetadata:
		dst = append(dst, "payload: Error at "...)
	case RemoteLogMetadata:
		dst = append(dst, "payload: Error at offset "...)
	default:
		dst = append(dst, "key: Error at offset "...)
	}
	dst = append(strconv.AppendInt(dst, offset, 10), ", skipping. "...)
	return append(dst, r.err.Error()...)
}

// AppendKeyJSON appends the key as a JSON object, shaped as in Kafka's text. One
// of an unknown type has "unknown":true and its "bytes" in base64. It appends
// nothing and reports false where there is no decoded key: for metadata and
// control records, and after a decoding error.
func (r *Record) AppendKeyJSON(dst []byte) ([]byte, bool) {
	if r.err != nil || r.decoder == 0 || r.decoder == control || r.decoder.framed() {
		return dst, false
	}
	return r.appendKey(dst), true
}

// AppendValueJSON appends the value as a JSON object, shaped as in Kafka's text.
// One of an unknown type or version has "unknown":true and its "bytes" in base64,
// and a struct lists the tags that are not described under "unknownTags". It
// appends nothing and reports false for a null value, and after a decoding error.
func (r *Record) AppendValueJSON(dst []byte) ([]byte, bool) {
	if r.err != nil || r.value.data == nil {
		return dst, false
	}
	return r.appendValue(dst, withUnknownTags), true
}

func (r *Record) appendKey(dst []byte) []byte {
	dst = strconv.AppendInt(append(dst, `{"type":"`...), int64(r.typeID), 10)
	if r.layout == nil {
		return appendUnknown(append(dst, `",`...), r.key.data)
	}
	return append(r.Key().appendJSON(append(dst, `","data":`...), asKafka), '}')
}

func (r *Record) appendValue(dst []byte, s style) []byte {
	if r.unknown {
		return r.appendUnknownValue(dst)
	}
	dst = append(r.appendValueHead(dst), `"data":`...)
	switch r.layout.name {
	case "GroupMetadataKey":
		s.unpackMembers = string(r.Value().Field("protocolType").content()) == "consumer"
	case "TransactionLogKey":
		s.nameStatus = true
	}
	return append(r.Value().appendJSON(dst, s), '}')
}

func (r *Record) appendUnknownValue(dst []byte) []byte {
	return appendUnknown(r.appendValueHead(dst), r.value.data)
}

// appendValueHead opens the value's object with as much of type and version as is known.
func (r *Record) appendValueHead(dst []byte) []byte {
	switch {
	case r.layout == nil:
		return append(dst, '{')
	case r.decoder == control || r.decoder.framed():
		dst = append(append(dst, `{"type":"`...), r.layout.constant...)
		return append(strconv.AppendInt(append(dst, `","version":`...), int64(r.version), 10), ',')
	}
	return append(strconv.AppendInt(append(dst, `{"version":"`...), int64(r.version), 10), `",`...)
}

func appendUnknown(dst, raw []byte) []byte {
	return append(appendBase64(append(dst, `"unknown":true,"bytes":`...), raw), '}')
}
