// Package cluster judges a whole stopped cluster from its disks. Each node is
// reduced to a small inventory, so that the data can stay where it is.
package cluster

import (
	"path/filepath"
	"slices"
	"time"

	"kafsck/format/kraft"
	"kafsck/format/logdir"
	"kafsck/verify"
)

// Node is what one broker or controller holds on its disks.
// docs/inventory-format.md describes the stored form.
type Node struct {
	ID        int32  `json:"nodeId"`
	ClusterID string `json:"clusterId"`
	// KRaft is false under ZooKeeper.
	KRaft     bool      `json:"kraft"`
	Collected time.Time `json:"collected"`
	// Running is set where a broker held a disk, so that the rest may be out of date.
	Running bool `json:"running,omitempty"`
	// Config has what server.properties says of roles, voters, listeners and
	// elections, by Kafka's keys. It is nil where that file was not given.
	Config map[string]string `json:"config,omitempty"`
	// Bootstrap is the checkpoint that the node was formatted with, for [kraft.ReadSnapshot], or nil.
	Bootstrap []byte `json:"bootstrap,omitempty"`
	// Metadata is nil where no disk has a metadata log.
	Metadata *MetadataLog `json:"metadata,omitempty"`
	Disks    []*Disk      `json:"disks"`

	// Inventory is the file that the node was read from, or "" if its disks were read.
	Inventory string `json:"-"`

	// image is what Collect has replayed, until it is asked for. After that, loadImage replays it on demand.
	image     *kraft.Image
	loadImage func() (*kraft.Image, error)
}

// Disk is one log directory.
type Disk struct {
	// Path is absolute, on the machine where the node was collected.
	Path        string `json:"path"`
	DirectoryID string `json:"directoryId,omitempty"`
	// CleanShutdown is set where the next start will skip recovery.
	CleanShutdown bool `json:"cleanShutdown,omitempty"`
	// BrokerEpoch is the one that a clean stop noted, or -1.
	BrokerEpoch int64 `json:"brokerEpoch"`
	// Fingerprint is what [Fingerprint] gave.
	Fingerprint string `json:"fingerprint"`
	// Errors are what verify found in the directory's own files.
	Errors []Fault `json:"errors,omitempty"`

	// Replicas has every partition's folder, the metadata log and retired folders included.
	Replicas []*Replica `json:"-"`
	Node     *Node      `json:"-"`
}

// MetadataLog is the state of a node's __cluster_metadata-0.
type MetadataLog struct {
	// Replayed says how far the node's image reaches, and what it lacks.
	Replayed      kraft.Provenance `json:"replayed"`
	DeletedTopics []kraft.UUID     `json:"deletedTopics,omitempty"`
	// HighestOffset and HighestEpoch count what lies past damage, the names of snapshots, and quorum-state.
	HighestOffset int64 `json:"highestOffset"`
	HighestEpoch  int32 `json:"highestEpoch"`
	// Voters are those of a static quorum, as quorum-state lists them.
	Voters []int32 `json:"voters,omitempty"`
	// LogLost is set where the node has run, and the records after its snapshot are gone.
	LogLost bool `json:"logLost,omitempty"`
}

// Replica is one partition's folder on one disk.
type Replica struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	// Folder is the folder's name, and Suffix is that of a logdir.Partition.
	Folder string `json:"folder"`
	Suffix string `json:"suffix,omitempty"`
	// TopicID is "" where partition.metadata is missing or malformed.
	TopicID string `json:"topicId,omitempty"`

	// EndOffset follows the last good batch. HighWatermark is -1 where no checkpoint has it.
	StartOffset   int64 `json:"startOffset"`
	EndOffset     int64 `json:"endOffset"`
	HighWatermark int64 `json:"highWatermark"`
	// KeptOffset is where the log will end once the broker has loaded it, and cut it at any damage.
	KeptOffset int64 `json:"keptOffset"`
	// CleanedOffset is how far the cleaner is known to have worked.
	CleanedOffset int64 `json:"cleanedOffset,omitempty"`

	// Epochs are the believable leader epochs of the batches, in order.
	Epochs []EpochRun `json:"epochs,omitempty"`
	// HighestEpoch also counts leader-epoch-checkpoint, and epochs that are not believed. It is -1 if there is none.
	HighestEpoch int32 `json:"highestEpoch"`
	// HighestProducerID is -1 if there is none. In __transaction_state it counts the ids in the records.
	HighestProducerID int64 `json:"highestProducerId"`

	// Damage has the offsets that bad bytes stand for. Gaps has those above CleanedOffset
	// that no batch with records holds, for whatever reason.
	Damage []Range `json:"damage,omitempty"`
	Gaps   []Range `json:"gaps,omitempty"`
	// Errors are the worst of what verify found.
	Errors []Fault `json:"errors,omitempty"`
	// Flushed is set where a clean stop vouches that the log has lost no tail.
	Flushed bool `json:"flushed,omitempty"`
	// Assigned is set where the node's own metadata gives it this partition, under this topic id.
	Assigned bool `json:"assigned,omitempty"`
	// Digest is a list of marks, which digest.go explains.
	Digest []byte `json:"digest,omitempty"`

	Disk *Disk `json:"-"`
}

