package rebuild

import (
	"cmp"
	"slices"
	"strings"

	"kafsck/format/batch"
	"kafsck/format/logdir"
	"kafsck/format/segment"
	"kafsck/format/text"
	"kafsck/rebuild/internal/overlay"
	"kafsck/verify"
)

// cut decides on the holes that nothing else has mended.
func (l *logRepair) cut(holes []*hole) error {
	var lossy []*hole
	for _, h := range holes {
		if err := l.findTransactionsAtTail(h); err != nil {
			return err
		}
		decide := l.decideBytes
		if h.length == 0 {
			decide = l.decideGap
		}
		if decide(h) {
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

// decideBytes reports whether the hole's offsets are to be given up.
func (l *logRepair) decideBytes(h *hole) (lossy bool) {
	switch {
	case l.onlyPadding(h):
		l.trim(h, "cut off %s of zeros at byte %d; no record was there", text.Size(h.length), h.position)
	case l.tornByCrash(h) && !l.willPad(h):
		l.trimTornTail(h)
	case len(h.refusals) > 0:
		l.reportRefusals(h)
		l.unsettled = append(l.unsettled, h)
	case l.partition.Topic == logdir.MetadataTopic:
		l.leaveMetadata(h)
	case len(h.flips) == len(h.spans) && !l.accepts(l.risksOf(h)...):
		l.offerFlips(h)
		l.unsettled = append(l.unsettled, h)
	default:
		l.describeCut(h)
		return true
	}
	return false
}

// decideGap is for missing offsets. There is nothing to cut, but a marker may have gone with them.
func (l *logRepair) decideGap(h *hole) (lossy bool) {
	switch {
	case len(h.refusals) > 0:
		l.reportRefusals(h)
		l.unsettled = append(l.unsettled, h)
		return false
	case h.atLogEnd() && l.mayPad(h) && (l.accepts(DataLoss) || l.log.Transactional):
		l.describeCut(h)
	case h.atLogEnd() && l.mayPad(h):
		l.describeGap(h)
		noteReuse(h.step)
	case h.fresh:
		l.describeGap(h)
	}
	return true
}

func (l *logRepair) trim(h *hole, format string, args ...any) *Step {
	l.replace(h.in, h.position, h.length, nil)
	s := l.step(trim, h.in.path, format, args...)
	s.DiskBytes -= h.length
	return s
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
	return l.log.Compacted && h.end() == h.in.size && !h.atLogEnd() && h.in.timesReach == h.first-1 && h.in.offsetsReach < h.first
}

// findTransactionsAtTail marks acknowledged offsets at the log's end that may have
// held an open transaction's marker. No one will write that marker again.
func (l *logRepair) findTransactionsAtTail(h *hole) error {
	if !h.atLogEnd() || !l.log.Transactional || l.log.Acknowledged <= h.first || !l.mayPad(h) {
		return nil
	}
	t, err := l.traceTransactions([]*hole{h})
	h.decidesTransaction, h.partial = err == nil && len(t.doubts) > 0, nil
	return err
}

// tornByCrash reports the tail of a write that a crash cut short. The broker would cut it too.
func (l *logRepair) tornByCrash(h *hole) bool {
	// The metadata log is recovered at every start, but a clean stop says how far it reached.
	recovered := !l.clean || l.partition.Topic == logdir.MetadataTopic && !h.losesOffsets()
	if !recovered || !h.atLogEnd() || h.length == 0 || len(h.flips) > 0 || h.decidesTransaction {
		return false
	}
	return h.only(segment.Torn, segment.Zeros) || slices.ContainsFunc(l.found(verify.TornBatch), func(f *verify.Finding) bool {
		return f.Path == h.in.path && f.Bytes.Length == h.length && f.Bytes.Position+f.Bytes.Length == f.Bytes.FileSize
	})
}

func (l *logRepair) trimTornTail(h *hole) {
	s := l.trim(h, "cut off the %s at byte %d that a crash left unfinished, as the broker would; the log then ends at offset %d", text.Size(h.length), h.position, h.first)
	s.DiskBytes += h.length
	if acknowledged := l.log.Acknowledged; acknowledged > h.first {
		s.note("The checkpoints show that %s had been acknowledged.", text.Offsets(h.first, acknowledged-1))
		if l.mayPad(h) {
			noteReuse(s)
		}
	}
}

func noteReuse(s *Step) {
	s.note("Lost offsets will be given out again, unless you add --accept %s to the same --apply. Afterwards that takes an undo first.", DataLoss)
}

func (l *logRepair) reportRefusals(h *hole) {
	s := l.step(leave, h.in.path, "no donor can be used for %s", text.Offsets(h.first, h.last))
	for _, refusal := range h.refusals {
		s.note("Refused: %s.", refusal)
	}
	s.note("Give another donor, or leave --from out to go on without one.")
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

// carryOut replaces a hole with its markers and its padding, unless it must wait.
func (l *logRepair) carryOut(h *hole) {
	// Before an empty active segment, readers would wait short of the end.
	if h.isCut() && h.after == nil && h.losesOffsets() {
		l.pad(h)
	}
	if h.waits() {
		l.unsettled = append(l.unsettled, h)
		return
	}
	if h.length > 0 || len(h.filling) > 0 {
		slices.SortFunc(h.filling, func(a, b batch.Batch) int { return cmp.Compare(a.BaseOffset(), b.BaseOffset()) })
		l.replace(h.in, h.position, h.length, overlay.Literal(slices.Concat(h.filling...)))
		l.resized[h.in.Base] = true
	}
}
