package cmd

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"kafsck/testdata/corpus"
	"kafsck/testdata/forge"
)

// storedRecord is a record as the plain filter sees it.
type storedRecord struct {
	forge.Record
	topic  string
	offset int64
}

func (r storedRecord) String() string { return fmt.Sprint(r.topic, " ", r.offset) }

// selector is a flag, and what it means.
type selector struct {
	flag string
	keep func(storedRecord) bool
}

// selectorsLike returns one of each kind, made from a record's own content.
func selectorsLike(random *rand.Rand, like storedRecord) []selector {
	piece := func() []byte {
		from := random.IntN(len(like.Value) + 1)
		return like.Value[from:min(from+1+random.IntN(12), len(like.Value))]
	}
	holds := func(part []byte) func(storedRecord) bool {
		return func(r storedRecord) bool { return r.Value != nil && bytes.Contains(r.Value, part) }
	}
	part, other, hexPart := piece(), piece(), piece()
	pattern := regexp.MustCompile([]string{`^[a-m]`, `[0-9]$`, `ab.*a`, `(?i)AB|[0-9]{2}`, `^$`}[random.IntN(5)])
	all := []selector{
		{"--value-contains=" + string(part), holds(part)},
		{"--value-contains=" + string(other), holds(other)},
		{"--value-regex=" + pattern.String(), func(r storedRecord) bool { return r.Value != nil && pattern.Match(r.Value) }},
		{"--topic=" + like.topic, func(r storedRecord) bool { return r.topic == like.topic }},
		{fmt.Sprint("--to-offset=", like.offset+9), func(r storedRecord) bool { return r.offset <= like.offset+9 }},
	}
	if len(hexPart) > 0 {
		escaped := strings.ReplaceAll(fmt.Sprintf(" % x", hexPart), " ", `\x`)
		all = append(all, selector{fmt.Sprintf("--value-hex=% X", hexPart), holds(hexPart)}, selector{"--value-regex=" + escaped, holds(hexPart)})
	}
	if len(like.Key) > 0 {
		all = append(all, selector{fmt.Sprintf("--key-hex=%#x", like.Key), func(r storedRecord) bool { return bytes.Equal(r.Key, like.Key) }})
	}
	for _, h := range like.Headers {
		flag := "--header=" + h.Key
		if h.Value != nil {
			flag += "=" + string(h.Value)
		}
		all = append(all, selector{flag, func(r storedRecord) bool {
			return slices.ContainsFunc(r.Headers, func(has forge.Header) bool {
				return has.Key == h.Key && (h.Value == nil || has.Value != nil && bytes.Equal(has.Value, h.Value))
			})
		}})
	}
	return all
}

// checkSearches compares random searches, their counts and their raw values with a plain filter.
func checkSearches(t *testing.T, random *rand.Rand, dir string, all []storedRecord, rounds int) {
	t.Helper()
	narrowing := 0
	for range rounds {
		selectors := selectorsLike(random, all[random.IntN(len(all))])
		args, kept := []string{"dump-log", dir, fmt.Sprint("--jobs=", 1+random.IntN(3))}, slices.Clone(all)
		for _, i := range random.Perm(len(selectors))[:1+random.IntN(3)] {
			args = append(args, selectors[i].flag)
			kept = slices.DeleteFunc(kept, func(r storedRecord) bool { return !selectors[i].keep(r) })
		}
		var got []storedRecord
		var raw []byte
		for _, r := range objects[dumpedObject](t, kafsck(t, append(args, "--format=json")...).want(t, exitOK), "record") {
			got = append(got, storedRecord{topic: r.Topic, offset: r.Offset})
		}
		for _, r := range kept {
			size := uint32(len(r.Value))
			if r.Value == nil {
				size = 1<<32 - 1
			}
			raw = append(binary.BigEndian.AppendUint32(raw, size), r.Value...)
		}
		sameText(t, args, fmt.Sprint(got), fmt.Sprint(kept))
		sameText(t, args, kafsck(t, append(args, "--count")...).stdout, fmt.Sprintln(len(kept)))
		sameText(t, args, kafsck(t, append(args, "--format=raw", "--length-prefix")...).stdout, string(raw))
		if len(kept) > 0 && len(kept) < len(all) {
			narrowing++
		}
	}
	if narrowing < rounds/3 {
		t.Errorf("only %d of %d searches found some records and not all", narrowing, rounds)
	}
}

