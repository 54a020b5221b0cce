package render

import (
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"
)

// Class is one of the decoder classes that come with Kafka.
type Class uint8

// The classes.
const (
	String Class = iota
	Integer
	Long
	Bytes // Kafka's DefaultDecoder
)

const (
	classPackage = "org.apache.kafka.tools.api."
	olderPackage = "kafka.serializer."
)

// ParseClass reads a class's name, with or without its package. No name is String.
func ParseClass(name string) (Class, error) {
	switch strings.TrimPrefix(strings.TrimPrefix(strings.TrimSpace(name), classPackage), olderPackage) {
	case "", "StringDecoder":
		return String, nil
	case "IntegerDecoder":
		return Integer, nil
	case "LongDecoder":
		return Long, nil
	case "DefaultDecoder":
		return Bytes, nil
	}
	return 0, fmt.Errorf("cannot load the decoder class %q, since kafsck runs no Java: choose from %sStringDecoder, "+
		"IntegerDecoder, LongDecoder and DefaultDecoder, or decode the output of --format json", name, classPackage)
}

// number reads an Integer or a Long. Like Kafka, it ignores any bytes after it.
func (c Class) number(data []byte) (int64, bool) {
	switch {
	case c == Integer && len(data) >= 4:
		return int64(int32(binary.BigEndian.Uint32(data))), true
	case c == Long && len(data) >= 8:
		return int64(binary.BigEndian.Uint64(data)), true
	}
	return 0, false
}

// Encode returns the bytes that a producer would send for what a person typed.
func (c Class) Encode(typed string) ([]byte, error) {
	size, numeric := map[Class]int{Integer: 4, Long: 8}[c]
	if !numeric {
		return []byte(typed), nil
	}
	n, err := strconv.ParseInt(strings.TrimSpace(typed), 10, 8*size)
	if err != nil {
		return nil, fmt.Errorf("%q is not a number of %d bytes, as the decoder class calls for", typed, size)
	}
	return binary.BigEndian.AppendUint64(nil, uint64(n))[8-size:], nil
}
