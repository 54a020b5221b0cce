//go:build kafka

package kafka

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"kafsck/testdata/corpus"
)

// ClusterOptions say what cluster to build. The zero value is three combined nodes of V44 with a static quorum.
type ClusterOptions struct {
	Release   Release
	Brokers   int      // default 3, with ids from 1
	Voters    int      // default 3; the first brokers, unless Separate
	Separate  bool     // the voters are nodes of their own, with ids from 101
	Dynamic   bool     // the voters are in the metadata log, not in server.properties
	TwoDisks  bool     // each broker has a second log directory
	Logins    bool     // ACLs are enforced, and SCRAM users can log in
	RemoteDir string   // as in Options
	Settings  []string // for every node
}

// Cluster is several nodes, running or not. Methods that take ids mean all nodes if they get none.
type Cluster struct {
	Nodes []*Broker // in order of id

	tb     testing.TB
	client *Client
}

const firstControllerID = 101

// clusterDefaults hold on a busy machine, where a lone broker's would cause elections and fence brokers.
var clusterDefaults = []string{
	"broker.heartbeat.interval.ms=250", "broker.session.timeout.ms=5000", "initial.broker.registration.timeout.ms=600000",
	"controller.quorum.election.timeout.ms=1000", "controller.quorum.fetch.timeout.ms=3000", "controller.quorum.append.linger.ms=0",
	"replica.fetch.backoff.ms=100", "replica.fetch.wait.max.ms=200", "auto.leader.rebalance.enable=false",
	"offsets.commit.timeout.ms=30000", "log.index.size.max.bytes=65536",
}

// NewCluster prepares a cluster. A node is formatted at its first start.
func NewCluster(tb testing.TB, options ClusterOptions) *Cluster {
	tb.Helper()
	brokers, voters := cmp.Or(options.Brokers, 3), cmp.Or(options.Voters, 3)
	q := &quorum{release: options.Release, clusterID: randomID(), dynamic: options.Dynamic}
	c, jvm := &Cluster{tb: tb}, options.Release.sharedClasses(tb)
	settings := slices.Concat(clusterDefaults, replicationSettings(min(brokers, 3)))
	if options.Logins {
		settings = append(settings, loginSettings...)
	}
	settings = slices.Concat(settings, options.Settings)
	for range brokers {
		b := q.addBroker(tb, Options{Settings: slices.Clone(settings), RemoteDir: options.RemoteDir}, jvm)
		if options.TwoDisks {
			b.MoreDirs = []string{b.Dir + "2"}
		}
		if options.Logins {
			b.loginAddress = freeAddress(tb)
		}
		c.Nodes = append(c.Nodes, b)
	}
	for i := range voters {
		if !options.Separate {
			q.addVoter(c.Nodes[i])
			continue
		}
		controller := newNode(tb, Options{Settings: slices.Clone(settings)}, q, jvm)
		controller.ID = firstControllerID + i
		q.addVoter(controller)
		c.Nodes = append(c.Nodes, controller)
	}
	return c
}

func replicationSettings(replicas int) []string {
	inSync := min(replicas, 2)
	return []string{
		fmt.Sprint("offsets.topic.replication.factor=", replicas), fmt.Sprint("min.insync.replicas=", inSync),
		fmt.Sprint("transaction.state.log.replication.factor=", replicas), fmt.Sprint("transaction.state.log.min.isr=", inSync),
		fmt.Sprint("rlmm.config.remote.log.metadata.topic.replication.factor=", replicas),
	}
}

// Node returns the node with that id.
func (c *Cluster) Node(id int) *Broker {
	c.tb.Helper()
	i := slices.IndexFunc(c.Nodes, func(b *Broker) bool { return b.ID == id })
	if i < 0 {
		c.tb.Fatalf("the cluster has no node %d", id)
	}
	return c.Nodes[i]
}

func (c *Cluster) chosen(ids []int) (nodes []*Broker) {
	c.tb.Helper()
	if len(ids) == 0 {
		return c.Nodes
	}
	for _, id := range ids {
		nodes = append(nodes, c.Node(id))
	}
	return nodes
}

// Dirs returns the log directories of nodes.
func (c *Cluster) Dirs(ids ...int) (dirs []string) {
	c.tb.Helper()
	for _, b := range c.chosen(ids) {
		dirs = append(dirs, b.Dirs()...)
	}
	return dirs
}

