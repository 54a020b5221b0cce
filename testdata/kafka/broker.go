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
	// Release defaults to V44.
	Release Release
	// Dir is the log directory, used in place. It is formatted if it does not exist.
	// A copy of another broker's directory will do, unless it has a dynamic quorum. Default: a fresh one.
	Dir string
	// MoreDirs are further log directories.
	MoreDirs []string
	// RemoteDir, if set, turns tiered storage on and holds the remote tier. It needs V44.
	RemoteDir string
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
	ID      int    // 1, 2, 3 and so on; from 101 for nodes that are only controllers
	Address string // for clients; it stays the same across restarts

	// These are those of Options; they may be changed between starts.
	Dir      string
	MoreDirs []string
	Settings []string

	tb                testing.TB
	quorum            *quorum
	controllerAddress string // empty unless it is a controller
	loginAddress      string // empty unless users log in
	remoteDir         string
	home              string
	user              int
	classPath         string
	jvm               []string
	client            *Client
	process           *exec.Cmd
	exited            chan struct{}
}

// Patience is how long to wait for what must come, even on a busy machine.
const Patience = 4 * time.Minute

// lastWords are searched for one by one: a regular expression is slow on a whole log, ten times a second.
var lastWords = []string{"Exiting Kafka due to fatal", "Encountered fatal fault", "Fatal error during", "Shutdown broker because"}

// Start starts a node that is both broker and controller, and fails the test if it does not come up.
func Start(tb testing.TB, options Options) *Broker {
	tb.Helper()
	b := newLoneBroker(tb, options, options.Release.sharedClasses(tb))
	b.Restart()
	return b
}

// TryStart is Start for a directory that a broker may refuse. Log then tells why.
func TryStart(tb testing.TB, options Options) (b *Broker, ok bool) {
	tb.Helper()
	b = newLoneBroker(tb, options, options.Release.sharedClasses(tb))
	return b, b.TryRestart()
}

// Join starts one more broker in b's cluster. Node 1 must be running.
func (b *Broker) Join(options Options) *Broker {
	b.tb.Helper()
	options.Release = b.quorum.release
	next := b.quorum.addBroker(b.tb, options, b.jvm)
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
	return b.awaitStart()
}

func (b *Broker) awaitStart() bool {
	b.tb.Helper()
	for deadline := time.Now().Add(Patience); time.Now().Before(deadline); {
		exited, log := b.exitsWithin(100*time.Millisecond), b.Log()
		if exited || slices.ContainsFunc(lastWords, func(words string) bool { return strings.Contains(log, words) }) {
			b.exitsWithin(2 * time.Second) // for the rest of its last words
			b.Kill()
			return false
		}
		if strings.Contains(log, "Kafka Server started") {
			return true
		}
	}
	log := b.Log()
	b.tb.Fatalf("broker %d neither started nor died in %v:\n%s\nIts log ends:\n%s", b.ID, Patience, b.Complaints(), log[max(0, len(log)-4000):])
	return false
}

// Stop shuts the broker down cleanly. Stop node 1 last: the others need it to leave.
func (b *Broker) Stop() { b.tb.Helper(); b.end(syscall.SIGTERM) }

// Kill is kill -9.
func (b *Broker) Kill() { b.tb.Helper(); b.end(syscall.SIGKILL) }

// Alive reports whether the process runs. Some damage kills a broker only after it has started.
func (b *Broker) Alive() bool { return b.process != nil && !b.exitsWithin(time.Millisecond) }

// Dirs returns Dir and MoreDirs.
func (b *Broker) Dirs() []string { return append([]string{b.Dir}, b.MoreDirs...) }

// Properties returns the path of the server.properties of the latest start.
func (b *Broker) Properties() string { return filepath.Join(b.home, "server.properties") }

// PID returns the process id of the latest start.
func (b *Broker) PID() int { return b.process.Process.Pid }

// Log returns all that the broker has logged since its latest start.
func (b *Broker) Log() string {
	b.tb.Helper()
	text, err := os.ReadFile(b.logPath())
	check(b.tb, err)
	return string(text)
}

var (
	complaint = regexp.MustCompile(`(?m)^(.*\b(WARN|ERROR)\b|\S*(Exception|Error)\b|Caused by).*$`)
	nodeDown  = regexp.MustCompile(`Node may not be available|Error in response for fetch request|Connection to .* failed`)
)

// Complaints returns the warnings, errors and exceptions in Log, but for the many about a node that is down.
func (b *Broker) Complaints() string {
	b.tb.Helper()
	lines := slices.DeleteFunc(complaint.FindAllString(b.Log(), -1), func(line string) bool { return nodeDown.MatchString(line) })
	return strings.Join(lines[:min(len(lines), 100)], "\n")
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
	cmd := b.command(slices.Concat(b.jvm, []string{log4jSettings, "kafka.Kafka", b.Properties()})...)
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
	if !b.exitsWithin(Patience) {
		b.tb.Fatalf("broker %d still runs %v after %v:\n%s", b.ID, Patience, signal, b.Complaints())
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
