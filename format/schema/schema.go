// Package schema reads and writes the records of Kafka's internal topics, and
// control records, by following the descriptions in records/. A record can be had
// as the text of kafka-dump-log.sh, as JSON, field by field, or in a Go struct.
package schema

import (
	"errors"
	"fmt"
)

// Decoder names the kind of records that a topic holds. The zero Decoder is none.
type Decoder uint8

// The decoders, one for each internal topic.
const (
	Offsets           Decoder = iota + 1 // __consumer_offsets
	TransactionLog                       // __transaction_state
	ClusterMetadata                      // __cluster_metadata and its snapshots
	ShareGroupState                      // __share_group_state
	RemoteLogMetadata                    // __remote_log_metadata
	control
)

var catalogs = [...]func() *catalog{
	Offsets:           lazyCatalog("offsets"),
	TransactionLog:    lazyCatalog("transactions"),
	ClusterMetadata:   lazyCatalog("metadata"),
	ShareGroupState:   lazyCatalog("share"),
	RemoteLogMetadata: lazyCatalog("remote"),
	control:           lazyCatalog("control"),
}

// ForTopic returns the decoder for one of Kafka's internal topics.
func ForTopic(topic string) (Decoder, bool) {
	switch topic {
	case "__consumer_offsets":
		return Offsets, true
	case "__transaction_state":
		return TransactionLog, true
	case "__cluster_metadata":
		return ClusterMetadata, true
	case "__share_group_state":
		return ShareGroupState, true
	case "__remote_log_metadata":
		return RemoteLogMetadata, true
	}
	return 0, false
}

// framed reports whether type and version precede the value, as they do in metadata records:
//
//	value: frame version (uvarint, 1), type (uvarint), version (uvarint), fields
//
// The coordinators' topics spread them over both parts:
//
//	key:   type (int16), fields
//	value: version (int16), fields; null deletes the key
func (d Decoder) framed() bool { return d == ClusterMetadata || d == RemoteLogMetadata }

const frameVersion = 1

// TypeOf returns what [Record.Type] would after decoding, from the first few
// bytes alone. It is empty where the type is unknown or unreadable.
func (d Decoder) TypeOf(key, value []byte) string {
	var l *layout
	var c cursor
	switch {
	case d.framed():
		c = cursor{data: value, end: len(value)}
		if c.uvarint() == frameVersion {
			l = catalogs[d]().values[c.uvarint()]
		}
	case d > 0 && d < control:
		c = cursor{data: key, end: len(key)}
		l = catalogs[d]().keys[int(c.signed(2))]
	}
	if l == nil || c.err != nil {
		return ""
	}
	return l.name
}

// Record is one decoded record. The zero Record is ready for use, and reusing
// one saves allocating. It refers to the bytes that it was last given.
type Record struct {
	decoder    Decoder
	key, value message
	typeID     int
	version    int     // of the value
	layout     *layout // that names the type; nil if the type is unknown
	unknown    bool    // the value's type or version is
	err        error
}

func (r *Record) reset(d Decoder, key, value []byte) {
	r.decoder, r.typeID, r.version, r.layout, r.unknown = d, 0, 0, nil, false
	r.key.reset(key)
	r.value.reset(value)
}

// Decode reads a record of d's topic, where nil stands for null. A type, version
// or tag that is not described is no error. Malformed bytes are, and the error
// gives the place and the cause.
func (r *Record) Decode(d Decoder, key, value []byte) error {
	r.reset(d, key, value)
	switch {
	case d == 0 || d >= control:
		r.err = fmt.Errorf("there is no decoder %d", d)
	case d.framed():
		r.err = r.decodeFramed()
	default:
		r.err = r.decodeKeyed()
	}
	return r.err
}

func (r *Record) decodeKeyed() error {
	if r.key.data == nil {
		return errors.New("the key is null")
	}
	c := catalogs[r.decoder]()
	r.typeID = int(r.key.signed(2))
	if r.layout = c.keys[r.typeID]; r.layout == nil {
		r.unknown = true
		return r.key.failure("key")
	}
	r.key.decode(r.layout, 0)
	if r.key.err != nil || r.value.data == nil {
		return r.key.failure("key")
	}
	l := c.values[r.typeID]
	r.version = int(r.value.signed(2))
	if r.unknown = !l.inVersion(r.version); !r.unknown {
		r.value.decode(l, r.version)
	}
	return r.value.failure("value")
}

func (r *Record) decodeFramed() error {
	m := &r.value
	if m.data == nil {
		if r.decoder == RemoteLogMetadata {
			return nil
		}
		return errors.New("the value is null")
	}
	frame := m.uvarint()
	if frame == 0 {
		m.fail(0, errors.New("frame version 0 is not supported"))
	}
	if frame == frameVersion {
		r.typeID, r.version = m.uvarint(), m.uvarint()
		r.layout = catalogs[r.decoder]().values[r.typeID]
	}
	if r.unknown = r.layout == nil; r.unknown || m.err != nil {
		return m.failure("value")
	}
	m.decode(r.layout, r.version)
	if m.pos < m.end {
		m.fail(m.pos, errTrailing)
	}
	return r.valueFailure()
}

// valueFailure takes a value of a newer version that did not read as an older one for unknown.
func (r *Record) valueFailure() error {
	if r.unknown = r.value.newer && r.value.err != nil; r.unknown {
		return nil
	}
	return r.value.failure("value")
}

// Type returns Kafka's name for the record's type: that of its key where it has
// one, as in "OffsetCommitKey", else as in "TopicRecord". It is empty for an unknown type.
func (r *Record) Type() string {
	if r.layout == nil {
		return ""
	}
	return r.layout.name
}

// Unknown reports whether the record's type, or its value's version, is not described.
func (r *Record) Unknown() bool { return r.err == nil && r.unknown }

// Key returns the key's fields. It is null if there are none to be had.
func (r *Record) Key() Value {
	if r.key.err != nil || len(r.key.nodes) == 0 {
		return Value{}
	}
	return Value{m: &r.key}
}

// Value returns the value's fields. It is null for a tombstone, and for an unknown or malformed record.
func (r *Record) Value() Value {
	if r.err != nil || r.unknown || len(r.value.nodes) == 0 {
		return Value{}
	}
	return Value{m: &r.value}
}
