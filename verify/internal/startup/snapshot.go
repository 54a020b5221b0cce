package startup

import (
	"encoding/binary"
	"fmt"
	"slices"

	"kafsck/format/batch"
	"kafsck/format/broker"
	"kafsck/format/logdir"
	"kafsck/format/segment"
	"kafsck/verify/internal/forecast"
)

const badKRaftSnapshot Code = "bad-kraft-snapshot"

// snapshotsIn lists the metadata log's snapshots, oldest first.
func snapshotsIn(listing *logdir.Listing) (names []logdir.Name) {
	for _, name := range listing.Files {
		if name.Kind == logdir.KRaftSnapshot && name.Leftover == "" {
			names = append(names, name)
		}
	}
	return names
}

// SnapshotEnd is the offset up to which the metadata log is not needed.
func SnapshotEnd(listing *logdir.Listing) int64 {
	for _, name := range slices.Backward(snapshotsIn(listing)) {
		return name.Offset
	}
	return 0
}

// CheckSnapshots reads the selected KRaft snapshots, or only the one that a start reads.
func CheckSnapshots(log *broker.Log, newestOnly bool) (faults Faults) {
	names := snapshotsIn(log.Listing)
	for i, name := range names {
		if older := i < len(names)-1; log.Selects(name.Offset) && (!older || !newestOnly) {
			if fault := faults.checkSnapshot(log.Dir.Dir, log.File(name)); fault != nil {
				fault.Traits |= forecast.Superseded.If(older)
				logIsWhole := name.Offset > 0 && len(log.Segments) > 0 && log.Segments[0].Base == 0
				fault.ByHand = !older && !logIsWhole
			}
		}
	}
	return faults
}

// checkBootstrapSnapshot checks a file that formatting puts on every disk. A start reads only the one beside the metadata log.
func (f *Faults) checkBootstrapSnapshot(d *broker.Dir) {
	path := d.File("bootstrap.checkpoint")
	if _, err := d.FS.Stat(path); err != nil {
		return
	}
	if fault := f.checkSnapshot(d.Dir, path); fault != nil {
		fault.Traits |= forecast.Superseded.If(d.Metadata() == nil && d.Node.MetadataLog() != nil)
		fault.Advice, fault.ByHand = "Copy the file from another node of the cluster.", true
	}
}

func (f *Faults) checkSnapshot(d *logdir.Dir, path string) *Fault {
	file, err := d.FS.Open(path)
	if err != nil {
		f.fail(d, err)
		return nil
	}
	defer file.Close()
	clause, err := snapshotFault(segment.Segment{Log: file, Size: file.Info().Size()})
	if err != nil {
		f.fail(d, fmt.Errorf("%s: %w", path, err))
	}
	if err != nil || clause == "" {
		return nil
	}
	fault := f.add(badKRaftSnapshot, d, path, "%s", clause)
	fault.Traits = forecast.FooterTorn.If(clause == tornFooter)
	return fault
}

const tornFooter = "its footer is cut short"

// snapshotFault wants good batches between a header record and a footer record.
func snapshotFault(snapshot segment.Segment) (string, error) {
	const headerType, footerType = 3, 4
	spans := snapshot.Scan()
	defer spans.Close()
	ended, hasData := false, false
	for spans.Next() {
		switch b := spans.Batch; {
		case spans.Cause == segment.Torn && spans.End() == snapshot.Size && hasData && b != nil && b.Control():
			return tornFooter, nil
		case !spans.Readable():
			return fmt.Sprintf("at byte %d: %s", spans.Position, spans.Cause), nil
		case spans.Position == 0 && controlType(b) != headerType:
			return "it does not begin with a snapshot header", nil
		default:
			ended, hasData = controlType(b) == footerType, hasData || !b.Control()
		}
	}
	if !ended {
		return "it is cut short: it does not end with a snapshot footer", spans.Err()
	}
	return "", spans.Err()
}

// controlType is that of a control batch's first record, or -1.
func controlType(b batch.Batch) int {
	first := -1
	if b.Control() {
		_ = new(batch.Decoder).Each(b, func(r *batch.Record) bool { // one that does not decode has no type
			if len(r.Key) >= 4 {
				first = int(binary.BigEndian.Uint16(r.Key[2:]))
			}
			return false
		})
	}
	return first
}
