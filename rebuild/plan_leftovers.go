package rebuild

import (
	"errors"
	"slices"

	"kafsck/format/logdir"
	"kafsck/rebuild/internal/overlay"
	"kafsck/verify"
)

// planLeftovers settles .swap and .cleaned files as a start would, except that
// it keeps an only copy and drops a damaged .swap. Its order keeps the directory
// right for a broker at every moment: new files first, the .cleaned ones last.
func (p *partitionPlan) planLeftovers() (settled bool, err error) {
	listing, err := p.drafted().List()
	if err != nil {
		return false, err
	}
	leftovers := slices.DeleteFunc(slices.Clone(listing.Files), func(name logdir.Name) bool { return !isCompactions(name.String()) })
	if len(leftovers) == 0 {
		return false, nil
	}
	installed := p.leftoversToInstall(leftovers)
	for _, name := range installed {
		if name.Kind == logdir.Log {
			err = errors.Join(err, p.removeOldIndexes(name, installed))
		}
	}
	for _, logs := range []bool{false, true} {
		for _, name := range installed {
			if (name.Kind == logdir.Log) == logs {
				err = errors.Join(err, p.install(name))
			}
		}
	}
	for _, s := range listing.Segments {
		if !slices.ContainsFunc(p.log.Segments, func(kept logdir.Segment) bool { return kept.Base == s.Base }) {
			p.step(settleLeftover, p.partition.File(s.Name(logdir.Log)), "delete the segment, which the compacted one replaces")
			err = errors.Join(err, p.removeSegment(p.leftovers, s.Base))
		}
	}

	slices.SortStableFunc(leftovers, func(a, b logdir.Name) int { return removalRank(a) - removalRank(b) })
	for _, name := range leftovers {
		if !slices.Contains(installed, name) {
			p.step(settleLeftover, p.partition.File(name), "delete it; the segments stay, and take from it any batch that they have lost")
		}
		err = errors.Join(err, p.leftovers.Remove(p.partition.File(name)))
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

func (p *partitionPlan) leftoversToInstall(leftovers []logdir.Name) (installed []logdir.Name) {
	doomed := slices.IndexFunc(leftovers, func(name logdir.Name) bool { return name.Leftover == logdir.Cleaned })
	for _, name := range leftovers {
		log := logdir.Name{Offset: name.Offset, Kind: logdir.Log, Leftover: name.Leftover}
		is := func(code verify.Code) bool {
			return slices.ContainsFunc(p.found(code), func(f *verify.Finding) bool { return f.Path == p.partition.File(log) })
		}
		byBroker := name.Leftover == logdir.Swap && (doomed < 0 || name.Offset < leftovers[doomed].Offset) && !is(verify.BadSwap)
		twin := slices.ContainsFunc(installed, func(other logdir.Name) bool { return other.Offset == name.Offset && other.Kind == name.Kind })
		if (byBroker || is(verify.OnlyCopy)) && !twin {
			installed = append(installed, name)
		}
	}
	return installed
}

func (p *partitionPlan) install(name logdir.Name) error {
	from := p.partition.File(name)
	name.Leftover = ""
	p.step(settleLeftover, from, "rename it to %s", name)
	return p.leftovers.Copy(from, p.partition.File(name))
}

// removeOldIndexes removes those that no leftover replaces.
func (p *partitionPlan) removeOldIndexes(log logdir.Name, installed []logdir.Name) (err error) {
	for _, kind := range logdir.SegmentKinds()[1:] {
		if !slices.Contains(installed, logdir.Name{Offset: log.Offset, Kind: kind, Leftover: log.Leftover}) {
			err = errors.Join(err, p.leftovers.Remove(p.partition.File(logdir.Name{Offset: log.Offset, Kind: kind})))
		}
	}
	return err
}

// removeSegment takes the .log first: indexes without it are harmless, but it
// without its .index would be recovered, and so truncated.
func (p *partitionPlan) removeSegment(d *overlay.Overlay, base int64) (err error) {
	for _, kind := range logdir.SegmentKinds() {
		err = errors.Join(err, d.Remove(p.partition.File(logdir.Name{Offset: base, Kind: kind})))
	}
	return err
}

// planDeleted tidies a partition that changes anyway. Large .deleted files are
// left to the broker, since the undo file would have to hold them.
func (p *partitionPlan) planDeleted() error {
	const most = 16 << 20
	if !slices.ContainsFunc(p.steps, func(s *Step) bool { return s.Taken }) {
		return nil
	}
	listing, err := p.drafted().List()
	if err != nil {
		return err
	}
	room := int64(most)
	for _, name := range listing.Files {
		path := p.partition.File(name)
		if name.Leftover != logdir.Deleted || !p.partition.Selects(name.Offset) {
			continue
		}
		if info, statErr := p.leftovers.Stat(path); statErr == nil && info.Size() <= room {
			room -= info.Size()
			p.step(settleLeftover, path, "delete it, as the broker would")
			err = errors.Join(err, p.leftovers.Remove(path))
		}
	}
	return err
}
