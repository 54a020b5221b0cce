package statefix

import (
	"path/filepath"
	"slices"

	"kafsck/format/logdir"
	"kafsck/format/state"
	"kafsck/rebuild/internal/plan"
	"kafsck/verify"
)

func removeOrphan(p *plan.Partition, f *verify.Finding) error {
	name, _ := logdir.ParseName(filepath.Base(f.Path))
	if p.IsEvidence(name, true) {
		return nil
	}
	needs := risksOfForgetting(p, name.Offset+1)
	if f.Gone != nil && !p.IsRemote(f.Gone.FromOffset, f.Gone.ToOffset) {
		needs = []plan.Risk{plan.DataLoss}
	}
	s := p.AddRisky(plan.RemoveFile, f.Path, needs, "delete it, as the broker would: its .log is gone")
	if needs != nil {
		s.Note("It shows that the log had a segment from offset %d. Restore that from another replica or a backup, if you can.", name.Offset)
	}
	return p.Draft.Remove(s)
}

func removeProducerSnapshot(p *plan.Partition, f *verify.Finding) error {
	offset := plan.OffsetInName(f.Path)
	if offset > p.Log.EndOffset && p.AwaitsLostEnd() {
		return nil
	}
	s := p.AddRisky(plan.RemoveFile, f.Path, risksOfForgetting(p, offset), "delete it; the broker rebuilds the producers' state from the log")
	if s.Needs != nil {
		s.Note("It shows that the log once reached offset %d.", offset)
	}
	return p.Draft.Remove(s)
}

// keepASnapshot makes the broker read the producers' state from the log. After a
// clean stop it takes a partition without any snapshot for one without producers.
func keepASnapshot(p *plan.Partition) error {
	stale := slices.ContainsFunc(p.All, func(s *plan.Step) bool {
		return s.Taken && (s.Action == plan.AppendTail || s.Action == plan.RemoveFile && filepath.Ext(s.Path) == string(logdir.Snapshot))
	})
	if !stale || p.View().LeftOpen() || len(p.Log.Epochs) == 0 || len(p.Log.Segments) == 0 {
		return nil
	}
	listing, err := p.View().List()
	if err != nil || slices.ContainsFunc(listing.Files, func(name logdir.Name) bool { return name.Kind == logdir.Snapshot && name.Leftover == "" }) {
		return err
	}
	path := p.File(p.Log.Segments[0].Name(logdir.Snapshot))
	return p.Draft.Rewrite(p.Add(plan.RewriteFile, path, "write one without producers, so that the broker reads them from the log"), state.EmptyProducerSnapshot())
}

// removeKRaftSnapshot removes a bad snapshot only where nothing is lost with it.
// Snapshot 0 holds the first voters, which the log does not.
func removeKRaftSnapshot(p *plan.Partition, f *verify.Finding) error {
	name, ok := logdir.ParseName(filepath.Base(f.Path))
	lacksRecords := func(f *verify.Finding) bool {
		return f.Bytes != nil && plan.IsAlarm(f) || f.Remedy == verify.RemedyRefill
	}
	logIsWhole := len(p.Log.Segments) > 0 && p.Log.Segments[0].Base == 0 && p.Log.EndOffset >= name.Offset && !slices.ContainsFunc(p.Findings, lacksRecords)
	switch {
	case ok && f.Broker.Outcome == verify.Ignores && hasNewerSnapshot(p, name):
		return p.Draft.Remove(p.Add(plan.RemoveFile, f.Path, "delete it; a newer snapshot replaces it"))
	case ok && name.Offset > 0 && logIsWhole:
		return p.Draft.Remove(p.Add(plan.RemoveFile, f.Path, "delete it; the metadata log is whole from offset 0"))
	}
	return nil
}

// hasNewerSnapshot reports one that verify finds nothing wrong with.
func hasNewerSnapshot(p *plan.Partition, old logdir.Name) bool {
	listing, _ := p.View().List() // verify has just listed it
	return listing != nil && slices.ContainsFunc(listing.Files, func(name logdir.Name) bool {
		return name.Kind == logdir.KRaftSnapshot && name.Leftover == "" && name.Offset > old.Offset &&
			!slices.ContainsFunc(p.Findings, func(f *verify.Finding) bool { return f.Path == p.File(name) })
	})
}
