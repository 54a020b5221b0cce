package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"kafsck/cmd/internal/term"
	"kafsck/format/text"
	"kafsck/rebuild"
)

// ClusterPlan is a plan as cluster plan shows it. Path is "" where it was not written.
type ClusterPlan struct {
	*rebuild.ClusterPlan
	Path string
}

// Print prints what the plan does and loses.
func (p ClusterPlan) Print(out *term.Console, asJSON bool) {
	if asJSON {
		p.printJSON(out)
		return
	}
	p.printNotes(out, "repair-first", term.Red, "Repair first:")
	out.Printf("Metadata: %s.", p.Source)
	if len(p.Voters) > 0 {
		out.Printf("Voters: %s.", idList(p.Voters))
	}
	p.printLeaders(out)
	p.printNotes(out, "lost", term.Red, "Lost:")
	p.printNotes(out, "maybe-lost", term.Yellow, "May be lost:")
	p.printNotes(out, "changed", term.Bold, "Also changed:")
	p.printNotes(out, "assumed", term.Bold, "Assumed:")
	for _, s := range p.Settings {
		out.PrintIn(term.Bold, "Before the start, set this in server.properties on these nodes: %s", idList(s.Nodes))
		out.Printf("%s", s.Line)
	}
	if p.Path != "" {
		p.printSteps(out)
	}
}

// printLeaders names a few partitions for each node, since a list of thousands tells nobody anything.
func (p ClusterPlan) printLeaders(out *term.Console) {
	const shown = 4
	counts, names := map[int32]int{}, map[int32][]string{}
	for _, l := range p.Leaders {
		if counts[l.Node]++; counts[l.Node] <= shown {
			names[l.Node] = append(names[l.Node], fmt.Sprint(l.Topic, "-", l.Partition))
		}
	}
	out.PrintIn(term.Bold, "Each partition is led by its best replica, and will wait for that node to start:")
	for _, node := range slices.Sorted(maps.Keys(counts)) {
		if counts[node] > shown {
			names[node] = append(names[node], "...")
		}
		out.Printf("  node %d leads %s: %s", node, text.Count(counts[node], "partition"), strings.Join(names[node], ", "))
	}
}

// printNotes cuts the list short, except where each line is a loss or a command.
func (p ClusterPlan) printNotes(out *term.Console, kind string, colour term.Colour, heading string) {
	shown, count := 20, 0
	if kind == "lost" || kind == "repair-first" {
		shown = 1000
	}
	for _, n := range p.Notes {
		if string(n.Kind) != kind {
			continue
		}
		if count++; count == 1 {
			out.PrintIn(colour, "%s", heading)
		}
		if count <= shown {
			out.Printf("  %s%s", subjectOfNote(n.Topic, n.Partition), n.Message)
		}
	}
	if count > shown {
		out.Printf("  and %s more; --format json lists all", text.Number(count-shown))
	}
}

func subjectOfNote(topic string, partition int32) string {
	switch {
	case topic == "":
		return ""
	case partition < 0:
		return topic + ": "
	}
	return fmt.Sprint(topic, "-", partition, ": ")
}

func (p ClusterPlan) printSteps(out *term.Console) {
	out.PrintIn(term.Bold, "After the start:")
	for i, step := range p.Steps {
		out.Printf("  %d. %s", i+1, step)
	}
	if p.count("repair-first") > 0 {
		out.PrintIn(term.Red, "The plan mends nothing under 'Repair first'. After a repair, collect that node and plan again.")
	} else if p.count("lost")+p.count("maybe-lost") == 0 {
		out.PrintIn(term.Green, "No record that a disk holds is lost.")
	}
	out.PrintIn(term.Bold, "Wrote plan %s to %s. It holds the metadata's secrets. No node has changed.", p.ID, text.QuotePath(p.Path))
	out.Printf("Next, on every node (%s), before any starts: kafsck cluster apply %s DIR...", idList(p.NodeIDs()), text.QuotePath(p.Path))
}

func (p ClusterPlan) count(kind string) (count int) {
	for _, n := range p.Notes {
		count += oneIf(string(n.Kind) == kind)
	}
	return count
}

func (p ClusterPlan) printJSON(out *term.Console) {
	type message struct {
		Type string `json:"type"`
		Kind string `json:"kind,omitempty"`
		partitionJSON
		Message string `json:"message"`
	}
	for _, n := range p.Notes {
		out.PrintJSON(message{"planNote", string(n.Kind), partitionJSON{n.Topic, unlessNone(n.Partition)}, n.Message})
	}
	for _, l := range p.Leaders {
		out.PrintJSON(struct {
			Type string `json:"type"`
			partitionJSON
			Leader    int32   `json:"leader"`
			Replicas  []int32 `json:"replicas"`
			EndOffset int64   `json:"logEndOffset"`
		}{"plannedLeader", partitionJSON{l.Topic, &l.Partition}, l.Node, l.Replicas, l.EndOffset})
	}
	for _, s := range p.Settings {
		out.PrintJSON(struct {
			Type  string  `json:"type"`
			Nodes []int32 `json:"nodes"`
			Line  string  `json:"line"`
		}{"setting", s.Nodes, s.Line})
	}
	for _, step := range p.Steps {
		out.PrintJSON(message{Type: "afterStart", Message: step})
	}
	out.PrintJSON(struct {
		planSummaryJSON
		Path       string                   `json:"path,omitempty"`
		Source     string                   `json:"source"`
		Voters     []int32                  `json:"voters"`
		Partitions int                      `json:"partitions"`
		Needs      []rebuild.ClusterConsent `json:"needs"`
	}{
		planSummaryJSON{"summary", len(p.Needs), p.count("lost") + p.count("maybe-lost") + p.count("repair-first"), p.Path != "", p.ID, p.NodeIDs()},
		p.Path, p.Source, orEmpty(p.Voters), len(p.Leaders), orEmpty(p.Needs),
	})
}

type planSummaryJSON struct {
	Type     string  `json:"type"`
	Errors   int     `json:"errors"`
	Warnings int     `json:"warnings"`
	Complete bool    `json:"complete"`
	Plan     string  `json:"plan"`
	Nodes    []int32 `json:"nodes"`
}

// ClusterApply is how one node's part of a plan ended.
type ClusterApply struct {
	*rebuild.ClusterApplied
	Plan *rebuild.ClusterPlanFile
}

// Print says what became of the node, and what is left to do.
func (r ClusterApply) Print(out *term.Console, asJSON bool) {
	if asJSON {
		out.PrintJSON(struct {
			planSummaryJSON
			NodeID   int32  `json:"nodeId"`
			Changed  bool   `json:"changed"`
			UndoFile string `json:"undoFile,omitempty"`
		}{planSummaryJSON{"summary", 0, 0, true, r.Plan.ID, r.Plan.NodeIDs()}, r.NodeID, r.UndoFile != "", r.UndoFile})
		return
	}
	for _, note := range r.Resumed {
		out.Printf("%s", note)
	}
	if r.UndoFile == "" {
		out.PrintIn(term.Green, "Node %d already has plan %s. Nothing was changed.", r.NodeID, r.Plan.ID)
	} else {
		out.PrintIn(term.Green, "Node %d has plan %s. Until it starts, this takes it back: kafsck undo %s", r.NodeID, r.Plan.ID, text.QuotePath(r.UndoFile))
	}
	// Not 'kafsck verify', which would call this one node safe to start.
	out.Printf("Start no node until every one (%s) has the plan, and any lines that it printed for server.properties.", idList(r.Plan.NodeIDs()))
	out.Printf("Next: collect each again with --config, and run 'kafsck cluster verify'.")
}
