package cmd

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"kafsck/format/logdir"
	"kafsck/testdata/corpus"
	"kafsck/testdata/damage"
	"kafsck/verify"
)

var viewSeeds = flag.Int("view-seeds", 40, "how many random nodes TestAllCommandsHaveOneView tries")

// damagedNode is one or two log directories. The metadata log is on the first.
type damagedNode struct {
	dirs, partitions []string
	story            []string
}

func randomNode(t *testing.T, random *rand.Rand) damagedNode {
	stop := damage.Stops[random.IntN(len(damage.Stops))]
	kinds := slices.DeleteFunc(slices.Clone(damage.Kinds), func(k damage.Kind) bool {
		// An unreadable progress file is an error of repair's own, with exit code 2.
		return strings.HasPrefix(k.Topic, "__") || !slices.Contains(k.Stops(), stop) || k.Code == "repair-unfinished"
	})
	node := damagedNode{dirs: []string{damage.Healthy(t, stop)}, story: []string{stop.String()}}
	var chosen []damage.Kind
	var added []*damage.Partition
	for range 2 {
		chosen = append(chosen, kinds[random.IntN(len(kinds))])
		added = append(added, damage.Add(t, node.dirs[0], chosen[len(chosen)-1].Topic, stop))
	}
	if random.IntN(2) == 0 {
		node.dirs = append(node.dirs, moveToSecondDisk(t, added[1]))
	}
	for i, p := range added {
		if i == 0 || len(node.dirs) > 1 || !chosen[0].Alone && !strings.Contains(chosen[0].Name, "meta.properties") {
			chosen[i].Apply(p)
			node.story = append(node.story, p.Name+": "+chosen[i].Name)
		}
		if logs, _ := filepath.Glob(filepath.Join(p.Path, "0*0.log")); len(logs) > 0 && random.IntN(2) == 0 {
			node.story = append(node.story, p.Name+": "+scramble(t, random, logs[random.IntN(len(logs))]))
		}
		if _, err := os.Stat(p.Path); err == nil {
			node.partitions = append(node.partitions, p.Path)
		}
	}
	return node
}

// moveToSecondDisk gives a partition a log directory of its own on the same node.
func moveToSecondDisk(t *testing.T, p *damage.Partition) string {
	second := filepath.Join(t.TempDir(), "second")
	must(t, os.Mkdir(second, 0o755))
	must(t, os.Rename(p.Path, filepath.Join(second, p.Name)))
	entries, err := os.ReadDir(p.Dir)
	must(t, err)
	number := strings.TrimPrefix(p.Name, p.Topic+"-")
	for _, entry := range slices.DeleteFunc(entries, os.DirEntry.IsDir) {
		path := filepath.Join(p.Dir, entry.Name())
		data := mustRead(t, path)
		if strings.HasSuffix(path, "offset-checkpoint") && len(data) > 0 {
			lines := strings.Split(strings.TrimSpace(string(data)), "\n")[2:]
			moves := func(line string) bool { return strings.HasPrefix(line, p.Topic+" "+number+" ") }
			putFile(t, path, checkpointOf(slices.DeleteFunc(slices.Clone(lines), moves)))
			data = checkpointOf(slices.DeleteFunc(lines, func(line string) bool { return !moves(line) }))
		}
		putFile(t, filepath.Join(second, entry.Name()), ofSecondDisk(data))
	}
	p.Dir, p.Path = second, filepath.Join(second, p.Name)
	return second
}

// ofSecondDisk gives a meta.properties another directory id.
func ofSecondDisk(file []byte) []byte {
	return regexp.MustCompile(`directory\.id=.*`).ReplaceAll(file, []byte("directory.id=c2Vjb25kLWRpc2stMDAwMQ"))
}

func checkpointOf(lines []string) []byte {
	return []byte(strings.Join(slices.Concat([]string{"0", fmt.Sprint(len(lines))}, lines, []string{""}), "\n"))
}

func scramble(t *testing.T, random *rand.Rand, path string) string {
	log := mustRead(t, path)
	at := random.IntN(len(log) + 1)
	end, how := min(at+1+random.IntN(5000), len(log)), []string{"cut", "zeros", "noise", "a bit", "zeros to the end"}[random.IntN(5)]
	switch how {
	case "cut":
		log = log[:at]
	case "zeros":
		clear(log[at:end])
	case "noise":
		for i := at; i < end; i++ {
			log[i] = byte(random.Uint32())
		}
	case "a bit":
		for i := at; i < min(at+1, end); i++ {
			log[i] ^= 1 << random.IntN(8)
		}
	default:
		clear(log[at:])
	}
	putFile(t, path, log)
	return fmt.Sprintf("%s at byte %d of %s", how, at, filepath.Base(path))
}

// seenObject has the fields of several types of JSON object.
type seenObject struct {
	Path, Code, Severity, Side, Status string
	Position, Length, LogEndOffset     int64
}