func TestEverySearchEqualsAPlainFilter(t *testing.T) {
	random := rand.New(rand.NewPCG(17, 1))
	draw := func(longest int) []byte {
		const alphabet = "aab01\x00\n\xff\xc3\xa9"
		data := make([]byte, random.IntN(longest))
		for i := range data {
			data[i] = alphabet[random.IntN(len(alphabet))]
		}
		return [][]byte{nil, {}, data, data, data, data}[random.IntN(6)]
	}
	var all []storedRecord
	files := map[string][]byte{}
	for _, topic := range []string{"a", "a.b-1"} {
		name := topic + "-0/00000000000000000000.log"
		for offset := int64(0); offset < 200; {
			b := forge.Batch{Offset: offset, Codec: forge.Codecs[random.IntN(len(forge.Codecs))]}
			for range 1 + random.IntN(8) {
				r := forge.Record{Key: draw(3), Value: draw(600)}
				for range random.IntN(3) {
					r.Headers = append(r.Headers, forge.Header{Key: string(draw(2)), Value: draw(3)})
				}
				b.Records, all, offset = append(b.Records, r), append(all, storedRecord{r, topic, offset}), offset+1
			}
			files[name] = append(files[name], b.Bytes()...)
		}
	}
	checkSearches(t, random, offsetsDir(t, files), all, shortOr(40, 200))
}

func shortOr(short, full int) int {
	if testing.Short() {
		return short
	}
	return full
}

func TestSearchesInEveryMagicAndCodecThatKafkaWrote(t *testing.T) {
	bytesOf := func(text any, other []byte) []byte {
		if s, ok := text.(string); ok {
			return []byte(s)
		}
		return other
	}
	for set, partitions := range map[string][]string{
		"0.9-clean":  {"java-gzip-0", "java-lz4-0", "java-snappy-0"},
		"0.10-clean": {"java-gzip-0", "java-lz4-0", "java-snappy-0", "odd-bytes-0"},
		"2.8-clean":  {"mixed-magic-0"},
	} {
		dir := corpus.LogDir(t, set, partitions...)
		var all []storedRecord
		for _, r := range objects[dumpedObject](t, dumpJSON(t, dir, "--print-data-log").want(t, exitOK), "record") {
			all = append(all, storedRecord{forge.Record{Key: bytesOf(r.Key, r.KeyBase64), Value: bytesOf(r.Value, r.ValueBase64)}, r.Topic, r.Offset})
		}
		t.Run(set, func(t *testing.T) { checkSearches(t, rand.New(rand.NewPCG(17, 2)), dir, all, shortOr(6, 20)) })
	}
}

func smallTopic(t *testing.T) string {
	t.Helper()
	producer := forge.Producer{ID: 1}
	return offsetsDir(t, map[string][]byte{"events-3/00000000000000000000.log": forge.Log(
		forge.Batch{Producer: &producer, Transactional: true, Records: []forge.Record{
			{Key: []byte("k"), Value: []byte("\x00\xde\xad\x1b[2J\n"), Headers: []forge.Header{{Key: "trace", Value: []byte("a=b\a")}, {Key: "flag"}}},
			{Value: []byte("text")}, {},
		}},
		forge.Marker(3, 0, producer, true))})
}

