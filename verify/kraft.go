package verify

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"kafsck/format/batch"
	"kafsck/format/logdir"
	"kafsck/format/segment"
	"kafsck/format/state"
	"kafsck/verify/internal/forecast"
)

// kraftSnapshots lists the metadata log's snapshots, oldest first.
func (p *partition) kraftSnapshots() []logdir.Name {
	return slices.DeleteFunc(slices.Clone(p.listing.Files), func(name logdir.Name) bool {
		return name.Kind != logdir.KRaftSnapshot || name.Leftover != ""
	})
}

// kraftSnapshotEnd is the offset up to which the metadata log is not needed.
func (p *partition) kraftSnapshotEnd() int64 {
	if names := p.kraftSnapshots(); len(names) > 0 {
		return names[len(names)-1].Offset
	}
	return 0
}

func (p *partition) checkKRaftFiles() {
	path := filepath.Join(p.partition.Path, logdir.QuorumStateFile)
	data, err := logdir.ReadFile(p.dir.FS, path)
	if err == nil {
		_, err = state.ParseQuorumState(data)
	}
	if !errors.Is(err, fs.ErrNotExist) {
		p.rejected(&p.findings, BadQuorumState, path, err)
	}

	if len(p.segments) > 0 && p.segments[0].Base > p.kraftSnapshotEnd() {
		p.add(BadKRaftSnapshot, p.partition.Path, "the metadata log begins at offset %d, and no snapshot reaches that far", p.segments[0].Base)
	}
}

func (p *partition) checkKRaftSnapshots() {
	names := p.kraftSnapshots()
	for i, name := range names {
		if older := i < len(names)-1; p.partition.Selects(name.Offset) && (!older || !p.Quick) {
			if f := p.checkKRaftSnapshot(&p.findings, p.partition.File(name)); f != nil {
				f.mark(forecast.Superseded, older)
			}
		}
	}
}

func (d *directory) checkBootstrapSnapshot() {
	path := d.dir.File("bootstrap.checkpoint")
	if _, err := d.dir.FS.Stat(path); err == nil {
		if f := d.checkKRaftSnapshot(&d.findings, path); f != nil {
			f.advise("Copy the file from another node of the cluster.")
		}
	}
}

func (d *directory) checkKRaftSnapshot(into *findings, path string) *Finding {
	file, err := d.dir.FS.Open(path)
	if err != nil {
		d.fail(into, err)
		return nil
	}
	defer file.Close()
	fault, err := kraftSnapshotFault(segment.Segment{Log: file, Size: file.Info().Size()})
	if err != nil {
		d.fail(into, fmt.Errorf("%s: %w", path, err))
	}
	if err != nil || fault == "" {
		return nil
	}
	return into.add(BadKRaftSnapshot, path, "%s", fault).mark(forecast.FooterTorn, fault == tornFooter)
}

const tornFooter = "its footer is cut short"

// kraftSnapshotFault wants good batches between a header record and a footer record.
func kraftSnapshotFault(snapshot segment.Segment) (string, error) {
	const headerType, footerType = 3, 4
	var decoder batch.Decoder
	scanner := snapshot.Scan()
	defer scanner.Close()
	ended, hasData := false, false
	for scanner.Next() {
		if scanner.Cause == segment.Torn && scanner.End() == snapshot.Size && hasData && scanner.Batch != nil && scanner.Batch.Control() {
			return tornFooter, nil
		}
		if !scanner.Readable() {
			return fmt.Sprintf("at byte %d: %s", scanner.Position, scanner.Cause), nil
		}
		first := -1
		hasData = hasData || !scanner.Batch.Control()
		if scanner.Batch.Control() {
			_ = decoder.Each(scanner.Batch, func(r *batch.Record) bool { // one that does not decode has no type
				if len(r.Key) >= 4 {
					first = int(binary.BigEndian.Uint16(r.Key[2:]))
				}
				return false
			})
		}
		if ended = first == footerType; scanner.Position == 0 && first != headerType {
			return "it does not begin with a snapshot header", nil
		}
	}
	if !ended {
		return "it is cut short: it does not end with a snapshot footer", scanner.Err()
	}
	return "", scanner.Err()
}
