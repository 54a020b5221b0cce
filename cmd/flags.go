package cmd

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"kafsck/format/batch"
	"kafsck/format/text"
)

// The values of --format.
const (
	formatText = "text"
	formatJSON = "json"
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

// addFormatFlag adds --format, with text as the default, json, and any others.
func addFormatFlag(cmd *cobra.Command, format *string, others ...string) {
	*format = formatText
	allowed := append([]string{formatText, formatJSON}, others...)
	cmd.Flags().Var(choice{format, allowed}, "format", "output format")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(allowed, cobra.ShellCompDirectiveNoFileComp)))
}

// number is a flag that one of format/text's parsers reads. pflag's own integer
// flags would take a segment's name for octal.
type number struct {
	value *int64
	kind  string
	parse func(string) (int64, error)
}

func decimalFlag(value *int64) number { return number{value, "N", text.ParseNumber} }
func sizeFlag(value *int64) number    { return number{value, "SIZE", text.ParseSize} }
func timeFlag(value *int64) number    { return number{value, "TIME", text.ParseTime} }

// warnOfOddTime speaks of a number that was hardly meant as milliseconds: epoch
// seconds, or a date without its dashes.
func (a *app) warnOfOddTime(millis int64) (warned bool) {
	const sixDigits, year1990 = 1e5, 631e9
	if warned = millis >= sixDigits && millis < year1990; warned {
		a.warn("warning: %d is read as epoch milliseconds, which is %s; add 000 to seconds, and write a date as 2026-01-02", millis, text.Time(millis))
	}
	return warned
}

// positive refuses 0 and less.
func (n number) positive() number {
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

func (n number) String() string { return strconv.FormatInt(*n.value, 10) }
func (n number) Type() string   { return n.kind }

func (n number) Set(s string) (err error) {
	*n.value, err = n.parse(s)
	return err
}

// addJobsFlag adds --jobs. Its value is 0 until it is given; workers turns it into a count.
func addJobsFlag(cmd *cobra.Command, jobs *int64) {
	cmd.Flags().Var(decimalFlag(jobs).positive(), "jobs", "how many cores to use (default: all, up to 8)")
}

// workers stays at a default that a disk can feed, and that keeps memory small.
func workers(jobs int64) int {
	if jobs == 0 {
		return min(runtime.GOMAXPROCS(0), 8)
	}
	return int(min(jobs, 256))
}

func addMaxBatchFlag(cmd *cobra.Command, limit *int64) {
	const most = 1<<31 - 1 // Kafka cannot hold more in a batch or a buffer
	*limit = batch.DefaultLimit
	flag := number{limit, "SIZE", func(s string) (int64, error) {
		size, err := text.ParseSize(s)
		return min(size, most), err
	}}
	cmd.Flags().Var(flag.positive(), "max-batch-bytes", "refuse to decode a batch that is, or decompresses to, more than this")
}
