package logdir

import (
	"strings"
	"testing"
)

var fileNames = map[string]Name{
	"00000000000000000300.log":                           {Offset: 300, Kind: Log},
	"09223372036854775807.txnindex.swap":                 {Offset: 1<<63 - 1, Kind: TxnIndex, Leftover: Swap},
	"00000000000000000007-0000000012.checkpoint.deleted": {Offset: 7, Epoch: 12, Kind: KRaftSnapshot, Leftover: Deleted},

	"300.log": {}, "+0000000000000000300.log": {}, "09223372036854775808.log": {}, "00000000000000000300.LOG": {},
	"00000000000000000300.log.bak": {}, "00000000000000000300.checkpoint": {}, "00000000000000000007-12.checkpoint": {},
}

type folderName struct {
	topic  string
	number int32
	suffix string
}

var folderNames = map[string]folderName{
	"a-b.c-12": {"a-b.c", 12, ""}, "a--1": {"a-", 1, ""}, "a.b-0.0123abcd-delete": {"a.b", 0, DeleteFolder}, "a-3.ff-future": {"a", 3, FutureFolder},
	"orders": {"", -1, ""}, "-0": {"", -1, ""}, "a-": {"", -1, ""}, "a-2147483648": {"", -1, ""}, "a-0.bak": {"", -1, ""}, "a-0-delete": {"", -1, ""},
}

func TestNames(t *testing.T) {
	for name, want := range fileNames {
		if got, ok := ParseName(name); ok != (want != Name{}) || ok && got != want {
			t.Errorf("%s is %+v, %t", name, got, ok)
		}
	}
	for name, want := range folderNames {
		if topic, number, suffix, ok := parseFolder(name); (folderName{topic, number, suffix}) != want || ok != (want.topic != "") {
			t.Errorf("%s is %q, %d, %q, %t", name, topic, number, suffix, ok)
		}
	}
}

// Files are opened by the name that String gives, so that must be the name that was listed.
func FuzzNames(f *testing.F) {
	for name := range fileNames {
		f.Add(name)
	}
	for name := range folderNames {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		if parsed, ok := ParseName(name); ok && parsed.String() != name {
			t.Errorf("%q comes back as %q", name, parsed)
		}
		topic, number, suffix, ok := parseFolder(name)
		if ok && (topic == "" || number < 0 || !strings.HasPrefix(name, topic+"-") || !strings.HasSuffix(name, suffix)) {
			t.Errorf("%q is taken for %q, %d, %q", name, topic, number, suffix)
		}
	})
}
