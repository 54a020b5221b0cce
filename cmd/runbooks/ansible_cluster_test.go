//go:build linux && runbooks

package runbooks

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"kafsck/testdata/clusters"
	"kafsck/testdata/corpus"
)

// newClusterFleet has the nodes of a real cluster for hosts, each with its own server.properties.
func newClusterFleet(t *testing.T, set clusters.Set) fleet {
	f := newAnsibleMachine(t)
	for _, node := range set.Nodes {
		f.write(fmt.Sprint("host_vars/broker", node.ID, ".yml"), "kafsck_args: [--config, "+node.Properties+", --max-rate, 200MiB]\n")
	}
	return f
}

// unplug makes a host unreachable: Ansible cannot make its temporary folder there.
func (f fleet) unplug(host string) {
	f.write("host_vars/"+host+".yml", "ansible_pipelining: false\nansible_remote_tmp: "+f.path("events/tmp")+"\n")
}

func TestAnsibleRecoversAClusterOnlyWithApproval(t *testing.T) {
	set := afterAPowerCut(t)
	f, before := newClusterFleet(t, set), corpus.Fingerprint(t, set.Root)
	f.play("cluster.yml").want(2, "orders-0", "election-loses-records")
	stopped := f.play("recover.yml").want(2, "No node was changed")
	before.AssertSame(t, set.Root)
	if info, err := os.Stat(f.path("kafsck-cluster")); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("the inventories are not private: %v, %v", info, err)
	}

	plan := regexp.MustCompile(`kafsck_approved_plan=(\S+\.plan)`).FindStringSubmatch(stopped.output)[1]
	f.run("kafsck cluster apply " + f.path(plan) + " " + strings.Join(set.Dirs(1), " ")).want(0) // as an interrupted run leaves it
	f.play("recover.yml -e kafsck_approved_plan=" + f.path(plan)).want(0)
	f.run("kafsck cluster verify " + strings.Join(set.Dirs(), " ")).want(0)
}

func TestAnsibleNeverTakesAnUnreachableNodeForLost(t *testing.T) {
	set := clusters.Unpack(t, "4.4-static-killed")
	f := newClusterFleet(t, set)
	f.unplug("broker1")
	f.unplug("broker3")
	f.play("recover.yml").want(2, "--lost-node")
	if plans, _ := filepath.Glob(f.path("kafsck-cluster/*.plan")); len(plans) > 0 {
		t.Fatalf("it wrote %v", plans)
	}

	f.write("recover", "ansible-playbook -i hosts.ini recover.yml "+extract(t, "fleet.md", `(-e '\{"kafsck_plan_args.*')`))
	f.run("while sleep 1; do echo yes; done | script -qec 'sh recover' /dev/null").want(2, "controller.quorum.voters=2@", "names nodes 1, 2 and 3, not node 2")
	if logs, _ := filepath.Glob(set.Node(2).Dirs[0] + "/__cluster_metadata-0/*.log"); len(logs) > 0 {
		t.Errorf("the survivor still has %v", logs)
	}
	properties := set.Node(2).Properties
	must(t, os.WriteFile(properties, []byte(read(t, properties)+"\ncontroller.quorum.voters=2@127.0.0.1:9093\n"), 0o644))
	f.play("cluster.yml").want(0)
}
