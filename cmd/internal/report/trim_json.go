package report

import (
	"kafsck/cmd/internal/term"
	"kafsck/format/logdir"
	"kafsck/rebuild"
)

type trimHead struct {
	Type string `json:"type"`
	Path string `json:"path"`
	partitionJSON
}

func trimHeadOf(kind string, p *logdir.Partition) trimHead {
	return trimHead{kind, p.Path, partitionOf(p)}
}

func (run Trim) printPlanJSON(out *term.Console, d *rebuild.DiskTrim) {
	for _, l := range d.Leftovers {
		out.PrintJSON(struct {
			trimHead
			Bytes int64    `json:"bytes"`
			Paths []string `json:"paths"`
		}{trimHeadOf("leftovers", l.Partition), l.Bytes, l.Paths})
	}
	for _, s := range d.Segments {
		out.PrintJSON(struct {
			trimHead
			Bytes          int64    `json:"bytes"`
			Segments       int      `json:"segments"`
			FirstOffset    int64    `json:"firstOffset"`
			LastOffset     int64    `json:"lastOffset"`
			FirstTimestamp *int64   `json:"firstTimestamp,omitempty"`
			LastTimestamp  *int64   `json:"lastTimestamp,omitempty"`
			LogStartOffset int64    `json:"logStartOffset"`
			Reason         string   `json:"reason"`
			Groups         int      `json:"groups"`
			UnreadBy       []string `json:"unreadBy"`
		}{
			trimHeadOf("trim", s.Partition), s.Bytes, s.Count, s.FirstOffset, s.LastOffset, unlessNone(s.FirstTimestamp), unlessNone(s.LastTimestamp),
			s.LogStartOffset, s.Need.String(), s.Groups, append([]string{}, s.UnreadBy...),
		})
	}
	for _, kept := range d.Kept {
		out.PrintJSON(struct {
			trimHead
			Message string `json:"message"`
		}{trimHeadOf("kept", kept.Partition), kept.Reason})
	}
}

func (run Trim) printSummaryJSON(out *term.Console, total space) {
	for _, said := range run.Resumed {
		out.Warn("%s", said)
	}
	var needs []rebuild.Risk
	if run.NeedsConsent {
		needs = append(needs, rebuild.DataLoss)
	}
	out.PrintJSON(struct {
		summaryJSON
		Applied     bool           `json:"applied"`
		Needs       []rebuild.Risk `json:"needs,omitempty"`
		Bytes       int64          `json:"bytes"`
		FreeBytes   int64          `json:"freeBytes"`
		WantedBytes int64          `json:"wantedBytes"`
		StartBytes  int64          `json:"startBytes"`
		Enough      bool           `json:"enough"`
		UndoFile    string         `json:"undoFile,omitempty"`
	}{summaryJSON{Type: "summary", Complete: !out.Failed()}, run.Applied, needs, total.freed, total.free, total.wanted, total.start, total.enough, run.UndoFile})
}
