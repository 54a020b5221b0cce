package index

import "math"

// DefaultInterval is Kafka's default index.interval.bytes.
const DefaultInterval = 4096

// Builder makes a segment's .index and .timeindex as Kafka's recovery does.
type Builder struct {
	base, interval int64
	offsets, times []byte

	indexedPosition, indexedTime int64
	maxTime, maxTimeOffset       int64
}

// NewBuilder starts the indexes of the segment with that base offset.
func NewBuilder(base, interval int64) *Builder {
	return &Builder{base: base, interval: interval, indexedTime: -1, maxTime: -1}
}

// Add takes the next batch.
func (b *Builder) Add(position, lastOffset, maxTimestamp int64) {
	if maxTimestamp > b.maxTime {
		b.maxTime, b.maxTimeOffset = maxTimestamp, lastOffset
	}
	if position-b.indexedPosition > b.interval {
		b.addEntries(position, lastOffset)
	}
}

// Finish returns the two files' content.
func (b *Builder) Finish() (offsets, times []byte) {
	b.addTime()
	return b.offsets, b.times
}

// addEntries leaves out what an entry cannot hold, which only makes lookups slower.
func (b *Builder) addEntries(position, lastOffset int64) {
	if lastOffset-b.base > math.MaxInt32 || position > math.MaxInt32 {
		return
	}
	b.offsets = be.AppendUint32(be.AppendUint32(b.offsets, uint32(lastOffset-b.base)), uint32(position))
	b.indexedPosition = position
	b.addTime()
}

func (b *Builder) addTime() {
	if b.maxTime > b.indexedTime {
		relative := min(b.maxTimeOffset-b.base, math.MaxInt32)
		b.times = be.AppendUint32(be.AppendUint64(b.times, uint64(b.maxTime)), uint32(relative))
		b.indexedTime = b.maxTime
	}
}
