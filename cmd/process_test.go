//go:build unix

package cmd

import (
	"bufio"
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"

	"kafsck/testdata/corpus"
	"kafsck/testdata/forge"
)

const (
	processName = "kafsck-under-test"
	nobody      = 65534
)

// Started under processName, the test binary is kafsck, and is not root.
func init() {
	if os.Args[0] != processName {
		return
	}
	if os.Getuid() == 0 {
		if err := errors.Join(syscall.Setgroups(nil), syscall.Setgid(nobody), syscall.Setuid(nobody)); err != nil {
			panic(err)
		}
	}
	os.Exit(Main(os.Args))
}

// handOver gives a folder inside a TempDir to the user that a process runs as.
func handOver(t *testing.T, dir string) {
	t.Helper()
	if os.Getuid() != 0 {
		return
	}
	must(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		return errors.Join(err, os.Lchown(path, nobody, nobody))
	}))
	for ours := filepath.Dir(t.TempDir()); strings.HasPrefix(dir, ours); dir = filepath.Dir(dir) {
		must(t, os.Chmod(dir, 0o755))
	}
}

// process is kafsck in a process of its own, which is killed if it hangs.
func process(t *testing.T, dir string, args ...string) *exec.Cmd {
	t.Helper()
	self, err := os.Executable()
	must(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, self, args...)
	cmd.Args[0], cmd.Dir, cmd.Env = processName, dir, []string{"TERM=xterm"}
	return cmd
}

func runnerIn(t *testing.T, dir string) func(args ...string) result {
	handOver(t, dir)
	return func(args ...string) result {
		var stdout, stderr strings.Builder
		cmd := process(t, dir, args...)
		cmd.Stdout, cmd.Stderr = &stdout, &stderr
		must(t, cmd.Start())
		return result{exit: exitOf(cmd), stdout: stdout.String(), stderr: stderr.String()}
	}
}

func exitOf(cmd *exec.Cmd) int {
	_ = cmd.Wait() // the exit code tells
	return cmd.ProcessState.ExitCode()
}

// onTerminal runs to the end, and presses Ctrl-C once the screen has shown interruptAt, if that is set.
func onTerminal(t *testing.T, cmd *exec.Cmd, columns uint16, interruptAt string) result {
	t.Helper()
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 24, Cols: columns})
	must(t, err)
	defer terminal.Close()
	var screen []byte
	for chunk := make([]byte, 4096); err == nil; {
		var n int
		n, err = terminal.Read(chunk)
		if screen = append(screen, chunk[:n]...); interruptAt != "" && strings.Contains(string(screen), interruptAt) {
			_, err = terminal.WriteString("\x03")
			interruptAt = ""
		}
	}
	return result{stdout: strings.ReplaceAll(string(screen), "\r\n", "\n"), exit: exitOf(cmd)}
}

// erasedBars matches a run of progress bars that is erased before anything else comes.
var erasedBars = regexp.MustCompile(`(\r[^\r\n\x1b]+\x1b\[K(\^C)?)+\r\x1b\[K`)

func ownSample(t *testing.T) string {
	dir := corpus.CopyDir(t, sampleDir)
	handOver(t, dir)
	return dir
}

func TestColourIsForTerminalsThatWantIt(t *testing.T) {
	dir := ownSample(t)
	piped := runnerIn(t, dir)("verify", ".").want(t, exitDamage)
	wantOnlyText(t, "a pipe", piped.stdout+piped.stderr)
	onTerminal(t, process(t, dir, "verify", "."), 80, "").want(t, exitDamage, "\x1b[1;31mDo not start")
	for _, setting := range []string{"NO_COLOR=1", "TERM=dumb"} {
		cmd := process(t, dir, "verify", ".")
		cmd.Env = append(cmd.Env, setting)
		if screen := erasedBars.ReplaceAllString(onTerminal(t, cmd, 80, "").stdout, ""); screen != piped.stdout {
			t.Errorf("with %s the screen holds %q", setting, screen)
		}
	}
}

func TestRecordsAreEscapedOnlyOnTerminals(t *testing.T) {
	const value = "\x1b]0;title\a\u009b2J"
	dir := filepath.Dir(forgedLog(t, forge.Log(forge.Batch{Records: forge.Values(value)})))
	runnerIn(t, dir)("dump-log", "--print-data-log", ".").want(t, exitOK, value)
	for _, line := range inEveryFormat("dump-log", "--print-data-log", ".") {
		r := onTerminal(t, process(t, dir, line...), 80, "").want(t, exitOK, "]0;title")
		wantOnlyText(t, line, erasedBars.ReplaceAllString(r.stdout, ""))
	}
}

func TestTheBarFitsAndCtrlCErasesIt(t *testing.T) {
	const columns = 40
	r := onTerminal(t, process(t, ownSample(t), "verify", ".", "--max-rate=10KiB"), columns, "verify [").want(t, exitInterrupted)
	if left := erasedBars.ReplaceAllString(r.stdout, ""); strings.TrimSuffix(left, "^C") != "" {
		t.Errorf("%q is left on the screen", left)
	}
	if bar, _, _ := strings.Cut(r.stdout[1:], "\x1b"); len(bar+"^C") >= columns {
		t.Errorf("%q would wrap", bar)
	}
}

func TestTheBarGivesWayToResults(t *testing.T) {
	t.Parallel()
	dir := ownSample(t)
	args := []string{"verify", ".", "--max-rate=150KiB", "--format=json"} // long enough for a few bars
	piped := runnerIn(t, dir)(args...)
	r := onTerminal(t, process(t, dir, args...), 80, "").want(t, exitDamage, "% of 237 KiB")
	if screen := erasedBars.ReplaceAllString(r.stdout, ""); screen != piped.stdout || piped.stderr != "" {
		t.Errorf("the screen holds %q, and a pipe %+v", screen, piped)
	}
}

func TestAClosedPipeEndsQuietly(t *testing.T) {
	var stderr strings.Builder
	dir := corpus.Partition(t, "4.4-clean", "trimmed-0")
	handOver(t, filepath.Dir(dir))
	cmd := process(t, dir, "dump-log", "--print-data-log", ".")
	cmd.Stderr = &stderr
	stdout, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	_, err = bufio.NewReader(stdout).ReadString('\n')
	must(t, errors.Join(err, stdout.Close()))
	exitOf(cmd)
	if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signal() != syscall.SIGPIPE || stderr.Len() > 0 {
		t.Errorf("%v, and stderr holds %q", cmd.ProcessState, stderr.String())
	}
}
