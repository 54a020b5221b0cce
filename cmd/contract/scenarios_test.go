//go:build linux

package contract

import (
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"kafsck/testdata/corpus"
	"kafsck/testdata/damage"
	"kafsck/testdata/forge"
)

// scenarios make the commands print each of their objects, and end with each of their exit codes.
var scenarios = []func(*observer){
	healthyDirectory, damagedSample, everyDamage, lostMarker, lockedDirectory, badArguments, dumps, lookups, replicas, groups,
}

const sample = "../../testdata/sample"

func (o *observer) glob(parts ...string) []string {
	paths, err := filepath.Glob(filepath.Join(parts...))
	if err != nil || len(paths) == 0 {
		o.t.Fatalf("nothing matches %v: %v", parts, err)
	}
	return paths
}

func healthyDirectory(o *observer) {
	dir := corpus.LogDir(o.t, "4.4-killed")
	for _, command := range []string{"verify", "repair", "list", "groups", "rebuild"} {
		o.exit("a killed broker", command, dir)
	}
	o.exit("an empty folder with --allow-empty", "verify", "--allow-empty", o.t.TempDir())
}

func damagedSample(o *observer) {
	dir, undoFile := corpus.CopyDir(o.t, sample), filepath.Join(o.t.TempDir(), "sample.undo")
	o.metrics("verify", dir)
	for _, command := range []string{"verify", "repair", "dump-log"} {
		o.exit("the sample", command, dir)
	}
	o.exit("the sample with --fail-on refuses-start", "verify", "--fail-on", "refuses-start", dir)
	o.exit("the sample with --dry-run", "rebuild", "--dry-run", dir)
	o.exit("the sample with consent", "repair", "--apply", "--accept", "bit-flip,data-loss,divergence,undelete", "--backup", undoFile, dir)
	o.exit("the repaired sample", "verify", dir)
	o.exit("the repaired sample", "undo", undoFile)
	o.exit("the sample without consent", "repair", "--apply", dir)
}

// everyDamage notes no exit codes, since a corrected forecast may change one.
func everyDamage(o *observer) {
	for _, kind := range damage.Kinds {
		dir := kind.Make(o.t, kind.Stops()[0]).Dir
		o.json("verify", "--deep", dir)
		o.json("repair", "--deep", dir)
	}
}

func lostMarker(o *observer) {
	p := damage.Add(o.t, damage.Healthy(o.t, damage.Clean), damage.Payments, damage.Clean)
	for _, path := range append(o.glob(p.Path, "*index"), o.glob(p.Path, "*.snapshot")...) {
		must(o.t, os.Remove(path))
	}
	donor := filepath.Join(o.t.TempDir(), p.Name)
	corpus.CopyDirTo(o.t, p.Path, donor)
	o.edit(o.glob(p.Path, "*.log")[0], func(log []byte) []byte {
		frames := forge.Walk(log)
		marker := frames[slices.IndexFunc(frames, func(f forge.Frame) bool { return f.LastOffset == 19 })]
		clear(marker.In(log))
		return log
	})
	o.exit("a lost marker", "repair", p.Path)
	o.json("repair", "--accept", "data-loss", "--resolve", "0=abort", p.Path)
	o.json("repair", "--from", donor, p.Path)
}

func (o *observer) edit(path string, change func([]byte) []byte) {
	data, err := os.ReadFile(path)
	must(o.t, err)
	must(o.t, os.WriteFile(path, change(data), 0o644))
}

func lockedDirectory(o *observer) {
	dir := corpus.CopyDir(o.t, sample)
	lock, err := os.Create(filepath.Join(dir, ".lock"))
	must(o.t, err)
	defer lock.Close()
	must(o.t, unix.FcntlFlock(lock.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK}))
	o.exit("under a broker's lock", "repair", "--apply", dir)
	o.exit("under a broker's lock", "rebuild", dir)
}

