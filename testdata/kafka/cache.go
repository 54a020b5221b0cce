//go:build kafka

package kafka

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
)

// cached returns the path of name beside the jars. If it is absent, one process builds it while the others wait.
func (r Release) cached(tb testing.TB, name string, build func(path string)) string {
	tb.Helper()
	path := filepath.Join(filepath.Dir(r.jars(tb)[0]), "..", name)
	lock, err := os.Create(path + ".lock")
	check(tb, err)
	defer func() { check(tb, lock.Close()) }()
	check(tb, syscall.Flock(int(lock.Fd()), syscall.LOCK_EX))
	if _, err := os.Stat(path); err != nil {
		check(tb, os.RemoveAll(path+".new"))
		build(path + ".new")
		check(tb, os.Rename(path+".new", path))
	}
	return path
}

// compiled returns a class path with Kafka and the named sources of testdata/tools.
func compiled(tb testing.TB, sources ...string) string {
	tb.Helper()
	var content []byte
	for i, name := range sources {
		sources[i] = Tool(name)
		text, err := os.ReadFile(sources[i])
		check(tb, err)
		content = append(content, text...)
	}
	classes := V44.cached(tb, fmt.Sprintf("classes-%.8x", sha256.Sum256(content)), func(path string) {
		flags := []string{"-J-XX:TieredStopAtLevel=1", "-proc:none", "-nowarn", "-encoding", "UTF-8", "-cp", ClassPath(tb), "-d", path}
		succeed(tb, exec.Command("javac", append(flags, sources...)...))
	})
	return ClassPath(tb) + ":" + classes
}

// sharedClasses returns the JVM's flags for an archive of the classes that a busy broker loads.
// A JVM that the archive does not fit ignores it.
func (r Release) sharedClasses(tb testing.TB) []string {
	tb.Helper()
	archive := r.cached(tb, "broker.jsa", func(path string) {
		b := newLoneBroker(tb, Options{Release: r}, []string{"-XX:ArchiveClassesAtExit=" + path})
		b.configure()
		check(tb, os.RemoveAll(path)) // formatting wrote an archive too
		b.Restart()
		client := b.Client()
		client.CreateTopic(Topic{Name: "warm"})
		producer := client.Producer(ProducerOptions{TransactionalID: "warm"})
		producer.Begin()
		producer.Send("warm-0", Values("up")...)
		producer.Commit()
		client.Read(Fetch{Partition: "warm-0", Committed: true})
		client.disconnect()
		b.Stop()
	})
	return []string{"-XX:SharedArchiveFile=" + archive, "-Xshare:auto"}
}
