package text_test

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"kafsck/format/text"
)

const (
	day    = 1767312000000 // 2026-01-02
	hour   = 3600000
	moment = day + 15*hour + 4*60000 + 5000
)

var parsers = map[string]struct {
	parse    func(string) (int64, error)
	accepted map[string]int64
	refused  map[string]string
}{
	"number": {
		text.ParseNumber,
		map[string]int64{"0": 0, "00000000000000000300": 300, "\ufeff 1,234,567\r": 1234567, "9223372036854775807": 1<<63 - 1},
		map[string]string{"": "whole", "-1": "whole", "1.234": "whole", "1,23": "whole", "0x10": "whole", "1e3": "whole", "9223372036854775808": "whole"},
	},
	"size": {
		text.ParseSize,
		map[string]int64{"0100": 100, "1,024": 1024, "50MiB": 50 << 20, "1.5 gib\r": 3 << 29, "50MB": 50e6},
		map[string]string{"": "not a size", "1,5GiB": "ambiguous", "-1MiB": "not a size", "8EiB": "not a size", "fast": "not a size"},
	},
	"time": {
		text.ParseTime,
		map[string]int64{
			"1767312000000": day, "2026-01-02": day, "2026/1/2": day, "2026-01-02 15:04": moment - 5000, "2026-01-02t15:04:05z": moment,
			"2026-01-02T16:04:05+01:00": moment, "2026-01-02 10:04:05 -0500": moment, "[2026-01-02 15:04:05,123]": moment + 123,
			"2026-01-02 15:04:05.123 UTC\r": moment + 123,
		},
		map[string]string{"01/02/2026": "ambiguous", "1969-12-31": "before 1970", "2026-02-30": "not a time", "2026-01-02 15:04 CET": "not a time", "": "not a time"},
	},
	"since": {
		func(s string) (int64, error) { return text.ParseSince(s, time.UnixMilli(day)) },
		map[string]int64{
			"24h": day - 24*hour, " 7D ": day - 7*24*hour, "1d 12h": day - 36*hour, "0.5d": day - 12*hour, "1h30m": day - hour*3/2,
			"2026-01-01": day - 24*hour, "1767311999999": day - 1,
		},
		map[string]string{"24": "no unit", "1767312000": "no unit", "2026-01-03": "future", "-24h": "24h or 7d", "": "24h or 7d", "1M": "ambiguous", "h": "24h or 7d"},
	},
}

func TestParsers(t *testing.T) {
	for name, p := range parsers {
		for s, want := range p.accepted {
			if got, err := p.parse(s); got != want || err != nil {
				t.Errorf("the %s %q is %d, %v; want %d", name, s, got, err, want)
			}
		}
		for s, cause := range p.refused {
			if got, err := p.parse(s); err == nil || !strings.Contains(err.Error(), cause) {
				t.Errorf("the %s %q is %d, %v; want %q", name, s, got, err, cause)
			}
		}
	}
}

func FuzzParsers(f *testing.F) {
	for _, p := range parsers {
		for s := range p.accepted {
			f.Add(s)
		}
		for s := range p.refused {
			f.Add(s)
		}
	}
	f.Fuzz(func(t *testing.T, s string) {
		for name, p := range parsers {
			n, err := p.parse(s)
			if err != nil {
				continue
			}
			if padded, err := p.parse(" " + strings.TrimPrefix(s, "\ufeff") + "\r"); n < 0 || padded != n || err != nil {
				t.Errorf("the %s %q is %d, and with spaces %d, %v", name, s, n, padded, err)
			}
			echo := strconv.FormatInt(n, 10)
			if time.UnixMilli(n).UTC().Year() <= 9999 && n < 1<<48 {
				echo = text.Time(n)
			}
			if again, err := text.ParseTime(echo); again != n || err != nil {
				t.Errorf("%d is written %s, which reads as %d, %v", n, echo, again, err)
			}
		}
	})
}
