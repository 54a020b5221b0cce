package batch

// A control record's key is a version (int16) and one of these types (int16).
// A marker's value is a version (int16) and the coordinator's epoch (int32).
const (
	abortType  = 0
	commitType = 1
)

// Marker is the end of a transaction.
type Marker struct {
	Commit           bool
	CoordinatorEpoch int32
}

// Marker reads the transaction marker in a whole batch. There is none in a data
// batch, in a KRaft control batch, or where the cleaner has emptied the batch.
func (b Batch) Marker() (Marker, bool) {
	if !b.Control() || b.Count() < 1 || b.Codec() != None {
		return Marker{}, false
	}
	var r Record
	if _, fault := r.parse(b[HeaderSize:]); fault != "" || len(r.Key) < 4 || len(r.Value) < 6 {
		return Marker{}, false
	}
	kind := be.Uint16(r.Key[2:])
	return Marker{Commit: kind == commitType, CoordinatorEpoch: int32(be.Uint32(r.Value[2:]))}, kind <= commitType
}

// MayBeMarker reports whether a header that has failed its CRC could be a
// marker's: it says so, or the batch is as small as one.
func (b Batch) MayBeMarker() bool {
	const largestMarker = 96
	return !b.Plausible() || b.Control() || b.Size() <= largestMarker
}
