package rebuild

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"kafsck/format/batch"
	"kafsck/format/logdir"
	"kafsck/format/segment"
	"kafsck/format/text"
	"kafsck/verify"
)

// cut decides on the holes that nothing else has mended.
func (l *logRepair) cut(holes []*hole) error {
	var lossy []*hole
	for _, h := range holes {
		switch {
		case h.length == 0 && !h.atLogEnd():
			lossy = append(lossy, h) // nothing to cut, but it may have taken a marker
			l.reportRefusals(h)
		case l.onlyPadding(h):
			l.trim(h, "cut off %s of zeros at byte %d; no record was there", text.Size(h.length), h.position)
		case l.tornByCrash(h) && !(h.losesOffsets() && l.mayPad(h) && l.accepts(DataLoss)), h.length == 0 && !(l.mayPad(h) && l.accepts(DataLoss)):
			l.trimTornTail(h)
		case len(h.refusals) > 0:
			l.reportRefusals(h)
		case l.partition.Topic == logdir.MetadataTopic:
			l.leaveMetadata(h)
		case len(h.flips) == len(h.spans) && h.length > 0 && !l.accepts(l.risksOf(h)...):
			l.offerFlips(h)
		default:
			l.describeCut(h)
			lossy = append(lossy, h)
		}
	}
	if err := l.keepOutcomes(lossy); err != nil {
		return err
	}
	for _, h := range lossy {
		l.carryOut(h)
	}
	return nil
}

func (l *logRepair) trim(h *hole, format string, args ...any) *Step {
	l.replace(h.in, h.position, h.length, nil)
	return l.step(trim, h.in.path, format, args...)
}

// onlyPadding reports zeros in place of nothing. In a compacted log, the offsets
// before the next segment may be gone anyway, and the indexes tell if they were.
func (l *logRepair) onlyPadding(h *hole) bool {
	if h.length == 0 || !h.only(segment.Zeros) {
		return false
	}
	if !h.losesOffsets() {
		return true
	}
	if !l.log.Compacted || h.end() < h.in.size || h.atLogEnd() {
		return false
	}
	open, err := l.drafted().Open(h.in.Segment, logdir.OffsetIndex, logdir.TimeIndex)
	if err != nil {
		return false
	}
	defer open.Close()
	offsets, times := open.Offsets, open.Times
	return offsets != nil && times != nil && times.Len() > 0 && times.At(times.Len()-1).Offset == h.first-1 &&
		(offsets.Len() == 0 || offsets.At(offsets.Len()-1).Offset < h.first) && cmp.Or(offsets.Err(), times.Err()) == nil
}

// tornByCrash reports the tail of a write that a crash cut short. The broker would cut it too.
func (l *logRepair) tornByCrash(h *hole) bool {
	recovered := !l.clean || l.partition.Topic == logdir.MetadataTopic
	if !recovered || !h.atLogEnd() || h.length == 0 || len(h.flips) > 0 {
		return false
	}
	return h.only(segment.Torn, segment.Zeros) || slices.ContainsFunc(l.found(verify.TornBatch), func(f *verify.Finding) bool {
		return f.Path == h.in.path && f.Bytes.Length == h.length && f.Bytes.Position+f.Bytes.Length == f.Bytes.FileSize
	})
}

func (l *logRepair) trimTornTail(h *hole) {
	if h.length == 0 {
		return // its checkpoints are lowered, as the broker would
	}
	s := l.trim(h, "cut off the %s at byte %d that a crash left unfinished, as the broker would; the log then ends at offset %d", text.Size(h.length), h.position, h.first)
	s.DiskBytes += h.length
	if acknowledged := l.log.Acknowledged; acknowledged > h.first {
		s.note("The checkpoints show that %s had been acknowledged.", text.Offsets(h.first, acknowledged-1))
		if l.mayPad(h) {
			s.note("They will be given out again, unless you add --accept %s.", DataLoss)
		}
	}
}

