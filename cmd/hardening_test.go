//go:build unix

package cmd

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"unicode"
	"unicode/utf8"

	"kafsck/cmd/internal/report"
	"kafsck/testdata/corpus"
)

// inEveryFormat completes a command line in each of the formats that the command has.
func inEveryFormat(args ...string) (lines [][]string) {
	own := map[string][]string{"verify": {formatPrometheus}, "groups": {formatCSV}, "dump-log": {formatTable}}
	for _, format := range append(own[args[0]], "text", "json") {
		lines = append(lines, slices.Concat(args, []string{"--format", format}))
	}
	return lines
}

var obstacles = map[string]struct {
	place func(path string) error
	cause string
}{
	"FIFO":       {func(path string) error { return syscall.Mkfifo(path, 0o666) }, "is a FIFO"},
	"folder":     {func(path string) error { return os.Mkdir(path, 0o777) }, "is a folder"},
	"loop":       {func(path string) error { return os.Symlink(filepath.Base(path), path) }, "too many levels of symbolic links"},
	"unreadable": {func(path string) error { return os.WriteFile(path, []byte("0\n0\n"), 0) }, "permission denied"},
}

func TestObstaclesAreNamedAndAreNotDamage(t *testing.T) {
	const partition = "__consumer_offsets-0"
	const segment = partition + "/00000000000000000392"
	commands := map[string][]string{
		"verify": {"."}, "list": {partition}, "groups": {"."}, "dump-log": {partition},
		"locate": {partition, "--offset=400"}, "diff": {partition, partition},
		"rebuild": {".", "--dry-run"}, "repair": {"."},
	}
	all := []string{"verify", "list", "groups", "dump-log", "locate", "diff", "rebuild", "repair"}
	for file, needy := range map[string][]string{
		segment + ".log":                       all,
		segment + ".index":                     {"verify"},
		segment + ".txnindex":                  {"verify"},
		partition + "/leader-epoch-checkpoint": {"verify"},
		"log-start-offset-checkpoint":          {"verify", "list", "locate"},
		"meta.properties":                      {"verify"},
	} {
		for name, obstacle := range obstacles {
			t.Run(name+" "+file, func(t *testing.T) {
				t.Parallel()
				dir := corpus.LogDir(t, "4.4-clean", partition)
				must(t, os.RemoveAll(filepath.Join(dir, file)))
				must(t, obstacle.place(filepath.Join(dir, file)))
				run := runnerIn(t, dir)
				for command, args := range commands {
					for _, line := range inEveryFormat(append([]string{command}, args...)...) {
						r := run(line...)
						if slices.Contains(needy, command) || r.exit != exitOK {
							r.want(t, exitFailed, filepath.Base(file), obstacle.cause)
						}
						for _, claim := range []string{"-missing", "-unsound", "bad-", "log-start-lost", "safe to start", `"complete":true`} {
							if command == "verify" && strings.Contains(strings.ReplaceAll(r.stdout, "partition-missing", ""), claim) { // the copy has one partition of many
								t.Errorf("%v claims %s:\n%s", line, claim, r.stdout)
							}
						}
					}
				}
			})
		}
	}
}

func TestObstaclesGivenAsPath(t *testing.T) {
	for name, obstacle := range obstacles {
		for _, path := range []string{"orders-7", "orders-0/00000000000000009000.log"} {
			dir := corpus.CopyDir(t, sampleDir)
			if name == "unreadable" && path == "orders-7" {
				must(t, os.Mkdir(filepath.Join(dir, path), 0))
			} else {
				must(t, obstacle.place(filepath.Join(dir, path)))
			}
			run := runnerIn(t, dir)
			for _, args := range [][]string{{"verify"}, {"list"}, {"groups"}, {"dump-log"}, {"locate", "--offset=9000"}, {"diff", "orders-1"}, {"rebuild", "--dry-run"}, {"repair"}} {
				if r := run(append(args, path)...).want(t, exitFailed); args[0] != "groups" { // which has no need of this topic
					r.want(t, exitFailed, filepath.Base(path))
				}
			}
		}
	}
}

func oddNames() []string {
	names := []string{"two words ", `it's "x"`, "line\nbreak", "\x1b[2J\u009b\u202e", "$(echo)`echo`;*!\\", "--deep", "%s%d", "~", "é,漢"}
	if runtime.GOOS == "linux" {
		names = append(names, "not\xffUTF-8")
	}
	return names
}

func wantOnlyText(t *testing.T, what any, output string) {
	t.Helper()
	acts := func(r rune) bool { return r != '\n' && unicode.In(r, unicode.Cc, unicode.Bidi_Control) }
	if !utf8.ValidString(output) || strings.ContainsFunc(output, acts) || strings.Contains(output, "line\nbreak") || strings.Contains(output, "%!") {
		t.Errorf("%q does not print plain text: %.2000q", what, output)
	}
}

func TestOddNamesStayText(t *testing.T) {
	skipIfShort(t)
	sample := report.Absolute(sampleDir)
	t.Chdir(t.TempDir())
	for _, name := range oddNames() {
		dir := "./" + name
		corpus.CopyDirTo(t, sample, dir)
		corpus.CopyDirTo(t, sample+"/orders-0", dir+"/"+name+"-0")
		putFile(t, dir+"/orders-0/"+name, nil)
		partition := dir + "/" + name + "-0"
		for _, c := range []struct {
			exit int
			args []string
		}{
			{exitDamage, []string{"verify", dir}},
			{exitOK, []string{"list", dir, partition + "/../orders-1"}},
			{exitFailed, []string{"groups", dir, "--group", name}},
			{exitDamage, []string{"dump-log", partition}},
			{exitDamage, []string{"locate", partition, "--offset=600", "--explain"}},
			{exitDamage, []string{"diff", partition, dir + "/orders-0"}},
			{exitDamage, []string{"rebuild", dir, "--dry-run"}},
			{exitDamage, []string{"repair", dir}},
			{exitFailed, []string{"verify", dir + "/absent"}},
		} {
			for _, line := range inEveryFormat(c.args...) {
				r := kafsckForPeople(t, line...).want(t, c.exit)
				wantOnlyText(t, line, r.stdout+r.stderr)
				if slices.Contains(line, "json") {
					objects[struct{}](t, r, "")
				}
			}
		}
	}
}

