package startup

import (
	"path/filepath"
	"slices"

	"kafsck/format/broker"
	"kafsck/format/logdir"
	"kafsck/format/text"
	"kafsck/verify/internal/forecast"
)

// These follow the loading of the Raft log, and the replay of its records.
const (
	metadataLost      Code = "metadata-lost"
	metadataMisplaced Code = "metadata-misplaced"
	badMetadataRecord Code = "bad-metadata-record"
)

const metadataFolder = logdir.MetadataTopic + "-0"

// checkMetadataExists finds a node that has lost its metadata log.
func (f *Faults) checkMetadataExists(d *broker.Dir) {
	n := d.Node
	_, expected := configuredDirs(n)
	switch log := n.MetadataLog(); {
	case log != nil && d.Metadata() == nil: // in a directory that was not asked for
	case log != nil && configured(d) && !isDir(d, expected):
		f.add(metadataMisplaced, d.Dir, log.Path, "server.properties puts the metadata log in %s", expected)
	case log != nil:
		if clause := lostPart(d, log); clause != "" {
			f.lost(d, log.Path, clause)
		}
	case n.Identity == nil:
	case configured(d):
		f.lost(d, filepath.Join(expected, metadataFolder), "the metadata log is gone")
	case servedPartitions(n) > 0:
		f.add(configUnseen, d.Dir, d.Path, "the metadata log is not here, so topic ids were not checked; "+
			"if no other disk has it and this is the only controller, the broker will rename %s to -stray", text.Count(servedPartitions(n), "partition"))
	}
}

// lostPart says what the folder's other files show to be missing, or is "".
func lostPart(d *broker.Dir, log *logdir.Partition) string {
	listing, _ := log.List() // its own check reports the error
	view, err := d.Node.Metadata()
	if listing == nil || err != nil {
		return ""
	}
	hasRun := slices.Contains(listing.Others, logdir.QuorumStateFile)
	switch {
	case len(listing.Segments) == 0 && (hasRun || !view.Complete() && servedPartitions(d.Node) > 0):
		return "the metadata log has no .log file"
	case view.EndOffset() == 0 && servedPartitions(d.Node) > 0 && SnapshotEnd(listing) == 0:
		return "the metadata log has no record that can be replayed"
	}
	return ""
}

func servedPartitions(n *broker.Node) (count int) {
	for _, d := range n.Dirs {
		if !d.Bare {
			count += partitionsIn(d)
		}
	}
	return count
}

// lost forecasts by who else holds the metadata.
func (f *Faults) lost(d *broker.Dir, path, clause string) {
	n := d.Node
	served, sole := servedPartitions(n), SoleVoter(n)
	unknown := voters(n) == nil && (configuredMode(n) == Unknown || hasRole(n, "controller"))
	switch isNew := served == 0 && n.MetadataLog() == nil; {
	case isNew && sole:
		fault := f.add(metadataLost, d.Dir, path, "there is no metadata log, so this only controller will begin a cluster without topics")
		fault.Note, fault.Advice = true, "Nothing is needed if the cluster is new. If it is not, its brokers would rename every partition to -stray."
	case isNew:
	case sole:
		f.add(metadataLost, d.Dir, path, "%s, and no other controller has it: the cluster will forget topics, ACLs and settings, "+
			"and brokers will rename the partitions of those topics to -stray", clause).Traits = forecast.NewCluster
	case unknown && len(settingList(n, "controller.quorum.bootstrap.servers")) == 1:
		f.add(metadataLost, d.Dir, path, "%s, and with it the list of voters; server.properties names no other controller to ask", clause).Traits = forecast.NoQuorum
	case unknown && configuredMode(n) == Unknown:
		f.add(metadataLost, d.Dir, path, "%s", clause).Advice = "If other controllers hold the metadata, nothing is needed. If not, do not start the node."
		f.add(configUnseen, d.Dir, d.Path, "nothing here names the voters. If this is the only controller, the broker will rename up to %s to -stray", text.Count(served, "partition"))
	default:
		f.add(metadataLost, d.Dir, path, "%s; the node will fetch it from the quorum's leader", clause).
			Advice = "Start it only while the other controllers have a leader, so that it has no say in an election."
	}
}

func (f *Faults) checkMetadataRecords(d *broker.Dir) {
	log := d.Metadata()
	if log == nil {
		return
	}
	view, _ := d.Node.Metadata() // the log's own check reports the error
	for _, problem := range view.Provenance().Faults {
		place := "of the log"
		if problem.InSnapshot {
			place = "of " + view.Provenance().Snapshot
		}
		f.add(badMetadataRecord, d.Dir, log.Path, "the %s at offset %d %s cannot be replayed: %s", problem.Type, problem.Offset, place, problem.Cause)
	}
}

// CheckMetadataLog checks the metadata log's other files against its segments.
func CheckMetadataLog(log *forecast.Log) (faults Faults) {
	faults.checkQuorumState(log.Partition.Partition)
	covered := SnapshotEnd(log.Listing)
	if len(log.Segments) > 0 && log.Segments[0].Base > covered {
		faults.add(badKRaftSnapshot, log.Dir.Dir, log.Path, "the metadata log begins at offset %d, and no snapshot reaches that far", log.Segments[0].Base).ByHand = true
	}
	if len(log.Segments) == 0 || log.End < 0 || log.Dir.Running() || log.Dir.Bare {
		return faults
	}
	// Each file is named after an offset that the log once reached.
	if reached := log.Listing.Files[len(log.Listing.Files)-1].Offset; reached > max(log.End, covered) {
		faults.lost(log.Dir, log.Path, "the metadata log has lost its end, "+text.Offsets(max(log.End, covered), reached-1))
	}
	return faults
}
