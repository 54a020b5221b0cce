package cluster

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"kafsck/format/logdir"
	"kafsck/testdata/badsectors"
	"kafsck/testdata/clusters"
	"kafsck/testdata/corpus"
	"kafsck/testdata/forge"
	"kafsck/verify"
	"kafsck/verify/replica"
)

func TestAnUnreadableSectorIsDamageThatAnotherReplicaMends(t *testing.T) {
	set, disk := clusters.Unpack(t, "4.4-static-killed"), &badsectors.FS{}
	folder := clusters.Folder(t, set.Dirs(2), "orders-0")
	path := filepath.Join(folder, "00000000000000000000.log")
	must(0, disk.Spoil(path, 512, 512))
	touched := slices.DeleteFunc(forge.Walk(must(os.ReadFile(path))), func(f forge.Frame) bool { return f.End() <= 512 || f.Position >= 1024 })
	lost := Range{touched[0].BaseOffset, touched[len(touched)-1].LastOffset + 1}

	findings := must(Verify(t.Context(), must(Gather(t.Context(), disk, set.Dirs(), Options{})))).Findings
	if !slices.ContainsFunc(findings, func(f *Finding) bool {
		return f.Code == verify.ReplicaDamaged && slices.Equal(f.Offsets, []Range{lost})
	}) {
		t.Errorf("none of %d findings has %v", len(findings), lost)
	}

	dirs, _ := logdir.Resolve(disk, clusters.Folder(t, set.Dirs(1), "orders-0"), folder)
	side := func(i int) replica.Source { return replica.Folder(dirs[i].Partitions[0], new(logdir.Finder), 1) }
	compared := must(replica.Compare(t.Context(), side(0), side(1)))
	if only := compared.A.Only[replica.Loss]; compared.B.Damaged != 1 || compared.B.Damage[0].Code != "unreadable" || (Range{only.FirstOffset, only.LastOffset + 1}) != lost {
		t.Errorf("diff has %+v and %+v, want %v", compared.B.Damage, only, lost)
	}
}

func TestAFingerprintSurvivesACopyButNoChange(t *testing.T) {
	dir := corpus.CopyDir(t, "../../testdata/sample-cluster/node1")
	want := collect(t, "../../testdata/sample-cluster/node1").Disks[0].Fingerprint
	for _, changed := range []string{"", "orders-0/00000000000000000000.log", "__cluster_metadata-0/quorum-state", logdir.HighWatermarkFile} {
		if changed != "" {
			must(0, os.WriteFile(filepath.Join(dir, changed), []byte("x"), 0o600))
		}
		dirs, _ := logdir.Resolve(logdir.Disk{}, dir)
		got := must(Fingerprint(dirs[0]))
		if (got == want) != (changed == "") {
			t.Errorf("after a change to %q: %s", changed, got)
		}
		want = got
	}
}
