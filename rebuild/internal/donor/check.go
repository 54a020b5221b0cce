package donor

import (
	"fmt"
	"slices"

	"kafsck/format/logdir"
	"kafsck/rebuild/internal/durable"
)

// Check refuses what a shell makes of a * after --from: one donor, and the
// rest of its matches as paths to repair.
func Check(repaired, donors []*logdir.Dir) error {
	if len(donors) == 0 {
		return nil
	}
	const advice = "each --from takes one folder, and what follows it is repaired"
	given := map[string][]*logdir.Partition{}
	for _, d := range donors {
		for _, p := range d.Partitions {
			given[p.Name] = append(given[p.Name], p)
		}
	}
	donorAt := func(p *logdir.Partition) int {
		return slices.IndexFunc(given[p.Name], func(d *logdir.Partition) bool { return durable.SameFile(p.Dir.FS, d.Path, p.Path) })
	}
	seen := map[string]*logdir.Partition{}
	for _, d := range repaired {
		for _, p := range d.Partitions {
			at, twin := donorAt(p), seen[p.Name]
			if at >= 0 && given[p.Name][at].Only != nil {
				return fmt.Errorf("%s: its files are given both as a donor and to be repaired; %s", p.Path, advice)
			}
			if twin != nil && (at < 0 || donorAt(twin) < 0) {
				return fmt.Errorf("%s and %s: both copies are given to be repaired; %s", twin.Path, p.Path, advice)
			}
			seen[p.Name] = p
		}
	}
	return nil
}