// Launch starts those of the nodes that do not run, and does not wait for them.
func (c *Cluster) Launch(ids ...int) {
	c.tb.Helper()
	stopped := slices.DeleteFunc(slices.Clone(c.chosen(ids)), (*Broker).Alive)
	for _, b := range stopped {
		b.configure()
	}
	for _, b := range stopped {
		b.launch()
	}
}

// Start is Launch, and waits until the nodes are up. That takes a majority of the voters,
// so a chosen order is Start(1, 2) and then Start(3). Separate controllers go first:
// a broker of 4.4 that was launched with a new dynamic quorum has been seen to wait for ever.
func (c *Cluster) Start(ids ...int) {
	c.tb.Helper()
	var controllers []int
	for _, b := range c.chosen(ids) {
		if b.ID >= firstControllerID {
			controllers = append(controllers, b.ID)
		}
	}
	if len(controllers) > 0 {
		c.startTogether(controllers)
	}
	c.startTogether(ids)
}

func (c *Cluster) startTogether(ids []int) {
	c.tb.Helper()
	c.Launch(ids...)
	for _, b := range c.chosen(ids) {
		if !b.awaitStart() {
			c.tb.Fatalf("node %d did not start:\n%s", b.ID, b.Complaints())
		}
	}
}

// Kill is kill -9 for all the nodes at once: none sees another go.
func (c *Cluster) Kill(ids ...int) {
	c.tb.Helper()
	for _, b := range c.chosen(ids) {
		if b.Alive() {
			_ = b.process.Process.Signal(syscall.SIGSTOP) // fails only if it has just exited
		}
	}
	for _, b := range c.chosen(ids) {
		b.Kill()
	}
}

// Stop shuts the nodes down cleanly, one after the other. The last combined node has no quorum
// to ask for leave, and would wait five minutes for it, unless controlled.shutdown.enable is false.
func (c *Cluster) Stop(ids ...int) {
	c.tb.Helper()
	for _, b := range c.chosen(ids) {
		b.Stop()
	}
}

// Client returns the client that finds the cluster through any of its brokers.
func (c *Cluster) Client() *Client {
	if c.client == nil {
		var addresses []string
		for _, b := range c.Nodes {
			if b.Address != "" {
				addresses = append(addresses, b.Address)
			}
		}
		c.client = newClient(c.tb, strings.Join(addresses, ","))
	}
	return c.client
}

// Complaints returns those of every node that was started.
func (c *Cluster) Complaints() (text string) {
	c.tb.Helper()
	for _, b := range c.Nodes {
		if b.process != nil {
			text += fmt.Sprintf("-- node %d\n%s\n", b.ID, b.Complaints())
		}
	}
	return text
}

// Save copies the disks and settings of a cluster that does not run. restore kills every node and puts them back,
// so that one prepared cluster serves many cases.
func (c *Cluster) Save() (restore func()) {
	c.tb.Helper()
	store, dirs, settings := c.tb.TempDir(), c.Dirs(), map[*Broker][]string{}
	for i, dir := range dirs {
		corpus.CopyDirTo(c.tb, dir, filepath.Join(store, fmt.Sprint(i)))
	}
	for _, b := range c.Nodes {
		settings[b] = slices.Clone(b.Settings)
	}
	return func() {
		c.tb.Helper()
		c.Kill()
		c.Client().disconnect() // it remembers epochs that the saved cluster has not reached
		for i, dir := range dirs {
			check(c.tb, os.RemoveAll(dir))
			corpus.CopyDirTo(c.tb, filepath.Join(store, fmt.Sprint(i)), dir)
		}
		for _, b := range c.Nodes {
			b.Settings = slices.Clone(settings[b])
		}
	}
}

// Replace gives a dead node empty disks, and makes it a broker that is no controller.
func (c *Cluster) Replace(id int) {
	c.tb.Helper()
	c.Node(id).wipe()
	c.Node(id).controllerAddress = ""
}

// Reformat gives a dead node newly formatted disks, with new directory ids. It keeps its roles.
func (c *Cluster) Reformat(id int) {
	c.tb.Helper()
	b := c.Node(id)
	for i := range b.quorum.voters {
		if b.quorum.voters[i].id == id {
			b.quorum.voters[i].directoryID = randomID()
		}
	}
	b.wipe()
	b.configure()
}

func (b *Broker) wipe() {
	b.tb.Helper()
	for _, dir := range b.Dirs() {
		check(b.tb, os.RemoveAll(dir))
	}
}
