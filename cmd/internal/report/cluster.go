package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"kafsck/cmd/internal/term"
	"kafsck/format/logdir"
	"kafsck/format/text"
	"kafsck/verify"
	"kafsck/verify/cluster"
)

// alarmsShown is how many alarms of one kind a cluster's report spells out.
const alarmsShown = 20

// Collected is an inventory that was written.
type Collected struct {
	Node  *cluster.Node
	Path  string
	Bytes int64
}

// Print says what the file holds.
func (c Collected) Print(out *term.Console) {
	n := c.Node
	folders, errors := countNode(n)
	out.Printf("Wrote %s (%s): node %d of cluster %s, with %s on %s.",
		c.Path, text.Size(c.Bytes), n.ID, cmp.Or(n.ClusterID, "-"), text.Count(folders, "partition"), text.Count(len(n.Disks), "disk"))
	if errors > 0 {
		out.PrintIn(term.Yellow, "The node has damage, which 'kafsck cluster verify' weighs against the other replicas.")
	}
	if n.Running {
		out.PrintIn(term.Yellow, "The broker was running, so the inventory is out of date already, and no plan can be made from it.")
	}
	if n.KRaft && n.Metadata == nil {
		out.PrintIn(term.Yellow, "No metadata log is among these directories. If the node has a metadata.log.dir, give that too.")
	}
}

func countNode(n *cluster.Node) (partitions, errors int) {
	for _, disk := range n.Disks {
		errors += len(disk.Errors)
		for _, r := range disk.Replicas {
			if errors += len(r.Errors); r.Suffix == "" && r.Topic != logdir.MetadataTopic {
				partitions++
			}
		}
	}
	return partitions, errors
}

// stopOf is how a node stopped. A controller's disk does not tell.
func stopOf(n *cluster.Node) string {
	switch partitions, _ := countNode(n); {
	case n.Running:
		return "running"
	case slices.ContainsFunc(n.Disks, func(d *cluster.Disk) bool { return d.CleanShutdown }):
		return "clean"
	case partitions > 0:
		return "crash"
	}
	return ""
}

// Cluster is the verdict on a cluster, and the arguments that named its nodes.
type Cluster struct {
	*cluster.Report
	Paths []string
}

// Print shows the nodes, then the findings with the worst last, then the verdict.
func (c Cluster) Print(out *term.Console) {
	c.printNodes(out)
	var kinds []kind
	alike := map[kind][]*cluster.Finding{}
	for _, f := range c.Findings {
		k := kindOf(f.Finding)
		if alike[k] = append(alike[k], f); len(alike[k]) == 1 {
			kinds = append(kinds, k)
		}
	}
	for _, severity := range [...]verify.Severity{verify.Note, verify.Warning, verify.Error} {
		for _, k := range kinds {
			if k.severity == severity {
				printClusterFindings(out, alike[k])
			}
		}
	}
	c.printVerdict(out)
}

func (c Cluster) printNodes(out *term.Console) {
	var rows [][]string
	for _, n := range c.Nodes {
		from := n.Inventory
		if from == "" {
			from = n.Disks[0].Path
		}
		metadata := "-"
		if n.Metadata != nil && n.Metadata.Replayed.EndOffset > 0 {
			metadata = fmt.Sprintf("%d, epoch %s", n.Metadata.Replayed.EndOffset-1, orDash(n.Metadata.Replayed.Epoch))
		}
		partitions, _ := countNode(n)
		voter := map[bool]string{true: "yes", false: "-"}[slices.Contains(c.Voters, n.ID)]
		rows = append(rows, []string{fmt.Sprint(n.ID), voter, cmp.Or(stopOf(n), "-"), fmt.Sprint(len(n.Disks)), text.Number(partitions), metadata, from})
	}
	out.PrintTable([]string{"Node", "Voter", "Stop", "Disks", "Partitions", "Metadata up to", "From"}, "rllrrll", rows)
	out.Printf("")
}

