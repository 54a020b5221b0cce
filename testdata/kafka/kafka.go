//go:build kafka

// Package kafka runs real Kafka for tests: its tools, brokers and clusters on 127.0.0.1, and its Java client.
// It needs Linux, Java 17 and Maven. Partitions go by their folder's name, such as "orders-0".
//
//	broker := kafka.Start(t, kafka.Options{})
//	client := broker.Client()
//	client.CreateTopic(kafka.Topic{Name: "orders"})
//	client.Producer(kafka.ProducerOptions{}).Send("orders-0", kafka.Values("a", "b")...)
//	broker.Kill()
//	// Damage broker.Dir, then:
//	if broker.TryRestart() { read := client.Read(kafka.Fetch{Partition: "orders-0"})[0] }
package kafka

import (
	"bytes"
	"fmt"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
)

// Result is the outcome of a program that ran to its end.
type Result struct {
	Stdout, Stderr string
	Exit           int
}

// quickJVM trades top speed for a cheap start.
var quickJVM = []string{
	"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-Xms128m", "-Xmx768m", "-Dfile.encoding=UTF-8",
}

// Tool returns the path of a file in testdata/tools.
func Tool(name string) string {
	return filepath.Join(moduleRoot(), "testdata", "tools", name)
}

// moduleRoot asks Go, since -trimpath takes the sources' paths out of a test.
var moduleRoot = sync.OnceValue(func() string {
	goMod, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		panic(fmt.Errorf("finding the module: %w", err))
	}
	return filepath.Dir(string(goMod))
})

// ClassPath returns Kafka 4.4's class path. The first call on a machine downloads the jars.
func ClassPath(tb testing.TB) string {
	tb.Helper()
	return V44.classPath(tb)
}

// Run runs a class, or a single-file Java program, against Kafka's jars.
func Run(tb testing.TB, class string, args ...string) Result {
	tb.Helper()
	return finish(tb, java(ClassPath(tb), append([]string{logLevel("warn"), class}, args...)...))
}

// Dump runs Kafka's dump tool in the folder dir.
func Dump(tb testing.TB, dir string, args ...string) Result {
	tb.Helper()
	cmd := java(ClassPath(tb), append([]string{logLevel("warn"), "org.apache.kafka.tools.DumpLogSegments"}, args...)...)
	cmd.Dir = dir
	return finish(tb, cmd)
}

// Recover runs Kafka's recovery on every segment of a partition's folder, in place.
func Recover(tb testing.TB, partitionDir string, indexIntervalBytes int) Result {
	tb.Helper()
	return finish(tb, java(compiled(tb, "Recover.java"), logLevel("warn"), "Recover", partitionDir, fmt.Sprint(indexIntervalBytes)))
}

func logLevel(level string) string { return "-Dorg.slf4j.simpleLogger.defaultLogLevel=" + level }

func java(classPath string, args ...string) *exec.Cmd {
	cmd := exec.Command("java", quickJVM...)
	cmd.Args = append(append(cmd.Args, "-cp", classPath), args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} // a test that times out skips its cleanup
	return cmd
}

func finish(tb testing.TB, cmd *exec.Cmd) Result {
	tb.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		tb.Fatal(err)
	}
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

func succeed(tb testing.TB, cmd *exec.Cmd) {
	tb.Helper()
	if result := finish(tb, cmd); result.Exit != 0 {
		tb.Fatalf("%s exited %d:\n%s%s", cmd.Args[0], result.Exit, result.Stdout, result.Stderr)
	}
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
