package cmd

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"kafsck/format/kraft"
	"kafsck/testdata/clusters"
	"kafsck/testdata/corpus"
)

// metadataObject has the fields of every type that metadata prints.
type metadataObject struct {
	Topic, TopicID, Name, DirectoryID, ClusterID, Key, Mechanism string
	NodeID, Level, Leader, Partitions, Iterations                int
	EndOffset                                                    int64
	Fenced                                                       bool
	Replicas, ISR                                                []int
	Listeners                                                    []string
	Configs, Entity                                              map[string]string
	Value                                                        any

	Principal, Host, Operation, PermissionType, ResourceType, ResourceName, PatternType string
}

// describe puts metadata's JSON into the form of an admin client's answers.
func describe(t *testing.T, r result) clusters.Description {
	t.Helper()
	all := func(kind string) []metadataObject { return objects[metadataObject](t, r, kind) }
	d := clusters.Description{
		ClusterID: all("summary")[0].ClusterID, MetadataEnd: all("summary")[0].EndOffset, Features: map[string]int{}, Topics: map[string]clusters.Topic{},
		BrokerConfigs: map[string]map[string]string{}, Quotas: map[string]map[string]float64{}, ScramUsers: map[string][]clusters.Credential{},
	}
	for _, o := range all("topic") {
		d.Topics[o.Topic] = clusters.Topic{ID: o.TopicID, Configs: o.Configs, Partitions: make([]clusters.Partition, o.Partitions)}
	}
	for _, o := range objects[struct {
		metadataObject
		Partition int
	}](t, r, "partitionState") {
		d.Topics[o.Topic].Partitions[o.Partition] = clusters.Partition{Leader: o.Leader, Replicas: o.Replicas, ISR: slices.Sorted(slices.Values(o.ISR))}
	}
	for _, o := range slices.DeleteFunc(all("broker"), func(o metadataObject) bool { return o.Fenced }) {
		b := clusters.Broker{ID: o.NodeID, Host: "127.0.0.1"}
		for _, listener := range o.Listeners {
			_, _ = fmt.Sscanf(listener, "PLAINTEXT://127.0.0.1:%d", &b.Port) // only one listener fits
		}
		d.Brokers = append(d.Brokers, b)
	}
	for _, o := range all("voter") {
		if o.DirectoryID == "" {
			o.DirectoryID = kraft.UUID{}.String()
		}
		d.Voters = append(d.Voters, clusters.Voter{ID: o.NodeID, DirectoryID: o.DirectoryID})
	}
	for _, o := range all("feature") {
		d.Features[o.Name] = o.Level
	}
	for _, o := range all("config") {
		if value, _ := o.Value.(string); o.ResourceType == "BROKER" {
			setNested(d.BrokerConfigs, o.ResourceName, o.Name, value)
		}
	}
	for _, o := range all("acl") {
		d.ACLs = append(d.ACLs, clusters.ACL{
			Principal: o.Principal, Host: o.Host, Operation: o.Operation, Permission: o.PermissionType,
			ResourceType: o.ResourceType, ResourceName: o.ResourceName, PatternType: o.PatternType,
		})
	}
	for _, o := range all("quota") {
		setNested(d.Quotas, "user="+o.Entity["user"], o.Key, o.Value.(float64))
	}
	for _, o := range all("scramUser") {
		d.ScramUsers[o.Name] = append(d.ScramUsers[o.Name], clusters.Credential{Mechanism: o.Mechanism, Iterations: o.Iterations})
	}
	return d
}

func setNested[V any](all map[string]map[string]V, outer, inner string, value V) {
	if all[outer] == nil {
		all[outer] = map[string]V{}
	}
	all[outer][inner] = value
}

func TestMetadataEqualsWhatAnAdminClientSaw(t *testing.T) {
	skipIfShort(t)
	for _, name := range clusters.Names() {
		t.Run(name, func(t *testing.T) {
			set := clusters.Unpack(t, name)
			if name == "3.9-separate-stopped" {
				// A 3.9 broker that replays a user's deletion in one go with the first users forgets them all, and such a one was asked.
				set.Seen.ScramUsers = clusters.Unpack(t, "3.9-dynamic-killed").Seen.ScramUsers
			}
			before := corpus.Fingerprint(t, set.Root)
			for _, node := range set.Nodes {
				args := []string{"metadata", "--format", "json", "--config", node.Properties}
				if !set.Killed { // stopping moved the leaders
					args = append(args, "--at-offset", fmt.Sprint(set.Seen.MetadataEnd-1))
				}
				diff := cmp.Diff(set.Seen, describe(t, kafsck(t, args...).want(t, exitOK)), cmpopts.EquateEmpty(),
					cmpopts.IgnoreFields(clusters.Description{}, "MetadataEnd"),
					cmpopts.IgnoreMapEntries(func(_ string, settings map[string]string) bool { return len(settings) == 0 }),
					cmpopts.SortSlices(func(a, b clusters.ACL) bool { return fmt.Sprint(a) < fmt.Sprint(b) }))
				if diff != "" {
					t.Errorf("node %d:\n%s", node.ID, diff)
				}
			}
			before.AssertSame(t, set.Root)
		})
	}
}

