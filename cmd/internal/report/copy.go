package report

import (
	"kafsck/cmd/internal/term"
	"kafsck/format/segment"
	"kafsck/format/text"
	"kafsck/rebuild"
)

// Copy is what repair --copy-to has copied.
type Copy struct {
	rebuild.Copied
	From, To string
}

func (c Copy) failedSectors() (sectors int) {
	for _, file := range c.Unreadable {
		sectors += file.Sectors
	}
	return sectors
}

// PrintJSON prints one object.
func (c Copy) PrintJSON(out *term.Console) {
	out.PrintJSON(struct {
		Type          string                   `json:"type"`
		Source        string                   `json:"source"`
		Path          string                   `json:"path"`
		Files         int                      `json:"files"`
		KeptFiles     int                      `json:"keptFiles"`
		Bytes         int64                    `json:"bytes"`
		FailedSectors int                      `json:"failedSectors"`
		Unreadable    []rebuild.UnreadableFile `json:"unreadable,omitempty"`
		Skipped       []string                 `json:"skipped,omitempty"`
	}{"copy", c.From, c.To, c.Files, c.KeptFiles, c.Bytes, c.failedSectors(), c.Unreadable, c.Skipped})
}

// PrintText names every file that is not whole.
func (c Copy) PrintText(out *term.Console) {
	out.Printf("Copied %s (%s) from %s to %s.", text.Count(c.Files, "file"), text.Size(c.Bytes), c.From, c.To)
	if c.KeptFiles > 0 {
		out.Printf("An earlier run had copied %s.", text.Count(c.KeptFiles, "file"))
	}
	if sectors := c.failedSectors(); sectors == 0 {
		out.Printf("No sector failed.")
	} else {
		out.PrintIn(term.Red, "%s of %d bytes failed:", text.Count(sectors, "sector"), segment.SectorSize)
	}
	for _, file := range c.Unreadable {
		out.Printf("  %d in %s", file.Sectors, file.Path)
	}
	for _, skipped := range c.Skipped {
		out.PrintIn(term.Red, "Not copied: %s", skipped)
	}
	out.Printf("")
}
