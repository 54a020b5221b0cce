package report

import (
	"time"

	"kafsck/cmd/internal/term"
	"kafsck/verify"
	"kafsck/verify/cluster"
)

type clusterNodeJSON struct {
	Type              string    `json:"type"`
	NodeID            int32     `json:"nodeId"`
	ClusterID         string    `json:"clusterId,omitempty"`
	Inventory         string    `json:"inventory,omitempty"`
	Collected         time.Time `json:"collected"`
	Directories       []string  `json:"directories"`
	Running           bool      `json:"running"`
	Stop              string    `json:"stop,omitempty"`
	Partitions        int       `json:"partitions"`
	MetadataEndOffset *int64    `json:"metadataEndOffset,omitempty"`
}

func clusterNodeJSONOf(n *cluster.Node) clusterNodeJSON {
	object := clusterNodeJSON{Type: "node", NodeID: n.ID, ClusterID: n.ClusterID, Inventory: n.Inventory, Collected: n.Collected, Running: n.Running, Stop: stopOf(n)}
	object.Partitions, _ = countNode(n)
	for _, disk := range n.Disks {
		object.Directories = append(object.Directories, disk.Path)
	}
	if n.Metadata != nil {
		object.MetadataEndOffset = &n.Metadata.Replayed.EndOffset
	}
	return object
}

// PrintJSON prints the node, and a summary.
func (c Collected) PrintJSON(out *term.Console) {
	out.PrintJSON(clusterNodeJSONOf(c.Node))
	out.PrintJSON(struct {
		Type    string `json:"type"`
		Output  string `json:"output"`
		Bytes   int64  `json:"bytes"`
		Running bool   `json:"running"`
	}{"summary", c.Path, c.Bytes, c.Node.Running})
}

type clusterPartitionJSON struct {
	Type string `json:"type"`
	partitionJSON
	TopicID   string               `json:"topicId,omitempty"`
	Best      *int32               `json:"best,omitempty"`
	Electable []int32              `json:"electable,omitempty"`
	Replicas  []clusterReplicaJSON `json:"replicas"`
}

type clusterReplicaJSON struct {
	NodeID         int32  `json:"nodeId"`
	LogStartOffset int64  `json:"logStartOffset"`
	LogEndOffset   int64  `json:"logEndOffset"`
	LastEpoch      *int32 `json:"lastLeaderEpoch,omitempty"`
	HighWatermark  *int64 `json:"highWatermark,omitempty"`
}

func clusterPartitionJSONOf(p *cluster.Partition) clusterPartitionJSON {
	object := clusterPartitionJSON{Type: "partition", partitionJSON: partitionJSON{p.Topic, &p.Number}, TopicID: p.TopicID, Electable: p.Electable, Replicas: []clusterReplicaJSON{}}
	if p.Best != nil {
		object.Best = &p.Best.Disk.Node.ID
	}
	for _, r := range p.Replicas {
		object.Replicas = append(object.Replicas, clusterReplicaJSON{r.Disk.Node.ID, r.StartOffset, r.EndOffset, unlessNone(r.LastEpoch()), unlessNone(r.HighWatermark)})
	}
	return object
}

type clusterFindingJSON struct {
	findingHead
	Broker           string           `json:"broker"`
	BrokerAfterCrash string           `json:"brokerAfterCrash"`
	Loss             *clusterLossJSON `json:"loss,omitempty"`
	Nodes            []int32          `json:"nodes,omitempty"`
	Offsets          []offsetsJSON    `json:"offsets,omitempty"`
}

type clusterLossJSON struct {
	FromOffset int64 `json:"fromOffset"`
	Records    int64 `json:"records"`
}

type offsetsJSON struct {
	FirstOffset int64 `json:"firstOffset"`
	LastOffset  int64 `json:"lastOffset"`
}

func clusterFindingJSONOf(f *cluster.Finding) clusterFindingJSON {
	object := clusterFindingJSON{
		findingHead: findingHead{Type: "finding", Code: f.Code, Severity: f.Severity, Path: f.Path, Message: f.Message, Fix: f.Fix},
		Broker:      f.Broker.Outcome.String(), BrokerAfterCrash: f.BrokerAfterCrash.Outcome.String(), Nodes: f.Nodes,
	}
	if f.About != nil {
		object.partitionJSON = partitionJSON{f.About.Topic, &f.About.Number}
	}
	if loss := f.Broker.Loss; loss != nil {
		object.Loss = &clusterLossJSON{loss.FromOffset, loss.Records}
	}
	for _, r := range f.Offsets {
		object.Offsets = append(object.Offsets, offsetsJSON{r.From, r.To - 1})
	}
	return object
}

// PrintJSON prints the nodes, the partitions, the findings and a summary.
func (c Cluster) PrintJSON(out *term.Console) {
	for _, n := range c.Nodes {
		out.PrintJSON(clusterNodeJSONOf(n))
	}
	for _, p := range c.Partitions {
		out.PrintJSON(clusterPartitionJSONOf(p))
	}
	for _, f := range c.Findings {
		out.PrintJSON(clusterFindingJSONOf(f))
	}
	counts := summaryJSON{
		Type: "summary", Errors: c.Count(verify.Error), Warnings: c.Count(verify.Warning), Notes: c.Count(verify.Note),
		Complete: !c.raises(verify.NodeUnseen, verify.NodeRunning),
	}
	out.PrintJSON(struct {
		summaryJSON
		Mode             string  `json:"mode"`
		Nodes            int     `json:"nodes"`
		Voters           []int32 `json:"voters,omitempty"`
		Unseen           []int32 `json:"unseen"`
		Partitions       int     `json:"partitions"`
		PartitionsAtRisk int     `json:"partitionsAtRisk"`
		Broker           string  `json:"broker"`
	}{
		counts, map[bool]string{true: "KRaft", false: "ZooKeeper"}[c.KRaft()], len(c.Nodes), c.Voters, append([]int32{}, c.Unseen...),
		len(c.Partitions), c.atRisk(), c.worstOutcome().String(),
	})
}
