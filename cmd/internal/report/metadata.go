package report

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"kafsck/cmd/internal/term"
	"kafsck/format/kraft"
	"kafsck/format/logdir"
	"kafsck/format/text"
)

// Metadata is a node's copy of the metadata, and what to show of it.
type Metadata struct {
	Log   *logdir.Partition
	Image *kraft.Image
	kraft.Provenance
	// Kinds and Topics are empty where nothing was selected.
	Kinds, Topics    []string
	Secrets, Damaged bool
}

// metadataKind is one table. Its rows function hands over each row as a JSON object and as cells.
type metadataKind struct {
	name, header, align string
	aboutTopics         bool
	rows                func(m *Metadata, add addRow)
}

type addRow func(object any, cells ...string)

var metadataKinds = []metadataKind{
	{"topics", "Topic|Id|Partitions|Overrides", "llrl", true, topicRows},
	{"partitions", "Partition|Leader|Epoch|Replicas|ISR|ELR|Reassignment", "lrrllll", true, partitionRows},
	{"brokers", "Broker|Epoch|State|Rack|Listeners", "rrlll", false, brokerRows},
	{"controllers", "Controller|Listeners", "rl", false, controllerRows},
	{"voters", "Voter|Directory id|Listeners", "rll", false, voterRows},
	{"features", "Feature|Level", "lr", false, featureRows},
	{"configs", "Resource|Name|Setting|Value", "llll", true, configRows},
	{"acls", "Principal|Host|Permission|Operation|Resource|Pattern|Name", "lllllll", true, aclRows},
	{"quotas", "Entity|Quota|Value", "llr", false, quotaRows},
	{"users", "SCRAM user|Mechanism|Iterations|Secret", "llrl", false, userRows},
	{"tokens", "Delegation token|Owner|Expires", "lll", false, tokenRows},
}

// MetadataKinds lists the words that --kind takes.
func MetadataKinds() (names []string) {
	for _, kind := range metadataKinds {
		names = append(names, kind.name)
	}
	return append(names, "all")
}

func (m *Metadata) shows(kind metadataKind) bool {
	if len(m.Kinds) == 0 {
		return len(m.Topics) == 0 || kind.aboutTopics
	}
	return slices.Contains(m.Kinds, kind.name) || slices.Contains(m.Kinds, "all")
}

func (m *Metadata) showsTopic(name string) bool {
	return len(m.Topics) == 0 || slices.Contains(m.Topics, name)
}

// Print prints what is selected, and then how far the copy reaches.
func (m *Metadata) Print(out *term.Console, asJSON bool) {
	for _, kind := range metadataKinds {
		switch {
		case !m.shows(kind):
		case asJSON:
			kind.rows(m, func(object any, _ ...string) { out.PrintJSON(object) })
		case len(m.Kinds)+len(m.Topics) > 0:
			m.printTable(out, kind)
		}
	}
	if asJSON {
		m.printSummaryJSON(out)
		return
	}
	if len(m.Kinds)+len(m.Topics) == 0 {
		m.printOverview(out)
	}
	m.printReach(out)
}

// printTable starts a new table now and then, since one is held in memory until it ends.
func (m *Metadata) printTable(out *term.Console, kind metadataKind) {
	const rowsInATable = 5000
	var rows [][]string
	total := 0
	flush := func() {
		if len(rows) > 0 {
			out.PrintTable(strings.Split(kind.header, "|"), kind.align, rows)
			out.Printf("")
		}
		rows = nil
	}
	kind.rows(m, func(_ any, cells ...string) {
		if rows, total = append(rows, cells), total+1; len(rows) == rowsInATable {
			flush()
		}
	})
	if flush(); total == 0 && slices.Contains(m.Kinds, kind.name) {
		out.Printf("No %s.", kind.name)
	}
}

type metadataCounts struct {
	Topics          int `json:"topics"`
	Partitions      int `json:"partitions"`
	Leaderless      int `json:"leaderless"`
	UnderReplicated int `json:"underReplicated"`
	Reassigning     int `json:"reassigning"`
}

