//go:build kafka

package kafka

import (
	"cmp"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
)

const clusterID = "c2FtcGxlLWNsdXN0ZXItMQ"

var defaults = []string{
	"auto.create.topics.enable=false", "log.retention.hours=-1", "group.initial.rebalance.delay.ms=0",
	"offsets.topic.replication.factor=1", "offsets.topic.num.partitions=1",
	"transaction.state.log.replication.factor=1", "transaction.state.log.min.isr=1", "transaction.state.log.num.partitions=1",
	"share.coordinator.state.topic.replication.factor=1", "share.coordinator.state.topic.min.isr=1",
	"log.cleaner.dedupe.buffer.size=8388608", "num.network.threads=1", "num.io.threads=2", "background.threads=2",
	// A killed broker cannot register again until its old session has run out.
	"broker.heartbeat.interval.ms=100", "broker.session.timeout.ms=2000",
	"controller.quorum.election.timeout.ms=200",
}

func newBroker(tb testing.TB, options Options, peer *Broker, jvm []string) *Broker {
	tb.Helper()
	b := &Broker{
		Address: freeAddress(tb), Settings: options.Settings,
		tb: tb, home: options.Home, user: options.User, classPath: ClassPath(tb), jvm: jvm,
	}
	if peer != nil {
		b.controller, b.nodes = peer.controller, peer.nodes
	} else {
		b.controller, b.nodes = freeAddress(tb), new(int)
	}
	*b.nodes++
	b.ID = *b.nodes
	if b.home == "" {
		b.home = OpenTempDir(tb)
	}
	check(tb, os.MkdirAll(b.home, 0o755))
	if b.user != 0 {
		check(tb, os.Chown(b.home, b.user, b.user))
		b.classPath = openClassPath(tb)
	}
	b.Dir = cmp.Or(options.Dir, filepath.Join(b.home, "data"))
	tb.Cleanup(b.Kill)
	return b
}

func (b *Broker) configPath() string { return filepath.Join(b.home, "server.properties") }

// configure writes the settings, and formats the log directory if there is none.
func (b *Broker) configure() {
	b.tb.Helper()
	if quorum, _ := os.ReadFile(filepath.Join(b.Dir, "__cluster_metadata-0", "quorum-state")); strings.Contains(string(quorum), "votedDirectoryId") {
		b.tb.Fatalf("%s has a dynamic quorum: a broker would dial the address recorded there", b.Dir)
	}
	roles, listeners := "broker", "PLAINTEXT://"+b.Address
	if b.ID == 1 {
		roles, listeners = "broker,controller", listeners+",CONTROLLER://"+b.controller
	}
	own := []string{
		fmt.Sprint("node.id=", b.ID), "process.roles=" + roles, "log.dirs=" + b.Dir,
		"listeners=" + listeners, "advertised.listeners=PLAINTEXT://" + b.Address,
		"controller.listener.names=CONTROLLER", "controller.quorum.voters=1@" + b.controller,
	}
	check(b.tb, os.WriteFile(b.configPath(), []byte(strings.Join(slices.Concat(own, defaults, b.Settings), "\n")), 0o644))
	if _, err := os.Stat(b.Dir); err != nil {
		format := []string{"kafka.tools.StorageTool", "format", "-t", clusterID, "-c", b.configPath()}
		succeed(b.tb, b.command(slices.Concat(b.jvm, format)...))
	}
}

// Ports lie below the kernel's ephemeral range, so that no connection takes one during a restart.
// A random first one keeps test processes apart.
const lowestPort, portCount = 21000, 11000

var (
	firstPort  = rand.Int64N(portCount)
	portsTried atomic.Int64
)

func freeAddress(tb testing.TB) string {
	tb.Helper()
	for range 100 {
		address := fmt.Sprint("127.0.0.1:", lowestPort+(firstPort+portsTried.Add(1))%portCount)
		if listener, err := net.Listen("tcp", address); err == nil {
			check(tb, listener.Close())
			return address
		}
	}
	tb.Fatal("no free port on 127.0.0.1")
	return ""
}

// OpenTempDir is tb.TempDir, but other users can enter it.
func OpenTempDir(tb testing.TB) string {
	tb.Helper()
	dir := tb.TempDir()
	check(tb, os.Chmod(filepath.Dir(dir), 0o755))
	return dir
}

// Chown gives a tree to the user and group with that id.
func Chown(tb testing.TB, dir string, user int) {
	tb.Helper()
	check(tb, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		return cmp.Or(err, os.Lchown(path, user, user))
	}))
}

// openClassPath copies the jars to where other users can read them.
func openClassPath(tb testing.TB) string {
	tb.Helper()
	dir := OpenTempDir(tb)
	check(tb, os.CopyFS(dir, os.DirFS(filepath.Dir(jars(tb)[0]))))
	return filepath.Join(dir, "*")
}
