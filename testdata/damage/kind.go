package damage

import (
	"cmp"
	"slices"
	"testing"
)

// Kind is one way to damage a directory.
type Kind struct {
	Name string
	// Topic is that of the partition which Apply is given.
	Topic string
	// Code is the finding that must report it, or "" if there is nothing to report.
	Code string
	// Outcomes gives that finding's forecast of the next start, for each Stop.
	// "note" is for what is no cause for alarm, and "" for a Stop to which the kind does not apply.
	Outcomes [3]string
	// Alone is set where the damage bears on the directory's other partitions, even if the broker starts.
	Alone bool
	Apply func(*Partition)
}

// Kinds lists every kind of damage.
var Kinds = withTopic(slices.Concat(logKinds, indexKinds, stateKinds, nameKinds, internalKinds))

// Named returns the kind of that name.
func Named(tb testing.TB, name string) Kind {
	tb.Helper()
	at := slices.IndexFunc(Kinds, func(k Kind) bool { return k.Name == name })
	if at < 0 {
		tb.Fatalf("no kind of damage is named %q", name)
	}
	return Kinds[at]
}

// Stops lists those to which the kind applies.
func (k Kind) Stops() []Stop {
	return slices.DeleteFunc(slices.Clone(Stops), func(stop Stop) bool { return k.Outcomes[stop] == "" })
}

// Make returns a damaged partition in a log directory of its own.
func (k Kind) Make(tb testing.TB, stop Stop) *Partition {
	tb.Helper()
	return k.MakeFor(tb, V44, stop)
}

// MakeFor is Make for any release.
func (k Kind) MakeFor(tb testing.TB, release Release, stop Stop) *Partition {
	tb.Helper()
	dir := release.Healthy(tb, stop)
	if k.Topic == metadata {
		Add(tb, dir, Orders, stop) // for the broker to forget
	}
	p := Add(tb, dir, k.Topic, stop)
	k.Apply(p)
	return p
}

const (
	note    = "note"
	ignores = "ignores"
	heals   = "heals"
	blocks  = "blocks-readers"
	wrong   = "serves-wrong"
	loses   = "loses-data"
	dies    = "refuses-start"
)

// inClosed is for a segment that only a start from recovery point 0 recovers, and inActive for one that every crash does.
func inClosed(left, recovered string) [3]string { return [3]string{left, left, recovered} }
func inActive(left, recovered string) [3]string { return [3]string{left, recovered, recovered} }
func always(outcome string) [3]string           { return [3]string{outcome, outcome, outcome} }

func kind(name, code string, outcomes [3]string, steps ...func(*Partition)) Kind {
	return Kind{Name: name, Code: code, Outcomes: outcomes, Apply: func(p *Partition) {
		for _, step := range steps {
			step(p)
		}
	}}
}

func (k Kind) of(topic string) Kind { k.Topic = topic; return k }
func (k Kind) alone() Kind          { k.Alone = true; return k }

func withTopic(kinds []Kind) []Kind {
	for i := range kinds {
		kinds[i].Topic = cmp.Or(kinds[i].Topic, Orders)
	}
	return kinds
}

// The steps that kinds are made of.

func editFile(name string, change edit) func(*Partition) {
	return func(p *Partition) { p.edit(name, change) }
}

func editSegment(segment int, suffix string, change edit) func(*Partition) {
	return func(p *Partition) { p.edit(p.file(segment, suffix), change) }
}

// editAll changes the files that match a pattern.
func editAll(pattern string, change edit) func(*Partition) {
	return func(p *Partition) {
		for _, name := range p.glob(pattern) {
			p.edit(name, change)
		}
	}
}

func editNewest(pattern string, change edit) func(*Partition) {
	return func(p *Partition) { p.edit(slices.Max(p.glob(pattern)), change) }
}

func create(name, content string) func(*Partition) {
	return func(p *Partition) { p.write(name, []byte(content)) }
}

func removeFile(name string) func(*Partition) { return func(p *Partition) { p.remove(name) } }

func removeAll(pattern string) func(*Partition) {
	return func(p *Partition) { p.remove(p.glob(pattern)...) }
}

func removeSegment(segment int, suffixes ...string) func(*Partition) {
	return func(p *Partition) {
		for _, suffix := range suffixes {
			p.remove(p.file(segment, suffix))
		}
	}
}

func setCheckpoint(name, offset string) func(*Partition) {
	return func(p *Partition) { p.checkpoint(name, offset) }
}
