package quorum

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"kafsck/format/kraft"
	"kafsck/format/logdir"
	"kafsck/rebuild/internal/durable"
	"kafsck/rebuild/internal/journal"
	"kafsck/verify/cluster"
)

// Applied is how one node's part of a plan ended.
type Applied struct {
	NodeID int32
	// UndoFile is "" where the node already had the plan.
	UndoFile string
	// Resumed says what was done about an earlier run that had been interrupted.
	Resumed []string
}

// Apply carries out the part of the node that the directories belong to. If it
// is stopped at any moment, the same call finishes the job.
func Apply(w *durable.Writer, plan *File, dirs []*logdir.Dir, undoFile string) (*Applied, error) {
	node, err := plan.nodeOf(dirs)
	if err != nil {
		return nil, err
	}
	roots := journal.RootsOf(dirs, true)
	unlock, err := journal.Lock(w, roots)
	if err != nil {
		return nil, err
	}
	defer unlock()
	resumed, err := journal.Resume(w, roots)
	if err != nil {
		return nil, err
	}
	result := &Applied{NodeID: node.ID, UndoFile: resumed.UndoFile, Resumed: resumed.Notes}
	if slices.ContainsFunc(roots, func(root journal.Root) bool { return plan.isMarkedIn(root.Dir) }) {
		return result, nil
	}
	jobs, err := plan.jobsFor(node, roots)
	if err != nil {
		return nil, err
	}
	result.UndoFile, err = journal.Apply(w, jobs, journal.Options{UndoFile: undoFile})
	return result, err
}

// nodeOf finds the part of the one node that all the directories belong to.
func (f *File) nodeOf(dirs []*logdir.Dir) (*NodeSteps, error) {
	var node *NodeSteps
	for _, d := range dirs {
		if d.Bare || !d.Whole {
			return nil, fmt.Errorf("%s: give a node's whole log directory, not some of its partitions", d.Path)
		}
		identity, err := d.Meta()
		at := slices.IndexFunc(f.Nodes, func(n NodeSteps) bool { return n.ID == identity.NodeID })
		switch {
		case err != nil:
			return nil, fmt.Errorf("%s: nothing tells which node this is: %w", d.Path, err)
		case identity.ClusterID != f.ClusterID:
			return nil, fmt.Errorf("%s: belongs to another cluster: it is of %s, and the plan is for %s", d.Path, identity.ClusterID, f.ClusterID)
		case at < 0:
			return nil, fmt.Errorf("%s: is node %d, and the plan is for %s. A node that was taken for lost must not come back with its old disk",
				d.Path, identity.NodeID, nodesNamed(f.NodeIDs()))
		case node != nil && node != &f.Nodes[at]:
			return nil, fmt.Errorf("the directories are of nodes %d and %d: apply the plan to one node at a time", node.ID, identity.NodeID)
		}
		node = &f.Nodes[at]
	}
	if node == nil {
		return nil, errors.New("no log directory is given")
	}
	if len(dirs) != len(node.Disks) {
		return nil, fmt.Errorf("node %d was collected with these directories, and needs them all at once: %q", node.ID, node.paths())
	}
	return node, nil
}

func (n *NodeSteps) paths() (paths []string) {
	for _, disk := range n.Disks {
		paths = append(paths, disk.Path)
	}
	return paths
}

func metadataFolder(dir string) string { return filepath.Join(dir, logdir.MetadataTopic+"-0") }

func (f *File) isMarkedIn(dir *logdir.Dir) bool {
	mark, _ := kraft.ReadPlanMark(dir.FS, metadataFolder(dir.Path)) // without a mark, the fingerprint decides
	return mark != nil && mark.ID == f.ID
}

// jobsFor pairs each root with the disk that has its fingerprint, which covers its ids.
func (f *File) jobsFor(node *NodeSteps, roots []journal.Root) (jobs []journal.Job, err error) {
	disks := slices.Clone(node.Disks)
	for _, root := range roots {
		fingerprint, err := cluster.Fingerprint(root.Dir)
		if err != nil {
			return nil, err
		}
		at := slices.IndexFunc(disks, func(d DiskSteps) bool { return d.Fingerprint == fingerprint })
		if at < 0 {
			return nil, fmt.Errorf("%s: has changed since node %d was collected, by a start, a repair or another plan: collect every node and plan again", root.Path, node.ID)
		}
		changes, err := f.draft(root, &disks[at])
		if err != nil {
			return nil, err
		}
		if disks = slices.Delete(disks, at, at+1); changes.Len()+len(changes.Renames()) > 0 {
			jobs = append(jobs, journal.Job{Root: root, Changes: changes})
		}
	}
	return jobs, nil
}
