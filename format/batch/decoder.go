package batch

import (
	"errors"
	"fmt"
	"sync"
)

// DefaultLimit is the most bytes that one batch may hold, as stored or
// decompressed, unless the caller raises it. A broker accepts 1 MiB by default.
const DefaultLimit = 128 << 20

// ErrTooLarge reports a batch over the limit. That is not proof of damage.
var ErrTooLarge = errors.New("the batch is over the size limit")

// ownBufferLimit is as far as a Decoder's own buffer grows.
const ownBufferLimit = 4 << 20

// large is the one buffer for anything bigger, so that compression bombs cost
// the limit once and not once for each worker.
var large struct {
	sync.Mutex
	buffer []byte
}

// Decoder turns batches into records, and reuses its buffers. The zero value is
// ready to use, by one goroutine at a time.
type Decoder struct {
	// Limit caps a decompressed batch. Zero means DefaultLimit.
	Limit int64
	// Wanted, if set, sees a compressed batch's records as bytes, once they are
	// decompressed. Where it returns false they are not parsed, and none is visited.
	Wanted func(records []byte) bool

	codecs codecs
	buffer []byte
	record Record
}

// Each calls visit with the records of a whole batch until it returns false.
// It does not check CRCs. Decoders take turns on batches of several MiB, so
// visit must not use another Decoder or wait for one.
func (d *Decoder) Each(b Batch, visit func(*Record) bool) error {
	if !b.Framed() || b.Size() != int64(len(b)) {
		return errors.New("the batch's length does not match its bytes")
	}
	if b.legacy() {
		if fault := d.record.parseMessage(b); fault != "" {
			return fmt.Errorf("the message is malformed: %s", fault)
		}
		if !b.Wrapper() {
			visit(&d.record)
			return nil
		}
		return d.eachCompressed(b, d.record.Value, visit)
	}
	switch {
	case b.Count() == 0:
		return nil
	case b.Codec() == None:
		return d.eachRecord(b, b[HeaderSize:], visit)
	}
	return d.eachCompressed(b, b[HeaderSize:], visit)
}

// FirstOffset is where a whole batch's offsets begin. A Wrapper is decoded for
// that, and stands for its stored offset if it cannot be.
func (d *Decoder) FirstOffset(b Batch) int64 {
	first := b.BaseOffset()
	if b.Wrapper() {
		_ = d.Each(b, func(r *Record) bool {
			first = min(first, r.Offset)
			return false
		})
	}
	return first
}

func (d *Decoder) eachCompressed(b Batch, packed []byte, visit func(*Record) bool) error {
	limit := d.Limit
	if limit == 0 {
		limit = DefaultLimit
	}
	data, err := d.decompressSmall(b, packed, int(min(limit, ownBufferLimit)))
	if errors.Is(err, ErrTooLarge) && limit > ownBufferLimit {
		large.Lock()
		defer large.Unlock()
		if int64(cap(large.buffer)) < limit {
			large.buffer = make([]byte, limit)
		}
		data, err = d.codecs.decompress(b, large.buffer[:0:limit], packed)
	}
	switch {
	case errors.Is(err, ErrTooLarge):
		return fmt.Errorf("%w: it decompresses to more than %d bytes", err, limit)
	case err != nil:
		return fmt.Errorf("the %s data does not decompress: %w", b.Codec(), err)
	case d.Wanted != nil && !d.Wanted(data):
		return nil
	case b.legacy():
		return d.eachMessage(b, data, visit)
	}
	return d.eachRecord(b, data, visit)
}

func (d *Decoder) decompressSmall(b Batch, packed []byte, limit int) ([]byte, error) {
	for size := min(max(cap(d.buffer), 256<<10), limit); ; size = min(size*4, limit) {
		if cap(d.buffer) < size {
			d.buffer = make([]byte, size)
		}
		data, err := d.codecs.decompress(b, d.buffer[:0:size], packed)
		if size == limit || !errors.Is(err, ErrTooLarge) {
			return data, err
		}
	}
}

func (d *Decoder) eachRecord(b Batch, data []byte, visit func(*Record) bool) error {
	r, count := &d.record, int(b.Count())
	if count < 0 {
		return fmt.Errorf("the record count is %d", count)
	}
	if visit == nil {
		return skim(data, count, b.LastOffset()-b.BaseOffset())
	}
	base, baseTime, appended := b.BaseOffset(), b.int64At(baseTimeAt), b.LogAppendTime()
	r.Message = nil
	for i := range count {
		size, fault := r.parse(data)
		if fault != "" {
			return fmt.Errorf("record %d of %d is malformed: %s", i+1, count, fault)
		}
		data = data[size:]
		r.Offset += base
		r.Timestamp += baseTime
		if appended {
			r.Timestamp = b.MaxTimestamp()
		}
		if !visit(r) {
			return nil
		}
	}
	if len(data) > 0 {
		return fmt.Errorf("%d bytes follow the last of the %d records", len(data), count)
	}
	return nil
}

func (d *Decoder) eachMessage(wrapper Batch, data Batch, visit func(*Record) bool) error {
	shift, err := innerOffsetShift(wrapper, data)
	if err != nil {
		return err
	}
	r := &d.record
	for i := 1; len(data) > 0; i++ {
		m := data[:data.Size()]
		data = data[len(m):]
		if fault := r.parseMessage(m); fault != "" {
			return fmt.Errorf("inner message %d is malformed: %s", i, fault)
		}
		r.Offset += shift
		if wrapper.LogAppendTime() {
			r.Timestamp = wrapper.MaxTimestamp()
		}
		if !visit(r) {
			break
		}
	}
	return nil
}

// innerOffsetShift checks the framing of a wrapper's messages, and returns what
// makes their offsets absolute.
func innerOffsetShift(wrapper, data Batch) (int64, error) {
	if len(data) == 0 {
		return 0, errors.New("the compressed message holds no messages")
	}
	var last int64
	for i := 1; len(data) > 0; i++ {
		if !data.Framed() || data.Size() > int64(len(data)) || !data.legacy() || data.Wrapper() {
			return 0, fmt.Errorf("inner message %d is cut short, compressed again or of a newer format", i)
		}
		last, data = data.BaseOffset(), data[data.Size():]
	}
	// Old librdkafka left a wrapper's offset 0, and Kafka then takes the inner ones as they are.
	if wrapper.Magic() == 0 || wrapper.BaseOffset() == 0 {
		return 0, nil
	}
	if wrapper.BaseOffset() < last {
		return 0, fmt.Errorf("the wrapper's offset %d is below its last inner offset %d", wrapper.BaseOffset(), last)
	}
	return wrapper.BaseOffset() - last, nil
}