func (l *logRepair) reportRefusals(h *hole) {
	if len(h.refusals) > 0 {
		l.step(leave, h.in.path, "%s stay lost, since no donor that has them can be used", text.Offsets(h.first, h.last)).Notes =
			append(prefixed("Refused: ", h.refusals), "Give another donor, or leave --from out to go on without one.")
	}
}

func prefixed(prefix string, lines []string) (all []string) {
	for _, line := range lines {
		all = append(all, prefix+line+".")
	}
	return all
}

func (l *logRepair) leaveMetadata(h *hole) {
	s := l.step(leave, h.in.path, "%s at byte %d are bad, and the metadata log is never cut: topics could go with them", text.Size(h.length), h.position)
	s.note("Every node of the cluster has this log. %s", l.fetchAdvice(h))
	for _, f := range h.flips {
		l.flipStep(h, f)
	}
}

func (l *logRepair) offerFlips(h *hole) {
	for _, f := range h.flips {
		l.flipStep(h, f).note("%s", l.fetchAdvice(h)).note("Or --accept %s cuts the batch out.", joinRisks(l.risksOf(h)))
	}
}

func joinRisks(risks []Risk) string {
	words := make([]string, len(risks))
	for i, risk := range risks {
		words[i] = string(risk)
	}
	return strings.Join(words, ",")
}

func (l *logRepair) hasPeers() bool { return len(l.log.Replicas) > 1 }

// risksOf leaves divergence out at the log's end, which a leader fills again.
func (l *logRepair) risksOf(h *hole) []Risk {
	if l.hasPeers() && h.losesOffsets() && !h.atLogEnd() {
		return []Risk{DataLoss, Divergence}
	}
	return []Risk{DataLoss}
}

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
	s.Loss = lossOf(h)
	s.Message += fmt.Sprintf(": %s %s; consumers resume at %d", text.Offsets(h.first, h.last), lostBetween(s.Loss), s.Loss.ResumeOffset)
	switch {
	case l.hasPeers() && h.atLogEnd():
		s.note("Brokers %v hold this partition. This one fetches the cut records again from the leader, so it must not become leader first.", l.log.Replicas)
	case l.hasPeers():
		s.note("Brokers %v hold this partition, so restore it instead. %s", l.log.Replicas, l.fetchAdvice(h))
		s.note("Or, while another replica is leader and in sync, move the partition's folder away and the broker copies it afresh. After a cut it would rejoin them without these records.")
	case l.log.Replicas == nil:
		s.note("Whether the partition has other replicas is not known here. If it has, this one would rejoin them without these records. %s", l.fetchAdvice(h))
	default:
		s.note("This is the only replica. A backup can serve as another. %s", l.fetchAdvice(h))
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
		if b := span.Batch; b.Plausible() && b.ProducerID() >= 0 && !b.Control() {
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
	lost := map[bool]string{false: "are lost", true: "is lost"}[loss.FirstOffset == loss.LastOffset]
	switch after, before := loss.AfterTimestamp, loss.BeforeTimestamp; {
	case after >= 0 && before >= 0:
		lost += fmt.Sprintf(", written between %s and %s", text.Time(after), text.Time(before))
	case after >= 0:
		lost += ", written after " + text.Time(after)
	case before >= 0:
		lost += ", written before " + text.Time(before)
	}
	if len(loss.Producers) > 0 {
		lost += ", by producer " + strings.Trim(strings.ReplaceAll(fmt.Sprint(loss.Producers), " ", ", "), "[]")
	}
	return lost
}

// carryOut replaces a hole with its markers and its padding, if its step is taken.
func (l *logRepair) carryOut(h *hole) {
	if h.step != nil && h.atLogEnd() && h.losesOffsets() {
		l.pad(h)
	}
	if h.step != nil && !h.step.Taken || h.step == nil && len(h.filling) == 0 {
		return
	}
	slices.SortFunc(h.filling, func(a, b batch.Batch) int { return cmp.Compare(a.BaseOffset(), b.BaseOffset()) })
	l.replace(h.in, h.position, h.length, literal(slices.Concat(h.filling...)))
	l.resized[h.in.Base] = true
}
