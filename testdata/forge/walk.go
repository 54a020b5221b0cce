package forge

import "encoding/binary"

const (
	prefixSize       = 12 // offset and length
	legacyHeaderSize = 26
	headerSize       = 61
)

type wireHeader struct {
	BaseOffset      int64
	Length          int32
	Epoch           int32
	Magic           int8
	CRC             uint32
	Attributes      int16
	LastOffsetDelta int32
	BaseTimestamp   int64
	MaxTimestamp    int64
	Producer        Producer
	Count           int32
}

// Frame is where a batch lies and what its header says.
// Below magic 2 both offsets are the stored one, which is a compressed wrapper's last,
// Count is 1, and fields that the format lacks are -1.
type Frame struct {
	Position, Size         int64
	BaseOffset, LastOffset int64
	Magic                  int8
	Epoch                  int32
	MaxTimestamp           int64
	Codec                  Codec
	Producer               Producer
	Transactional, Control bool
	Count                  int32
}

// End returns the position that follows the batch.
func (f Frame) End() int64 { return f.Position + f.Size }

// In returns the batch's bytes within the log that was walked.
func (f Frame) In(log []byte) []byte { return log[f.Position:f.End():f.End()] }

// Walk follows the length fields of an undamaged log, checking no CRC.
// It stops at zeros or at a batch that does not fit.
func Walk(log []byte) []Frame {
	var frames []Frame
	for position := int64(0); ; {
		frame, ok := readFrame(log[position:])
		if !ok {
			return frames
		}
		frame.Position = position
		frames = append(frames, frame)
		position = frame.End()
	}
}

func readFrame(rest []byte) (Frame, bool) {
	var padded [headerSize]byte
	copy(padded[:], rest)
	var h wireHeader
	must(binary.Decode(padded[:], binary.BigEndian, &h))
	size := prefixSize + int64(h.Length)
	if size < legacyHeaderSize || size > int64(len(rest)) {
		return Frame{}, false
	}
	if h.Magic < 2 {
		h = fromLegacy(h, rest)
	}
	return Frame{
		Size: size, BaseOffset: h.BaseOffset, LastOffset: h.BaseOffset + int64(h.LastOffsetDelta),
		Magic: h.Magic, Epoch: h.Epoch, MaxTimestamp: h.MaxTimestamp, Codec: Codec(h.Attributes & 7),
		Producer: h.Producer, Transactional: h.Attributes&16 != 0, Control: h.Attributes&32 != 0, Count: h.Count,
	}, true
}

func fromLegacy(h wireHeader, message []byte) wireHeader {
	timestamp := int64(-1)
	if h.Magic == 1 {
		timestamp = int64(binary.BigEndian.Uint64(message[18:]))
	}
	return wireHeader{
		BaseOffset: h.BaseOffset, Epoch: -1, Magic: h.Magic, Attributes: int16(message[17] & 7),
		MaxTimestamp: timestamp, Producer: Producer{ID: -1, Epoch: -1, Sequence: -1}, Count: 1,
	}
}
