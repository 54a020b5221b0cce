package damage

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"kafsck/testdata/forge"
)

// Partition is a partition's folder that a Kind can damage.
type Partition struct {
	Dir, Path   string // the log directory, and the folder
	Topic, Name string
	// Batches are those that it had while it was healthy, and Start its log start then.
	// The metadata log starts, in effect, where its newest snapshot ends.
	Batches []Batch
	Start   int64
	// Bad is set by the kinds that leave bad bytes in a .log.
	Bad *Stretch

	tb       testing.TB
	number   int
	segments []string // the names of the healthy ones, without ".log"
}

// Batch is a healthy batch.
type Batch struct {
	forge.Frame
	File    string
	Bytes   []byte
	Aborted bool
}

// Stretch is where bad bytes lie. An offset is -1 where no good batch lies on that side.
type Stretch struct {
	File                           string
	Position, Length               int64
	LastGoodOffset, NextGoodOffset int64
}

// End is the healthy log's end offset.
func (p *Partition) End() int64 { return p.Batches[len(p.Batches)-1].LastOffset + 1 }

// Intact returns the healthy batches that some file with one of the suffixes now holds,
// byte for byte but for their leader epoch.
func (p *Partition) Intact(suffixes ...string) (intact []Batch) {
	var all []byte
	for _, suffix := range suffixes {
		for _, name := range p.glob("*" + suffix) {
			data, _ := os.ReadFile(p.path(name)) // a running broker may have deleted it
			all = append(all, data...)
		}
	}
	for _, b := range p.Batches {
		if at := bytes.Index(all, b.Bytes[magicAt:]) - magicAt; at >= 0 && bytes.HasPrefix(all[at:], b.Bytes[:epochAt]) {
			intact = append(intact, b)
		}
	}
	return intact
}

func (p *Partition) remember() {
	for _, name := range p.glob("*.log") {
		p.segments = append(p.segments, strings.TrimSuffix(name, ".log"))
		log := p.read(name)
		for _, frame := range forge.Walk(log) {
			p.Batches = append(p.Batches, Batch{frame, name, frame.In(log), bytes.Contains(frame.In(log), []byte(abortedWord))})
		}
	}
	if p.Topic == Trimmed {
		p.Start = trimmedStart
	}
	if p.Topic == metadata {
		newest, _, _ := strings.Cut(slices.Max(p.glob("*.checkpoint")), "-")
		start, err := strconv.ParseInt(newest, 10, 64)
		check(p.tb, err)
		p.Start = start
	}
}

// The segments of Orders. Of any topic, active is the last.
const first, second, third, active = 0, 1, 2, -1

func (p *Partition) file(segment int, suffix string) string {
	return p.segments[(segment+len(p.segments))%len(p.segments)] + suffix
}

// path takes a name that begins with "../" for one of the directory's own files.
func (p *Partition) path(name string) string { return filepath.Join(p.Path, name) }

func (p *Partition) glob(pattern string) []string {
	paths, err := filepath.Glob(p.path(pattern))
	check(p.tb, err)
	for i, path := range paths {
		paths[i] = filepath.Base(path)
	}
	return paths
}

func (p *Partition) read(name string) []byte {
	data, err := os.ReadFile(p.path(name))
	check(p.tb, err)
	return data
}

func (p *Partition) write(name string, data []byte) {
	check(p.tb, os.WriteFile(p.path(name), data, 0o644))
}

func (p *Partition) edit(name string, change edit) { p.write(name, change(p.read(name))) }

func (p *Partition) rename(from, to string) { check(p.tb, os.Rename(p.path(from), p.path(to))) }

func (p *Partition) remove(names ...string) {
	for _, name := range names {
		check(p.tb, os.Remove(p.path(name)))
	}
}

func (p *Partition) checkpoint(name, offset string) {
	editCheckpoint(p.tb, filepath.Join(p.Dir, name), func(offsets map[string]string) { offsets[fmt.Sprint(p.Topic, " ", p.number)] = offset })
}

func (p *Partition) batch(offset int64) Batch {
	return p.Batches[slices.IndexFunc(p.Batches, func(b Batch) bool { return b.LastOffset >= offset })]
}

// spoiled records that the batches from one to another are now bad bytes.
func (p *Partition) spoiled(from, to Batch) {
	p.Bad = &Stretch{from.File, from.Position, to.End() - from.Position, from.BaseOffset - 1, to.LastOffset + 1}
	if p.Bad.NextGoodOffset == p.End() {
		p.Bad.NextGoodOffset = -1
	}
}

// An edit returns a file's new content. It may change the old in place.
type edit func([]byte) []byte

func flip(at int, mask byte) edit {
	return func(data []byte) []byte { data[(at+len(data))%len(data)] ^= mask; return data }
}

func add32(at int, n int32) edit {
	return func(data []byte) []byte {
		field := data[(at+len(data))%len(data):]
		binary.BigEndian.PutUint32(field, binary.BigEndian.Uint32(field)+uint32(n))
		return data
	}
}

func add64(at int, n int64) edit {
	return func(data []byte) []byte {
		field := data[(at+len(data))%len(data):]
		binary.BigEndian.PutUint64(field, binary.BigEndian.Uint64(field)+uint64(n))
		return data
	}
}

func cut(n int) edit          { return func(data []byte) []byte { return data[:len(data)-n] } }
func pad(n int) edit          { return func(data []byte) []byte { return append(data, make([]byte, n)...) } }
func become(text string) edit { return func([]byte) []byte { return []byte(text) } }
func empty([]byte) []byte     { return nil }
func zeros(old []byte) []byte { return make([]byte, len(old)) }

func firstBatch(log []byte) []byte { return forge.Walk(log)[0].In(log) }

func garbage(data []byte) []byte {
	for i := range data {
		data[i] = byte(37 + i*i*7 + i*13)
	}
	return data
}

func replace(old, with string) edit {
	return func(data []byte) []byte { return bytes.ReplaceAll(data, []byte(old), []byte(with)) }
}

// resealed changes a batch under a CRC that holds.
func resealed(change edit) edit {
	return func(batch []byte) []byte { return forge.Seal(change(batch)) }
}

// written applies an edit to the entries of an index that may be preallocated.
func written(entrySize int, change edit) edit {
	return func(data []byte) []byte {
		used := (len(bytes.TrimRight(data, "\x00")) + entrySize - 1) / entrySize * entrySize
		return append(change(data[:used:used]), data[used:]...)
	}
}
