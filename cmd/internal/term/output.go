package term

import (
	"encoding/json"
	"fmt"
	"os"

	"github.com/olekukonko/tablewriter"
	"github.com/olekukonko/tablewriter/tw"

	"kafsck/format/text"
)

// Printf prints one line for people. Whatever it holds stays text on one line.
func (c *Console) Printf(format string, args ...any) {
	c.PrintIn("", format, args...)
}

// Colour is a style of text, as a terminal numbers it. The zero value is plain.
type Colour string

// The colours.
const (
	Bold   Colour = "1"
	Red    Colour = "1;31"
	Green  Colour = "1;32"
	Yellow Colour = "33"
)

// PrintIn is Printf in a colour, where stdout is a terminal.
func (c *Console) PrintIn(colour Colour, format string, args ...any) {
	line := text.Escape(fmt.Sprintf(format, args...))
	if colour != "" && c.IsTerminal && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb" {
		line = "\x1b[" + string(colour) + "m" + line + "\x1b[0m"
	}
	fmt.Fprintln(c.Stdout, line) // a write error comes back from the final Flush
}

// PrintJSON prints one object of JSON Lines.
func (c *Console) PrintJSON(object any) {
	line, err := json.Marshal(object)
	c.Fail(err)
	fmt.Fprintf(c.Stdout, "%s\n", text.EscapeJSON(line))
}

// PrintTable prints rows under a header. In align, each column has an l or an r.
func (c *Console) PrintTable(header []string, align string, rows [][]string) {
	alignment := make(tw.Alignment, len(align))
	for i, side := range align {
		alignment[i] = map[rune]tw.Align{'l': tw.AlignLeft, 'r': tw.AlignRight}[side]
	}
	table := tablewriter.NewTable(c.Stdout,
		tablewriter.WithRendition(tw.Rendition{Borders: tw.BorderNone, Settings: tw.Settings{Separators: tw.SeparatorsNone, Lines: tw.LinesNone}}),
		tablewriter.WithHeaderAutoFormat(tw.Off), tablewriter.WithAlignment(alignment))
	table.Header(header)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = text.Escape(cell)
		}
		c.Fail(table.Append(row))
	}
	c.Fail(table.Render())
}