// EpochRun is the offsets from the first to the last batch of one leader epoch.
// A log that has outlived all its batches keeps one run without offsets.
type EpochRun struct {
	Epoch       int32 `json:"epoch"`
	FirstOffset int64 `json:"firstOffset"`
	LastOffset  int64 `json:"lastOffset"`
}

// Fault is an error that verify found on the node. Its path and fix are for that node's machine.
type Fault struct {
	Code             verify.Code `json:"code"`
	Path             string      `json:"path"`
	Message          string      `json:"message"`
	Fix              string      `json:"fix"`
	Broker           string      `json:"broker"`
	BrokerAfterCrash string      `json:"brokerAfterCrash"`
	// BadBytes is set for damage inside a .log.
	BadBytes bool `json:"badBytes,omitempty"`
}

// Image returns the node's copy of the metadata, or nil where it has none. Each
// call gives one of the caller's own, so that memory need not hold a copy for every node.
func (n *Node) Image() (image *kraft.Image, err error) {
	if image, n.image = n.image, nil; image != nil || n.loadImage == nil {
		return image, nil
	}
	return n.loadImage()
}

// MetadataDisk is the disk with the metadata log, or nil.
func (n *Node) MetadataDisk() *Disk {
	if log := n.metadataReplica(); log != nil {
		return log.Disk
	}
	return nil
}

func (n *Node) metadataReplica() *Replica {
	for _, disk := range n.Disks {
		if at := slices.IndexFunc(disk.Replicas, (*Replica).isMetadata); at >= 0 {
			return disk.Replicas[at]
		}
	}
	return nil
}

// source names where the node was read from.
func (n *Node) source() string {
	if n.Inventory != "" {
		return n.Inventory
	}
	return n.Disks[0].Path
}

// stoppedCleanly reports whether the controller will take the last stop for a clean one of that registration.
func (n *Node) stoppedCleanly(brokerEpoch int64) bool {
	marked := func(d *Disk) bool { return d.CleanShutdown && d.BrokerEpoch == brokerEpoch }
	unmarked := func(d *Disk) bool { return !marked(d) && !d.onlyMetadata() }
	return slices.ContainsFunc(n.Disks, marked) && !slices.ContainsFunc(n.Disks, unmarked)
}

// onlyMetadata reports a controller's disk or a metadata.log.dir, which no stop marks as clean.
func (d *Disk) onlyMetadata() bool { return len(d.Replicas) == 1 && d.Replicas[0].isMetadata() }

// Path is the folder's, on the machine where its node was collected.
func (r *Replica) Path() string { return filepath.Join(r.Disk.Path, r.Folder) }

// LastEpoch is the leader epoch of the last batch whose epoch is believed, or -1.
func (r *Replica) LastEpoch() int32 {
	if len(r.Epochs) == 0 {
		return -1
	}
	return r.Epochs[len(r.Epochs)-1].Epoch
}

func (r *Replica) node() int32 { return r.Disk.Node.ID }

func (r *Replica) isMetadata() bool { return r.Topic == logdir.MetadataTopic && r.Suffix == "" }

// wellFormed refuses a folder that would lead out of its disk, and offsets that no log has.
func (r *Replica) wellFormed() bool {
	return filepath.IsLocal(r.Folder) && filepath.Base(r.Folder) == r.Folder && min(r.StartOffset, r.EndOffset, r.KeptOffset, r.CleanedOffset) >= 0
}

// metadataPath is the metadata log's folder, or else where the node was read from.
func (n *Node) metadataPath() string {
	if log := n.metadataReplica(); log != nil {
		return log.Path()
	}
	return n.source()
}
