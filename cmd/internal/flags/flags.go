// Package flags has the kinds of flag that several commands share.
package flags

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"kafsck/format/batch"
	"kafsck/format/text"
)

// The values of --format.
const (
	Text = "text"
	JSON = "json"
)

// choice is a flag that takes one of a few words.
type choice struct {
	value   *string
	allowed []string
}

func (c choice) String() string { return *c.value }
func (c choice) Type() string   { return strings.Join(c.allowed, "|") }

func (c choice) Set(s string) error {
	word := strings.ToLower(strings.TrimSpace(s))
	if !slices.Contains(c.allowed, word) {
		return fmt.Errorf("choose from %s", strings.Join(c.allowed, ", "))
	}
	*c.value = word
	return nil
}

// AddFormat adds --format, with text as the default, json, and any others.
func AddFormat(cmd *cobra.Command, format *string, others ...string) {
	AddChoice(cmd, format, "format", "output format", append([]string{Text, JSON}, others...)...)
}

// AddChoice adds a flag that takes one of a few words. The first is its default.
func AddChoice(cmd *cobra.Command, value *string, name, usage string, allowed ...string) {
	*value = allowed[0]
	cmd.Flags().Var(choice{value, allowed}, name, usage)
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(allowed, cobra.ShellCompDirectiveNoFileComp)))
}

// Number is a flag that one of format/text's parsers reads. pflag's own integer
// flags would take a segment's name for octal.
type Number struct {
	value *int64
	kind  string
	parse func(string) (int64, error)
}

// Decimal reads a whole number.
func Decimal(value *int64) Number { return Number{value, "N", text.ParseNumber} }

// Size reads bytes, with or without a unit.
func Size(value *int64) Number { return Number{value, "SIZE", text.ParseSize} }

// Time reads a time, as epoch milliseconds.
func Time(value *int64) Number { return Number{value, "TIME", text.ParseTime} }

// Since reads a time, or an age that is counted back from now.
func Since(millis *int64) Number {
	return Number{millis, "AGE|TIME", func(s string) (int64, error) { return text.ParseSince(s, time.Now()) }}
}

// Positive refuses 0 and less.
func (n Number) Positive() Number {
	parse := n.parse
	n.parse = func(s string) (int64, error) {
		value, err := parse(s)
		if err == nil && value == 0 || strings.HasPrefix(strings.TrimSpace(s), "-") {
			err = errors.New("it must be more than 0")
		}
		return value, err
	}
	return n
}

// String implements pflag.Value.
func (n Number) String() string { return strconv.FormatInt(*n.value, 10) }

// Type implements pflag.Value.
func (n Number) Type() string { return n.kind }

// Set implements pflag.Value.
func (n Number) Set(s string) (err error) {
	*n.value, err = n.parse(s)
	return err
}

// AddJobs adds --jobs. Its value is 0 until it is given; Workers turns it into a count.
func AddJobs(cmd *cobra.Command, jobs *int64) {
	cmd.Flags().Var(Decimal(jobs).Positive(), "jobs", "how many cores to use (default: all, up to 8)")
}

// Workers stays at a default that a disk can feed, and that keeps memory small.
func Workers(jobs int64) int {
	if jobs == 0 {
		return min(runtime.GOMAXPROCS(0), 8)
	}
	return int(min(jobs, 256))
}

// AddMaxBatch adds --max-batch-bytes.
func AddMaxBatch(cmd *cobra.Command, limit *int64) {
	const most = 1<<31 - 1 // Kafka cannot hold more in a batch or a buffer
	*limit = batch.DefaultLimit
	flag := Number{limit, "SIZE", func(s string) (int64, error) {
		size, err := text.ParseSize(s)
		return min(size, most), err
	}}
	cmd.Flags().Var(flag.Positive(), "max-batch-bytes", "refuse to decode a batch that is, or decompresses to, more than this")
}

// optional is a number that stays nil unless it is given.
type optional struct {
	Number
	given **int64
}

// Optional sets *given only if the flag is given, and refuses it a second time.
func Optional(kind func(*int64) Number, given **int64) pflag.Value {
	return optional{kind(new(int64)), given}
}

func (o optional) Set(s string) error {
	if *o.given != nil {
		return errors.New("it was given before, and takes one value")
	}
	*o.given = o.value
	return o.Number.Set(s)
}

// Words reads a list that is separated by commas or spaces.
func Words(list string, allowed []string) ([]string, error) {
	words := strings.Fields(strings.ToLower(strings.ReplaceAll(list, ",", " ")))
	if len(words) == 0 || slices.ContainsFunc(words, func(word string) bool { return !slices.Contains(allowed, word) }) {
		return nil, fmt.Errorf("choose from %s", strings.Join(allowed, ", "))
	}
	return words, nil
}

// AddMaxRate adds --max-rate, in bytes a second.
func AddMaxRate(cmd *cobra.Command, perSecond *int64) {
	flag := Number{perSecond, "SIZE", func(s string) (int64, error) {
		return text.ParseSize(strings.TrimSuffix(strings.TrimSpace(s), "/s"))
	}}
	cmd.Flags().Var(flag.Positive(), "max-rate", "read at most this much a second, such as 50MiB (default: no limit)")
}

// AddTopics adds --topic. An empty list is refused, since an unset shell variable would otherwise select every topic.
func AddTopics(set *pflag.FlagSet, topics *[]string, usage string) {
	set.Func("topic", usage+", `NAMES` separated by commas", func(list string) error {
		names := strings.Fields(strings.ReplaceAll(list, ",", " "))
		if *topics = append(*topics, names...); len(names) == 0 {
			return errors.New("it names no topic")
		}
		return nil
	})
}
