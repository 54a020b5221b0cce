package logfix

import (
	"fmt"
	"strings"

	"kafsck/format/text"
	"kafsck/rebuild/internal/plan"
)

// describeCut gives a range its step.
func describeCut(c *cutter, r *damagedRange) {
	r.step = c.AddRisky(plan.Cut, r.in.path, c.risksOf(r), "%s", whatIsCut(r))
	noteUnreadable(c.draftLog, r.step, r)
	if !r.losesOffsets() {
		r.step.Message += "; no offset is known to be lost with them"
		return
	}
	loss := lossOf(r)
	if r.atLogEnd() && !mayPad(c.draftLog, r) {
		loss.ResumeOffset = r.first
	}
	r.step.Loss = loss
	r.step.Message += fmt.Sprintf(": %s %s; consumers resume at %d", text.Offsets(r.first, r.last), lostBetween(loss), loss.ResumeOffset)
	if acknowledged := min(c.view.Acknowledged-1, r.last); r.atLogEnd() && acknowledged >= r.first {
		r.step.Note("The broker had acknowledged %s.", text.Offsets(r.first, acknowledged))
	}
	noteAlternatives(c, r)
}

func noteUnreadable(l *draftLog, s *plan.Step, r *damagedRange) {
	switch {
	case r.stretch.UnreadableBytes == 0:
	case l.Draft.IsCopy:
		s.Note("The old disk could not read %s there.", text.Size(r.stretch.UnreadableBytes))
	default:
		s.Note("The disk cannot read %s there, so the undo file cannot hold them. To spare a failing disk, repair onto another with --copy-to.", text.Size(r.stretch.UnreadableBytes))
	}
}

func whatIsCut(r *damagedRange) string {
	switch {
	case r.length > 0:
		return fmt.Sprintf("cut out %s at byte %d", text.Count(r.length, "byte"), r.position)
	case r.atLogEnd():
		return "accept that the log's end is gone"
	}
	return "accept that a file was cut short or lost here"
}

// noteAlternatives says where the records may still be.
func noteAlternatives(c *cutter, r *damagedRange) {
	s, replicas := r.step, joined(c.Log.Replicas, ", ")
	switch {
	case c.hasPeers() && r.atLogEnd():
		s.Note("Brokers %s hold this partition. This one fetches the records again from the leader, so it must not become leader first. %s", replicas, fetchAdvice(r))
	case c.hasPeers():
		s.Note("Brokers %s hold this partition, so restore it instead. %s", replicas, fetchAdvice(r))
		s.Note("Or, while another replica is leader and in sync, move the partition's folder away and the broker copies it afresh. After a cut it would rejoin them without these records.")
	case c.Log.Replicas == nil:
		s.Note("Whether the partition has other replicas is not known here. If it has, this one would rejoin them without these records. %s", fetchAdvice(r))
	default:
		s.Note("This is the only replica. A backup can serve as another. %s", fetchAdvice(r))
	}
	if r.lessCompacted != "" {
		s.Note("--accept %s would copy them from %s. %s", plan.Undelete, r.lessCompacted, revivalNote)
	} else if c.donorNote != "" {
		s.Note("%s", c.donorNote)
	}
	for _, f := range r.flips {
		s.Note("--accept %s would save %s.", plan.BitFlip, f.offsets())
	}
}

func fetchAdvice(r *damagedRange) string {
	from, to := r.first, r.last
	if r.before != nil {
		from = r.before.BaseOffset()
	}
	if r.after != nil {
		to = r.after.LastOffset()
	}
	return fmt.Sprintf("To refill %s from another replica, copy its segment files that hold %s to a folder, and add --from FOLDER.",
		text.Offsets(r.first, max(r.last, r.first)), text.Offsets(from, max(to, from)))
}

func lossOf(r *damagedRange) *plan.Loss {
	loss := &plan.Loss{FirstOffset: r.first, LastOffset: r.last, AfterTimestamp: -1, BeforeTimestamp: -1, ResumeOffset: max(r.next, r.last+1), Producers: []int64{}}
	if r.before != nil {
		loss.AfterTimestamp = r.before.MaxTimestamp()
	}
	if r.after != nil {
		loss.BeforeTimestamp = r.after.MaxTimestamp()
	}
	for _, span := range r.spans {
		if b := span.Batch; b.Plausible() && b.ProducerID() >= 0 && b.Count() > 0 && !b.Control() {
			loss.AddProducer(b.ProducerID())
		}
	}
	return loss
}

func lostBetween(loss *plan.Loss) string {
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
		lost += ", by producer " + joined(loss.Producers, ", ")
	}
	return lost
}

func joined[T any](values []T, separator string) string {
	words := make([]string, len(values))
	for i, value := range values {
		words[i] = fmt.Sprint(value)
	}
	return strings.Join(words, separator)
}
