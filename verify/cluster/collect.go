package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"kafsck/format/broker"
	"kafsck/format/kraft"
	"kafsck/format/logdir"
	"kafsck/format/state"
	"kafsck/verify"
)

// Options says how to read log directories.
type Options struct {
	// Jobs is the number of segments, or of inventories, that are read at once.
	Jobs int
	// Config is the node's server.properties, or nil. Gather does not use it.
	Config *state.ServerProperties
}

// configKeys are what an inventory keeps of server.properties. None holds a secret.
var configKeys = [...]string{
	"process.roles", "controller.quorum.voters", "controller.quorum.bootstrap.servers", "controller.listener.names",
	"listeners", "advertised.listeners", "log.dirs", "log.dir", "metadata.log.dir", uncleanElectionKey,
}

// Collect reads all the log directories of one node, in the one pass that verify
// makes. Damage is part of the result. An error means that something could not be read.
func Collect(ctx context.Context, dirs []*logdir.Dir, options Options) (*Node, error) {
	opened := broker.Open(dirs, broker.Options{OneNode: true})
	n, err := identify(opened)
	if err != nil {
		return nil, err
	}
	n.Config = configOf(options.Config)
	var beside errgroup.Group
	for i, d := range opened {
		beside.Go(func() error { return n.Disks[i].describe(d) })
	}
	logs := newLogReader()
	report, err := verify.RunContext(ctx, dirs, verify.Options{Jobs: options.Jobs, OneBroker: true, Config: options.Config, OnSegment: logs.beginSegment, OnLog: logs.endLog})
	if err = errors.Join(err, beside.Wait(), logs.failed); err != nil {
		return nil, err
	}
	if len(report.Failures) > 0 {
		return nil, errors.Join(report.Failures...)
	}
	n.take(dirs, logs.replicas, report.Findings)
	if err := n.checkDisksDiffer(); err != nil || logs.metadata == nil {
		return n, errors.Join(err, n.readBootstrap(dirs))
	}
	return n, errors.Join(n.describeMetadata(logs.metadata, report.Findings), n.readBootstrap(dirs))
}

// identify makes a node with empty disks.
func identify(dirs []*broker.Dir) (*Node, error) {
	if len(dirs) == 0 {
		return nil, errors.New("no log directory is given")
	}
	first := dirs[max(slices.IndexFunc(dirs, func(d *broker.Dir) bool { return d.Identity != nil }), 0)]
	for _, d := range dirs {
		switch {
		case d.Bare || !d.Whole:
			return nil, fmt.Errorf("%s: give a node's whole log directory, not some of its partitions", d.Path)
		case first.Identity == nil:
			return nil, fmt.Errorf("%s: nothing tells which node this is: %w", d.File(logdir.MetaFile), d.IdentityErr)
		case d.Identity != nil && (d.Identity.NodeID != first.Identity.NodeID || d.Identity.ClusterID != first.Identity.ClusterID):
			return nil, fmt.Errorf("%s is node %d of cluster %s, but %s is node %d of cluster %s: an inventory is of one node",
				first.Path, first.Identity.NodeID, first.Identity.ClusterID, d.Path, d.Identity.NodeID, d.Identity.ClusterID)
		}
	}
	id := first.Identity
	n := &Node{ID: id.NodeID, ClusterID: id.ClusterID, KRaft: id.Version >= 1, Collected: time.Now().UTC().Truncate(time.Second)}
	for _, d := range dirs {
		n.Disks, n.Running = append(n.Disks, &Disk{Node: n}), n.Running || isRunning(d)
	}
	return n, nil
}

func configOf(properties *state.ServerProperties) map[string]string {
	if properties == nil {
		return nil
	}
	config := map[string]string{}
	for _, key := range configKeys {
		if value, present := properties.Setting(key); present {
			config[key] = value
		}
	}
	return config
}

func (d *Disk) describe(dir *broker.Dir) (err error) {
	if d.Path, err = filepath.Abs(dir.Path); err != nil {
		return err
	}
	if dir.Identity != nil {
		d.DirectoryID = dir.Identity.DirectoryID
	}
	d.CleanShutdown, d.BrokerEpoch = dir.CleanShutdown(), brokerEpochOf(dir)
	if !dir.Running() {
		d.Fingerprint, err = Fingerprint(dir.Dir)
	}
	return err
}

