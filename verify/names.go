package verify

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"kafsck/format/broker"
	"kafsck/format/logdir"
	"kafsck/format/text"
	"kafsck/verify/internal/forecast"
	"kafsck/verify/internal/scan"
)

// numberedSuffixes are those of the files whose name a broker reads an offset from.
var numberedSuffixes = []string{".log", ".index", ".timeindex", ".txnindex", ".snapshot", logdir.Swap, logdir.Cleaned}

// These follow Snapshots.parse.
var (
	kraftSnapshotSuffix  = regexp.MustCompile(`\.checkpoint(\.part|\.deleted)?$`)
	kraftSnapshotNumbers = regexp.MustCompile(`^\d{20}.\d{10}`)
)

func checkNames(out *findings, log *broker.Log) {
	for _, name := range log.Listing.Others {
		checkForeignName(out, log, name)
	}
	if log.Dir.Bare && !log.Dir.Whole {
		checkUnfinished(out, log.Path)
	}
}

func checkForeignName(out *findings, log *broker.Log, name string) {
	path := filepath.Join(log.Path, name)
	stem, _, _ := strings.Cut(name, ".")
	offset, err := strconv.ParseInt(stem, 10, 64)
	switch suffix := filepath.Ext(name); {
	case logdir.IsTemp(name):
		out.add(Leftover, path, "an interrupted kafsck left it; the broker ignores it")
	case log.IsMetadata() && kraftSnapshotSuffix.MatchString(name) && !kraftSnapshotNumbers.MatchString(name):
		out.add(ForeignFile, path, "the node reads an offset and an epoch from the name of every %s file here, and this name has none", logdir.KRaftSnapshot).with(forecast.KillsStart)
	case strings.HasSuffix(name, logdir.Deleted), strings.HasSuffix(name, ".checkpoint.part"):
		if !log.Dir.Running() {
			out.add(Leftover, path, "the broker will delete it")
		}
	case slices.Contains(numberedSuffixes, suffix) && err != nil:
		out.add(ForeignFile, path, "the broker reads an offset from the name of every %s file, and this name has none", suffix).with(forecast.KillsStart)
	case slices.Contains(numberedSuffixes, suffix):
		segmentExists := log.Listing.Has(logdir.Name{Offset: offset, Kind: logdir.Log})
		out.add(ForeignFile, path, "the broker takes it for a file of the segment at offset %d, but that is not its name", offset).
			with(forecast.MakesSegment.If(suffix == ".log" && !segmentExists))
	case err == nil:
		out.add(ForeignFile, path, "the broker ignores it, but deletes it if it finds a %s file that covers offset %d", logdir.Swap, offset).noteIf(true)
	}
}

func checkUnfinished(out *findings, folder string) {
	path := filepath.Join(folder, logdir.UnfinishedFile)
	if _, err := out.dir.FS.Stat(path); err == nil {
		out.add(RepairUnfinished, path, "a repair or an undo was interrupted here")
	}
}

// checkRetired says what becomes of a folder that the broker does not serve.
func checkRetired(out *findings, log *forecast.Log) {
	switch log.Suffix {
	case logdir.DeleteFolder:
		out.add(RetiredFolder, log.Path, "the partition was deleted or moved away, and the broker will remove the folder")
	case logdir.FutureFolder:
		out.add(RetiredFolder, log.Path, "the partition is being moved here from another log directory, and the broker will go on with that")
	case logdir.StrayFolder:
		var held scan.Tally
		for _, s := range log.Scanned {
			held = held.Plus(s.Good)
		}
		f := out.add(RetiredFolder, log.Path, "the broker has set this folder aside with %s; it does not serve it, and does not remove it", text.Count(held.Records, "record"))
		if held.Records > 0 {
			f.byHand("%s", wayBack(log.Log))
		}
	}
}

// wayBack tells how to have a -stray folder served again.
func wayBack(log *broker.Log) string {
	name := fmt.Sprint(log.Topic, "-", log.Number)
	home := log.Dir.File(name)
	steps := "To serve it again, stop the broker,"
	if _, err := log.Dir.FS.Stat(home); err == nil {
		steps += " move " + text.QuotePath(home) + " out of the log directory,"
	}
	return fmt.Sprintf("%s run: mv %s %s and then 'kafsck verify', which says if its topic id or the metadata needs mending first.",
		steps, text.QuotePath(log.Path), text.QuotePath(home))
}