// printClusterFindings prints findings of one kind, and advice that they share only once.
func printClusterFindings(out *term.Console, same []*cluster.Finding) {
	limit := alarmsShown
	if !isAlarm(same[0].Finding) {
		limit = foldAbove
	}
	shown := same[:min(len(same), limit)]
	for i, f := range shown {
		where := ""
		if f.About != nil {
			where = fmt.Sprintf(" in %s-%d", f.About.Topic, f.About.Number)
		}
		out.PrintIn(severityColours[f.Severity], "  %-8s %s%s", f.Severity, f.Code, where)
		out.Printf("%s%s", indent, f.Message)
		if isAlarm(f.Finding) && (i == len(shown)-1 || shown[i+1].Fix != f.Fix) {
			out.Printf("%sfix: %s", indent, f.Fix)
		}
	}
	if more := len(same) - len(shown); more > 0 {
		out.Printf("%sand %s more like it (--format json lists them)", indent, text.Number(more))
	}
	out.Printf("")
}

// atRisk counts the partitions that an alarm says will lose records.
func (c Cluster) atRisk() int {
	partitions := map[string]bool{}
	for _, f := range c.Findings {
		if f.About != nil && isAlarm(f.Finding) && f.Broker.Outcome == verify.LosesData {
			partitions[fmt.Sprint(f.About.Topic, "-", f.About.Number)] = true
		}
	}
	return len(partitions)
}

func (c Cluster) worstOutcome() (worst verify.Outcome) {
	for _, f := range c.Findings {
		if isAlarm(f.Finding) {
			worst = max(worst, f.Broker.Outcome)
		}
	}
	return worst
}

func (c Cluster) raises(codes ...verify.Code) bool {
	return slices.ContainsFunc(c.Findings, func(f *cluster.Finding) bool { return isAlarm(f.Finding) && slices.Contains(codes, f.Code) })
}

func (c Cluster) printVerdict(out *term.Console) {
	errors, warnings := c.Count(verify.Error), c.Count(verify.Warning)
	out.Printf("Compared %s on %s: %s, %s.", text.Count(len(c.Partitions), "partition"), text.Count(len(c.Nodes), "node"), text.Count(errors, "error"), text.Count(warnings, "warning"))
	if !c.KRaft() {
		out.Printf("This cluster keeps its metadata in ZooKeeper, so only the replicas were compared. The disks do not show which brokers there are, nor whom Kafka could elect.")
		c.printLaggards(out)
	}
	switch risked := c.atRisk(); {
	case c.raises(verify.PlanIncomplete):
		out.PrintIn(term.Red, "Do not start the cluster: the recovery plan is not in place on every node.")
	case risked > 0:
		out.PrintIn(term.Red, "Do not start the cluster yet: records are at risk in %s.", text.Count(risked, "partition"))
	case errors > 0:
		out.PrintIn(term.Red, "Do not start the cluster yet: see the errors above.")
	case c.raises(verify.NodeUnseen, verify.NodeRunning):
		out.PrintIn(term.Yellow, "Nothing that was seen is at risk, but a verdict needs every node, stopped.")
	case warnings > 0:
		out.PrintIn(term.Yellow, "No record is at risk, but see the warnings above.")
	case !c.KRaft():
		out.PrintIn(term.Green, "The replicas agree on what they hold.")
	default:
		out.PrintIn(term.Green, "The cluster is safe to start, in any order: it keeps every committed record that its disks hold.")
	}
	if c.KRaft() && c.worstOutcome() >= verify.LosesData && !c.raises(verify.PlanIncomplete) &&
		c.raises(verify.ElectionLosesRecords, verify.MetadataDiffers, verify.MetadataLost, verify.FolderUnassigned) {
		out.Printf("Next: %s --output cluster.plan", Invocation{Paths: c.Paths}.Command("cluster plan"))
	}
}

func (c Cluster) printLaggards(out *term.Console) {
	var names []string
	for _, p := range c.Partitions {
		if slices.ContainsFunc(p.Replicas, func(r *cluster.Replica) bool { return r.EndOffset < p.Best.EndOffset }) {
			names = append(names, fmt.Sprintf("%s-%d (node %d)", p.Topic, p.Number, p.Best.Disk.Node.ID))
		}
	}
	if len(names) > 0 {
		out.PrintIn(term.Yellow, "In %s some replica ends before the best one, and must not be in the ISR; such as %s.",
			text.Count(len(names), "partition"), strings.Join(names[:min(len(names), foldAbove)], ", "))
	}
}
