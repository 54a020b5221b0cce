// Package broker is the one view of a node that every command reads. It groups
// log directories into nodes, and shows each partition as the broker would load
// it: swaps settled, checkpoints applied, epochs and the tail judged.
//
// It only reads. Everything in it is safe for concurrent use.
package broker

import (
	"errors"
	"math"
	"slices"
	"sync"

	"kafsck/format/kraft"
	"kafsck/format/logdir"
	"kafsck/format/state"
)

// Options is what is known of the directories from outside them.
type Options struct {
	// Config is the broker's server.properties, or nil.
	Config *state.ServerProperties
	// OneNode says that all the directories belong to one node, whatever their meta.properties say.
	OneNode bool
	// Warn, if set, hears once of each malformed checkpoint that is read.
	Warn func(error)
}

// Node is a broker or a controller: the directories that share one identity and one metadata log.
type Node struct {
	// Dirs are those that were asked for, in whole or in part.
	Dirs []*Dir
	// Identity is that of the first directory that has one, or nil.
	Identity *state.MetaProperties
	// Config is nil where no server.properties was given.
	Config *state.ServerProperties

	warn     func(error)
	metadata *metadata
}

// metadata is a node's metadata log. It is found and replayed when first needed.
type metadata struct {
	log  func() *logdir.Partition
	view func() (*kraft.View, error)
}

// Open returns the view of each directory, in the same order. Directories with
// the same cluster id and node id share a Node.
func Open(dirs []*logdir.Dir, options Options) []*Dir {
	type identity struct {
		cluster string
		node    int32
	}
	nodes := map[identity]*Node{}
	opened := make([]*Dir, len(dirs))
	for i, dir := range dirs {
		d := readDir(dir, options.Warn)
		var key identity
		if d.Identity != nil && !options.OneNode {
			key = identity{d.Identity.ClusterID, d.Identity.NodeID}
		}
		shared := d.Identity != nil || options.OneNode
		node := nodes[key]
		if node == nil || !shared {
			node = &Node{Config: options.Config, warn: options.Warn}
			node.metadata = node.newMetadata()
		}
		if shared {
			nodes[key] = node
		}
		node.add(d)
		opened[i] = d
	}
	return opened
}

// Nodes lists the nodes that the directories belong to, each once.
func Nodes(dirs []*Dir) []*Node {
	var nodes []*Node
	for _, d := range dirs {
		if !slices.Contains(nodes, d.Node) {
			nodes = append(nodes, d.Node)
		}
	}
	return nodes
}

func (n *Node) add(d *Dir) {
	d.Node, n.Dirs = n, append(n.Dirs, d)
	if n.Identity == nil {
		n.Identity = d.Identity
	}
}

// MetadataLog is the node's __cluster_metadata-0, asked for or not, or nil.
func (n *Node) MetadataLog() *logdir.Partition { return n.metadata.log() }

// Metadata replays the metadata log, once. The view is usable beside the error,
// and empty where there is no such log.
func (n *Node) Metadata() (*kraft.View, error) { return n.metadata.view() }

func (n *Node) newMetadata() *metadata {
	log := sync.OnceValue(n.findMetadataLog)
	return &metadata{log: log, view: sync.OnceValues(func() (*kraft.View, error) { return ReplayMetadata(log(), math.MaxInt64) })}
}

// ReplayMetadata is [kraft.Replay] on a metadata log as the broker would load it. Nil gives an empty view.
func ReplayMetadata(folder *logdir.Partition, lastOffset int64) (*kraft.View, error) {
	if folder == nil {
		return &kraft.View{}, nil
	}
	log, err := Open([]*logdir.Dir{folder.Dir}, Options{})[0].Partition(folder).Load()
	if log == nil {
		return &kraft.View{}, err
	}
	view, replayErr := kraft.Replay(kraft.Files{Folder: folder, Listing: log.Listing, Segments: log.Segments, Open: log.OpenSettled}, lastOffset)
	return view, errors.Join(err, replayErr)
}

// findMetadataLog also looks in the directories that only server.properties names.
func (n *Node) findMetadataLog() *logdir.Partition {
	for _, d := range n.Dirs {
		if log := d.Metadata(); log != nil {
			return log
		}
	}
	if n.Config == nil || n.Identity == nil {
		return nil
	}
	for _, path := range n.Config.Dirs {
		other := &logdir.Dir{FS: n.Dirs[0].FS, Path: path}
		identity, err := other.Meta()
		if log := other.Metadata(); log != nil && err == nil && identity.ClusterID == n.Identity.ClusterID && identity.NodeID == n.Identity.NodeID {
			return log
		}
	}
	return nil
}

// with returns a copy of the node in which one directory stands in for another.
func (n *Node) with(old, fresh *Dir, replay bool) *Node {
	other := &Node{Config: n.Config, warn: n.warn, metadata: n.metadata}
	for _, d := range n.Dirs {
		if d.Path == old.Path && d.Bare == old.Bare {
			other.add(fresh)
		} else {
			copied := *d
			other.add(&copied)
		}
	}
	if replay {
		other.metadata = other.newMetadata()
	}
	return other
}