func badArguments(o *observer) {
	for _, command := range []string{"verify", "repair", "rebuild", "undo", "list", "groups", "dump-log"} {
		o.exit("a missing path", command, filepath.Join(sample, "missing"))
		o.exit("an empty folder", command, o.t.TempDir())
		o.exit("an unknown flag", command, "--no-such-flag", sample)
	}
	o.exit("one side", "diff", filepath.Join(sample, "orders-1"))
	o.exit("no question", "locate", filepath.Join(sample, "orders-1"))
}

func dumps(o *observer) {
	dir := corpus.LogDir(o.t, "4.4-clean", "odd-bytes-0", "compacted-0", "txn-0", "trimmed-0", "__cluster_metadata-0", "__consumer_offsets-0")
	for _, name := range []string{"odd-bytes-0", "compacted-0", "txn-0"} {
		o.exit(name, "dump-log", "--print-data-log", filepath.Join(dir, name))
	}
	for _, kind := range []string{"index", "timeindex", "txnindex", "snapshot"} {
		o.exit("."+kind+" files", append([]string{"dump-log"}, o.glob(dir, "txn-0", "*."+kind)...)...)
	}
	o.exit("the metadata", "dump-log", "--cluster-metadata-decoder", o.glob(dir, "__cluster_metadata-0", "*.checkpoint")[0])
	o.json("dump-log", "--offsets-decoder", filepath.Join(dir, "odd-bytes-0"))
	o.exit("a search without a match", "dump-log", "--key", "no such key", filepath.Join(dir, "trimmed-0"))
	o.exit("a search", "dump-log", "--committed", filepath.Join(dir, "txn-0"))
	o.exit("magic 1", "dump-log", corpus.Partition(o.t, "0.10-clean", "java-gzip-0"))
	o.json("dump-log", damage.Named(o.t, "leader epoch raised").Make(o.t, damage.Clean).Path)
}

func lookups(o *observer) {
	orders := filepath.Join(sample, "orders-0")
	o.exit("an offset", "locate", orders, "--offset", "5", "--explain")
	o.exit("a time", "locate", orders, "--time", "0")
	o.exit("a position", "locate", o.glob(orders, "*.log")[0], "--position", "100")
	o.exit("a damaged offset", "locate", orders, "--offset", "600")
	o.exit("an offset out of range", "locate", orders, "--offset", "99999")
	o.exit("a position in a whole partition", "locate", orders, "--position", "1")
	o.exit("a gap", "locate", damage.Named(o.t, "middle segment missing").Make(o.t, damage.Clean).Path, "--offset", "600")
	o.exit("segments", "list", filepath.Join(sample, "orders-1"))
	o.exit("a torn log", "list", damage.Named(o.t, "torn last batch").Make(o.t, damage.Clean).Path)
}

func replicas(o *observer) {
	root := corpus.Unpack(o.t, "4.4-cluster")
	replica := func(broker string) string { return filepath.Join(root, broker, "replicated-0") }
	o.exit("equal replicas", "diff", replica("data"), replica("data2"))
	o.exit("a lagging replica", "diff", replica("data"), replica("data3"))
	o.exit("two topics", "diff", replica("data"), filepath.Join(root, "data", "replicated-txn-0"))

	listing := filepath.Join(root, "listing.jsonl")
	stdout, _ := o.run("dump-log", "--format", "json", replica("data"))
	must(o.t, os.WriteFile(listing, []byte(stdout), 0o644))
	o.edit(o.glob(replica("data2"), "*.log")[0], func(log []byte) []byte { log[forge.Walk(log)[1].Position+100]++; return log })
	o.exit("a damaged replica", "diff", listing, replica("data2"))

	var forks []string
	for _, value := range []string{"one", "another"} {
		forks = append(forks, o.t.TempDir())
		log := forge.Log(forge.Batch{Records: []forge.Record{{Value: []byte(value)}}})
		must(o.t, os.WriteFile(filepath.Join(forks[len(forks)-1], "00000000000000000000.log"), log, 0o644))
	}
	o.exit("forked replicas", "diff", forks[0], forks[1])
}

func groups(o *observer) {
	dir := corpus.LogDir(o.t, "4.4-clean")
	o.exit("a clean stop", "groups", dir)
	o.exit("a group without offsets", "groups", "--group", "nobody", dir)
}
