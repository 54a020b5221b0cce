package startup

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"kafsck/format/broker"
	"kafsck/format/kraft"
	"kafsck/format/logdir"
	"kafsck/format/text"
	"kafsck/verify/internal/forecast"
)

// These follow KafkaRaftServer.initializeLogDirs and MetaPropertiesEnsemble.verify.
const (
	badMetaProperties Code = "bad-meta-properties"
	wrongMode         Code = "wrong-mode"
	configUnseen      Code = "config-unseen"
)

func (f *Faults) checkIdentity(d *broker.Dir, amongKRaft bool) {
	path := d.File(logdir.MetaFile)
	switch {
	case d.Bare && (configured(d) || d.Metadata() != nil && amongKRaft), errors.Is(d.IdentityErr, fs.ErrNotExist):
		f.missingIdentity(d, amongKRaft)
	case d.IdentityErr != nil:
		f.malformedIdentity(d)
	case d.Identity == nil:
	case ModeOf(d.Node) == KRaft && d.Node.MetadataLog() != nil && (d.Identity.NodeID < 0 || d.Identity.ClusterID == ""):
		f.add(badMetaProperties, d.Dir, path, "it lacks the node's id or the cluster's, and a KRaft node needs both").Advice = identityAdvice(d)
	case reserved(d.Identity.DirectoryID):
		f.add(badMetaProperties, d.Dir, path, "its directory.id, %s, is one that Kafka reserves", d.Identity.DirectoryID).Advice = identityAdvice(d)
	}
}

// malformedIdentity costs only its own disk, unless Kafka can read the file and finds no ids in it.
func (f *Faults) malformedIdentity(d *broker.Dir) {
	fault := f.rejected(badMetaProperties, d.Dir, d.File(logdir.MetaFile), d.IdentityErr)
	if fault == nil {
		return
	}
	read, _ := d.Meta() // the error is IdentityErr
	fault.Advice, fault.FailsDisk = identityAdvice(d), read.NodeID >= 0
	if fault.FailsDisk && d.Metadata() == nil && !configured(d) {
		fault.Message += "; a broker that has other log directories goes on without this one"
	}
}

// reserved follows DirectoryId.reserved.
func reserved(directoryID string) bool {
	id, err := kraft.ParseUUID(directoryID)
	return err == nil && [15]byte(id[:15]) == [15]byte{} && id[15] < 100
}

// missingIdentity stops only a KRaft node. A broker under ZooKeeper writes the file again.
func (f *Faults) missingIdentity(d *broker.Dir, amongKRaft bool) {
	path, mode := d.File(logdir.MetaFile), ModeOf(d.Node)
	switch {
	case d.Running() || mode == ZooKeeper:
		fault := f.add(badMetaProperties, d.Dir, path, "the file is missing; a broker under ZooKeeper writes it again")
		fault.Note, fault.Advice = true, "Nothing is needed under ZooKeeper."
	case mode == KRaft || amongKRaft:
		f.add(badMetaProperties, d.Dir, path, "the file is missing").Advice = identityAdvice(d)
	default:
		f.add(configUnseen, d.Dir, path, "the file is missing: a KRaft node does not start without it, but a broker under ZooKeeper writes it again")
	}
}

// identityAdvice is "" where the row's own advice holds. Formatting gives a new
// directory id, which a dynamic quorum takes for another voter's.
func identityAdvice(d *broker.Dir) string {
	voters := dynamicVoters(d.Node)
	if d.Metadata() == nil || len(voters) == 0 {
		return ""
	}
	advice := "Do not format it again: a voter must keep its directory.id. Write the file by hand, with version=1, the cluster.id, and"
	id := NodeID(d.Node)
	if at := slices.IndexFunc(voters, func(v kraft.Voter) bool { return v.ID == id }); at >= 0 {
		voters = voters[at : at+1]
	} else if id >= 0 {
		return ""
	}
	for i, voter := range voters {
		if i > 0 {
			advice += ", or"
		}
		advice += fmt.Sprintf(" node.id=%d and directory.id=%s", voter.ID, voter.DirectoryID)
	}
	return advice + "."
}

