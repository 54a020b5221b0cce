//go:build linux

package main

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// job is a process to run.
type job struct {
	args   []string
	exit   int    // the code that it must end with
	before func() // restores its input, outside the timing
}

func (b *bench) kafsck(args ...string) job { return job{args: append([]string{b.binary}, args...)} }

func (b *bench) kafka(args ...string) job {
	return job{args: append([]string{b.tool("kafka")}, args...)}
}

func (b *bench) tool(name string) string { return filepath.Join(b.root, "testdata", "tools", name) }

func helper(args ...string) job { return job{args: append([]string{must(os.Executable())}, args...)} }

func (j job) after(before func()) job {
	j.before = before
	return j
}

func (j job) exiting(code int) job {
	j.exit = code
	return j
}

func (j job) String() string { return filepath.Base(j.args[0]) + " " + strings.Join(j.args[1:], " ") }

// run is for checks and preparations, and is not timed.
func (j job) run(stdout io.Writer) (stderr string) {
	if j.before != nil {
		j.before()
	}
	var messages bytes.Buffer
	cmd := exec.Command(j.args[0], j.args[1:]...)
	cmd.Stdout, cmd.Stderr = stdout, &messages
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != j.exit {
		failf("%v: expected exit code %d, got %v\n%.2000s", j, j.exit, err, &messages)
	}
	return messages.String()
}

func (j job) output() string {
	var stdout strings.Builder
	stderr := j.run(&stdout)
	return stdout.String() + stderr
}

// says runs the job once to see that it gives the right answer.
func (j job) says(want string) job {
	if got := j.output(); !strings.Contains(got, want) {
		failf("%v: expected %q, got\n%.2000s", j, want, got)
	}
	return j
}

// digest stands for an output too large to keep.
type digest struct {
	Sum   string
	Lines int
}

func (d *digest) Write(p []byte) (int, error) {
	d.Lines += bytes.Count(p, []byte{'\n'})
	return len(p), nil
}

func (j job) digest() (d digest) {
	sum := sha256.New()
	j.run(io.MultiWriter(sum, &d))
	d.Sum = fmt.Sprintf("%x", sum.Sum(nil))
	return d
}

// sample is what a process cost.
type sample struct {
	Wall, CPU time.Duration
	Peak      int64 // resident bytes
	Exit      int
}

func worstOf(samples []sample) (worst sample) {
	for _, s := range samples {
		worst = sample{Wall: max(worst.Wall, s.Wall), CPU: max(worst.CPU, s.CPU), Peak: max(worst.Peak, s.Peak)}
	}
	return worst
}

func (j job) measure() (s sample) {
	check(json.Unmarshal([]byte(helper(append([]string{"stopwatch"}, j.args...)...).after(j.before).output()), &s))
	if s.Exit != j.exit {
		failf("%v: expected exit code %d, got %d", j, j.exit, s.Exit)
	}
	return s
}

// stopwatch runs a program with its output discarded. It is a small process of
// its own because Linux starts a child's peak memory at its parent's.
// Package exec would add its own first-use probing to the time.
func stopwatch(args []string) {
	path, null := must(exec.LookPath(args[0])), must(os.OpenFile(os.DevNull, os.O_RDWR, 0))
	defer null.Close()
	attributes := &syscall.ProcAttr{Env: os.Environ(), Files: []uintptr{null.Fd(), null.Fd(), null.Fd()}}
	var status syscall.WaitStatus
	var used syscall.Rusage
	started := time.Now()
	must(syscall.Wait4(must(syscall.ForkExec(path, args, attributes)), &status, 0, &used))
	check(json.NewEncoder(os.Stdout).Encode(sample{
		Wall: time.Since(started), CPU: time.Duration(used.Utime.Nano() + used.Stime.Nano()),
		Peak: used.Maxrss << 10, Exit: status.ExitStatus(),
	}))
}

const (
	// A job is run again until it has taken this long in all, and has had three runs.
	patience = 3 * time.Second
	// One that takes longer than this is run once.
	longRun = 12 * time.Second
)

// race runs the jobs in turns, so that they meet the same noise. It returns
// the fastest run of each, with the highest peak of any.
func (b *bench) race(jobs ...job) []sample {
	syscall.Sync()
	best, spent := make([]sample, len(jobs)), make([]time.Duration, len(jobs))
	for round := range b.rounds {
		for i, j := range jobs {
			if spent[i] >= patience && round >= 3 || best[i].Wall >= longRun {
				continue
			}
			started := time.Now()
			s := j.measure()
			peak := max(s.Peak, best[i].Peak)
			if round == 0 || s.Wall < best[i].Wall {
				best[i] = s
			}
			best[i].Peak, spent[i] = peak, spent[i]+time.Since(started)
		}
	}
	return best
}