// brokerEpochOf is -1 where the mark of a clean stop is missing or does not read, which is how a broker takes it.
func brokerEpochOf(dir *broker.Dir) int64 {
	mark := struct{ BrokerEpoch int64 }{-1}
	if content, err := logdir.ReadFile(dir.FS, dir.File(logdir.CleanShutdownFile)); err != nil || json.Unmarshal(content, &mark) != nil {
		return -1
	}
	return mark.BrokerEpoch
}

// take puts the replicas on their disks, and gives both what verify found.
func (n *Node) take(dirs []*logdir.Dir, replicas map[string]*Replica, findings []*verify.Finding) {
	disks := map[string]*Disk{}
	for i, dir := range dirs {
		disk := n.Disks[i]
		disks[dir.Path] = disk
		for _, p := range dir.Partitions {
			if r := replicas[p.Path]; r != nil {
				r.Disk, disk.Replicas = disk, append(disk.Replicas, r)
			}
		}
	}
	for _, f := range findings {
		switch {
		case f.Partition != nil && replicas[f.Partition.Path] != nil:
			replicas[f.Partition.Path].take(f)
		case f.Partition == nil && f.Dir != nil && f.Code != verify.MetadataLost: // what that costs depends on the other nodes
			disks[f.Dir.Path].Errors = withFault(disks[f.Dir.Path].Errors, f)
		}
	}
}

func (n *Node) checkDisksDiffer() error {
	for i, disk := range n.Disks {
		if at := slices.IndexFunc(n.Disks[:i], disk.sameAs); at >= 0 {
			return givenTwice(n.ID, n.Disks[at].Path, disk.Path)
		}
	}
	return nil
}

func (n *Node) describeMetadata(log *broker.Log, findings []*verify.Finding) error {
	view, err := log.Dir.Node.Metadata()
	deleted, deletedErr := kraft.DeletedTopics(log.Partition.Partition)
	if err = errors.Join(err, deletedErr); err != nil && !n.Running { // a running node deletes old segments
		return err
	}
	r := n.metadataReplica()
	m := &MetadataLog{Replayed: view.Provenance(), DeletedTopics: deleted, HighestOffset: r.EndOffset, HighestEpoch: r.HighestEpoch}
	m.LogLost = slices.ContainsFunc(findings, func(f *verify.Finding) bool { return f.Code == verify.MetadataLost })
	for _, name := range log.Listing.Files {
		m.HighestOffset, m.HighestEpoch = max(m.HighestOffset, name.Offset), max(m.HighestEpoch, name.Epoch)
	}
	// Verify reports a file that does not read.
	if content, err := logdir.ReadFile(log.Dir.FS, filepath.Join(log.Path, logdir.QuorumStateFile)); err == nil {
		quorum, _ := state.ParseQuorumState(content)
		m.Voters, m.HighestEpoch = quorum.Voters, max(m.HighestEpoch, quorum.LeaderEpoch)
	}
	folder := log.Partition.Partition
	n.Metadata, n.image = m, view.Image()
	n.loadImage = func() (*kraft.Image, error) {
		view, err := broker.ReplayMetadata(folder, math.MaxInt64)
		return view.Image(), err
	}
	return nil
}

// readBootstrap looks where Kafka 3.9 and 4.4 keep the checkpoint. A damaged one is verify's to report.
func (n *Node) readBootstrap(dirs []*logdir.Dir) error {
	first := filepath.Join(logdir.MetadataTopic+"-0", logdir.Name{Kind: logdir.KRaftSnapshot}.String())
	for _, name := range [...]string{"bootstrap.checkpoint", first} {
		for _, dir := range dirs {
			content, err := logdir.ReadFile(dir.FS, dir.File(name))
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
			if _, err := kraft.ReadSnapshot(content); err == nil {
				n.Bootstrap = content
				return nil
			}
		}
	}
	return nil
}
