package rebuild

import (
	"errors"
	"path/filepath"
	"slices"

	"kafsck/format/logdir"
	"kafsck/rebuild/internal/plan"
	"kafsck/verify"
)

// planLeftovers settles .swap and .cleaned files as a start would, except that
// it keeps an only copy and drops a damaged .swap. Its order keeps the directory
// right for a broker at every moment: new files first, the .cleaned ones last.
func planLeftovers(p *plan.Partition) (settled bool, err error) {
	listing, err := p.View().List()
	if err != nil {
		return false, err
	}
	leftovers := slices.DeleteFunc(slices.Clone(listing.Files), func(name logdir.Name) bool { return !isCompactions(name.String()) })
	if len(leftovers) == 0 {
		return false, nil
	}
	installed := leftoversToInstall(p, leftovers)
	for _, name := range installed {
		if name.Kind == logdir.Log {
			err = errors.Join(err, removeOldIndexes(p, name, installed))
		}
	}
	for _, logs := range []bool{false, true} {
		for _, name := range installed {
			if (name.Kind == logdir.Log) == logs {
				err = errors.Join(err, install(p, name))
			}
		}
	}
	for _, s := range listing.Segments {
		if !slices.ContainsFunc(p.Log.Segments, func(kept logdir.Segment) bool { return kept.Base == s.Base }) {
			p.Add(plan.SettleLeftover, p.File(s.Name(logdir.Log)), "delete the segment, which the compacted one replaces")
			err = errors.Join(err, p.RemoveSegment(p.Draft.Leftovers, s.Base))
		}
	}

	slices.SortStableFunc(leftovers, func(a, b logdir.Name) int { return removalRank(a) - removalRank(b) })
	for _, name := range leftovers {
		if !slices.Contains(installed, name) {
			p.Add(plan.SettleLeftover, p.File(name), "delete it; the segments stay, and take from it any batch that they have lost")
		}
		err = errors.Join(err, p.Draft.Leftovers.Remove(p.File(name)))
	}
	return true, err
}

func removalRank(name logdir.Name) int {
	switch {
	case name.Leftover == logdir.Cleaned:
		return 2
	case name.Kind == logdir.Log:
		return 1
	}
	return 0
}

func leftoversToInstall(p *plan.Partition, leftovers []logdir.Name) (installed []logdir.Name) {
	doomed := slices.IndexFunc(leftovers, func(name logdir.Name) bool { return name.Leftover == logdir.Cleaned })
	for _, name := range leftovers {
		log := logdir.Name{Offset: name.Offset, Kind: logdir.Log, Leftover: name.Leftover}
		is := func(code verify.Code) bool {
			return slices.ContainsFunc(p.Found(code), func(f *verify.Finding) bool { return f.Path == p.File(log) })
		}
		byBroker := name.Leftover == logdir.Swap && (doomed < 0 || name.Offset < leftovers[doomed].Offset) && !is(verify.BadSwap)
		twin := slices.ContainsFunc(installed, func(other logdir.Name) bool { return other.Offset == name.Offset && other.Kind == name.Kind })
		if (byBroker || is(verify.OnlyCopy)) && !twin {
			installed = append(installed, name)
		}
	}
	return installed
}

func install(p *plan.Partition, name logdir.Name) error {
	from := p.File(name)
	name.Leftover = ""
	p.Add(plan.SettleLeftover, from, "rename it to %s", name)
	return p.Draft.Leftovers.Copy(from, p.File(name))
}

// removeOldIndexes removes those that no leftover replaces.
func removeOldIndexes(p *plan.Partition, log logdir.Name, installed []logdir.Name) (err error) {
	for _, kind := range logdir.SegmentKinds()[1:] {
		if !slices.Contains(installed, logdir.Name{Offset: log.Offset, Kind: kind, Leftover: log.Leftover}) {
			err = errors.Join(err, p.Draft.Leftovers.Remove(p.File(logdir.Name{Offset: log.Offset, Kind: kind})))
		}
	}
	return err
}

// planDeleted tidies a partition that changes anyway. Large .deleted files are
// left to the broker, since the undo file would have to hold them, and so are
// those beside damage that stays.
func planDeleted(p *plan.Partition) error {
	const most = 16 << 20
	if !p.AnyTaken() || p.AnyUnsettled() {
		return nil
	}
	listing, err := p.View().List()
	if err != nil {
		return err
	}
	room := int64(most)
	for _, name := range listing.Files {
		path := p.File(name)
		if name.Leftover != logdir.Deleted || !p.Selects(name.Offset) {
			continue
		}
		if info, statErr := p.Draft.Leftovers.Stat(path); statErr == nil && info.Size() <= room {
			room -= info.Size()
			p.Add(plan.SettleLeftover, path, "delete it, as the broker would")
			err = errors.Join(err, p.Draft.Leftovers.Remove(path))
		}
	}
	return err
}

func isCompactions(path string) bool {
	return filepath.Ext(path) == logdir.Swap || filepath.Ext(path) == logdir.Cleaned
}