// kafsckForPeople runs as on a terminal without colours, where dump-log escapes too.
func kafsckForPeople(t *testing.T, args ...string) result {
	t.Helper()
	t.Setenv("NO_COLOR", "1")
	var stdout, stderr bytes.Buffer
	a := newApp(t.Context(), nil, &stdout, &stderr)
	a.IsTerminal = true
	exit := a.run(args)
	return result{stdout.String(), stderr.String(), exit}
}

// pasted is the arguments that kafsck gets when bash runs the first command that was suggested.
func pasted(t *testing.T, r result) []string {
	t.Helper()
	_, command, found := strings.Cut(r.stdout, "Next: ")
	command, _, _ = strings.Cut(command, "\n")
	output, err := exec.Command("bash", "-c", `kafsck() { printf '%s\0' "$@"; }; `+command).Output()
	if !found || err != nil {
		t.Fatalf("no command to paste (%v) in\n%s", err, r.stdout)
	}
	return strings.Split(strings.TrimSuffix(string(output), "\x00"), "\x00")
}

func TestSuggestedCommandsReachTheSameFiles(t *testing.T) {
	if _, err := exec.LookPath("bash"); err != nil {
		t.Skip(err)
	}
	sample := report.Absolute(sampleDir)
	t.Chdir(t.TempDir())
	wantPaste := func(r result, path string, words ...string) {
		t.Helper()
		got := pasted(t, r.want(t, exitDamage))
		last := got[len(got)-1]
		if !slices.Equal(got[:len(got)-1], words) || filepath.Clean(last) != path || strings.HasPrefix(last, "-") {
			t.Errorf("bash runs %q, want %q on %q", got, words, path)
		}
	}
	for _, name := range oddNames() {
		corpus.CopyDirTo(t, sample, name)
		partition, config := name+"/orders-0", putFile(t, name+".properties", []byte("log.dirs="+sample))
		wantPaste(kafsck(t, "verify", "--", name), name, "repair")
		wantPaste(kafsck(t, "verify", "--config="+config), config, "repair", "--config")
		wantPaste(kafsck(t, "locate", "--offset=600", "--", partition), partition, "verify")
		wantPaste(kafsck(t, "diff", "--", partition, partition), partition, "verify")
		plan := kafsck(t, pasted(t, kafsck(t, "verify", "--", name))...).want(t, exitDamage)
		kafsck(t, pasted(t, plan)...).want(t, exitOK)
		kafsck(t, "verify", "--", name).want(t, exitOK)
		putFile(t, partition+"/00000000000000000420.log", []byte("this is no batch, and it is long enough to be taken for one of them"))
		wantPaste(kafsck(t, "list", "--", partition), partition, "verify")
	}
}

func TestEverySpellingOfAPath(t *testing.T) {
	dir, elsewhere := corpus.CopyDir(t, sampleDir), t.TempDir()
	const log = "00000000000000000830.log"
	corpus.CopyDirTo(t, dir+"/orders-0", elsewhere+"/a copy")
	for link, target := range map[string]string{"dir": dir, "partition": dir + "/orders-0", "file": dir + "/orders-0/" + log} {
		must(t, os.Symlink(target, filepath.Join(elsewhere, link)))
	}
	t.Chdir(dir + "/orders-0")
	for segments, spellings := range map[int][]string{
		10: {dir, dir + "/", "..", "../", "./..", elsewhere + "/dir", elsewhere + "/dir/", elsewhere + "/partition/.."},
		4:  {".", "./", "../orders-0/", dir + "//orders-0/.", elsewhere + "/partition", elsewhere + "/dir/orders-0", elsewhere + "/a copy/"},
		1:  {log, "./" + log, "00000000000000000830.index", elsewhere + "/file", elsewhere + "/partition/" + log, elsewhere + "/a copy/" + log},
	} {
		for _, path := range spellings {
			t.Log(path)
			r := kafsck(t, "verify", path, path, "--format=json").want(t, exitDamage, "bad-crc")
			if got := objects[struct{ Segments int }](t, r, "summary")[0].Segments; got != segments {
				t.Errorf("%s: %d segments, want %d", path, got, segments)
			}
			if r := kafsck(t, "list", path); r.exit == exitFailed || !strings.Contains(r.stdout, "1500") {
				t.Errorf("list %s: %+v", path, r)
			}
			if !strings.HasSuffix(path, ".index") {
				kafsck(t, "dump-log", path).want(t, exitDamage, "baseOffset: 830 ")
			}
			if segments <= 4 {
				kafsck(t, "locate", path, "--offset=830").want(t, exitOK, "position 0")
			}
			if segments == 4 {
				kafsck(t, "diff", path, ".").want(t, exitDamage, "damaged")
			}
		}
	}
}

func TestListsMayEndTheirLinesInAnyWay(t *testing.T) {
	args := []string{"locate", sampleDir + "/orders-1", "--offset=-"}
	want := kafsckWithInput(t, "5\n1200\n", args...).want(t, exitOK, "1200")
	for _, list := range []string{"5\r1200\r", "\ufeff5\r\n\r\n 1,200"} {
		if got := kafsckWithInput(t, list, args...); got != want {
			t.Errorf("%q gives %+v", list, got)
		}
	}
}
