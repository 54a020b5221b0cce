//go:build linux

package main

import (
	"encoding/binary"
	"hash/crc32"
	"io"
	"os"
)

// helpers are what this program can be started as. They share no code with kafsck.
var helpers = map[string]func(args []string){
	"stopwatch": stopwatch, "floor": floor, "read": readThrough,
}

const (
	readSize   = 256 << 10
	headerSize = 61
)

func batchSize(batch []byte) int { return 12 + int(binary.BigEndian.Uint32(batch[8:])) }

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
