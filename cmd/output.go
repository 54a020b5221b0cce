package cmd

import (
	"encoding/json"
	"fmt"
	"os"

	"github.com/olekukonko/tablewriter"
	"github.com/olekukonko/tablewriter/tw"

	"kafsck/format/logdir"
	"kafsck/format/text"
)

// printf prints one line for people. Whatever it holds stays text on one line.
func (a *app) printf(format string, args ...any) {
	a.printIn("", format, args...)
}

// The colours of printIn, as a terminal numbers them.
const (
	bold   = "1"
	red    = "1;31"
	green  = "1;32"
	yellow = "33"
)

func (a *app) printIn(colour, format string, args ...any) {
	line := text.Escape(fmt.Sprintf(format, args...))
	if colour != "" && a.terminal && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb" {
		line = "\x1b[" + colour + "m" + line + "\x1b[0m"
	}
	fmt.Fprintln(a.stdout, line) // a write error comes back from the final Flush
}

// printJSON prints one object of JSON Lines.
func (a *app) printJSON(object any) {
	line, err := json.Marshal(object)
	a.fail(err)
	fmt.Fprintf(a.stdout, "%s\n", text.EscapeJSON(line))
}

// partitionJSON is embedded in every object that is about a partition.
type partitionJSON struct {
	Topic     string `json:"topic,omitempty"`
	Partition *int32 `json:"partition,omitempty"`
}

func partitionOf(p *logdir.Partition) partitionJSON {
	if p == nil || p.Topic == "" {
		return partitionJSON{}
	}
	return partitionJSON{p.Topic, &p.Number}
}

// printTable prints rows under a header. In align, each column has an l or an r.
func (a *app) printTable(header []string, align string, rows [][]string) {
	alignment := make(tw.Alignment, len(align))
	for i, side := range align {
		alignment[i] = map[rune]tw.Align{'l': tw.AlignLeft, 'r': tw.AlignRight}[side]
	}
	table := tablewriter.NewTable(a.stdout,
		tablewriter.WithRendition(tw.Rendition{Borders: tw.BorderNone, Settings: tw.Settings{Separators: tw.SeparatorsNone, Lines: tw.LinesNone}}),
		tablewriter.WithHeaderAutoFormat(tw.Off), tablewriter.WithAlignment(alignment))
	table.Header(header)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = text.Escape(cell)
		}
		a.fail(table.Append(row))
	}
	a.fail(table.Render())
}