func TestMetadataSelects(t *testing.T) {
	dir := clusters.Unpack(t, "4.4-static-killed").Node(1).Dirs[0]
	kafsck(t, "metadata", dir).want(t, exitOK, "1, 2, 3 (a static quorum)", "metadata.version=33", "may be behind")
	orders := kafsck(t, "metadata", dir, "--topic", " orders").want(t, exitOK, "orders-5", "max.message.bytes", "User:alice", "ALLOW")
	if strings.Contains(orders.stdout, "payments") || strings.Contains(orders.stdout, "User:bob") {
		t.Errorf("another topic, or a revoked ACL:\n%s", orders.stdout)
	}
	kafsck(t, "metadata", dir, "--topic", "doomed").want(t, exitOK, "has no topic doomed")
	kafsck(t, "metadata", dir, "--kind", "Tokens, quotas").want(t, exitOK, "No tokens.", "user=alice")
	kafsck(t, "metadata", dir, "--kind", "acl5").want(t, exitFailed, "--kind")
	kafsck(t, "metadata", dir, "--at-offset", "1,000,000").want(t, exitDamage, "out of range")
}

func TestMetadataAtAnEarlierOffset(t *testing.T) {
	dir := corpus.LogDir(t, "4.4-clean", "__cluster_metadata-0")
	early := objects[metadataObject](t, kafsck(t, "metadata", dir, "--format=json", "--at-offset=3").want(t, exitOK), "summary")[0]
	if early.EndOffset != 4 || early.Partitions != 0 {
		t.Errorf("%+v", early)
	}
	if err := os.Remove(filepath.Join(dir, "__cluster_metadata-0", "00000000000000000000.log")); err != nil {
		t.Fatal(err)
	}
	kafsck(t, "metadata", dir, "--at-offset=3").want(t, exitDamage, "before what its files still hold")
	if err := os.Remove(filepath.Join(dir, "__cluster_metadata-0", "00000000000000000166.log")); err != nil {
		t.Fatal(err)
	}
	kafsck(t, "metadata", dir).want(t, exitDamage, "cannot be read from offset 203", "As of metadata offset 202")
	kafsck(t, "metadata", corpus.LogDir(t, "2.8-clean", "__consumer_offsets-0")).want(t, exitFailed, "under ZooKeeper there is none")
}

func TestMetadataHidesSecrets(t *testing.T) {
	image, folder := kraft.NewImage(), filepath.Join(t.TempDir(), "__cluster_metadata-0")
	image.Credentials["a"] = kraft.Credential{Name: "a", Mechanism: 1, Salt: []byte("\xb1\xe7\x2b"), StoredKey: []byte("\xb1\xe7\x2b")} // "secr" in base64
	secrets := []string{"listener.name.x.ssl.keystore.password", "listener.name.x.plain.sasl.jaas.config", "ssl.keystore.key", "rsm.config.login"}
	for _, name := range secrets {
		image.SetConfig(kraft.Resource{Type: kraft.BrokerResource, Name: "1"}, name, "secr")
	}
	image.SetConfig(kraft.Resource{Type: kraft.BrokerResource}, "log.retention.ms", "4711")
	var snapshot strings.Builder
	if image.WriteSnapshot(&snapshot, 1, 0) != nil || os.Mkdir(folder, 0o700) != nil ||
		os.WriteFile(filepath.Join(folder, "00000000000000000009-0000000001.checkpoint"), []byte(snapshot.String()), 0o600) != nil {
		t.Fatal("the snapshot was not written")
	}
	for _, format := range []string{"text", "json"} {
		hidden := kafsck(t, "metadata", folder, "--kind=all", "--format", format).want(t, exitOK, "4711").stdout
		shown := kafsck(t, "metadata", folder, "--kind=all", "--format", format, "--show-secrets").want(t, exitOK).stdout
		if strings.Contains(hidden, "secr") || strings.Count(shown, "secr") != len(secrets)+2 {
			t.Errorf("hidden:\n%s\nshown:\n%s", hidden, shown)
		}
	}
}
