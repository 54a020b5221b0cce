package cmd

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"kafsck/testdata/corpus"
	"kafsck/testdata/forge"
)

type stretchJSON struct {
	Code                                             string
	Position, Length, LastGoodOffset, NextGoodOffset int64
}

// wantStretch demands the same one stretch of bad bytes from every command.
func wantStretch(t *testing.T, sound, damaged string, want stretchJSON) {
	t.Helper()
	for name, run := range map[string]result{
		"verify":          kafsck(t, "verify", "--deep", "--format=json", damaged),
		"dump-log":        dumpJSON(t, damaged),
		"diff":            kafsck(t, "diff", "--format=json", sound, damaged),
		"diff of listing": kafsckWithInput(t, listingOf(t, damaged), "diff", "--format=json", sound, "-"),
	} {
		got := slices.DeleteFunc(objects[stretchJSON](t, run.want(t, exitDamage), "finding"), func(s stretchJSON) bool { return s.Length == 0 })
		if diff := cmp.Diff([]stretchJSON{want}, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
	if want.Code == "bad-epoch" {
		return
	}
	want.Code = ""
	for _, offset := range []int64{want.LastGoodOffset + 1, want.NextGoodOffset - 1} {
		run := kafsck(t, "locate", "--format=json", damaged, "--offset", fmt.Sprint(offset)).want(t, exitDamage)
		if got := objects[stretchJSON](t, run, "location")[0]; got != want || run.stderr != "" {
			t.Errorf("locate %d gives %+v, want %+v\n%s", offset, got, want, run.stderr)
		}
	}
}

func TestEveryCommandNamesAStretchAlike(t *testing.T) {
	sound := corpus.Partition(t, "4.4-clean", "txn-0")
	for name, c := range map[string]struct {
		code     string
		from, to int // batches; below 0, from the end
		damage   func(log []byte, first, last forge.Frame)
	}{
		"zeroed block": {"zeros", 3, 7, func(log []byte, first, last forge.Frame) { clear(log[first.End()-9 : last.Position+30]) }},
		"two CRCs":     {"bad-crc", 3, 4, func(log []byte, first, last forge.Frame) { log[first.End()-2]++; log[last.End()-2]++ }},
		"mixed":        {"garbage", 3, 4, func(log []byte, first, last forge.Frame) { log[first.End()-2]++; log[last.Position+16]++ }},
		"at the end":   {"bad-crc", -1, -1, func(log []byte, _, last forge.Frame) { log[last.End()-2]++ }},
		"two epochs":   {"bad-epoch", 3, 4, func(log []byte, first, last forge.Frame) { log[first.Position+12]++; log[last.Position+12]++ }},
		"last epoch":   {"bad-epoch", -1, -1, func(log []byte, _, last forge.Frame) { log[last.Position+12]++ }},
	} {
		t.Run(name, func(t *testing.T) {
			damaged := corpus.Partition(t, "4.4-clean", "txn-0")
			logs, _ := filepath.Glob(filepath.Join(damaged, "*.log"))
			log := mustRead(t, logs[1])
			frames := forge.Walk(log)
			first, last := frames[(c.from+len(frames))%len(frames)], frames[(c.to+len(frames))%len(frames)]
			c.damage(log, first, last)
			putFile(t, logs[1], log)
			wantStretch(t, sound, damaged, stretchJSON{c.code, first.Position, last.End() - first.Position, first.BaseOffset - 1, last.LastOffset + 1})
		})
	}
}

func TestTheNextGoodOffsetIsAWrappersFirst(t *testing.T) {
	sound, damaged := corpus.Partition(t, "0.10-clean", "java-gzip-0"), corpus.Partition(t, "0.10-clean", "java-gzip-0")
	rewriteLog(t, filepath.Join(damaged, "00000000000000000000.log"), func(log []byte, _ []forge.Frame) []byte { return flipped(log, 200, 4) })
	for _, run := range []result{dumpJSON(t, damaged), kafsck(t, "diff", "--format=json", sound, damaged)} {
		run.want(t, exitDamage, `"nextGoodOffset":10}`)
	}
}

func TestDiffNeverLetsADamagedLastBatchLead(t *testing.T) {
	for _, topic := range []string{"txn-0", "epochs-0"} {
		sound := corpus.Partition(t, "4.4-clean", topic)
		for code, at := range map[string]int64{"bad-offset": 5, "bad-epoch": 12} {
			t.Run(topic+" "+code, func(t *testing.T) {
				damaged := corpus.Partition(t, "4.4-clean", topic)
				logs, _ := filepath.Glob(filepath.Join(damaged, "*.log"))
				rewriteLog(t, logs[len(logs)-1], func(log []byte, frames []forge.Frame) []byte {
					return flipped(log, frames[len(frames)-1].Position+at, 32)
				})
				copied := corpus.CopyDir(t, damaged)
				for _, b := range []string{damaged, copied} {
					kafsck(t, "dump-log", b).want(t, exitDamage)
					kafsck(t, "diff", sound, b).want(t, exitDamage, "B is damaged", code, "but there is damage", "A is the better leader")
					if code == "bad-offset" {
						kafsck(t, "diff", sound, b).want(t, exitDamage, "B has lost batches to damage")
						kafsck(t, "list", b).want(t, exitDamage, "is damaged")
					}
					kafsckWithInput(t, listingOf(t, b), "diff", "-", sound).want(t, exitDamage, code, "but there is damage", "B is the better leader")
				}
				others, _ := filepath.Glob(filepath.Join(copied, "*[^g]"))
				for _, file := range others {
					must(t, os.Remove(file))
				}
				if run := kafsck(t, "diff", sound, copied).want(t, exitDamage); strings.Contains(run.stdout, "B is the better") {
					t.Errorf("with nothing but its logs:\n%s", run.stdout)
				}
			})
		}
	}
}

func TestASoundIndexBehindDamageGetsNoWarning(t *testing.T) {
	orders := filepath.Join(sampleDir, "orders-0")
	for _, run := range []result{kafsck(t, "list", orders), kafsck(t, "locate", orders, "--offset=800", "--offset=600")} {
		if run.stderr != "" {
			t.Error(run.stderr)
		}
	}
	kafsck(t, "locate", orders, "--offset=600").want(t, exitDamage, "zeros in", "position 12203, 4,576 bytes")
}
