// Package txn follows transactions through a partition, to judge and rebuild
// each .txnindex. A Segment is filled in alone, on any worker, and a Tracker then
// takes the segments in order.
package txn

import (
	"math"
	"slices"
)

// Transaction is the data batches of one producer since its last marker.
type Transaction struct {
	Producer int64
	Epoch    int16
	First    int64 // the offset where it began
	Began    int64 // a timestamp, or -1

	firstRecord int64 // the offset of its first batch that compaction has not emptied, or -1
}

// continuedBy joins a transaction from earlier segments with its batches in a later one.
func (t Transaction) continuedBy(later Transaction) Transaction {
	if t.firstRecord < 0 {
		t.firstRecord = later.firstRecord
	}
	if t.Began < 0 {
		t.Began = later.Began
	}
	return t
}

// openSet is the open transactions. They must be added in the order in which
// they began, so that the oldest is found without a search.
type openSet struct {
	byProducer map[int64]Transaction
	// starts may still hold transactions that have ended.
	starts []start
	oldest int // starts before this one have all ended
}

type start struct{ producer, offset int64 }

func (o *openSet) put(t Transaction) {
	if o.byProducer == nil {
		o.byProducer = map[int64]Transaction{}
	}
	if _, open := o.byProducer[t.Producer]; !open {
		if len(o.starts) > 2*len(o.byProducer) {
			o.starts, o.oldest = slices.DeleteFunc(o.starts, o.ended), 0
		}
		o.starts = append(o.starts, start{t.Producer, t.First})
	}
	o.byProducer[t.Producer] = t
}

func (o *openSet) ended(s start) bool {
	t, open := o.byProducer[s.producer]
	return !open || t.First != s.offset
}

// firstOffset is where the oldest began, or math.MaxInt64 if none is open.
func (o *openSet) firstOffset() int64 {
	for ; o.oldest < len(o.starts); o.oldest++ {
		if s := o.starts[o.oldest]; !o.ended(s) {
			return s.offset
		}
	}
	return math.MaxInt64
}

// all lists them, oldest first.
func (o *openSet) all() (open []Transaction) {
	for _, s := range o.starts {
		if !o.ended(s) {
			open = append(open, o.byProducer[s.producer])
		}
	}
	return open
}
