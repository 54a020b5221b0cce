package rebuild

import (
	"fmt"
	"slices"
	"strings"

	"kafsck/format/text"
)

func (l *logRepair) fetchAdvice(h *hole) string {
	from, to := h.first, h.last
	if h.before != nil {
		from = h.before.BaseOffset()
	}
	if h.after != nil {
		to = h.after.LastOffset()
	}
	return fmt.Sprintf("To refill %s from another replica, copy its segment files that hold %s to a folder, and add --from FOLDER.",
		text.Offsets(h.first, max(h.last, h.first)), text.Offsets(from, max(to, from)))
}

func (l *logRepair) describeCut(h *hole) {
	s := l.riskyStep(cut, h.in.path, l.risksOf(h), "cut out %s at byte %d", text.Count(h.length, "byte"), h.position)
	h.step, s.DiskBytes = s, s.DiskBytes+h.length
	if h.length == 0 {
		s.Message = "accept that the log's end is gone"
	}
	if !h.losesOffsets() {
		s.Message += "; no offset is known to be lost with them"
		return
	}
	l.describeLoss(h)
}

// describeGap tells of records that went with a part of a file, or with all of it.
func (l *logRepair) describeGap(h *hole) {
	h.step = l.step(leave, h.in.path, "a file was cut short or lost here, which leaves nothing to cut out")
	l.describeLoss(h)
}

func (l *logRepair) describeLoss(h *hole) {
	s := h.step
	s.Loss = lossOf(h)
	s.Message += fmt.Sprintf(": %s %s", text.Offsets(h.first, h.last), lostBetween(s.Loss))
	if h.atLogEnd() && (!l.mayPad(h) || !h.isCut()) {
		s.Loss.ResumeOffset = h.first
	}
	s.Message += fmt.Sprint("; consumers resume at ", s.Loss.ResumeOffset)
	switch {
	case l.hasPeers() && h.atLogEnd():
		s.note("Brokers %s hold this partition. This one fetches the cut records again from the leader, so it must not become leader first.", listOf(l.log.Replicas))
	case l.hasPeers():
		s.note("Brokers %s hold this partition, so restore it instead. %s", listOf(l.log.Replicas), l.fetchAdvice(h))
		s.note("Or, while another replica is leader and in sync, move the partition's folder away and the broker copies it afresh. After a cut it would rejoin them without these records.")
	case l.log.Replicas == nil:
		s.note("Whether the partition has other replicas is not known here. If it has, this one would rejoin them without these records. %s", l.fetchAdvice(h))
	default:
		s.note("This is the only replica. A backup can serve as another. %s", l.fetchAdvice(h))
	}
	if l.noCopyGiven {
		s.note("No donor has a copy of this partition.")
	} else if len(l.Donors) > 0 {
		s.note("No donor has these offsets together with the batches around them.")
	}
	for _, f := range h.flips {
		s.note("--accept %s would save %s.", BitFlip, text.Offsets(f.header.BaseOffset(), f.header.LastOffset()))
	}
}

func lossOf(h *hole) *Loss {
	loss := &Loss{FirstOffset: h.first, LastOffset: h.last, AfterTimestamp: -1, BeforeTimestamp: -1, ResumeOffset: max(h.next, h.last+1), Producers: []int64{}}
	if h.before != nil {
		loss.AfterTimestamp = h.before.MaxTimestamp()
	}
	if h.after != nil {
		loss.BeforeTimestamp = h.after.MaxTimestamp()
	}
	for _, span := range h.spans {
		if b := span.Batch; b.Plausible() && b.ProducerID() >= 0 && b.Count() > 0 && !b.Control() {
			loss.addProducer(b.ProducerID())
		}
	}
	return loss
}

func (l *Loss) addProducer(id int64) {
	if l != nil && !slices.Contains(l.Producers, id) {
		l.Producers = append(l.Producers, id)
	}
}

func lostBetween(loss *Loss) string {
	lost := "are lost"
	if loss.FirstOffset == loss.LastOffset {
		lost = "is lost"
	}
	switch after, before := loss.AfterTimestamp, loss.BeforeTimestamp; {
	case after >= 0 && before >= 0:
		lost += fmt.Sprintf(", written between %s and %s", text.Time(after), text.Time(before))
	case after >= 0:
		lost += ", written after " + text.Time(after)
	case before >= 0:
		lost += ", written before " + text.Time(before)
	}
	if len(loss.Producers) > 0 {
		lost += ", by producer " + listOf(loss.Producers)
	}
	return lost
}

func listOf[N int32 | int64](numbers []N) string {
	return strings.Trim(strings.ReplaceAll(fmt.Sprint(numbers), " ", ", "), "[]")
}
