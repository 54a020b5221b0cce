package state_test

import (
	"slices"
	"strings"
	"testing"

	"kafsck/format/state"
)

var serverFiles = map[string][]string{
	"log.dirs=/a,/b":                                       {"/a", "/b"},
	"  log.dirs = /a , /b \t\r\n":                          {"/a", "/b"},
	"log.dirs: /a,\\\r\n    /b,\r\n":                       {"/a", "/b"},
	"log.dirs /a,\\\r  /b\r":                               {"/a", "/b"},
	"#log.dirs=/x \\\nlog.dirs=/a\n! log.dirs=/y":          {"/a"},
	"log.dirs=/x\nlog.dirs=/a":                             {"/a"},
	"log.dirs=/a\nlog.dir=${UNUSED}":                       {"/a"},
	"log.dir=/a,/b":                                        {"/a", "/b"},
	"\ufeff# saved by Notepad\nlog.dir=/a":                 {"/a"},
	"log.dirs=/a\nmetadata.log.dir=/m,n ":                  {"/a", "/m,n"},
	"log.dirs=/a b # no comment":                           {"/a b # no comment"},
	`log.dirs=C:\\kafka\\logs,D:/logs`:                     {`C:\kafka\logs`, "D:/logs"},
	`log.dirs=/caf\u00e9`:                                  {"/café"},
	"log.dirs=/café":                                       {"/cafÃ©"}, // a broker reads Latin-1
	"ssl.key.password=${file:/k:p}\nx=${x}\n=\nlog.dir=/a": {"/a"},
	"node.id=1":           {"/tmp/kafka-logs"},
	"metadata.log.dir=/m": {"/tmp/kafka-logs", "/m"},
}

var refusedServerFiles = map[string]string{
	"":                                        "names no directory",
	"bootstrap.servers=b:9092":                "names no directory",
	"log.dir=/a\nlog.dirs= ,":                 "line 2: log.dirs names no directory",
	"log.dir=/a\nmetadata.log.dir=":           "line 2: metadata.log.dir names no directory",
	"\ufefflog.dirs=/a\nnode.id=1":            "line 1: a byte order mark hides log.dirs",
	"\xff\xfel\x00o\x00g\x00":                 "UTF-16",
	"log.dirs=${env:DATA}/a":                  "nothing has filled in",
	`log.dirs=C:\kafka\logs`:                  `reads "C:kafkalogs"`,
	`log.dirs=C:\users\kafka`:                 "unicode",
	"log.dir=/a\nlog.index.interval.bytes=4k": "line 2: log.index.interval.bytes",
	"log.dir=/a\nlog.index.interval.bytes=-1": "line 2: log.index.interval.bytes",
}

func TestServerProperties(t *testing.T) {
	for file, want := range serverFiles {
		got, err := state.ParseServerProperties([]byte(file))
		if err != nil || !slices.Equal(got.Dirs, want) || got.DefaultDir != (want[0] == "/tmp/kafka-logs") || got.IndexInterval != nil {
			t.Errorf("%q gives %+v, %v; want %q", file, got, err, want)
		}
	}
	for file, cause := range refusedServerFiles {
		if _, err := state.ParseServerProperties([]byte(file)); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q gives %v, want %s", file, err, cause)
		}
	}
}

func FuzzServerProperties(f *testing.F) {
	for file := range serverFiles {
		f.Add([]byte(file))
	}
	for file := range refusedServerFiles {
		f.Add([]byte(file))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		got, err := state.ParseServerProperties(data)
		if err == nil && (len(got.Dirs) == 0 || slices.Contains(got.Dirs, "") || got.IndexInterval != nil && *got.IndexInterval < 0) {
			t.Errorf("accepted as %+v", got)
		}
	})
}
