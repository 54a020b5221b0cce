package txn

import (
	"cmp"
	"slices"
)

// placeMarkers gives each marker an offset. There may be fewer lost offsets than
// markers, so those with the best proof and the least choice come first.
func placeMarkers(decisions []*Decision) {
	marked := slices.DeleteFunc(slices.Clone(decisions), func(d *Decision) bool { return d.Marker == nil })
	slices.SortStableFunc(marked, func(a, b *Decision) int { return cmp.Or(a.rank()-b.rank(), len(a.Ranges)-len(b.Ranges)) })
	for _, d := range marked {
		switch {
		case !d.findRoom():
			d.NoRoom = !d.redundant()
			d.Unknown, d.Marker = d.NoRoom, nil
		case !d.Marker.In.TakesMarkers:
			d.Marker = nil
		default:
			d.place()
		}
	}
}

func (d *Decision) hasExactOffset() bool { return d.Marker != nil && d.Marker.In != nil }

// redundant reports that the producer's next marker gives the same outcome.
func (d *Decision) redundant() bool {
	return d.nextMarker != nil && d.nextMarker.Commit == d.Marker.Commit
}

func (d *Decision) rank() int {
	switch {
	case d.hasExactOffset():
		return 0
	case d.ended:
		return 1
	case !d.redundant():
		return 2
	}
	return 3
}

// findRoom takes the last offset that is free, unless the marker's own is known.
func (d *Decision) findRoom() bool {
	if d.hasExactOffset() {
		return d.Marker.In.isFree(d.Marker.Offset)
	}
	for _, r := range slices.Backward(d.Ranges) {
		for offset := r.Last; offset >= r.First; offset-- {
			if r.isFree(offset) {
				d.Marker.In, d.Marker.Offset = r, offset
				return true
			}
		}
	}
	return false
}

func (d *Decision) place() {
	m := d.Marker
	m.In.markers = append(m.In.markers, m.Offset)
	m.ProducerEpoch, m.CoordinatorEpoch = d.epoch, max(d.coordinatorEpoch, 0)
	if d.producer.bumpsEpoch && (d.next == nil || d.next.epoch > d.epoch) {
		m.ProducerEpoch++
	}
	if m.Commit {
		d.txn.notePartial(d.ProducerID, m.Offset)
	}
}
