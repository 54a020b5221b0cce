package kraft

import (
	"bytes"
	"errors"
	"fmt"

	"kafsck/format/batch"
	"kafsck/format/segment"
)

var errDamagedSnapshot = errors.New("the snapshot is damaged")

// ReadSnapshot reads what [Image.WriteSnapshot] wrote. It refuses a snapshot that the image would not hold whole.
func ReadSnapshot(data []byte) (*Image, error) {
	r, err := replaySnapshot(segment.Segment{Log: bytes.NewReader(data), Size: int64(len(data))})
	if err != nil {
		return nil, err
	}
	if problems := append(r.Skipped, r.Faults...); len(problems) > 0 {
		return nil, errors.New(problems[0].String())
	}
	return r.image, nil
}

// replaySnapshot reads a snapshot that is whole up to its footer. Otherwise the
// error is errDamagedSnapshot, unless the file could not be read.
func replaySnapshot(file segment.Segment) (*replayer, error) {
	s := file.Scan()
	defer s.Close()
	r := &replayer{image: NewImage(), inSnapshot: true}
	next, lastControl := int64(0), ""
	visit := func(record *batch.Record) bool {
		if record.Offset != next {
			return false
		}
		next, lastControl = next+1, ""
		if !s.Batch.Control() {
			return r.replay(record.Offset, record.Value)
		}
		lastControl = r.replayControl(record)
		return lastControl != ""
	}
	var records batch.Decoder
	for s.Next() {
		if all, err := eachRecord(s, &records, visit); err != nil {
			return nil, err
		} else if !all {
			return nil, fmt.Errorf("%w at byte %d", errDamagedSnapshot, s.Position)
		}
	}
	if s.Err() == nil && lastControl != "SnapshotFooterRecord" {
		return nil, fmt.Errorf("%w: it has no footer", errDamagedSnapshot)
	}
	r.inSnapshot = false
	return r, s.Err()
}

// eachRecord visits the records of the scanner's batch, and reports whether it got through all.
func eachRecord(s *segment.Scanner, records *batch.Decoder, visit func(*batch.Record) bool) (bool, error) {
	if !s.Readable() {
		return false, nil
	}
	whole, err := s.Whole(0)
	if err != nil {
		return false, err
	}
	ok := true
	malformed := records.Each(whole, func(r *batch.Record) bool {
		ok = visit(r)
		return ok
	})
	return ok && malformed == nil, nil
}