type seenDamage struct {
	Path, Code       string
	Position, Length int64
}

// damageIn keeps the bad bytes that a command finds in one partition.
func damageIn(t *testing.T, r result, partition string) (found []seenDamage) {
	for _, f := range objects[seenObject](t, r, "finding") {
		if f.Length > 0 && f.Severity != "note" && filepath.Dir(f.Path) == partition && f.Side != "B" {
			found = append(found, seenDamage{filepath.Base(f.Path), f.Code, f.Position, f.Length})
		}
	}
	slices.SortFunc(found, func(a, b seenDamage) int {
		return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Position, b.Position))
	})
	return found
}

func segmentsIn(t *testing.T, r result) (names []string) {
	for _, s := range objects[seenObject](t, r, "segment") {
		names = append(names, filepath.Base(s.Path))
	}
	return names
}

func wantAgreement(t *testing.T, what string, byVerify, got any) {
	t.Helper()
	if diff := gocmp.Diff(byVerify, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-verify +it):\n%s", what, diff)
	}
}

func checkOneView(t *testing.T, partition string, log *verify.Log) {
	listed, dumped := kafsck(t, "list", "--format=json", partition), kafsck(t, "dump-log", "--format=json", partition)
	compared := kafsck(t, "diff", "--format=json", partition, partition)

	var segments []string
	for _, s := range log.Segments {
		segments = append(segments, s.Name(logdir.Log).String())
	}
	wantAgreement(t, "list's segments", segments, segmentsIn(t, listed))
	wantAgreement(t, "dump-log's segments", segments, segmentsIn(t, dumped))

	start := objects[struct{ LogStartOffset int64 }](t, listed, "partition")[0].LogStartOffset
	beyond := kafsck(t, "locate", "--format=json", partition, "--offset", "9000000000000")
	wantAgreement(t, "list's end", max(log.EndOffset, start), objects[seenObject](t, listed, "partition")[0].LogEndOffset)
	wantAgreement(t, "locate's end", max(log.EndOffset, start), objects[seenObject](t, beyond, "location")[0].LogEndOffset)
	wantAgreement(t, "diff's end", log.EndOffset, objects[seenObject](t, compared, "replica")[0].LogEndOffset)

	found := damageIn(t, kafsck(t, "verify", "--format=json", partition), partition)
	wantAgreement(t, "dump-log's damage", found, damageIn(t, dumped, partition))
	wantAgreement(t, "diff's damage", found, slices.DeleteFunc(damageIn(t, compared, partition), func(d seenDamage) bool { return d.Code == "segment-overlap" }))
	for _, d := range found {
		if d.Code != "bad-epoch" { // its records are whole
			at := objects[seenObject](t, kafsck(t, "locate", "--format=json", filepath.Join(partition, d.Path), "--position", fmt.Sprint(d.Position)), "location")[0]
			wantAgreement(t, "locate's damage", seenObject{Status: "damaged", Position: d.Position, Length: d.Length}, seenObject{Status: at.Status, Position: at.Position, Length: at.Length})
		}
	}
}

func TestAllCommandsHaveOneView(t *testing.T) {
	seeds := *viewSeeds
	if testing.Short() {
		seeds = 12
	}
	for seed := range uint64(seeds) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(seed, 12))
			node := randomNode(t, random)
			t.Log(strings.Join(node.story, "; "))
			before := corpus.Fingerprint(t, node.dirs[len(node.dirs)-1])
			dirs, _ := logdir.Resolve(logdir.Disk{}, node.dirs...)
			for _, log := range verify.Run(dirs, verify.Options{}).Logs {
				if slices.Contains(node.partitions, log.Partition.Path) {
					checkOneView(t, log.Partition.Path, log)
				}
			}
			before.AssertSame(t, node.dirs[len(node.dirs)-1])

			where := node.dirs
			if seed%3 == 0 {
				where = []string{"--config", filepath.Join(t.TempDir(), "server.properties")}
				putFile(t, where[1], []byte("process.roles=broker,controller\nnode.id=1\nlog.dirs="+strings.Join(node.dirs, ",")))
			}
			repair := append([]string{"repair", "--apply"}, where...)
			if accept := []string{"", "bit-flip", "data-loss", "bit-flip,data-loss,divergence,undelete"}[random.IntN(4)]; accept != "" {
				repair = append(repair, "--accept", accept)
			}
			repaired, verified := kafsck(t, repair...), kafsck(t, append([]string{"verify"}, where...)...)
			if repaired.exit != verified.exit || strings.Contains(repaired.stdout, "No damage is left") && verified.exit != exitOK {
				t.Errorf("%v exits %d, and verify then %d\n%s%s\n%s", repair, repaired.exit, verified.exit, repaired.stdout, repaired.stderr, verified.stdout)
			}
		})
	}
}
