//go:build kafka

// Package recovery has real clusters judge the commands under "kafsck cluster".
// The whole matrix runs only with KAFSCK_FULL=1. Tests run side by side, since a cluster mostly waits.
package recovery

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"kafsck/cmd"
	"kafsck/testdata/kafka"
)

// Under the name kafsck, the test binary is that program.
func TestMain(m *testing.M) {
	if os.Args[0] == "kafsck" {
		os.Exit(cmd.Main(os.Args))
	}
	m.Run()
}

var full = os.Getenv("KAFSCK_FULL") == "1"

func onlyInFull(t *testing.T) {
	t.Helper()
	if !full {
		t.Skip("needs KAFSCK_FULL=1")
	}
}

type result struct {
	t              *testing.T
	stdout, stderr string
	exit           int
}

// kafsck runs the words of a command, followed by further arguments.
func kafsck(t *testing.T, words string, args ...string) result {
	t.Helper()
	self, err := os.Executable()
	must(t, err)
	var stdout, stderr strings.Builder
	process := exec.Cmd{Path: self, Args: append(strings.Fields("kafsck "+words), args...), Stdout: &stdout, Stderr: &stderr}
	if err := process.Run(); process.ProcessState == nil {
		t.Fatal(err)
	}
	return result{t, stdout.String(), stderr.String(), process.ProcessState.ExitCode()}
}

func (r result) want(exit int, texts ...string) result {
	r.t.Helper()
	if r.exit != exit {
		r.t.Fatalf("exit %d, want %d\n%s%s", r.exit, exit, r.stdout, r.stderr)
	}
	for _, text := range texts {
		if !strings.Contains(r.stdout+r.stderr, text) {
			r.t.Fatalf("%q is not in the output\n%s%s", text, r.stdout, r.stderr)
		}
	}
	return r
}

// explainFailure shows what the nodes complained of, if the test fails.
func explainFailure(t *testing.T, cluster *kafka.Cluster) {
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(cluster.Complaints())
		}
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// stillServed counts the records of before that are served now, each with its offset and value.
func stillServed(before, now []kafka.Record) (count int) {
	values := map[int64]string{}
	for _, record := range now {
		values[record.Offset] = string(record.Value)
	}
	for _, record := range before {
		if values[record.Offset] == string(record.Value) {
			count++
		}
	}
	return count
}
