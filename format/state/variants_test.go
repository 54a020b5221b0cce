package state_test

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"kafsck/format/state"
)

// A kind is a file format, with hand-edited variants of it.
type kind struct {
	// parse returns what was read, spelled as testdata/tools/ReadState.java prints it.
	parse    func(data []byte) (string, error)
	accepted []string
	rejected []string
}

const (
	id      = "0Jq1TQ3vS5W8ZsCwkJrrgA"
	bom     = "\ufeff"
	meta    = "version=1\nnode.id=1\ncluster.id=c\n"
	static  = `{"clusterId":"","leaderId":1,"leaderEpoch":4,"votedId":-1,"appliedOffset":0,"currentVoters":[{"voterId":1}],"data_version":0}`
	dynamic = `{"leaderId":1,"leaderEpoch":2,"votedId":3,"votedDirectoryId":"` + id + `","data_version":1}`
)

var kinds = map[string]kind{
	"offsets": {
		parse: func(data []byte) (string, error) {
			checkpoint, err := state.ParseOffsets(data)
			return sorted(checkpoint.Entries), err
		},
		accepted: []string{
			"", "0", "0\n", "0\n0\n", "0\n1\nt 0 5\n", "0\n1\nt 0 5", "0\r\n1\r\nt 0 5\r\n", "0\r1\rt 0 5\r",
			"0\n1\nt\t0  \v\f5 \t\n", "+0\n+1\nt +0 +5\n", "-0\n01\nt 010 0300\n", "0\n1\nt -1 -5\n", "0\n2\nt 0 5\nt 0 3\n",
			"0\n1\n 0 5\n", "0\n1\nt ٣ ５\n", "0\n1\nté\x00 0 5\n", "0\n1\nt 2147483647 9223372036854775807\n",
		},
		rejected: []string{
			"\n", "0\n\n", "1\n0\n", bom + "0\n0\n", "0 \n0\n", " 0\n0\n", "0\n0 \n", "0\n-1\n", "0\n1\n", "0\n0\nt 0 5\n", "0\n2147483647\n",
			"0\n1\nt 0 5\n\n", "0\n1\n\nt 0 5\n", "0\n1\nt 0 5\n \n", "0\r\r\n0\r\r\n", "0\n1\n t 0 5\n", "0\n1\nt 0\n", "0\n1\nt 0 5 6\n",
			"0\n1\nt-0 5\n", "0\n1\nt 0 1,000\n", "0\n1\nt 0 1_0\n", "0\n1\nt 0 0x10\n", "0\n1\nt 0 5\u00a0\n", "0\n1\nt 0 +\n", "0\n1\nt 0 𝟓\n",
			"0\n1\nt 2147483648 5\n", "0\n1\nt 0 9223372036854775808\n", "0\n1\nt\xe9 0 5\n", "\x00\x00\x00\x00", "0\n1\nt 0 5\n\x00",
			"\xff\xfe0\x00\n\x000\x00\n\x00", "0\n1\n# note\nt 0 5\n",
		},
	},
	"epochs": {
		parse: func(data []byte) (string, error) {
			checkpoint, err := state.ParseEpochs(data)
			return sorted(checkpoint.Entries), err
		},
		accepted: []string{"", "0\n", "0\n0\n", "0\n2\n0 0\n3 70\n", "0\r\n1\r\n0\t+0 \r\n", "0\n2\n5 90\n3 70\n", "0\n2\n1 1\n1 1\n"},
		rejected: []string{
			"1\n0\n", bom + "0\n0\n", "0\n1\n 0 0\n", "0\n1\n 0\n", "0\n1\n0 0\n\n", "0\n2\n0 0\n", "0\n1\n0 0 0\n",
			"0\n1\n-1 0\n", "0\n1\n0 -1\n", "0\n1\n2147483648 0\n", "\x00\x00",
		},
	},
	"partition": {
		parse: state.ParsePartitionMetadata,
		accepted: []string{
			"version: 0\ntopic_id: " + id, "version: 0\r\ntopic_id: " + id + "\r\n", bom + "version: 0\ntopic_id: " + id,
			" v : \t+7\n: " + id + "\n\nmore", "version: 0: \ntopic_id: " + id + "==", "version: 0\ntopic_id: " + id[:21] + "B",
		},
		rejected: []string{
			"", "\n", "version: 0", "version: 0\n", "version:0\ntopic_id: " + id, "version: 0 \ntopic_id: " + id, "version: -1\ntopic_id: " + id,
			"version: 0\n\ntopic_id: " + id, "version: 0\ntopic_id: " + id + " ", "version: 0\ntopic_id:" + id, "version: 0\ntopic_id: " + id[1:],
			"version: 0\ntopic_id: " + id + "=", "version: 0\ntopic_id: +" + id[1:], "version: 0\ntopic_id: AAAAAAAAAAAAAAAAAAAAAA",
			"version: 0\ntopic_id: " + id + "\n\xff\n", "version: 0: 1\ntopic_id: " + id, "\x00\x00\x00",
		},
	},
	"meta": {
		parse: printed(state.ParseMetaProperties),
		accepted: []string{
			meta, strings.ReplaceAll(meta, "\n", "\r\n"), strings.ReplaceAll(meta, "\n", "\r"), bom + "#\n" + meta, "broker.id=7", "cluster.id=c\nnode.id=x",
			meta + "directory.id=" + id, "\n  version : 1 \n\nnode.id +2\ncluster.id=c \n", meta + "node.id=9\n", meta + "x=${x}\ncluster.id=${y}",
			meta + "cluster.id=\xe9\\u00e9", meta + "node.id=1\\\r\n  2\r\n", meta + "word", meta + "=x\n", meta + "x=\\", meta + "\x00\x00", meta + "cluster.id=",
		},
		rejected: []string{
			meta + "version=2", meta + "version=", meta + "node.id=1 ", meta + "node.id=", meta + "node.id=2147483648", meta + "node.id=\"1\"",
			"version=1\nnode.id=1", "version=1\ncluster.id=c\nbroker.id=1", bom + "node.id=1\nversion=1\ncluster.id=c", "broker.id=one",
			meta + "directory.id=" + id + " ", meta + "directory.id=", meta + `x=C:\users`,
		},
	},
	"quorum": {
		parse: printed(state.ParseQuorumState),
		accepted: []string{
			static, dynamic, " " + static + " \r\n\n", static + "}garbage", static + "\x00\x00", edit(static, `{"c`, `{"leaderId":8,"new":[],"c`),
			edit(static, `[{"voterId":1}]`, `[]`), edit(static, `"data_version":0`, `"data_version":"1"`), edit(dynamic, `:1}`, `:1.5}`),
			edit(dynamic, `{`, `{"currentVoters":[],`),
		},
		rejected: []string{
			"", "\n" + static, bom + static, "\x00\x00", "null", "[]", "{}", static[:40], edit(static, ",", ",\n"), edit(static, `0}`, `0,}`),
			edit(static, `"data_version":0`, `"data_version":2`), edit(static, `"data_version":0`, `"data_version":1`), edit(dynamic, `:1}`, `:0}`),
			edit(static, `leaderId`, `LeaderId`), edit(static, `:4`, `:"4"`), edit(static, `:4`, `:4.0`), edit(static, `:4`, `:04`), edit(static, `:4`, `:null`),
			edit(static, `:4`, `:2147483648`), edit(static, `""`, `null`), edit(static, `[{"voterId":1}]`, `null`), edit(static, `{"voterId":1}`, `1`),
			edit(dynamic, id, "x"), edit(dynamic, `{`, `{"currentVoters":[{"voterId":1}],`), edit(dynamic, `{`, `{"appliedOffset":true,`), static + "\n\xff\n",
		},
	},
	"snapshot": {
		parse: func(data []byte) (string, error) {
			producers, err := state.ParseProducerSnapshot(data)
			return sorted(producers), err
		},
		accepted: []string{snapshot(1, 0, ""), snapshot(1, 1, producer), snapshot(1, 2, producer+producer), snapshot(1, 1, producer+"more")},
		rejected: []string{
			"", "\x00\x01", strings.Repeat("\x00", 56), snapshot(0, 0, ""), snapshot(2, 0, ""), snapshot(1, -1, ""), snapshot(1, 1<<31-1, producer),
			snapshot(1, 1, producer[1:]), snapshot(1, 1, producer) + "\x00", edit(snapshot(1, 1, producer), "time", "tame"),
		},
	},
}

// producer is an entry whose fields all differ.
const producer = "producer" + "ep" + "sequ" + "l.offset" + "dlta" + "time8byt" + "coor" + "txnfirst"

func snapshot(version uint16, count int32, entries string) string {
	body := append(binary.BigEndian.AppendUint32(nil, uint32(count)), entries...)
	crc := crc32.Checksum(body, crc32.MakeTable(crc32.Castagnoli))
	return string(binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint16(nil, version), crc)) + string(body)
}

func edit(text, from, to string) string { return strings.Replace(text, from, to, 1) }

func printed[T any](parse func([]byte) (T, error)) func([]byte) (string, error) {
	return func(data []byte) (string, error) {
		value, err := parse(data)
		return fmt.Sprint(value), err
	}
}

func sorted[T any](entries []T) string {
	texts := make([]string, len(entries))
	for i, entry := range entries {
		texts[i] = fmt.Sprint(entry)
	}
	slices.Sort(texts)
	return strings.Join(texts, "")
}