// CheckEmptyDir is for a directory with nothing of Kafka's in it, which was given beside those of a node.
func CheckEmptyDir(n *broker.Node, path string) (faults Faults) {
	dir := &logdir.Dir{FS: n.Dirs[0].FS, Path: path, Whole: true}
	switch {
	case ModeOf(n) != KRaft || n.Identity == nil || n.Dirs[0].Running():
	case n.Config != nil && slices.Contains(n.Config.Dirs, path):
		faults.add(badMetaProperties, dir, dir.File(logdir.MetaFile), "the directory is not formatted, though the node's others are").Advice = fmt.Sprintf(
			"If a disk is not mounted, mount it. If it is new: kafka-storage.sh format --ignore-formatted --cluster-id %s --config \"$CONFIG\"",
			text.Quote(n.Identity.ClusterID))
	default:
		faults.add(configUnseen, dir, path, "the directory is not formatted: if it is one of node %d, that node does not start", n.Identity.NodeID)
	}
	return faults
}

// checkOneIdentity wants each directory to name the same node as the first, and as server.properties.
func (f *Faults) checkOneIdentity(n *broker.Node) {
	var first *broker.Dir
	directoryIDs := map[string]*broker.Dir{}
	for _, d := range n.Dirs {
		if d.Identity == nil {
			continue
		}
		first = cmp.Or(first, d)
		path, id, twin := d.File(logdir.MetaFile), configuredID(n), directoryIDs[d.Identity.DirectoryID]
		switch {
		case d.Identity.NodeID != first.Identity.NodeID || d.Identity.ClusterID != first.Identity.ClusterID:
			f.add(badMetaProperties, d.Dir, path, "it names node %d of cluster %s, but %s names node %d of cluster %s",
				d.Identity.NodeID, d.Identity.ClusterID, first.Path, first.Identity.NodeID, first.Identity.ClusterID).
				Advice = "Mount this broker's own disk here, or take the directory out of log.dirs."
		case id >= 0 && d.Identity.NodeID >= 0 && d.Identity.NodeID != id && d.Whole:
			f.add(badMetaProperties, d.Dir, path, "it names node %d, but server.properties names node %d", d.Identity.NodeID, id).
				Advice = "Correct the id in server.properties, or mount this node's own disk here. Do not edit meta.properties."
		case twin != nil && d.Identity.DirectoryID != "":
			f.add(badMetaProperties, d.Dir, path, "it has the same directory.id as %s", twin.Path).
				Advice = "If this is a copy, take it out of log.dirs. If only the file was copied, remove its directory.id line: the node writes a new one."
		}
		directoryIDs[d.Identity.DirectoryID] = d
	}
}

// checkMode reports whether the directories are of the other mode than server.properties.
func (f *Faults) checkMode(d *broker.Dir) bool {
	n, path := d.Node, d.File(logdir.MetaFile)
	switch mode := configuredMode(n); {
	case d.Identity == nil:
		return false
	case mode == ZooKeeper && d.Identity.Version > 0 && setting(n, "zookeeper.metadata.migration.enable") != "true":
		f.add(wrongMode, d.Dir, path, "the directory is a KRaft node's, but server.properties is for ZooKeeper")
	case mode == KRaft && d.Identity.Version == 0 && d.Identity.DirectoryID == "" && n.MetadataLog() == nil:
		fault := f.add(wrongMode, d.Dir, path, "the directory is a ZooKeeper broker's that was never migrated, but server.properties is for KRaft")
		if hasRole(n, "controller") && d.Identity.ClusterID != "" {
			fault.Traits, fault.Message = forecast.NewCluster, fault.Message+"; the node would begin a cluster without topics, and rename every partition to -stray"
		}
	default:
		return false
	}
	return true
}
