package cluster

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"kafsck/format/broker"
	"kafsck/format/logdir"
)

// Gather reads log directories and inventories, and returns their nodes in
// order of id. It refuses a node of another cluster, and a disk that comes twice.
func Gather(ctx context.Context, fsys logdir.FS, paths []string, options Options) ([]*Node, error) {
	dirs, files, err := sortOut(fsys, paths)
	if err != nil {
		return nil, err
	}
	parts, err := readInventories(ctx, fsys, files, max(options.Jobs, 1))
	if err != nil {
		return nil, err
	}
	for _, node := range broker.Nodes(broker.Open(dirs, broker.Options{})) {
		var own []*logdir.Dir
		for _, d := range node.Dirs {
			own = append(own, d.Dir)
		}
		part, err := Collect(ctx, own, Options{Jobs: options.Jobs})
		if err != nil {
			return nil, err
		}
		part.image, parts = nil, append(parts, part)
	}
	if err := checkOneCluster(parts); err != nil {
		return nil, err
	}
	return groupByNode(parts)
}

// sortOut resolves each directory alone, so that one that is given twice is not quietly taken once.
func sortOut(fsys logdir.FS, paths []string) (dirs []*logdir.Dir, files []string, failed error) {
	for _, path := range paths {
		switch info, err := fsys.Stat(path); {
		case err != nil:
			failed = errors.Join(failed, err)
		case info.IsDir():
			resolved, errs := logdir.Resolve(fsys, path)
			dirs, failed = append(dirs, resolved...), errors.Join(failed, errors.Join(errs...))
		default:
			files = append(files, path)
		}
	}
	return dirs, files, failed
}

func readInventories(ctx context.Context, fsys logdir.FS, paths []string, jobs int) ([]*Node, error) {
	nodes, errs := make([]*Node, len(paths)), make([]error, len(paths))
	var workers errgroup.Group
	workers.SetLimit(jobs)
	digests := digestPool{seed: maphash.MakeSeed(), byHash: map[uint64][]byte{}}
	for i, path := range paths {
		workers.Go(func() error {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			if nodes[i], errs[i] = ReadInventory(fsys, path); errs[i] == nil {
				digests.share(nodes[i])
			}
			return nil
		})
	}
	return nodes, cmp.Or(workers.Wait(), errors.Join(errs...))
}

// digestPool keeps one copy of equal digests. They are half of a large cluster's memory, and most replicas agree.
type digestPool struct {
	mu     sync.Mutex
	seed   maphash.Seed
	byHash map[uint64][]byte
}

func (p *digestPool) share(n *Node) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, disk := range n.Disks {
		for _, r := range disk.Replicas {
			if hash := maphash.Bytes(p.seed, r.Digest); bytes.Equal(p.byHash[hash], r.Digest) {
				r.Digest = p.byHash[hash]
			} else {
				p.byHash[hash] = r.Digest
			}
		}
	}
}

// checkOneCluster takes the cluster that most nodes name for the one that is meant.
// Under ZooKeeper, brokers before 2.4 name none.
func checkOneCluster(nodes []*Node) error {
	var usual *Node
	counts := map[string]int{}
	for _, n := range nodes {
		if counts[n.ClusterID]++; n.ClusterID != "" && (usual == nil || counts[n.ClusterID] > counts[usual.ClusterID]) {
			usual = n
		}
	}
	for _, n := range nodes {
		if n.ClusterID != "" && n.ClusterID != usual.ClusterID {
			return fmt.Errorf("%s: is from another cluster: it has node %d of cluster %s, but %s has node %d of cluster %s",
				n.source(), n.ID, n.ClusterID, usual.source(), usual.ID, usual.ClusterID)
		}
	}
	return nil
}

// groupByNode joins what was collected from different disks of one node.
func groupByNode(parts []*Node) ([]*Node, error) {
	byID := map[int32]*Node{}
	for _, part := range parts {
		n := byID[part.ID]
		if n == nil {
			byID[part.ID] = part
			continue
		}
		for _, disk := range part.Disks {
			if slices.ContainsFunc(n.Disks, disk.sameAs) {
				return nil, givenTwice(n.ID, n.source(), part.source())
			}
		}
		n.join(part)
	}
	return slices.SortedFunc(maps.Values(byID), func(a, b *Node) int { return cmp.Compare(a.ID, b.ID) }), nil
}

func givenTwice(id int32, first, second string) error {
	return fmt.Errorf("node %d is given twice: as %s and as %s", id, first, second)
}

// sameAs reports two disks that cannot both be in one node. Without directory
// ids, which came with Kafka 3.7, only a folder that both have shows it.
func (d *Disk) sameAs(other *Disk) bool {
	if slices.ContainsFunc(d.Replicas, (*Replica).isMetadata) && slices.ContainsFunc(other.Replicas, (*Replica).isMetadata) {
		return true
	}
	if d.DirectoryID != "" && other.DirectoryID != "" {
		return d.DirectoryID == other.DirectoryID
	}
	folders := map[string]bool{}
	for _, r := range d.Replicas {
		folders[r.Folder] = true
	}
	return slices.ContainsFunc(other.Replicas, func(r *Replica) bool { return folders[r.Folder] })
}

func (n *Node) join(part *Node) {
	for _, disk := range part.Disks {
		disk.Node, n.Disks = n, append(n.Disks, disk)
	}
	if part.Metadata != nil {
		n.Metadata, n.loadImage = part.Metadata, part.loadImage
	}
	if n.Config == nil {
		n.Config = part.Config
	}
	if n.Bootstrap == nil {
		n.Bootstrap = part.Bootstrap
	}
	n.Running = n.Running || part.Running
}
