package segment

import "bytes"

var zeroBlock [minRead]byte

// zerosFrom is where the zeros that end the file begin, or its size.
func (s *source) zerosFrom() int64 {
	if s.dataEnd < 0 {
		s.dataEnd = s.size
		for step := int64(minRead); s.dataEnd > 0 && s.err == nil; step = min(2*step, maxRead) {
			from := max(s.dataEnd-step, 0)
			data := trimZeros(s.peek(from, s.dataEnd-from))
			if s.dataEnd = from + int64(len(data)); len(data) > 0 {
				break
			}
		}
	}
	return s.dataEnd
}

func (s *source) allZeros(from, to int64) bool {
	for to = min(to, s.zerosFrom()); from < to; from += maxRead {
		if len(trimZeros(s.peek(from, min(to-from, maxRead)))) > 0 {
			return false
		}
	}
	return true
}

func trimZeros(data []byte) []byte {
	for bytes.HasSuffix(data, zeroBlock[:]) {
		data = data[:len(data)-len(zeroBlock)]
	}
	return bytes.TrimRight(data, "\x00")
}

func (s *source) zerosAt(pos, n int64) bool {
	return pos >= s.size || len(trimZeros(s.peek(pos, min(n, s.size-pos)))) == 0
}
