package clusters_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"kafsck/testdata/clusters"
)

func TestSetsHoldWhatTheyDescribe(t *testing.T) {
	for _, name := range clusters.Names() {
		set := clusters.Unpack(t, name)
		for partition, want := range set.Ends {
			if end := clusters.LogEnd(t, clusters.Folder(t, set.Dirs(3), partition)); end != want {
				t.Errorf("%s: %s ends at %d on node 3, want %d", name, partition, end, want)
			}
		}
		for _, node := range set.Nodes {
			settings, err := os.ReadFile(node.Properties)
			if err != nil || !strings.Contains(string(settings), "log.dirs="+strings.Join(node.Dirs, ",")+"\n") {
				t.Errorf("%s: %s does not name %v: %v", name, node.Properties, node.Dirs, err)
			}
		}
		if snapshots, _ := filepath.Glob(filepath.Join(set.Node(1).Dirs[0], "__cluster_metadata-0", "*[1-9].checkpoint")); len(snapshots) == 0 {
			t.Errorf("%s: node 1 has no snapshot of its own", name)
		}
	}
}
