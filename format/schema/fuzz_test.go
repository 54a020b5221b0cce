package schema

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"math/rand/v2"
	"runtime"
	"testing"
	"unicode/utf8"
)

// Decoding and printing may allocate this much: a node and its text for each
// byte, in slices that grow by steps, and an error's message.
const (
	bytesPerInputByte = 1024
	fixedBytes        = 16 << 10
)

func loadCatalogs() {
	for _, load := range catalogs[1:] {
		load()
	}
	consumerProtocol()
}

// checkAnyBytes holds for every input: no panic, bounded memory, and well-formed output.
func checkAnyBytes(t *testing.T, s sample) {
	t.Helper()
	var before, after runtime.MemStats
	var r Record
	runtime.ReadMemStats(&before)
	err := s.decodeInto(&r)
	text := r.AppendText(nil, 0)
	key, hasKey := r.AppendKeyJSON(nil)
	value, hasValue := r.AppendValueJSON(nil)
	runtime.ReadMemStats(&after)

	if got, size := after.TotalAlloc-before.TotalAlloc, len(s.key)+len(s.value); got > uint64(fixedBytes+bytesPerInputByte*size) {
		t.Fatalf("allocated %d bytes for %d: %+v", got, size, s)
	}
	if err != nil && (hasKey || hasValue || !r.Value().IsNull()) {
		t.Fatalf("%v, and yet there is a result: %+v", err, s)
	}
	if !utf8.Valid(text) || hasKey && !json.Valid(key) || hasValue && !json.Valid(value) {
		t.Fatalf("text %q, key %q, value %q: %+v", text, key, value, s)
	}
}

func mutate(random *rand.Rand, data []byte) []byte {
	if len(data) == 0 {
		return data
	}
	data, at := bytes.Clone(data), random.IntN(len(data))
	switch random.IntN(4) {
	case 0:
		return data[:at]
	case 1:
		copy(data[at:], []byte{0xff, 0xff, 0xff, 0xff, 0x07}) // the largest compact length
	case 2:
		copy(data[at:], []byte{0x7f, 0xff, 0xff, 0xff}) // the largest fixed one
	default:
		data[at] = byte(random.Uint32())
	}
	return data
}

func TestDamagedRecordsAreHarmless(t *testing.T) {
	loadCatalogs()
	random := rand.New(rand.NewPCG(1, 2))
	for _, s := range everyType(t) {
		for range 12 {
			checkAnyBytes(t, sample{decoder: s.decoder, key: s.key, value: mutate(random, s.value)})
		}
		checkAnyBytes(t, sample{decoder: s.decoder, key: mutate(random, s.key), value: s.value})
	}
}

func TestTheDensestListIsHarmless(t *testing.T) {
	loadCatalogs()
	const count = 100_000
	value := binary.AppendUvarint([]byte{1, 14, 0}, count+1) // a ClientQuotaRecord's entities
	value = append(value, bytes.Repeat([]byte{1, 0, 0}, count)...)
	value = append(value, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0)
	if err := new(Record).Decode(ClusterMetadata, nil, value); err != nil {
		t.Fatal(err)
	}
	checkAnyBytes(t, sample{decoder: ClusterMetadata, value: value})
}

func FuzzDecode(f *testing.F) {
	loadCatalogs()
	for _, s := range everyType(f) {
		f.Add(uint8(s.decoder), s.key, s.value)
	}
	f.Fuzz(func(t *testing.T, d uint8, key, value []byte) {
		checkAnyBytes(t, sample{decoder: Decoder(d % 8), key: key, value: value})
	})
}
