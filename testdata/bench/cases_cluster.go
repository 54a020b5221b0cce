//go:build linux

package main

import (
	"context"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"time"

	"kafsck/format/kraft"
	"kafsck/format/logdir"
	"kafsck/format/text"
	"kafsck/verify/cluster"
)

func (b *bench) cluster() {
	killed, _ := b.killedBroker(b.scaled(4000))
	b.collect("a killed broker's 4,000 partitions", killed)
	b.collect(tiny.label, b.inLogDirectory(tiny))
	size := sizeOf("collected.inventory") // of one long partition, as copies of it would compress to nothing
	b.record(line{work: "Its inventory", ours: bytesText(size), goal: "about 1 KiB", met: size <= 1280})

	inventories := b.largeCluster()
	judge := b.kafsck(append([]string{"cluster", "verify"}, inventories...)...).exiting(1)
	judge = judge.says(fmt.Sprintf("records are at risk in %s", text.Count(b.largeTopics()*partitionsInTopic/10, "partition")))
	b.add(row{work: "`cluster verify`, 100 nodes with 200,000 partitions", ours: b.race(judge)[0], goal: under(30 * time.Second), memory: 1024 * mib})

	plan := b.kafsck(append([]string{"cluster", "plan", "--output", "large.plan"}, inventories...)...).says("cluster apply")
	b.add(row{work: "`cluster plan`, the same", ours: b.race(plan)[0], goal: under(30 * time.Second), memory: 1024 * mib})
}

func (b *bench) collect(label, dir string) {
	s := b.race(b.kafsck("verify", dir), b.kafsck("cluster", "collect", dir, "--output", "collected.inventory"))
	b.add(row{work: "`cluster collect`, " + label, ours: s[1], beside: "`verify`", theirs: s[0], goal: within(1.25), memory: 100 * mib})
}

// inLogDirectory links a workload's files into a new log directory.
func (b *bench) inLogDirectory(w workload) (dir string) {
	model := b.need(w)
	dir = "node-" + w.name
	once(dir, func() {
		logDirectory(dir, "linked", 1, 0)
		for _, path := range filesOf(model, "0*") {
			check(os.Link(path, filepath.Join(dir, "linked-0", filepath.Base(path))))
		}
	})
	return dir
}

const (
	largeNodes        = 100
	partitionsInTopic = 100
	largeEnd          = 1 << 30
)

func (b *bench) largeTopics() int { return b.scaled(2000) }

// largeCluster writes the inventories of a cluster after a power cut. In every tenth partition one replica has lost its tail.
func (b *bench) largeCluster() (inventories []string) {
	const folder = "large-cluster"
	once(folder, func() {
		image := largeImage(b.largeTopics())
		node := nodeWithImage(folder+"/model", image)
		metadata := node.Disks[0].Replicas[0]
		for id := range int32(largeNodes) {
			node.ID, node.Disks[0].DirectoryID = id, largeID(2, int(id)).String()
			node.Disks[0].Replicas = append(largeReplicas(image, id), metadata)
			write(fmt.Sprintf("%s/node%d.inventory", folder, id), string(must(node.MarshalInventory())))
		}
	})
	return filesOf(folder, "*.inventory")
}

func largeID(kind byte, number int) (id kraft.UUID) {
	id[0] = kind
	binary.BigEndian.PutUint32(id[12:], uint32(number))
	return id
}

func largeImage(topics int) *kraft.Image {
	image := kraft.NewImage()
	image.Features[kraft.MetadataVersion] = 21
	for t := range topics {
		topic := image.Topics.Add(fmt.Sprint("events.of.some.service-", t), largeID(1, t))
		for number := range int32(partitionsInTopic) {
			p := kraft.Partition{Number: number, LeaderEpoch: 4}
			for i := range 3 {
				id := (int(number) + t + i*33) % largeNodes
				p.Replicas, p.Directories = append(p.Replicas, int32(id)), append(p.Directories, largeID(2, id))
			}
			p.Leader, p.ISR = p.Replicas[0], p.Replicas
			topic.Set(p)
		}
	}
	return image
}

// nodeWithImage collects a node that holds nothing but the metadata.
func nodeWithImage(dir string, image *kraft.Image) *cluster.Node {
	log := dir + "/__cluster_metadata-0/"
	check(os.MkdirAll(log, 0o755))
	write(dir+"/meta.properties", "version=1\nnode.id=0\ncluster.id=c2FtcGxlLWNsdXN0ZXItMQ\n")
	snapshot := must(os.Create(log + "00000000000001000000-0000000009.checkpoint"))
	check(image.WriteSnapshot(snapshot, 9, 0))
	check(snapshot.Close())
	dirs, _ := logdir.Resolve(logdir.Disk{}, dir)
	node := must(cluster.Collect(context.Background(), dirs, cluster.Options{}))
	node.Metadata.Voters = []int32{0, 1, 2}
	return node
}

func largeReplicas(image *kraft.Image, node int32) (replicas []*cluster.Replica) {
	for topic := range image.Topics.All() {
		for p := range topic.Partitions() {
			if !slices.Contains(p.Replicas, node) {
				continue
			}
			r := &cluster.Replica{
				Topic: topic.Name, Partition: p.Number, Folder: fmt.Sprint(topic.Name, "-", p.Number), TopicID: topic.ID.String(), Assigned: true,
				EndOffset: largeEnd, HighWatermark: largeEnd, HighestEpoch: 4, Digest: fullDigest(topic.ID, p.Number),
			}
			if p.Number%10 == 0 && p.Leader == node {
				r.EndOffset -= 100
			}
			for epoch := range int64(5) {
				r.Epochs = append(r.Epochs, cluster.EpochRun{Epoch: int32(epoch), FirstOffset: epoch << 20, LastOffset: (epoch+1)<<20 - 1})
			}
			r.KeptOffset, r.Epochs[4].LastOffset, replicas = r.EndOffset, r.EndOffset-1, append(replicas, r)
		}
	}
	return replicas
}

// fullDigest has as many marks as a digest can, and is the same for all replicas of a partition.
func fullDigest(topic kraft.UUID, partition int32) (digest []byte) {
	random := rand.New(rand.NewPCG(binary.BigEndian.Uint64(topic[8:]), uint64(partition)))
	for i := range 80 {
		digest = binary.AppendUvarint(digest, 1<<(24-i/4))
		digest = binary.BigEndian.AppendUint32(append(digest, 0), random.Uint32())
	}
	return digest
}
