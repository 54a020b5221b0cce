package txn

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"kafsck/format/index"
	"kafsck/format/state"
)

// Tracker is the producers' state as a partition's segments pass in order.
type Tracker struct {
	// Build asks for each .txnindex to be built anew as well.
	Build bool

	open   openSet
	marked map[int64]lastMarker
	// historyKnown is false after segments that were not read, unless a snapshot makes up for them.
	historyKnown bool
	// damageAfter is the good offset before the latest damage. Transactions that
	// began up to there may have lost their marker.
	damageAfter  int64
	hiddenMarker bool
	// stable is the highest lastStableOffset so far, and stableIn the file that has it.
	stable   int64
	stableIn *IndexFile
}

// Resume starts afresh from the open transactions in a producer snapshot, as
// recovery does. known is false where there is no snapshot, and one is needed.
func (t *Tracker) Resume(producers []state.Producer, known bool) {
	t.open, t.marked, t.damageAfter, t.historyKnown, t.hiddenMarker = openSet{}, nil, -1, known, false
	byAge := func(a, b state.Producer) int { return cmp.Compare(a.CurrentTxnFirstOffset, b.CurrentTxnFirstOffset) }
	for _, p := range slices.SortedFunc(slices.Values(producers), byAge) {
		t.open.put(Transaction{Producer: p.ID, Epoch: p.Epoch, First: p.CurrentTxnFirstOffset, Began: -1, firstRecord: -1})
	}
}

// Pass judges a segment's .txnindex, and keeps of the segment only that verdict.
func (t *Tracker) Pass(s *Segment, lastOffset int64) {
	t.hiddenMarker = t.hiddenMarker || slices.ContainsFunc(s.damage, func(d Damage) bool { return d.MayHideMarker })
	s.Index.afterHiddenMarker = t.hiddenMarker
	unmatched := map[int64]index.AbortedTxn{}
	for _, entry := range s.Index.entries {
		unmatched[entry.LastOffset] = entry
	}
	for _, m := range s.markers {
		if m = t.end(m, &s.Index); !m.commit {
			t.passAbort(s, m, unmatched, m.offset == lastOffset)
		}
	}
	s.judgeUnmatched(unmatched)
	t.carryOver(s)
	s.Index.entries, s.Index.ahead = nil, nil
	*s = Segment{Index: s.Index}
}

// end completes a marker with what earlier segments hold of its transaction.
func (t *Tracker) end(m marker, file *IndexFile) marker {
	if !m.hasData {
		m.ends.firstRecord, m.ends.Began = -1, -1
	}
	if m.previous >= 0 {
		return m
	}
	if earlier, ok := t.open.byProducer[m.producer]; ok {
		m.ends, m.hasData = earlier.continuedBy(m.ends), true
		delete(t.open.byProducer, m.producer)
	}
	if before, ok := t.marked[m.producer]; ok {
		m.previous = before.offset
	}
	file.Unbuildable = file.Unbuildable || !t.historyKnown && !m.commit
	return m
}

func (t *Tracker) carryOver(s *Segment) {
	for _, later := range s.open.all() {
		if earlier, ok := t.open.byProducer[later.Producer]; ok {
			later = earlier.continuedBy(later)
		}
		t.open.put(later)
	}
	if t.marked == nil {
		t.marked = s.marked
	} else {
		maps.Copy(t.marked, s.marked)
	}
	t.damageAfter = max(t.damageAfter, s.lastDamageBefore(math.MaxInt64))
}

// passAbort takes an abort's entry out of unmatched, judges it, and builds it anew.
func (t *Tracker) passAbort(s *Segment, m marker, unmatched map[int64]index.AbortedTxn, endsSegment bool) {
	file := &s.Index
	entry, listed := unmatched[m.offset]
	delete(unmatched, m.offset)
	// Damage may have taken a marker, so that what looks like one transaction was two.
	doubtful := m.hasData && m.ends.First <= max(t.damageAfter, s.lastDamageBefore(m.offset))
	if doubtful {
		m.ends.firstRecord = -1
	}
	t.judgeStable(m.ends.firstRecord)
	switch {
	case listed:
		t.judgeEntry(file, m, entry)
	case m.ends.firstRecord >= 0:
		file.Lags = file.Fault == "" && endsSegment
		file.blame("the transaction of producer %d from offset %d, aborted at %d, has no entry", m.producer, m.ends.firstRecord, m.offset)
	case m.hasData && !doubtful && m.ends.Began >= 0:
		file.EmptyAbort = m.offset
	}
	switch {
	case doubtful && listed && entry.ProducerID == m.producer:
		file.built = append(file.built, entry)
	case m.hasData && t.Build:
		file.built = append(file.built, t.entryFor(m))
	}
}

func (t *Tracker) entryFor(m marker) index.AbortedTxn {
	stable := min(m.oldestOpen, t.open.firstOffset())
	if stable == math.MaxInt64 {
		stable = m.offset + 1
	}
	return index.AbortedTxn{ProducerID: m.producer, FirstOffset: m.ends.First, LastOffset: m.offset, LastStableOffset: stable}
}

// judgeStable blames an earlier entry that stops readers from looking further for an aborted record.
func (t *Tracker) judgeStable(abortedRecord int64) {
	if abortedRecord >= 0 && t.stableIn != nil && t.stable > abortedRecord {
		t.stableIn.blame("an entry has last stable offset %d, but a transaction from offset %d was still open, and was aborted later", t.stable, abortedRecord)
		t.stableIn = nil
	}
}

func (t *Tracker) judgeEntry(file *IndexFile, m marker, entry index.AbortedTxn) {
	switch first := entry.FirstOffset; {
	case entry.ProducerID != m.producer:
		file.blame("the entry for the abort at offset %d names producer %d, not %d", m.offset, entry.ProducerID, m.producer)
	case first <= m.previous || first > m.offset || m.ends.firstRecord >= 0 && first > m.ends.firstRecord:
		file.blame("the entry for the abort at offset %d begins at %d, where that transaction did not", m.offset, first)
	case file.ahead[entry.LastStableOffset]:
	case entry.LastStableOffset > t.stable || t.stableIn == nil:
		t.stable, t.stableIn = entry.LastStableOffset, file
	}
}

// judgeUnmatched keeps an entry whose marker lies in bad bytes: it is the only
// proof that the transaction was aborted.
func (s *Segment) judgeUnmatched(unmatched map[int64]index.AbortedTxn) {
	file := &s.Index
	for _, offset := range slices.Sorted(maps.Keys(unmatched)) {
		if s.inDamage(offset) {
			file.built = append(file.built, unmatched[offset])
		} else {
			file.blame("an entry aborts a transaction of producer %d at offset %d, where there is no abort marker", unmatched[offset].ProducerID, offset)
		}
	}
	slices.SortFunc(file.built, func(a, b index.AbortedTxn) int { return cmp.Compare(a.LastOffset, b.LastOffset) })
}

// Open lists the transactions that are known to have no marker, by producer.
func (t *Tracker) Open() []Transaction {
	open := slices.DeleteFunc(t.open.all(), func(each Transaction) bool { return each.First <= t.damageAfter })
	slices.SortFunc(open, func(a, b Transaction) int { return cmp.Compare(a.Producer, b.Producer) })
	return open
}

// CoordinatorEpoch is that of the producer's latest marker, or -1.
func (t *Tracker) CoordinatorEpoch(producer int64) int32 {
	if m, ok := t.marked[producer]; ok {
		return m.coordinatorEpoch
	}
	return -1
}
