package report

import (
	"kafsck/cmd/internal/term"
	"kafsck/format/text"
	"kafsck/rebuild"
)

// Undo prints a run of undo as it goes.
type Undo struct {
	Out  *term.Console
	JSON bool

	restored int
}

// PrintFile prints one file that was put back, or removed because the repair had made it.
func (u *Undo) PrintFile(path string, removed bool) {
	switch u.restored++; {
	case u.JSON:
		u.Out.PrintJSON(struct {
			Type    string `json:"type"`
			Path    string `json:"path"`
			Removed bool   `json:"removed"`
		}{"restore", path, removed})
	case removed:
		u.Out.Printf("removed  %s", path)
	default:
		u.Out.Printf("restored %s", path)
	}
}

// PrintSummary prints the last line.
func (u *Undo) PrintSummary(result *rebuild.Result) {
	switch {
	case u.JSON:
		u.Out.PrintJSON(struct {
			summaryJSON
			Restored int `json:"restored"`
		}{summaryOf(u.Out, result.Left), u.restored})
	case u.restored == 0:
		u.Out.PrintIn(term.Green, "Every file is already as it was before.")
	default:
		u.Out.PrintIn(term.Green, "Put back %s. They are as they were before, any damage included.", text.Count(u.restored, "file"))
	}
}
