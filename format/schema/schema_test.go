package schema

import (
	"encoding/hex"
	"math"
	"strings"
	"testing"
)

func fromHex(t *testing.T, s string) []byte {
	t.Helper()
	if s == "null" {
		return nil
	}
	data, err := hex.DecodeString(strings.ReplaceAll(s, " ", ""))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

const (
	commitKey     = "0001 000167 000174 00000002"
	commitKeyText = `key: {"type":"1","data":{"group":"g","topic":"t","partition":2}}`
)

func TestWhatIsNotDescribedIsNoError(t *testing.T) {
	for name, c := range map[string]struct {
		decoder                Decoder
		key, value, text, json string
		unknown                bool
	}{
		"type": {
			Offsets, "0063 01", "02", "key: Unknown record type 99 at offset 7, skipping.", `{"unknown":true,"bytes":"Ag=="}`, true,
		},
		"version": {
			Offsets, commitKey, "0009 01", commitKeyText + ` payload: {"version":"9","unknown":true,"bytes":"AAkB"}`,
			`{"version":"9","unknown":true,"bytes":"AAkB"}`, true,
		},
		"tag": {
			ClusterMetadata, "null", "011400 02 05 02 abcd 06 00", `payload: {"type":"NO_OP_RECORD","version":0,"data":{}}`,
			`{"type":"NO_OP_RECORD","version":0,"data":{"unknownTags":[{"tag":5,"bytes":"q80="},{"tag":6,"bytes":""}]}}`, false,
		},
		"metadata type": {
			ClusterMetadata, "null", "016300", `payload: {"unknown":true,"bytes":"AWMA"}`, `{"unknown":true,"bytes":"AWMA"}`, true,
		},
		"metadata version that reads as an older one": {
			ClusterMetadata, "null", "011403 00", `payload: {"type":"NO_OP_RECORD","version":3,"data":{}}`,
			`{"type":"NO_OP_RECORD","version":3,"data":{}}`, false,
		},
		"metadata version with more fields": {
			ClusterMetadata, "null", "011403 00 00 00", `payload: {"type":"NO_OP_RECORD","version":3,"unknown":true,"bytes":"ARQDAAAA"}`,
			`{"type":"NO_OP_RECORD","version":3,"unknown":true,"bytes":"ARQDAAAA"}`, true,
		},
		"control type": {control, "0000 0009", "01", "controlType: UNKNOWN(9)", `{"unknown":true,"bytes":"AQ=="}`, true},
	} {
		t.Run(name, func(t *testing.T) {
			var r Record
			err := sample{decoder: c.decoder, key: fromHex(t, c.key), value: fromHex(t, c.value)}.decodeInto(&r)
			value, _ := r.AppendValueJSON(nil)
			if text := string(r.AppendText(nil, 7)); err != nil || text != c.text || string(value) != c.json || r.Unknown() != c.unknown {
				t.Errorf("error %v, unknown %v\ntext %s\njson %s", err, r.Unknown(), text, value)
			}
		})
	}
}

func TestErrorsGivePlaceAndCause(t *testing.T) {
	for _, c := range []struct {
		decoder          Decoder
		key, value, want string
	}{
		{Offsets, "null", "00", "key: Error at offset 7, skipping. the key is null"},
		{Offsets, "00", "00", "key: Error at offset 7, skipping. byte 0 of the key: the bytes end too early"},
		{Offsets, "0001 ffff", "00", "key: Error at offset 7, skipping. byte 2 of the key, in field group: null is not allowed"},
		{Offsets, commitKey, "", "key: Error at offset 7, skipping. byte 0 of the value: the bytes end too early"},
		{Offsets, commitKey, "0003 0000000000000001 00", "key: Error at offset 7, skipping. byte 10 of the value, in field leaderEpoch: the bytes end too early"},
		{ClusterMetadata, "null", "010200 7f", "payload: Error at 7, skipping. byte 3 of the value, in field name: its length exceeds the bytes that are left"},
		{ClusterMetadata, "null", "011400 00 00", "payload: Error at 7, skipping. byte 4 of the value: bytes follow the record's end"},
		{RemoteLogMetadata, "null", "01 ffffffffff", "payload: Error at offset 7, skipping. byte 1 of the value: a varint is too large"},
		{control, "0000 0001", "0000", "Error at offset 7, skipping. byte 2 of the value, in field coordinatorEpoch: the bytes end too early"},
	} {
		var r Record
		err := sample{decoder: c.decoder, key: fromHex(t, c.key), value: fromHex(t, c.value)}.decodeInto(&r)
		if got := string(r.AppendText(nil, 7)); err == nil || got != c.want {
			t.Errorf("error %v\n got %s\nwant %s", err, got, c.want)
		}
	}
}

func TestFieldsByName(t *testing.T) {
	var r Record
	if err := r.Decode(Offsets, fromHex(t, commitKey), fromHex(t, "0000 000000000000002a 0000 0000000000000005")); err != nil {
		t.Fatal(err)
	}
	key, value := r.Key(), r.Value()
	if r.Type() != "OffsetCommitKey" || key.Field("group").Text() != "g" || value.Field("offset").Int() != 42 {
		t.Errorf("read %s", r.AppendText(nil, 0))
	}
	if epoch := value.Field("leaderEpoch").Int(); epoch != -1 {
		t.Errorf("a field that version 0 lacks is %d, not its default", epoch)
	}
	if !value.Field("nothing").Field("deeper").IsNull() {
		t.Error("a field that no version has is not null")
	}
}

func TestDoublesAreJavas(t *testing.T) {
	for want, f := range map[string]float64{
		"0.0": 0, "-0.0": math.Copysign(0, -1), "1024.0": 1024, "0.001": 0.001, "9.99E-4": 0.000999, "9999999.0": 9999999,
		"1.0E7": 1e7, "-1.048576E7": -10485760, "1.0E100": 1e100, "4.9E-324": math.SmallestNonzeroFloat64,
		"1.7976931348623157E308": math.MaxFloat64, `"NaN"`: math.NaN(), `"-Infinity"`: math.Inf(-1),
	} {
		if got := string(appendDouble(nil, f)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestInvalidUTF8IsReplacedAsJavaDoes(t *testing.T) {
	for text, want := range map[string]string{
		"a\xffb": "a?b", "\xe2\x82x": "?x", "\xf0\x9f\x99": "?", "\xed\xa0\x80": "?", "\xed\xa0x": "?x", "\xc0\x80": "??",
		"\xe0\x80\x80": "???", "\xf4\x90\x80\x80": "????", "\xe2\x82\n": `?\n`,
	} {
		if got := string(appendQuoted(nil, []byte(text))); got != `"`+strings.ReplaceAll(want, "?", "\ufffd")+`"` {
			t.Errorf("%q gives %s, want %s", text, got, want)
		}
	}
}
