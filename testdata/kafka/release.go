//go:build kafka

package kafka

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// Release is a release of Kafka that brokers can run. The zero value means V44. Clients and tools are always of V44.
type Release string

// The releases.
const (
	V44 Release = "4.4.0"
	V40 Release = "4.0.0"
	V39 Release = "3.9.1"
)

var downloaded sync.Map // the paths of the jars, by Release

// jars downloads the release if the machine does not have it.
func (r Release) jars(tb testing.TB) []string {
	tb.Helper()
	r = cmp.Or(r, V44)
	if paths, ok := downloaded.Load(r); ok {
		return paths.([]string)
	}
	cmd := exec.Command(Tool("kafka"), "classpath")
	cmd.Env = append(os.Environ(), "KAFKA_VERSION="+string(r))
	result := finish(tb, cmd)
	paths, _ := filepath.Glob(strings.TrimSpace(result.Stdout) + ".jar")
	if len(paths) == 0 {
		tb.Fatalf("no jars of Kafka %s:\n%s%s", r, result.Stdout, result.Stderr)
	}
	downloaded.Store(r, paths)
	return paths
}

func (r Release) classPath(tb testing.TB) string {
	tb.Helper()
	return strings.Join(r.jars(tb), ":")
}

// tieredStorageJar returns the jar in which Kafka's own tests keep a remote tier on the local disk.
func tieredStorageJar(tb testing.TB) string {
	tb.Helper()
	dir := V44.cached(tb, "tiered-storage", func(path string) {
		artifact := "-Dartifact=org.apache.kafka:kafka-storage:" + string(V44) + ":jar:test-fixtures"
		succeed(tb, exec.Command("mvn", "-q", "-B", "dependency:copy", artifact, "-DoutputDirectory="+path))
	})
	return filepath.Join(dir, "*")
}
