package schema

import "strconv"

// A control record's key is a version and a type, both int16. Its value starts with its own version.
const (
	controlAbort  = 0
	controlCommit = 1
)

// controlLabels is what Kafka's tool prints before each type's fields.
var controlLabels = [...]string{
	"endTxnMarker: ABORT coordinatorEpoch: ", "endTxnMarker: COMMIT coordinatorEpoch: ",
	"LeaderChange: ", "SnapshotHeader ", "SnapshotFooter ", "KRaftVersion ", "KRaftVoters ",
}

// DecodeControl is [Record.Decode] for a record of a control batch: a transaction marker, or one of KRaft's.
func (r *Record) DecodeControl(key, value []byte) error {
	r.reset(control, key, value)
	r.err = r.decodeControl()
	return r.err
}

func (r *Record) decodeControl() error {
	r.key.skip(2)
	r.typeID = int(r.key.signed(2))
	if r.key.err != nil {
		return r.key.failure("key")
	}
	if r.layout = catalogs[control]().values[r.typeID]; r.layout == nil {
		r.unknown = true
		return nil
	}
	ahead := r.value.cursor // the version is also the first field
	r.version = int(ahead.signed(2))
	r.value.decode(r.layout, r.version)
	return r.valueFailure()
}

func (r *Record) appendControlText(dst []byte) []byte {
	if r.layout == nil {
		dst = strconv.AppendInt(append(dst, "controlType: UNKNOWN("...), int64(r.typeID), 10)
		return append(dst, ')')
	}
	dst = append(dst, controlLabels[r.typeID]...)
	switch {
	case r.unknown:
		return r.appendUnknownValue(dst)
	case r.typeID == controlAbort || r.typeID == controlCommit:
		return strconv.AppendInt(dst, r.Value().Field("coordinatorEpoch").Int(), 10)
	}
	return r.Value().appendJSON(dst, asKafka)
}