func countPartitions(image *kraft.Image) metadataCounts {
	c := metadataCounts{Topics: image.Topics.Len()}
	for topic := range image.Topics.All() {
		for p := range topic.Partitions() {
			c.Partitions++
			c.Leaderless += oneIf(p.Leader == kraft.NoLeader)
			c.UnderReplicated += oneIf(len(p.ISR) < len(p.Replicas)-len(p.AddingReplicas))
			c.Reassigning += oneIf(len(p.AddingReplicas)+len(p.RemovingReplicas) > 0)
		}
	}
	return c
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

func (m *Metadata) printOverview(out *term.Console) {
	line := func(label, format string, args ...any) { out.Printf("%-12s%s", label, fmt.Sprintf(format, args...)) }
	firstCells := func(rows func(*Metadata, addRow), count int, separator string) string {
		var all []string
		rows(m, func(_ any, cells ...string) { all = append(all, strings.Join(cells[:count], separator)) })
		if len(all) == 0 {
			return "none known"
		}
		return strings.Join(all, ", ")
	}
	c, quorum, fenced, settings := countPartitions(m.Image), "static", 0, 0
	if m.Image.KRaftVersion > 0 {
		quorum = "dynamic"
	}
	for _, b := range m.Image.Brokers {
		fenced += oneIf(b.Fenced)
	}
	for _, ofOne := range m.Image.Configs {
		settings += len(ofOne)
	}
	line("Voters", "%s (a %s quorum)", firstCells(voterRows, 1, ""), quorum)
	line("Brokers", "%s (%d fenced)", firstCells(brokerRows, 1, ""), fenced)
	line("Topics", "%s with %s: %s without a leader, %s under-replicated, %s being reassigned", text.Number(c.Topics),
		text.Count(c.Partitions, "partition"), text.Number(c.Leaderless), text.Number(c.UnderReplicated), text.Number(c.Reassigning))
	line("Features", "%s", firstCells(featureRows, 2, "="))
	line("Also", "%s, %s, %s, %s, %s", text.Count(settings, "dynamic setting"), text.Count(len(m.Image.ACLs), "ACL"),
		text.Count(len(m.Image.Quotas), "quota"), text.Count(len(m.Image.Credentials), "SCRAM credential"), text.Count(len(m.Image.Tokens), "delegation token"))
	out.Printf("Select more with --kind or --topic.")
}

func (m *Metadata) printReach(out *term.Console) {
	if m.OpenTransaction {
		out.Printf("An unfinished metadata transaction is left out.")
	}
	if m.EndOffset == 0 {
		out.PrintIn(term.Bold, "This copy holds no record of the metadata log.")
		return
	}
	out.PrintIn(term.Bold, "As of metadata offset %d, epoch %d, %s. This is one node's copy: it may be behind the controllers'.",
		m.EndOffset-1, m.Epoch, text.Time(m.Timestamp))
}

func (m *Metadata) printSummaryJSON(out *term.Console) {
	identity, _ := m.Log.Dir.Meta() // a copied folder has none
	out.PrintJSON(struct {
		Type            string `json:"type"`
		Errors          int    `json:"errors"`
		Warnings        int    `json:"warnings"`
		Complete        bool   `json:"complete"`
		Path            string `json:"path"`
		ClusterID       string `json:"clusterId,omitempty"`
		EndOffset       int64  `json:"endOffset"`
		Epoch           int32  `json:"epoch"`
		Timestamp       int64  `json:"timestamp"`
		OpenTransaction bool   `json:"openTransaction"`
		NextProducerID  int64  `json:"nextProducerId"`
		metadataCounts
	}{
		"summary", max(len(m.Faults), oneIf(m.Damaged)), len(m.Skipped), !out.Failed(), m.Log.Path, identity.ClusterID,
		m.EndOffset, m.Epoch, m.Timestamp, m.OpenTransaction, m.Image.NextProducerID, countPartitions(m.Image),
	})
}

// idList writes node ids as --lost-node takes them.
func idList(ids []int32) string {
	words := make([]string, len(ids))
	for i, id := range ids {
		words[i] = strconv.Itoa(int(id))
	}
	return strings.Join(words, ",")
}

// orEmpty makes a nil list [] in JSON.
func orEmpty[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}
