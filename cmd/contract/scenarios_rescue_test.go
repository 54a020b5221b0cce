//go:build linux

package contract

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"

	"kafsck/format/kraft"
	"kafsck/testdata/clusters"
	"kafsck/testdata/corpus"
)

// rescueScenarios are for disks and clusters.
var rescueScenarios = []func(*observer){stateFiles, threeReplicas, fullDisk, dyingDisk, metadata, powerCut, lostNodes}

const sampleCluster = "../../testdata/sample-cluster"

func stateFiles(o *observer) {
	node := filepath.Join(sampleCluster, "node1")
	for _, name := range []string{"replication-offset-checkpoint", "orders-0/leader-epoch-checkpoint", "__cluster_metadata-0/quorum-state"} {
		o.exit(filepath.Base(name), "dump-log", filepath.Join(node, name))
	}
}

func threeReplicas(o *observer) {
	o.exit("three log directories", append([]string{"diff"}, o.glob(sampleCluster, "*")...)...)
}

func fullDisk(o *observer) {
	dir := corpus.LogDir(o.t, "4.4-clean", "compacted-0", "trimmed-0", "__cluster_metadata-0")
	must(o.t, os.WriteFile(filepath.Join(dir, "trimmed-0", "00000000000000000000.index.deleted"), make([]byte, 8), 0o644))
	o.exit("without consent", "trim", "--apply", "--free", "100%", "--topic", "trimmed", "--topic", "compacted", dir)
}

func dyingDisk(o *observer) {
	o.exit("a copy of the sample", "repair", "--apply", "--copy-to", o.t.TempDir(), sample)
}

func metadata(o *observer) {
	o.exit("a real cluster", "metadata", clusters.Unpack(o.t, "4.4-dynamic-stopped").Dirs(1)[0])

	image, folder := kraft.NewImage(), filepath.Join(o.t.TempDir(), "__cluster_metadata-0")
	image.Features[kraft.MetadataVersion], image.Tokens["id"] = 21, kraft.DelegationToken{TokenID: "id", Owner: "User:ann"}
	var snapshot bytes.Buffer
	must(o.t, errors.Join(image.WriteSnapshot(&snapshot, 1, 0), os.Mkdir(folder, 0o755)))
	must(o.t, os.WriteFile(filepath.Join(folder, "00000000000000000009-0000000001.checkpoint"), snapshot.Bytes(), 0o644))
	o.exit("a delegation token", "metadata", folder)
}

func powerCut(o *observer) {
	root := corpus.CopyDir(o.t, sampleCluster)
	nodes, inventory, plan := o.glob(root, "*"), filepath.Join(root, "inventory"), filepath.Join(root, "plan")
	o.exit("a node", "cluster", "collect", nodes[0], "--output", inventory)
	o.exit("a power cut", "cluster", "verify", inventory, nodes[1], nodes[2])
	o.exit("an unseen node", "cluster", "plan", inventory, nodes[1], "--output", plan)
	o.exit("a plan", "cluster", "plan", inventory, nodes[1], nodes[2], "--output", plan)
	o.exit("a node's part", "cluster", "apply", plan, nodes[0])
}

func lostNodes(o *observer) {
	o.exit("two lost nodes", "cluster", "plan", filepath.Join(sampleCluster, "node3"), "--lost-node", "1,2", "--accept", "data-loss", "--output", filepath.Join(o.t.TempDir(), "plan"))
}
