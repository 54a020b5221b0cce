package render

import (
	"bytes"

	"kafsck/format/text"
)

// Column is a field of an index's or a snapshot's entries, under Kafka's name for it.
type Column struct {
	Name string
	Time bool
	// Optional is set where a negative value means none.
	Optional bool
}

// Layout describes the entries of one kind of file.
type Layout struct {
	Type    string // in JSON
	Label   string // the name of a first column of text, if there is one
	Columns []Column
}

func (c Column) width() int {
	if c.Time {
		return timeWidth
	}
	return max(len(c.Name), offsetWidth)
}

// EntryHeading prints the names of the columns, in a table only.
func (p *Printer) EntryHeading(l *Layout) {
	if p.Format != Table {
		return
	}
	if l.Label != "" {
		p.wordCell(l.Label, keyWidth)
	}
	for _, c := range l.Columns {
		if c.Time {
			p.wordCell(c.Name+" (UTC)", c.width())
		} else {
			p.rightCell([]byte(c.Name), c.width())
		}
	}
	p.endRow()
}

// Entry prints the values of as many columns as it is given.
func (p *Printer) Entry(l *Layout, values ...int64) { p.LabelledEntry(l, "", values...) }

// LabelledEntry is Entry for a layout that has a Label.
func (p *Printer) LabelledEntry(l *Layout, label string, values ...int64) {
	if p.Format == JSON {
		p.openObject(l.Type)
	}
	if l.Label != "" {
		p.labelField(l.Label, label)
	}
	for i, value := range values {
		switch c := l.Columns[i]; {
		case p.Format == Text:
			p.textEntryField(c, value)
		case p.Format == JSON && c.Optional && value < 0:
			p.Out = append(append(append(p.Out, `,"`...), c.Name...), `":null`...)
		case p.Format == JSON:
			p.Out = appendField(append(append(p.Out, `,"`...), c.Name...), `":`, value)
		case c.Time:
			p.timeCell(value)
		default:
			p.numberCell(value, c.width())
		}
	}
	if p.Format == JSON {
		p.Out = append(p.Out, '}')
	}
	p.endRow()
}

func (p *Printer) labelField(name, label string) {
	switch p.Format {
	case JSON:
		p.Out = append(append(p.Out, `,"`+name+`":`...), marshal(label)...)
	case Table:
		p.wordCell(text.Escape(label), keyWidth)
	default:
		p.Out = append(p.Out, name+": "+text.Escape(label)+" "...)
	}
}

func (p *Printer) textEntryField(c Column, value int64) {
	p.Out = append(append(p.Out, c.Name...), ": "...)
	if c.Optional {
		p.Out = appendOptional(p.Out, value, value >= 0)
	} else {
		p.Out = appendField(p.Out, "", value)
	}
	p.Out = append(p.Out, ' ')
}

func (p *Printer) endRow() {
	p.Out = bytes.TrimRight(p.Out, " ")
	p.Out = append(p.Out, '\n')
	p.spillIfFull()
}
