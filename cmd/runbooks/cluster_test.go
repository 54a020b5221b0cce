//go:build linux

package runbooks

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"kafsck/testdata/clusters"
)

func init() {
	scenes["power-cut.md"] = func(t *testing.T, m *machine) { m.becomeNode(afterAPowerCut(t), 1, 2, 3) }
	scenes["quorum-lost.md"] = func(t *testing.T, m *machine) { m.becomeNode(clusters.Unpack(t, "4.4-static-killed"), 2, 2) }
	scenes["metadata-lost.md"] = func(t *testing.T, m *machine) {
		set := clusters.Unpack(t, "4.4-static-killed")
		for _, dir := range set.Dirs() {
			must(t, os.RemoveAll(filepath.Join(dir, "__cluster_metadata-0")))
		}
		m.becomeNode(set, 1, 1, 2, 3)
	}
}

// afterAPowerCut returns a cluster whose orders-0 is whole on node 3 only.
func afterAPowerCut(t *testing.T) clusters.Set {
	set := clusters.Unpack(t, "4.4-static-killed")
	for _, id := range []int{1, 2} {
		clusters.LoseTail(t, clusters.Folder(t, set.Dirs(id), "orders-0"), id)
	}
	return set
}

// becomeNode makes the machine one node of the set, and gives it the inventories that have been collected.
func (m *machine) becomeNode(set clusters.Set, id int, collected ...int) {
	m.write("/etc/kafka/server.properties", read(m.t, set.Node(id).Properties))
	for _, other := range collected {
		m.run(fmt.Sprintf("kafsck cluster collect --config %s --output node%d.inventory", set.Node(other).Properties, other)).want(0)
	}
}

// The stand-in keeps a folder for each Job, and shows a command that Job's volume.
const kubectl = `#!/bin/sh -e
case $1 in
  apply) manifest=$(cat); job=$(echo "$manifest" | sed -n 's/^  name: //p')
    mkdir -p "job/$job" var/lib
    echo "$manifest" | sed -n 's/ *claimName: //p' > "job/$job/claim" ;;
  exec) until [ "$2" = -- ]; do shift; done
    ln -sfn "$PWD/claims/$(cat "$1/claim")" var/lib/kafka
    cd "$1"; shift 2; exec "$@" ;;
esac
`

func TestAJobForEachVolumeRecoversACluster(t *testing.T) {
	m, set := newMachine(t), afterAPowerCut(t)
	for i, dir := range set.Dirs() {
		m.mount(dir, fmt.Sprint("claims/data-kafka-", i, "/data"))
	}
	m.write("bin/kubectl", kubectl)
	m.write("volume-job.yaml", read(t, docs+"/volume-job.yaml"))
	steps := blocks(t, "kubernetes.md", "sh")
	jobs, judge, plan, apply := steps[0], steps[1], steps[2], steps[3]
	m.run(jobs).want(0)
	m.run(judge).want(1, "orders-0")
	m.run(plan).want(0)
	m.run(apply).want(0)
	m.run(judge).want(0)
}
