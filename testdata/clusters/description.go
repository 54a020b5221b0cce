package clusters

import "fmt"

// Description is what Kafka's admin client sees of a cluster. Every list is sorted.
type Description struct {
	ClusterID     string
	MetadataEnd   int64                        // the high watermark of the metadata log
	Brokers       []Broker                     // the live ones
	Voters        []Voter                      // by id
	Features      map[string]int               // finalized levels above 0
	Topics        map[string]Topic             // by name, the internal ones included
	BrokerConfigs map[string]map[string]string // dynamic settings by broker id, and under "" those for all; a secret is ""
	ACLs          []ACL
	Quotas        map[string]map[string]float64 // by entity, such as "user=alice"
	ScramUsers    map[string][]Credential
}

// Broker is a broker and its plain listener.
type Broker struct {
	ID   int
	Host string
	Port int
}

// Voter is a member of the quorum. In a static quorum, DirectoryID is the zero id.
type Voter struct {
	ID          int
	DirectoryID string
}

// Topic is a topic with its overrides.
type Topic struct {
	ID         string
	Configs    map[string]string
	Partitions []Partition
}

// Partition is who holds a partition.
type Partition struct {
	Leader   int   // -1 if none
	Replicas []int // in Kafka's order
	ISR      []int
}

// ACL is one binding, in Kafka's names, such as "TOPIC", "LITERAL", "READ" and "ALLOW".
type ACL struct {
	Principal, Host, Operation, Permission  string
	ResourceType, ResourceName, PatternType string
}

// Credential is what an admin client may know of a SCRAM credential.
type Credential struct {
	Mechanism  string // such as "SCRAM-SHA-256"
	Iterations int
}

// Partitions returns every partition by its folder's name.
func (d Description) Partitions() map[string]Partition {
	partitions := map[string]Partition{}
	for name, topic := range d.Topics {
		for i, p := range topic.Partitions {
			partitions[fmt.Sprint(name, "-", i)] = p
		}
	}
	return partitions
}

// BrokerIDs returns the ids of the live brokers.
func (d Description) BrokerIDs() (ids []int) {
	for _, b := range d.Brokers {
		ids = append(ids, b.ID)
	}
	return ids
}
