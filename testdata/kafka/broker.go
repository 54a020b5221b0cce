//go:build kafka

package kafka

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// Options say how to run a broker.
type Options struct {
	// Dir is the log directory, used in place. It is formatted if it does not exist.
	// A copy of another broker's directory will do, unless it has a dynamic quorum. Default: a fresh one.
	Dir string
	// Home is the folder for the settings, the broker's own log and the default Dir. Default: a fresh one.
	Home string
	// Settings are "key=value" lines that override the defaults.
	Settings []string
	// User, if not 0, is the user and group id to run as. A Dir of the caller's must
	// belong to that user and lie within reach: see Chown and OpenTempDir.
	User int
}

// Broker is a Kafka node, running or not. It is killed when the test ends.
type Broker struct {
	ID      int    // 1 for the node that is also the controller, then 2, 3 and so on
	Address string // for clients; it stays the same across restarts
	Dir     string // the log directory; may be changed between starts

	// Settings are those of Options; they may be changed between starts.
	Settings []string

	tb         testing.TB
	home       string
	user       int
	classPath  string
	jvm        []string
	controller string // address
	nodes      *int   // how many the cluster has
	client     *Client
	process    *exec.Cmd
	exited     chan struct{}
}

const patience = 2 * time.Minute

var (
	started = regexp.MustCompile(`Kafka Server started`)
	dying   = regexp.MustCompile(`Exiting Kafka due to fatal|Encountered fatal fault|Fatal error during|Shutdown broker because`)
)

// Start starts a node that is both broker and controller, and fails the test if it does not come up.
func Start(tb testing.TB, options Options) *Broker {
	tb.Helper()
	b := newBroker(tb, options, nil, sharedClasses(tb))
	b.Restart()
	return b
}

// TryStart is Start for a directory that a broker may refuse. Log then tells why.
func TryStart(tb testing.TB, options Options) (b *Broker, ok bool) {
	tb.Helper()
	b = newBroker(tb, options, nil, sharedClasses(tb))
	return b, b.TryRestart()
}

// Join starts one more broker in b's cluster. Node 1 must be running.
func (b *Broker) Join(options Options) *Broker {
	b.tb.Helper()
	next := newBroker(b.tb, options, b, b.jvm)
	next.Restart()
	return next
}

// Restart is TryRestart, but fails the test if the broker does not come up.
func (b *Broker) Restart() {
	b.tb.Helper()
	if !b.TryRestart() {
		b.tb.Fatalf("broker %d did not start:\n%s", b.ID, b.Complaints())
	}
}

// TryRestart stops the broker if it runs, starts it, and reports whether it came up.
func (b *Broker) TryRestart() bool {
	b.tb.Helper()
	b.Stop()
	b.configure()
	b.launch()
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		exited, log := b.exitsWithin(50*time.Millisecond), b.Log()
		if exited || dying.MatchString(log) {
			b.exitsWithin(2 * time.Second) // for the rest of its last words
			b.Kill()
			return false
		}
		if started.MatchString(log) {
			return true
		}
	}
	b.tb.Fatalf("broker %d neither started nor died in %v:\n%s", b.ID, patience, b.Complaints())
	return false
}

// Stop shuts the broker down cleanly. Stop node 1 last: the others need it to leave.
func (b *Broker) Stop() { b.tb.Helper(); b.end(syscall.SIGTERM) }

// Kill is kill -9.
func (b *Broker) Kill() { b.tb.Helper(); b.end(syscall.SIGKILL) }

// Alive reports whether the process runs. Some damage kills a broker only after it has started.
func (b *Broker) Alive() bool { return b.process != nil && !b.exitsWithin(time.Millisecond) }

// PID returns the process id of the latest start.
func (b *Broker) PID() int { return b.process.Process.Pid }

// Log returns all that the broker has logged since its latest start.
func (b *Broker) Log() string {
	b.tb.Helper()
	text, err := os.ReadFile(b.logPath())
	check(b.tb, err)
	return string(text)
}

var complaint = regexp.MustCompile(`(?m)^(.*\b(WARN|ERROR)\b|\S*(Exception|Error)\b|Caused by).*$`)

// Complaints returns the warnings, errors and exceptions in Log.
func (b *Broker) Complaints() string {
	b.tb.Helper()
	return strings.Join(complaint.FindAllString(b.Log(), 100), "\n")
}

func (b *Broker) logPath() string { return filepath.Join(b.home, "broker.log") }

// command prepares a JVM of the broker's user.
func (b *Broker) command(args ...string) *exec.Cmd {
	cmd := java(b.classPath, args...)
	cmd.Dir = b.home
	if b.user != 0 {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: uint32(b.user), Gid: uint32(b.user)}
	}
	return cmd
}

func (b *Broker) launch() {
	b.tb.Helper()
	log, err := os.Create(b.logPath())
	check(b.tb, err)
	cmd := b.command(slices.Concat(b.jvm, []string{"kafka.Kafka", b.configPath()})...)
	cmd.Stdout, cmd.Stderr = log, log
	check(b.tb, cmd.Start())
	exited := make(chan struct{})
	b.process, b.exited = cmd, exited
	go func() {
		_ = cmd.Wait() // the log says more than the exit code
		close(exited)
	}()
	check(b.tb, log.Close())
}

func (b *Broker) end(signal syscall.Signal) {
	b.tb.Helper()
	if !b.Alive() {
		return
	}
	_ = b.process.Process.Signal(signal) // fails only if it has just exited
	if !b.exitsWithin(patience) {
		b.tb.Fatalf("broker %d still runs %v after %v:\n%s", b.ID, patience, signal, b.Complaints())
	}
}

func (b *Broker) exitsWithin(wait time.Duration) bool {
	select {
	case <-b.exited:
		return true
	case <-time.After(wait):
		return false
	}
}
