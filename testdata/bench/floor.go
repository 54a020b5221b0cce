//go:build linux

package main

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"os"
	"runtime"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy/xerial"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// helpers are what this program can be started as. They share no code with kafsck.
var helpers = map[string]func(args []string){
	"stopwatch": stopwatch, "floor": floor, "decompress": decompress, "read": readThrough,
}

const (
	readSize   = 256 << 10
	headerSize = 61
)

func batchSize(batch []byte) int { return 12 + int(binary.BigEndian.Uint32(batch[8:])) }

// chunks reads a segment in runs of whole batches.
type chunks struct {
	sync.Mutex
	file     *os.File
	position int64
}

// next is empty at the end of the file.
func (c *chunks) next(buffer []byte) []byte {
	c.Lock()
	defer c.Unlock()
	n, err := c.file.ReadAt(buffer, c.position)
	if !errors.Is(err, io.EOF) {
		check(err)
	}
	end := 0
	for end+headerSize <= n && end+batchSize(buffer[end:]) <= n {
		end += batchSize(buffer[end:])
	}
	c.position += int64(end)
	return buffer[:end]
}

// floor reads segments on one core, and checks the CRC of each batch.
func floor(paths []string) {
	table, buffer := crc32.MakeTable(crc32.Castagnoli), make([]byte, readSize)
	for _, path := range paths {
		file := must(os.Open(path))
		for position, size := int64(0), must(file.Stat()).Size(); position < size; {
			rest := buffer[:min(readSize, size-position)]
			must(file.ReadAt(rest, position))
			for len(rest) >= headerSize && batchSize(rest) <= len(rest) {
				batch := rest[:batchSize(rest)]
				if crc32.Checksum(batch[21:], table) != binary.BigEndian.Uint32(batch[17:]) {
					failf("%s: bad CRC at byte %d", path, position)
				}
				rest, position = rest[len(batch):], position+int64(len(batch))
			}
		}
		check(file.Close())
	}
}

// readThrough reads files from end to end, and does nothing with them.
func readThrough(paths []string) {
	buffer := make([]byte, 1<<20)
	for _, path := range paths {
		file := must(os.Open(path))
		must(io.CopyBuffer(struct{ io.Writer }{io.Discard}, struct{ io.Reader }{file}, buffer))
		check(file.Close())
	}
}

// decompress takes a codec and a segment, and unpacks every batch, on all cores.
func decompress(args []string) {
	segment := &chunks{file: must(os.Open(args[1]))}
	var workers sync.WaitGroup
	for range cores() {
		workers.Go(func() {
			unpack, buffer := unpacker(args[0]), make([]byte, readSize)
			for rest := segment.next(buffer); len(rest) > 0; rest = segment.next(buffer) {
				for ; len(rest) > 0; rest = rest[batchSize(rest):] {
					unpack(rest[headerSize:batchSize(rest)])
				}
			}
		})
	}
	workers.Wait()
}

// cores is kafsck's default for --jobs.
func cores() int { return min(runtime.GOMAXPROCS(0), 8) }

// unpacker uses the same libraries as kafsck.
func unpacker(codec string) func(packed []byte) {
	var source bytes.Reader
	out := bytes.NewBuffer(make([]byte, 0, readSize))
	switch codec {
	case "gzip":
		var reader gzip.Reader
		return func(packed []byte) {
			source.Reset(packed)
			out.Reset()
			check(reader.Reset(&source))
			must(out.ReadFrom(&reader))
		}
	case "lz4":
		reader := lz4.NewReader(nil)
		return func(packed []byte) {
			source.Reset(packed)
			out.Reset()
			reader.Reset(&source)
			must(out.ReadFrom(reader))
		}
	case "snappy":
		return func(packed []byte) { must(xerial.DecodeCapped(out.AvailableBuffer(), packed)) }
	}
	decoder := must(zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(false)))
	return func(packed []byte) { must(decoder.DecodeAll(packed, out.AvailableBuffer())) }
}
