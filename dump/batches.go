package dump

import (
	"bytes"
	"errors"

	"kafsck/dump/internal/match"
	"kafsck/dump/internal/render"
	"kafsck/format/batch"
)

// tally counts what has been printed.
type tally struct {
	batches, records int64
	belowLogStart    int64
	// Raw output cannot show these as they are.
	nullValues, holdingDelimiter int64
}

func (t *tally) add(other tally) {
	t.batches += other.batches
	t.records += other.records
	t.belowLogStart += other.belowLogStart
	t.nullValues += other.nullValues
	t.holdingDelimiter += other.holdingDelimiter
}

// batchPrinter decodes batches, and prints those of their records that a search selects.
type batchPrinter struct {
	render.Printer
	filter    *filter // nil without a search
	tally     tally
	abandoned bool // the rest of the batch is not wanted

	content *match.Matcher
	decoder batch.Decoder
	visit   func(*batch.Record) bool

	// About the batch being printed.
	batch         render.Batch
	headerPrinted bool
	badInnerCRC   bool
}

func newBatchPrinter(query *match.Query, limit int64) *batchPrinter {
	p := &batchPrinter{content: query.Matcher()}
	p.Style, p.visit = new(render.Style), p.printRecord
	p.decoder.Limit, p.decoder.Wanted = limit, p.content.MayHold
	return p
}

// print prints a batch's header, and with whole set, any records that are asked
// for. In a search the header comes only with a record that matches.
func (p *batchPrinter) print(b render.Batch, whole bool) error {
	p.batch, p.headerPrinted, p.badInnerCRC = b, false, false
	if p.filter == nil {
		p.printHeader()
	}
	if !whole || !p.Records {
		return nil
	}
	err := p.decoder.Each(b.Batch, p.visit)
	if err == nil && p.badInnerCRC {
		return errors.New("a message inside it fails its own CRC")
	}
	return err
}

func (p *batchPrinter) printHeader() {
	p.headerPrinted = true
	p.tally.batches++
	p.Batch(&p.batch)
}

func (p *batchPrinter) printRecord(r *batch.Record) bool {
	if r.Message != nil && p.batch.Wrapper() && !r.Message.Valid() {
		// Only Kafka's text shows such a message.
		if p.badInnerCRC = true; p.Format != render.Text || p.filter != nil {
			return true
		}
	}
	if p.filter != nil {
		if !p.filter.inRange(r) || !p.content.Matches(r) {
			return true
		}
		p.countMatch(r)
	}
	if !p.headerPrinted {
		p.printHeader()
	}
	p.tally.records++
	p.Record(p.batch.Batch, r)
	return !p.abandoned
}

func (p *batchPrinter) countMatch(r *batch.Record) {
	if r.Offset < p.filter.logStart {
		p.tally.belowLogStart++
	}
	switch {
	case p.Format != render.Raw || p.LengthPrefix || p.CountOnly:
	case r.Value == nil:
		p.tally.nullValues++
	case len(p.Delimiter) > 0 && bytes.Contains(r.Value, p.Delimiter):
		p.tally.holdingDelimiter++
	}
}
