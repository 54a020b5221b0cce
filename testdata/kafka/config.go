//go:build kafka

package kafka

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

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

// loginSettings leave the plain listener open to all, and check the users of the other.
var loginSettings = []string{
	"authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer", "super.users=User:ANONYMOUS",
	"sasl.enabled.mechanisms=SCRAM-SHA-256", "listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SASL_PLAINTEXT:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT",
	"listener.name.sasl_plaintext.scram-sha-256.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;",
}

var tieredSettings = []string{
	"remote.log.storage.system.enable=true",
	"remote.log.storage.manager.class.name=org.apache.kafka.server.log.remote.storage.LocalTieredStorage",
	"remote.log.metadata.manager.listener.name=PLAINTEXT", "remote.log.manager.task.interval.ms=200",
	"rlmm.config.remote.log.metadata.topic.replication.factor=1", "rlmm.config.remote.log.metadata.topic.min.isr=1",
	"rlmm.config.remote.log.metadata.topic.num.partitions=1",
}

// Kafka 3.9 logs through log4j, which reads this file in the broker's home.
const (
	log4jSettings = "-Dlog4j.configuration=file:log4j.properties"
	log4jText     = `log4j.rootLogger=INFO,out
log4j.appender.out=org.apache.log4j.ConsoleAppender
log4j.appender.out.layout=org.apache.log4j.PatternLayout
log4j.appender.out.layout.ConversionPattern=[%t] %p %c - %m%n
`
)

// newNode returns a node that has neither an id nor a role yet.
func newNode(tb testing.TB, options Options, q *quorum, jvm []string) *Broker {
	tb.Helper()
	b := &Broker{
		MoreDirs: options.MoreDirs, Settings: options.Settings, remoteDir: options.RemoteDir,
		tb: tb, quorum: q, home: options.Home, user: options.User, classPath: q.release.classPath(tb), jvm: jvm,
	}
	if b.home == "" {
		b.home = OpenTempDir(tb)
	}
	check(tb, os.MkdirAll(b.home, 0o755))
	if b.user != 0 {
		check(tb, os.Chown(b.home, b.user, b.user))
		b.classPath = openClassPath(tb, q.release)
	}
	if b.remoteDir != "" {
		b.classPath += ":" + tieredStorageJar(tb)
	}
	b.Dir = cmp.Or(options.Dir, filepath.Join(b.home, "data"))
	tb.Cleanup(b.Kill)
	return b
}

// configure writes the settings, and formats the log directories if Dir does not exist.
func (b *Broker) configure() {
	b.tb.Helper()
	if strings.Contains(b.Dir, ",") {
		b.tb.Fatalf("log.dirs would split %s at its comma: rename the test", b.Dir)
	}
	state, _ := os.ReadFile(filepath.Join(b.Dir, "__cluster_metadata-0", "quorum-state"))
	if !b.quorum.dynamic && strings.Contains(string(state), "votedDirectoryId") {
		b.tb.Fatalf("%s has a dynamic quorum: a broker would dial the address recorded there", b.Dir)
	}
	check(b.tb, os.WriteFile(b.Properties(), propertiesText(slices.Concat(b.identity(), defaults, b.Settings)), 0o644))
	check(b.tb, os.WriteFile(filepath.Join(b.home, "log4j.properties"), []byte(log4jText), 0o644))
	if _, err := os.Stat(b.Dir); err != nil {
		format := []string{"kafka.tools.StorageTool", "format", "--ignore-formatted", "-t", b.quorum.clusterID, "-c", b.Properties()}
		succeed(b.tb, b.command(slices.Concat(b.jvm, format, b.quorum.formatFlags(b))...))
	}
}

// identity returns the settings that follow from the node's roles and addresses.
func (b *Broker) identity() []string {
	settings := []string{
		fmt.Sprint("node.id=", b.ID), "log.dirs=" + strings.Join(b.Dirs(), ","),
		"controller.listener.names=CONTROLLER", b.quorum.setting(),
	}
	var roles, listeners []string
	if b.Address != "" {
		roles, listeners = []string{"broker"}, []string{"PLAINTEXT://" + b.Address}
		if b.loginAddress != "" {
			listeners = append(listeners, "SASL_PLAINTEXT://"+b.loginAddress)
		}
		settings = append(settings, "advertised.listeners="+strings.Join(listeners, ","))
	}
	if b.controllerAddress != "" {
		roles, listeners = append(roles, "controller"), append(listeners, "CONTROLLER://"+b.controllerAddress)
	}
	if b.remoteDir != "" {
		settings = slices.Concat(settings, tieredSettings, []string{"rsm.config.dir=" + b.remoteDir})
	}
	return append(settings, "process.roles="+strings.Join(roles, ","), "listeners="+strings.Join(listeners, ","))
}

// propertiesText keeps the last value of each key.
func propertiesText(settings []string) (text []byte) {
	values := config(settings)
	for _, key := range slices.Sorted(maps.Keys(values)) {
		text = fmt.Appendf(text, "%s=%s\n", key, values[key])
	}
	return text
}
