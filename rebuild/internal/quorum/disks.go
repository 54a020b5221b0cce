package quorum

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"strings"

	"kafsck/format/kraft"
	"kafsck/format/logdir"
	"kafsck/format/text"
	"kafsck/verify"
	"kafsck/verify/cluster"
)

// diskSteps gathers what each disk needs so that the broker loads the folders that the new metadata names.
type diskSteps struct {
	nodes  []*cluster.Node
	steps  map[*cluster.Disk]*DiskSteps
	served map[*cluster.Replica]bool
	said   *remarks
}

func newDiskSteps(nodes []*cluster.Node, said *remarks) *diskSteps {
	d := &diskSteps{nodes: nodes, steps: map[*cluster.Disk]*DiskSteps{}, served: map[*cluster.Replica]bool{}, said: said}
	for _, n := range nodes {
		home, guessed := metadataDisk(n)
		if guessed {
			said.note(Assumed, "node %d keeps its metadata log in %s, the first of its directories; if not, give that one first", n.ID, home.Path)
		}
		for _, disk := range n.Disks {
			d.steps[disk] = &DiskSteps{Path: disk.Path, DirectoryID: disk.DirectoryID, Fingerprint: disk.Fingerprint, Metadata: disk == home}
		}
	}
	return d
}

func servedName(r *cluster.Replica) string { return fmt.Sprint(r.Topic, "-", r.Partition) }

// serve makes a folder its node's replica of a partition that best leads.
func (d *diskSteps) serve(r *cluster.Replica, topicID kraft.UUID, best *cluster.Replica) {
	d.served[r] = true
	steps := d.steps[r.Disk]
	if r.TopicID == "" {
		steps.TopicIDs = append(steps.TopicIDs, FolderID{r.Folder, topicID})
	}
	if r.Suffix != "" {
		steps.Restore = append(steps.Restore, Rename{r.Folder, servedName(r)})
	}
	// A high watermark past the log's end is evidence of a loss, unless the leader has those offsets.
	if r.HighWatermark > r.EndOffset && r.HighWatermark <= best.EndOffset {
		steps.Lower = append(steps.Lower, Ceiling{r.Topic, r.Partition, r.EndOffset})
	}
	for _, fault := range r.Errors {
		d.noteRefusal(r.Disk, fault)
	}
}

// noteRefusal names what would keep a node from starting, and that the plan does not mend.
func (d *diskSteps) noteRefusal(disk *cluster.Disk, fault cluster.Fault) {
	if fault.Broker == verify.RefusesStart.String() && !mendedByPlan(fault) {
		d.said.note(RepairFirst, "node %d would not start: %s: %s. Fix: %s", disk.Node.ID, fault.Path, fault.Message, fault.Fix)
	}
}

// finish sets aside the folders that the new metadata does not name, as the broker would.
func (d *diskSteps) finish() (all []NodeSteps) {
	for _, n := range d.nodes {
		for r := range foldersOf(n) {
			if r.Suffix == "" && !d.served[r] {
				d.setAside(r)
			}
		}
		node, restored := NodeSteps{ID: n.ID}, 0
		for _, disk := range n.Disks {
			node.Disks, restored = append(node.Disks, *d.steps[disk]), restored+len(d.steps[disk].Restore)
			for _, fault := range disk.Errors {
				d.noteRefusal(disk, fault)
			}
		}
		if all = append(all, node); restored > 0 {
			d.said.note(Changed, "node %d serves %s again that Kafka had set aside; records that were deleted there by request may come back", n.ID, text.Count(restored, "folder"))
		}
	}
	return all
}

func (d *diskSteps) setAside(r *cluster.Replica) {
	const longestName = 255
	unique := sha256.Sum256([]byte(r.Disk.Fingerprint + r.Folder))
	tail := fmt.Sprintf("-%d.%x%s", r.Partition, unique[:16], logdir.StrayFolder)
	name := r.Topic[:min(len(r.Topic), longestName-len(tail))] + tail

	steps := d.steps[r.Disk]
	steps.SetAside = append(steps.SetAside, Rename{r.Folder, name})
	steps.Lower = append(steps.Lower, Ceiling{r.Topic, r.Partition, 0}) // or its log start would apply to the folder that takes its name
	d.said.noteOn(partitionKey{r.Topic, r.Partition}, Changed, "the folder on node %d, with %s, is no replica under the new metadata, and becomes %s",
		nodeOf(r), text.Count(r.EndOffset-r.StartOffset, "offset"), name)
}

func mendedByPlan(fault cluster.Fault) bool {
	return filepath.Base(fault.Path) == logdir.TopicIDFile || strings.Contains(fault.Path, logdir.MetadataTopic)
}
