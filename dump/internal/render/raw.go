package render

import "encoding/binary"

// rawValue writes a value as it is. A terminal gets it escaped, on a line of its own.
func (p *Printer) rawValue(value []byte) {
	if p.Escape {
		p.textBytes(value)
		p.Out = append(p.Out, '\n')
		return
	}
	if p.LengthPrefix {
		p.Out = binary.BigEndian.AppendUint32(p.Out, uint32(sizeOf(value)))
	}
	p.inPieces(value, func(dst, piece []byte) []byte { return append(dst, piece...) })
	p.Out = append(p.Out, p.Delimiter...)
}
