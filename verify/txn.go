package verify

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"kafsck/format/index"
	"kafsck/format/logdir"
	"kafsck/format/text"
)

// transactions is the producers' state as the fold passes over the segments.
type transactions struct {
	open   map[int64]transaction
	marked map[int64]lastMarker
	// historyKnown is false after segments that were not read, until a snapshot makes up for them.
	historyKnown bool
	// damageAfter bounds the transactions whose marker may have been lost.
	damageAfter int64
	// stable is the highest lastStableOffset in any .txnindex so far.
	stable   int64
	stableIn *scanned
}

// neededForTransactions reports a segment that was not asked for, but without
// which a later one's .txnindex cannot be built.
func (p *partition) neededForTransactions(s *scanned) bool {
	later := slices.DeleteFunc(slices.Clone(p.partition.Only), func(base int64) bool { return base < s.Base })
	return p.OnIndex != nil && len(later) > 0 && !p.listing.Has(logdir.Name{Offset: slices.Min(later), Kind: logdir.Snapshot})
}

// resume takes the producers' state from the snapshot at an offset, as recovery does.
func (p *partition) resume(offset int64, atLogStart bool) {
	t := &p.transactions
	t.open, t.marked, t.damageAfter = map[int64]transaction{}, map[int64]lastMarker{}, -1
	at := slices.IndexFunc(p.snapshots, func(s snapshot) bool { return s.offset == offset && s.valid })
	if t.historyKnown = atLogStart || at >= 0; at < 0 {
		return
	}
	for _, producer := range p.snapshots[at].open {
		t.open[producer.ID] = transaction{first: producer.CurrentTxnFirstOffset, surviving: -1, began: -1, epoch: producer.Epoch}
	}
}

func (p *partition) foldTransactions(i int) {
	s, t := p.segments[i], &p.transactions
	if s.extent != inFull {
		return
	}
	if i == 0 || p.segments[i-1].extent != inFull {
		p.resume(s.Base, i == 0)
	}
	s.aborts.afterHiddenMarker = i > 0 && p.segments[i-1].aborts.afterHiddenMarker || slices.ContainsFunc(s.stretches, (*stretch).mayHideMarker)
	stored := map[int64]index.AbortedTxn{}
	for _, entry := range s.aborts.entries {
		stored[entry.LastOffset] = entry
	}
	for _, event := range s.events.markers {
		p.foldMarker(s, event, stored)
	}
	p.judgeUnmatchedAborts(s, stored)

	for producer, later := range s.events.open {
		if earlier, ok := t.open[producer]; ok {
			later = earlier.continuedBy(later)
		}
		t.open[producer] = later
	}
	maps.Copy(t.marked, s.events.marked)
	t.damageAfter = max(t.damageAfter, s.damageAfter())
	s.events, s.aborts.entries = segmentEvents{}, nil
}

// foldMarker takes an abort's entry out of stored, judges it, and builds it anew.
func (p *partition) foldMarker(s *scanned, event markerEvent, stored map[int64]index.AbortedTxn) {
	t, ends := &p.transactions, event.ends
	if !event.hasData {
		ends.surviving, ends.began = -1, -1
	}
	if event.previous < 0 {
		if earlier, ok := t.open[event.producer]; ok {
			ends, event.hasData = earlier.continuedBy(ends), true
		}
		delete(t.open, event.producer)
		if before, ok := t.marked[event.producer]; ok {
			event.previous = before.offset
		}
		s.aborts.unbuildable = s.aborts.unbuildable || !t.historyKnown && !event.commit
	}
	if event.commit {
		return
	}

	entry, listed := stored[event.offset]
	delete(stored, event.offset)
	// Damage may have taken a marker, so that what looks like one transaction was two.
	doubtful := event.hasData && ends.first <= max(t.damageAfter, event.damageAfter)
	if doubtful {
		ends.surviving = -1
	}
	p.judgeAbort(s, event, ends.surviving, entry, listed)
	switch {
	case doubtful && listed && entry.ProducerID == event.producer:
		s.aborts.built = append(s.aborts.built, entry)
	case event.hasData && p.OnIndex != nil:
		stable := min(event.oldestOpen, oldest(t.open))
		if stable == math.MaxInt64 {
			stable = event.offset + 1
		}
		s.aborts.built = append(s.aborts.built, index.AbortedTxn{ProducerID: event.producer, FirstOffset: ends.first, LastOffset: event.offset, LastStableOffset: stable})
	}
}