func TestAMatchSaysWhereItIs(t *testing.T) {
	dir := smallTopic(t)
	kafsck(t, "dump-log", dir, "--value-contains=text").want(t, exitOK, "headerKeys: [] topic: events partition: 3 payload: text\n")
	table := kafsck(t, "dump-log", dir, "--header=trace=a=b\a", "--format=table").want(t, exitOK).stdout
	sameText(t, "table", strings.Join(strings.Fields(table), " "),
		`TOPIC PARTITION OFFSET TIME (UTC) HEADERS KEY VALUE events 3 0 1970-01-01T00:00:00.000Z trace=a=b\a,flag k \x00ޭ\x1b[2J\n`)
	kafsck(t, "dump-log", dir, "--print-headers", "--format=table").want(t, exitOK, "HEADERS", ",flag", "text")
	wantFound(t, []int64{0}, dir, "--value-hex=00") // the marker's value is zeros too
	wantFound(t, nil, dir, "--header=flag=")
	for flag, hint := range map[string]string{"--header=trace:a": "KEY=VALUE", "--header=trace = a": "KEY=VALUE", "--topic=events-3": "is a partition, not a topic"} {
		kafsck(t, "dump-log", dir, flag).want(t, exitOK, hint)
	}
	dumpJSON(t, dir, "--topic=event", "--topic= other, events ", "--count").want(t, exitOK, "no partition of the topic event is", `"records":4`)
	for _, format := range []string{"text", "table", "raw"} {
		if r := kafsck(t, "dump-log", dir, "--value-contains=absent", "--format", format).want(t, exitOK, "found no record"); r.stdout != "" {
			t.Errorf("%s without a match: %s", format, r.stdout)
		}
	}
}

func TestHexIsTakenAsPeoplePasteIt(t *testing.T) {
	dir := smallTopic(t)
	for _, typed := range []string{"00dead", "00 DE Ad", "00:de:ad", "0x00DEAD", "0x00, 0XDE, 0xad", `\x00\xde\xad`, " 00de ad\r\n"} {
		wantFound(t, []int64{0}, dir, "--value-hex", typed)
	}
	for flag, cause := range map[string]string{
		"--value-hex=dea": "odd number", "--value-hex=d e": "odd number", "--key-hex=0xZZ": "'Z' is not a hex digit", "--value-hex=0x": "no hex digits",
		"--value-regex=a(": "`a(` is not a regular expression in RE2 syntax: missing closing )", "--topic=": "no topic",
		"--length-prefix": "--format raw", "--print-headers": "--format table", `--delimiter=\q`: "unknown escape",
	} {
		kafsck(t, "dump-log", dir, flag).want(t, exitFailed, cause)
	}
}

func TestRawValuesAreTheStoredBytes(t *testing.T) {
	const binaryValue = "\x00\xde\xad\x1b[2J\n"
	dir := smallTopic(t)
	for _, c := range []struct{ flag, stdout, remark string }{
		{"--to-offset=0", binaryValue, ""},
		{"--from-offset=2", "", "1 null value"},
		{"--to-offset=1", binaryValue + "text", "2 values with nothing between them"},
		{`--delimiter=\r\xff`, binaryValue + "\r\xfftext\r\xff\r\xff", "1 null value"},
		{`--delimiter=\0`, binaryValue + "\x00text\x00\x00", "also occurs inside 1 value"},
	} {
		r := kafsck(t, "dump-log", dir, "--format=raw", c.flag).want(t, exitOK, c.remark)
		if r.stdout != c.stdout || c.remark == "" && r.stderr != "" {
			t.Errorf("%s: %q, %s", c.flag, r.stdout, r.stderr)
		}
	}
	sameText(t, "a terminal", kafsckForPeople(t, "dump-log", dir, "--format=raw", "--to-offset=1").stdout, `\x00ޭ\x1b[2J\n`+"\ntext\n")
	index := putFile(t, filepath.Join(dir, "events-3/00000000000000000000.index"), nil)
	kafsck(t, "dump-log", index, "--format=raw").want(t, exitFailed, "holds no records")
}
