package dump

import (
	"errors"
	"fmt"

	"kafsck/format/batch"
	"kafsck/format/index"
	"kafsck/format/logdir"
	"kafsck/format/segment"
	"kafsck/format/text"
)

// txnEvent is a batch, as far as transactions care.
type txnEvent struct {
	producer, offset int64
	records          int32
	kind             eventKind
}

type eventKind uint8

const (
	plainData eventKind = iota
	txnData
	commitMarker
	abortMarker
)

func (e txnEvent) isMarker() bool { return e.kind >= commitMarker }

// eventOf is false for a control batch that holds no marker.
func eventOf(b batch.Batch) (txnEvent, bool) {
	e := txnEvent{producer: b.ProducerID(), offset: b.BaseOffset(), records: b.Count()}
	marker, isMarker := b.Marker()
	switch {
	case isMarker && marker.Commit:
		e.kind = commitMarker
	case isMarker:
		e.kind = abortMarker
	case b.Transactional():
		e.kind = txnData
	}
	return e, isMarker || !b.Control()
}

// txnScan reads the events of a partition's logs.
type txnScan struct {
	fsys logdir.FS
	logs []*file

	doubt   *finding // the first damage that may hide a marker
	doubtIn *file
	err     error
}

// each visits the events from an offset on, and returns the offset that it reached.
func (t *txnScan) each(from int64, visit func(txnEvent) bool) (reached int64) {
	for _, f := range t.logs {
		if f.next != 0 && f.next <= from {
			continue
		}
		reached = max(reached, f.base)
		more, err := t.eachIn(f, from, &reached, visit)
		if err != nil && t.err == nil {
			t.err = fmt.Errorf("the outcome of transactions is in doubt: %w", err)
		}
		if !more {
			break
		}
	}
	return reached
}

func (t *txnScan) eachIn(f *file, from int64, reached *int64, visit func(txnEvent) bool) (more bool, err error) {
	log, err := openLogOf(t.fsys, f)
	if err != nil {
		return true, err
	}
	defer log.close()
	s, _ := log.seek(from, 0)
	defer s.Close()
	var damage segment.Stretch
	for s.Next() {
		if !s.Readable() {
			damage.Add(&s.Span)
			continue
		}
		if damage.Spans > 0 && !t.eachLostAbort(log, damage, max(*reached, from), s.Batch.BaseOffset(), visit) {
			return false, nil
		}
		*reached, damage = s.Batch.LastOffset()+1, segment.Stretch{}
		if e, ok := eventOf(s.Batch); ok && e.offset >= from && !visit(e) {
			return false, nil
		}
	}
	if s.Err() != nil {
		return true, fmt.Errorf("%s: %w", f.path, s.Err())
	}
	return t.eachLostAbort(log, damage, max(*reached, from), f.next, visit), nil
}

// eachLostAbort asks .txnindex for the markers that bad bytes may have held. Nothing else here trusts that file.
func (t *txnScan) eachLostAbort(log *openLog, damage segment.Stretch, from, to int64, visit func(txnEvent) bool) bool {
	if from >= to || damage.Only(segment.Duplicate) {
		return true
	}
	if t.doubt == nil {
		message := fmt.Sprintf("invalid bytes in place of %s may hide the end of a transaction", text.Offsets(from, to-1))
		cause, err := damage.Cause(log.Segment)
		t.err = errors.Join(t.err, err)
		t.doubtIn, t.doubt = log.file, &finding{Code: cause.Code(), Severity: severityWarning, Message: message}
	}
	content, err := t.fsys.Open(log.sibling(logdir.TxnIndex))
	if err != nil {
		return true
	}
	defer content.Close()
	for aborted, err := range index.AbortedTxns(content, content.Info().Size()) {
		lost := err == nil && aborted.LastOffset >= from && aborted.LastOffset < to
		if lost && !visit(txnEvent{producer: aborted.ProducerID, offset: aborted.LastOffset, kind: abortMarker}) {
			return false
		}
	}
	return true
}
