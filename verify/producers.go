package verify

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"kafsck/format/logdir"
	"kafsck/format/state"
	"kafsck/format/text"
	"kafsck/verify/internal/forecast"
	"kafsck/verify/internal/scan"
	"kafsck/verify/internal/txn"
)

// producerCheck follows a partition's producers through its snapshots and segments.
type producerCheck struct {
	out     *findings
	log     *forecast.Log
	tracker txn.Tracker
	// inTransaction holds, for each valid snapshot's offset, the producers with a transaction open.
	inTransaction map[int64][]state.Producer
	// emptySnapshots holds the finding of each that has no bytes, by its offset.
	emptySnapshots map[int64]*Finding
}

func newProducerCheck(out *findings, log *forecast.Log, buildsIndexes bool) producerCheck {
	return producerCheck{
		out: out, log: log, tracker: txn.Tracker{Build: buildsIndexes},
		inTransaction: map[int64][]state.Producer{}, emptySnapshots: map[int64]*Finding{},
	}
}

// readSnapshots reads them all, or only those that a start reads: the newest, and one for each segment that it recovers.
func (c *producerCheck) readSnapshots(asStartDoes bool) {
	log := c.log
	names := slices.DeleteFunc(slices.Clone(log.Listing.Files), func(name logdir.Name) bool {
		return name.Kind != logdir.Snapshot || name.Leftover != "" || !log.Selects(name.Offset)
	})
	for i, name := range names {
		if !asStartDoes || i >= len(names)-2 || !log.Dir.CleanShutdown() && names[i+1].Offset > log.Checkpointed(logdir.RecoveryPointFile) {
			c.readSnapshot(name)
		}
	}
}

func (c *producerCheck) readSnapshot(name logdir.Name) {
	path := c.log.File(name)
	open, err := logdir.ReadState(c.log.Dir.FS, path, state.ReadOpenTransactions)
	c.log.ProducerSnapshots = append(c.log.ProducerSnapshots, forecast.ProducerSnapshot{Offset: name.Offset, Valid: err == nil})
	if err == nil {
		c.inTransaction[name.Offset] = open
	} else if f := c.out.rejected(BadProducerSnapshot, path, err); f != nil && isEmpty(c.log.Dir.FS, path) {
		c.emptySnapshots[name.Offset] = f
	}
}

func isEmpty(fsys logdir.FS, path string) bool {
	info, err := fsys.Stat(path)
	return err == nil && info.Size() == 0
}

// needs reports a segment that was not asked for, but without which a later one's .txnindex cannot be built.
func (c *producerCheck) needs(base int64) bool {
	later := slices.DeleteFunc(slices.Clone(c.log.Only), func(selected int64) bool { return selected < base })
	return c.tracker.Build && len(later) > 0 && !c.log.Listing.Has(logdir.Name{Offset: slices.Min(later), Kind: logdir.Snapshot})
}

// pass takes the segments in order.
func (c *producerCheck) pass(i int) {
	s := c.log.Scanned[i]
	if s.Extent != scan.InFull {
		return
	}
	if i == 0 || c.log.Scanned[i-1].Extent != scan.InFull {
		open, snapshotted := c.inTransaction[s.Base]
		c.tracker.Resume(open, snapshotted || i == 0)
	}
	c.tracker.Pass(&s.Transactions, s.LastOffset)
}

// report is for a whole partition, once its end is known.
func (c *producerCheck) report(now time.Time) {
	log := c.log
	if log.End < 0 {
		return
	}
	if f := c.emptySnapshots[log.End]; f != nil {
		f.noteIf(!log.Dir.CleanShutdown()) // a broker that is killed as it rolls may have created the file, and no more
	}
	for _, s := range log.ProducerSnapshots {
		if s.Valid && s.Offset > log.End && !log.EndsDamaged() {
			c.out.add(BadProducerSnapshot, log.File(logdir.Name{Offset: s.Offset, Kind: logdir.Snapshot}), "it is of offset %d, past the end of the log at %d", s.Offset, log.End)
		}
	}
	if len(log.Scanned) > 0 && !log.Retired() {
		c.reportOpen(now)
	}
}

func (c *producerCheck) reportOpen(now time.Time) {
	if c.log.Active().Extent != scan.InFull {
		c.tracker.Resume(c.inTransaction[c.log.End], false)
	}
	type start struct{ producer, offset int64 }
	stored := map[start]state.Producer{}
	for _, s := range c.log.ProducerSnapshots {
		for _, p := range c.inTransaction[s.Offset] {
			key := start{p.ID, p.CurrentTxnFirstOffset}
			if earlier, ok := stored[key]; ok {
				p.Timestamp = earlier.Timestamp
			}
			stored[key] = p
		}
	}
	for _, open := range c.tracker.Open() {
		coordinatorEpoch := c.tracker.CoordinatorEpoch(open.Producer)
		if p, ok := stored[start{open.Producer, open.First}]; ok {
			if coordinatorEpoch = max(coordinatorEpoch, p.CoordinatorEpoch); open.Began < 0 {
				open.Began = p.Timestamp
			}
		}
		c.noteOpen(open, coordinatorEpoch, now)
	}
}

func (c *producerCheck) noteOpen(open txn.Transaction, coordinatorEpoch int32, now time.Time) {
	t := &Transaction{ProducerID: open.Producer, ProducerEpoch: open.Epoch, CoordinatorEpoch: coordinatorEpoch, FirstOffset: open.First, AgeMillis: -1}
	message := fmt.Sprintf("producer %d, epoch %d, has a transaction open from offset %d", open.Producer, open.Epoch, open.First)
	if open.Began >= 0 {
		t.AgeMillis = max(now.UnixMilli()-open.Began, 0)
		message += ", begun " + humanize.RelTime(time.UnixMilli(open.Began), now, "ago", "from now")
	}
	f := c.out.add(OpenTransaction, c.log.Path, "%s; read_committed consumers wait there until it ends", message)
	f.Transaction = t
	f.advise("kafka-transactions.sh --bootstrap-server \"$BROKER\" abort --topic %s --partition %d --start-offset %d",
		text.Quote(cmp.Or(c.log.Topic, "TOPIC")), max(c.log.Number, 0), open.First)
}
