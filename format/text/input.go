package text

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

var (
	grouped   = regexp.MustCompile(`^[0-9]{1,3}(,[0-9]{3})+$`)
	dayFirst  = regexp.MustCompile(`^[0-9]{1,2}[/.-][0-9]{1,2}[/.-][0-9]{2,4}\b`)
	yearFirst = regexp.MustCompile(`^([0-9]{4})[/.-]([0-9]{1,2})[/.-]([0-9]{1,2})(?:[T ]+|$)`)
)

// trim drops what editors and copying leave around a value.
func trim(s string) string { return strings.TrimSpace(strings.TrimPrefix(s, "\ufeff")) }

// ParseNumber reads an offset, a position or a count. It is always decimal, so
// that a segment's name can be pasted, and may have thousands separators.
func ParseNumber(s string) (int64, error) {
	digits := trim(s)
	if grouped.MatchString(digits) {
		digits = strings.ReplaceAll(digits, ",", "")
	}
	n, err := strconv.ParseInt(digits, 10, 64)
	if err != nil || n < 0 {
		return 0, fmt.Errorf("%q is not a whole number from 0 to %d", s, int64(math.MaxInt64))
	}
	return n, nil
}

// ParseSize reads a number of bytes, with or without a unit such as MiB.
func ParseSize(s string) (int64, error) {
	if n, err := ParseNumber(s); err == nil {
		return n, nil
	}
	if strings.Contains(s, ",") {
		return 0, fmt.Errorf("%q is ambiguous: write a size without commas, such as 1.5GiB", s)
	}
	n, err := humanize.ParseBytes(trim(s))
	if err != nil || n > math.MaxInt64 {
		return 0, fmt.Errorf("%q is not a size such as 1048576 or 50MiB", s)
	}
	return int64(n), nil
}

// ParseTime reads epoch milliseconds, RFC 3339, a date, or a time as the
// broker's log prints it. Without a zone it is UTC.
func ParseTime(s string) (millis int64, err error) {
	if n, err := ParseNumber(s); err == nil {
		return n, nil
	}
	spelled := strings.ToUpper(strings.Trim(trim(s), "[]"))
	if dayFirst.MatchString(spelled) {
		return 0, fmt.Errorf("%q is ambiguous about day and month: write the year first, as in 2026-01-02", s)
	}
	spelled = yearFirst.ReplaceAllString(spelled, "$1-$2-$3 ")
	spelled = strings.TrimSpace(strings.TrimSuffix(strings.TrimSuffix(spelled, "UTC"), "GMT"))
	for _, clock := range []string{"", " 15:04", " 15:04:05"} {
		for _, zone := range []string{"", "Z07:00", "Z0700", "Z07", " Z07:00", " Z0700"} {
			t, err := time.Parse("2006-1-2"+clock+zone, spelled)
			if err == nil && t.UnixMilli() < 0 {
				return 0, fmt.Errorf("%q is before 1970, where Kafka's times begin", s)
			}
			if err == nil {
				return t.UnixMilli(), nil
			}
		}
	}
	return 0, fmt.Errorf("%q is not a time: write epoch milliseconds, 2026-01-02, 2026-01-02T15:04:05+01:00 or 2026-01-02 15:04:05,123", s)
}

var age = regexp.MustCompile(`^(?:([0-9]{1,4}(?:\.[0-9]+)?)d)?((?:[0-9.]+[hms])*)$`)

// ParseSince reads a moment in the past: an age such as 24h, 7d or 1d12h, or what ParseTime reads.
func ParseSince(s string, now time.Time) (millis int64, err error) {
	// Read as epoch milliseconds, a count of hours or of epoch seconds would fall before 1974.
	if n, err := ParseNumber(s); err == nil && n < 1e11 {
		return 0, fmt.Errorf("%q has no unit: write an age such as 24h or 7d, or a time such as 2026-01-02", s)
	}
	if strings.HasSuffix(trim(s), "M") {
		return 0, fmt.Errorf("%q is ambiguous: write minutes as 30m, and months in days, as 30d", s)
	}
	if parts := age.FindStringSubmatch(strings.ToLower(strings.ReplaceAll(trim(s), " ", ""))); parts != nil && parts[0] != "" {
		days, _ := strconv.ParseFloat(parts[1], 64) // 0 if there are none
		if rest, err := time.ParseDuration("0s" + parts[2]); err == nil {
			return max(now.Add(-rest).UnixMilli()-int64(days*24*60*60*1000), 1), nil
		}
	}
	if millis, err = ParseTime(s); err != nil {
		return 0, fmt.Errorf("%w; an age is written 24h or 7d", err)
	}
	if millis > now.UnixMilli() {
		return 0, fmt.Errorf("%q is %s, which is in the future", s, Time(millis))
	}
	return millis, nil
}
