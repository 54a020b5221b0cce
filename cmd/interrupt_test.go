//go:build linux

package cmd

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"kafsck/testdata/corpus"
)

// manyHoles is the sample with enough copies of its damaged partition that a repair takes a while.
func manyHoles(t *testing.T) string {
	dir := filepath.Join(t.TempDir(), "copies")
	must(t, os.Mkdir(dir, 0o755))
	for i := range 30 {
		corpus.CopyDirTo(t, filepath.Join(sampleDir, "orders-0"), filepath.Join(dir, fmt.Sprint("orders-", i)))
	}
	return dir
}

// signalWhen starts a process and signals it once a file has another size. It
// reports false if the process got to its end first.
func signalWhen(t *testing.T, dir, watched string, signal syscall.Signal, args ...string) (exit int, midway bool) {
	t.Helper()
	before, err := os.Stat(watched)
	must(t, err)
	cmd := process(t, dir, args...)
	must(t, cmd.Start())
	ended := make(chan int)
	go func() { ended <- exitOf(cmd) }()
	for {
		select {
		case exit = <-ended:
			return exit, false
		case <-time.After(100 * time.Microsecond):
		}
		if now, err := os.Stat(watched); err == nil && now.Size() != before.Size() {
			_ = cmd.Process.Signal(signal) // it may just have ended
			return <-ended, len(matching(dir, ".kafsck-unfinished")) > 0
		}
	}
}

func matching(dir, pattern string) []string {
	paths, _ := filepath.Glob(filepath.Join(dir, pattern))
	return paths
}

func TestRealSignalsLoseNothing(t *testing.T) {
	skipIfShort(t)
	repair := []string{"repair", "--apply", "--accept", "data-loss", "."}
	for signal, wantExit := range map[syscall.Signal]int{syscall.SIGKILL: -1, syscall.SIGINT: exitInterrupted} {
		for attempt, caught := 0, false; !caught; attempt++ {
			if attempt == 20 {
				t.Fatalf("%v never came in the middle of both commands", signal)
			}
			dir := manyHoles(t)
			run, before := runnerIn(t, dir), corpus.Fingerprint(t, dir)
			watched := func(partition string) string { return filepath.Join(dir, partition, "00000000000000000420.log") }

			exit, inRepair := signalWhen(t, dir, watched("orders-1"), signal, repair...)
			if inRepair && exit != wantExit {
				t.Errorf("%v: exit %d", signal, exit)
			}
			run(repair...).want(t, exitOK)
			run("verify", "--deep", ".").want(t, exitOK)
			undoFiles := matching(dir, "*.undo")
			if len(undoFiles) != 1 {
				t.Fatalf("undo files: %v", undoFiles)
			}
			_, inUndo := signalWhen(t, dir, watched("orders-28"), signal, "undo", undoFiles[0])
			run("undo", undoFiles[0]).want(t, exitOK)
			must(t, os.Remove(undoFiles[0]))
			before.AssertSame(t, dir)
			caught = inRepair && inUndo
		}
	}
}

func TestAPlainUserKeepsGroupAndModeAndSaysSo(t *testing.T) {
	if os.Getuid() != 0 {
		t.Skip("it takes root to make files of another user")
	}
	dir := corpus.CopyDir(t, sampleDir)
	run := runnerIn(t, dir)
	index := filepath.Join(dir, "orders-1", "00000000000000000410.index")
	must(t, os.Chown(index, 4321, nobody))
	must(t, os.Chmod(index, 0o664))
	run("rebuild", "orders-1").want(t, exitOK, "kept only group and mode")
	if file := corpus.Fingerprint(t, dir)["orders-1/00000000000000000410.index"]; file.GID != nobody || file.Mode != 0o664 {
		t.Errorf("%+v", file)
	}

	// Under another owner, this mode would lock the broker out.
	log := filepath.Join(dir, "orders-0", "00000000000000000420.log")
	must(t, os.Chown(log, 4321, 8765))
	must(t, os.Chmod(log, 0o644))
	before := corpus.Fingerprint(t, filepath.Dir(log))
	run("repair", "--apply", "--accept", "data-loss", "orders-0").want(t, exitFailed, "belongs to 4321:8765", "nothing was changed")
	before.AssertSame(t, filepath.Dir(log))
}

func TestWritersExplainADirectoryThatTheyMayNotWrite(t *testing.T) {
	dir := corpus.CopyDir(t, sampleDir)
	run := runnerIn(t, dir)
	must(t, os.Chmod(dir, 0o555))
	defer func() { must(t, os.Chmod(dir, 0o755)) }()
	before := corpus.Fingerprint(t, dir)
	for _, command := range []string{"rebuild .", "repair --apply ."} {
		run(strings.Fields(command)...).want(t, exitFailed, ".lock", "permission denied")
	}
	run("repair", ".").want(t, exitDamage, "This is a plan")
	before.AssertSame(t, dir)
}
