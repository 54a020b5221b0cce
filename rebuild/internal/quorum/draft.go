package quorum

import (
	"encoding/json"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"kafsck/format/kraft"
	"kafsck/format/logdir"
	"kafsck/format/state"
	"kafsck/rebuild/internal/journal"
	"kafsck/rebuild/internal/overlay"
)

// draft turns one disk's steps into changes to its files.
func (f *File) draft(root journal.Root, steps *DiskSteps) (*overlay.Overlay, error) {
	changes := overlay.New(root.Dir.FS)
	err := errors.Join(draftFolders(changes, root.Path, steps), lowerCheckpoints(changes, root, steps.Lower))
	if err == nil && steps.Metadata {
		err = f.replaceMetadata(changes, metadataFolder(root.Path))
	}
	return changes, err
}

func draftFolders(changes *overlay.Overlay, dir string, steps *DiskSteps) (err error) {
	for _, id := range steps.TopicIDs {
		content := state.FormatPartitionMetadata(id.TopicID.String())
		folder := filepath.Join(dir, id.Folder)
		err = errors.Join(err, changes.Mkdir(folder), changes.Write(filepath.Join(folder, logdir.TopicIDFile), overlay.Literal(content)))
	}
	for _, rename := range slices.Concat(steps.SetAside, steps.Restore) {
		err = errors.Join(err, changes.RenameFolder(filepath.Join(dir, rename.From), filepath.Join(dir, rename.To)))
	}
	// A clean stop does not close a -stray folder, so the broker must recover it as after a crash.
	if len(steps.Restore) > 0 {
		err = errors.Join(err, changes.Remove(filepath.Join(dir, logdir.CleanShutdownFile)))
	}
	return err
}

// lowerCheckpoints leaves a malformed checkpoint to repair.
func lowerCheckpoints(changes *overlay.Overlay, root journal.Root, ceilings []Ceiling) error {
	highest := map[partitionKey]int64{}
	for _, c := range ceilings {
		highest[partitionKey{c.Topic, c.Partition}] = c.Offset
	}
	for _, name := range [...]string{logdir.RecoveryPointFile, logdir.HighWatermarkFile, logdir.LogStartFile, logdir.CleanerFile} {
		checkpoint, err := root.Dir.Checkpoint(name)
		if _, malformed := errors.AsType[*state.Error](err); malformed || errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err == nil && lower(checkpoint.Entries, highest) {
			err = changes.Write(filepath.Join(root.Path, name), overlay.Literal(state.FormatOffsets(checkpoint.Entries)))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func lower(entries []state.PartitionOffset, highest map[partitionKey]int64) (changed bool) {
	for i, entry := range entries {
		if ceiling, capped := highest[partitionKey{entry.Topic, entry.Partition}]; capped && entry.Offset > ceiling {
			entries[i].Offset, changed = ceiling, true
		}
	}
	return changed
}

// replaceMetadata leaves the snapshot and the plan's mark in an otherwise empty folder.
// The snapshot comes first: Kafka prefers it to the old log, but takes an empty folder for a new cluster.
func (f *File) replaceMetadata(changes *overlay.Overlay, folder string) error {
	if err := changes.Mkdir(folder); err != nil {
		return err
	}
	old, err := changes.ReadDir(folder)
	if err != nil {
		return err
	}
	name := logdir.Name{Offset: f.Offset, Epoch: f.Epoch, Kind: logdir.KRaftSnapshot}.String()
	err = changes.Write(filepath.Join(folder, name), overlay.Literal(f.snapshot))
	slices.SortFunc(old, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	for _, entry := range old {
		if !entry.IsDir() && entry.Name() != name && entry.Name() != kraft.PlanMarkFile {
			err = errors.Join(err, changes.Remove(filepath.Join(folder, entry.Name())))
		}
	}
	mark, markErr := json.Marshal(kraft.PlanMark{ID: f.ID, Offset: f.Offset, Epoch: f.Epoch, Nodes: f.NodeIDs(), Voters: f.Voters})
	return errors.Join(err, markErr, changes.Write(filepath.Join(folder, kraft.PlanMarkFile), overlay.Literal(append(mark, '\n'))))
}
