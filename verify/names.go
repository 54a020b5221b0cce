package verify

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"kafsck/format/logdir"
	"kafsck/verify/internal/forecast"
)

// numberedSuffixes are those of the files whose name a broker reads an offset from.
var numberedSuffixes = []string{".log", ".index", ".timeindex", ".txnindex", ".snapshot", logdir.Swap, logdir.Cleaned}

var folderFates = map[string]string{
	logdir.DeleteFolder: "the partition was deleted or moved away, and the broker will remove the folder",
	logdir.FutureFolder: "the partition is being moved here from another log directory, and the broker will go on with that",
	logdir.StrayFolder:  "the broker has set this folder aside; it does not serve it, and does not remove it",
}

func (p *partition) checkNames() {
	if fate, ok := folderFates[p.partition.Suffix]; ok {
		p.note(RetiredFolder, p.partition.Path, "%s", fate)
	}
	for _, name := range p.listing.Others {
		p.checkForeignName(name)
	}
	if p.dir.Bare && !p.dir.Whole {
		p.checkUnfinished(&p.findings, p.partition.Path)
	}
	if !p.running {
		p.checkOrphans()
	}
}

func (p *partition) checkForeignName(name string) {
	path := filepath.Join(p.partition.Path, name)
	stem, _, _ := strings.Cut(name, ".")
	offset, err := strconv.ParseInt(stem, 10, 64)
	suffix := filepath.Ext(name)
	switch {
	case logdir.IsTemp(name):
		p.note(Leftover, path, "an interrupted kafsck left it; the broker ignores it")
	case strings.HasSuffix(name, logdir.Deleted), strings.HasSuffix(name, ".checkpoint.part"):
		if !p.running {
			p.note(Leftover, path, "the broker will delete it")
		}
	case slices.Contains(numberedSuffixes, suffix) && err != nil:
		p.add(ForeignFile, path, "the broker reads an offset from the name of every %s file, and this name has none", suffix).mark(forecast.KillsStart, true)
	case slices.Contains(numberedSuffixes, suffix):
		segmentExists := p.listing.Has(logdir.Name{Offset: offset, Kind: logdir.Log})
		p.add(ForeignFile, path, "the broker takes it for a file of the segment at offset %d, but that is not its name", offset).
			mark(forecast.MakesSegment, suffix == ".log" && !segmentExists)
	case err == nil:
		p.note(ForeignFile, path, "the broker ignores it, but deletes it if it finds a %s file that covers offset %d", logdir.Swap, offset)
	}
}

func (p *partition) checkOrphans() {
	for _, name := range p.listing.Files {
		isIndex := name.Kind == logdir.OffsetIndex || name.Kind == logdir.TimeIndex || name.Kind == logdir.TxnIndex
		if isIndex && name.Leftover == "" && !p.listing.Has(logdir.Name{Offset: name.Offset, Kind: logdir.Log}) && !p.awaitsSwap(name.Offset) {
			if _, err := p.dir.FS.Stat(p.partition.File(logdir.Name{Offset: name.Offset, Kind: logdir.Log})); err == nil {
				continue // it is there but no plain file, which is reported as unreadable
			}
			// A broker that is killed while it deletes a segment leaves some of its files renamed.
			deleting := p.listing.Has(logdir.Name{Offset: name.Offset, Kind: logdir.Log, Leftover: logdir.Deleted})
			p.add(OrphanIndex, p.partition.File(name), "its segment's .log is gone").noteIf(deleting)
		}
	}
}

func (d *directory) checkUnfinished(into *findings, folder string) {
	path := filepath.Join(folder, logdir.UnfinishedFile)
	if _, err := d.dir.FS.Stat(path); err == nil {
		into.add(RepairUnfinished, path, "a repair or an undo was interrupted here")
	}
}