func (p *partition) judgeAbort(s *scanned, event markerEvent, surviving int64, entry index.AbortedTxn, listed bool) {
	t := &p.transactions
	if surviving >= 0 && t.stableIn != nil && t.stable > surviving {
		t.stableIn.aborts.blame("an entry has last stable offset %d, but a transaction from offset %d was still open, and was aborted later", t.stable, surviving)
		t.stableIn = nil
	}
	switch {
	case !listed && surviving >= 0:
		s.aborts.lags = s.aborts.fault == "" && event.offset == s.lastOffset
		s.aborts.blame("the transaction of producer %d from offset %d, aborted at %d, has no entry", event.producer, surviving, event.offset)
	case !listed:
	case entry.ProducerID != event.producer:
		s.aborts.blame("the entry for the abort at offset %d names producer %d, not %d", event.offset, entry.ProducerID, event.producer)
	case entry.FirstOffset <= event.previous || entry.FirstOffset > event.offset || surviving >= 0 && entry.FirstOffset > surviving:
		s.aborts.blame("the entry for the abort at offset %d begins at %d, where that transaction did not", event.offset, entry.FirstOffset)
	case s.aborts.ahead[entry.LastStableOffset]:
	case entry.LastStableOffset > t.stable || t.stableIn == nil:
		t.stable, t.stableIn = entry.LastStableOffset, s
	}
}

// judgeUnmatchedAborts keeps an entry whose marker lies in bad bytes: it is the
// only proof that the transaction was aborted.
func (p *partition) judgeUnmatchedAborts(s *scanned, stored map[int64]index.AbortedTxn) {
	for _, offset := range slices.Sorted(maps.Keys(stored)) {
		if slices.ContainsFunc(s.stretches, func(bad *stretch) bool {
			return offset > bad.LastGoodOffset && (offset < bad.NextGoodOffset || bad.NextGoodOffset < 0)
		}) {
			s.aborts.built = append(s.aborts.built, stored[offset])
		} else {
			s.aborts.blame("an entry aborts a transaction of producer %d at offset %d, where there is no abort marker", stored[offset].ProducerID, offset)
		}
	}
	slices.SortFunc(s.aborts.built, func(a, b index.AbortedTxn) int { return cmp.Compare(a.LastOffset, b.LastOffset) })
}

func (p *partition) finishTransactions() {
	for _, s := range p.segments {
		if s.extent == inFull && p.partition.Selects(s.Base) && !p.indexesAwaitSwap(s) {
			p.reportAborts(s)
		}
	}
	if len(p.segments) == 0 || !p.whole() || p.retired() || p.log.EndOffset < 0 {
		return
	}
	if p.active().extent != inFull {
		p.resume(p.log.EndOffset, false)
	}
	for _, producer := range slices.Sorted(maps.Keys(p.transactions.open)) {
		if open := p.transactions.open[producer]; open.first > p.transactions.damageAfter {
			p.noteOpenTransaction(producer, open)
		}
	}
}

func (p *partition) noteOpenTransaction(producer int64, open transaction) {
	t := &Transaction{ProducerID: producer, ProducerEpoch: open.epoch, CoordinatorEpoch: -1, FirstOffset: open.first, AgeMillis: -1}
	if marker, ok := p.transactions.marked[producer]; ok {
		t.CoordinatorEpoch = marker.coordinatorEpoch
	}
	for _, s := range p.snapshots {
		for _, known := range s.open {
			if known.ID == producer && known.CurrentTxnFirstOffset == open.first {
				t.CoordinatorEpoch = max(t.CoordinatorEpoch, known.CoordinatorEpoch)
				if open.began < 0 {
					open.began = known.Timestamp
				}
			}
		}
	}
	message := fmt.Sprintf("producer %d, epoch %d, has a transaction open from offset %d", producer, open.epoch, open.first)
	if open.began >= 0 {
		t.AgeMillis = max(p.now.UnixMilli()-open.began, 0)
		message += ", begun " + humanize.RelTime(time.UnixMilli(open.began), p.now, "ago", "from now")
	}
	f := p.note(OpenTransaction, p.partition.Path, "%s; read_committed consumers wait there until it ends", message)
	f.Transaction = t
	f.advise("kafka-transactions.sh --bootstrap-server \"$BROKER\" abort --topic %s --partition %d --start-offset %d",
		text.Quote(cmp.Or(p.partition.Topic, "TOPIC")), max(p.partition.Number, 0), open.first)
}
