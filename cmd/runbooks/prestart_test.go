//go:build linux

package runbooks

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"kafsck/testdata/corpus"
	"kafsck/testdata/damage"
)

const logDir = "/var/lib/kafka/data"

// exhaustive tries every kind of damage after every stop. Otherwise every fourth kind is tried after one.
var exhaustive bool

func unitCommand(t *testing.T) string { return extract(t, "kafsck.conf", `(?m)^ExecStartPre=(.*)$`) }

func podCommand(t *testing.T) string {
	return strings.ReplaceAll(extract(t, "init-container.yaml", `command: \[(.*)\]`), ",", "")
}

// host is a machine on which both commands find the log directory dir, or an empty volume.
func host(t *testing.T, dir string) *machine {
	m := newMachine(t)
	must(t, os.MkdirAll(m.path("/var/lib/"+extract(t, "kafsck.conf", `(?m)^StateDirectory=(.*)$`)), 0o755))
	must(t, os.Mkdir(m.path(extract(t, "init-container.yaml", `mountPath: (.*)`)), 0o755))
	if m.configure(logDir); dir != "" {
		m.mount(dir, logDir)
	}
	return m
}

func (m *machine) undoFiles() []string {
	files, err := filepath.Glob(m.path("/var/lib/*/*.undo"))
	must(m.t, err)
	return files
}

// startHarms gives the forecast from a full read, which verify's tests hold to a real broker.
// Gone counts the offsets that are lost already, with no other replica.
func (m *machine) startHarms() (harms bool, gone int) {
	lines := strings.Split(strings.TrimSpace(m.run("kafsck verify --format json "+logDir).output), "\n")
	var summary struct {
		Broker                  string
		GoneUnreplicatedOffsets int
	}
	must(m.t, json.Unmarshal([]byte(lines[len(lines)-1]), &summary))
	return summary.Broker == "loses-data" || summary.Broker == "refuses-start", summary.GoneUnreplicatedOffsets
}

func TestPrestartOnEveryKindOfDamage(t *testing.T) {
	commands := []string{unitCommand(t), podCommand(t)}
	for i, kind := range damage.Kinds {
		stops := kind.Stops()
		if !exhaustive {
			if i%4 != 0 {
				continue
			}
			stops = stops[i%len(stops):][:1]
		}
		for j, stop := range stops {
			t.Run(strings.NewReplacer(",", "", "^", "").Replace(kind.Name)+"/"+stop.String(), func(t *testing.T) {
				t.Parallel()
				tryKind(t, kind.Make(t, stop), commands[(i/4+j)%2])
			})
		}
	}
}

func tryKind(t *testing.T, p *damage.Partition, command string) {
	intact := len(p.Intact(".log"))
	m := host(t, p.Dir)
	p.Dir, p.Path = m.path(logDir), filepath.Join(m.path(logDir), p.Name)
	harmedBefore, goneBefore := m.startHarms()
	got := m.runAsBroker(command)
	switch harms, gone := m.startHarms(); {
	case harms && !harmedBefore:
		t.Errorf("the repair made a harmless start harmful\n%s", got.output)
	case gone < goneBefore:
		t.Errorf("the repair destroyed the sign of a loss\n%s", got.output)
	case harms:
		got.want(1, "it would lose data or fail to come up")
	case gone > 0:
		got.want(1, "no other replica is known")
	default:
		got.want(0, "the broker may start")
	}
	if left := len(p.Intact(".log")); left < intact {
		t.Errorf("%d good batches of %d are left\n%s", left, intact, got.output)
	}
	if made := len(m.undoFiles()); made > 0 {
		if again := m.runAsBroker(command).want(got.exit); len(m.undoFiles()) != made {
			t.Errorf("a second run made another undo file\n%s", again.output)
		}
	}
}

// A condition is a state of the host besides the damage, and the verdict that it must get.
type condition struct {
	name    string
	stop    damage.Stop
	kinds   []string
	prepare string // run as the broker's user, in the shell that then runs the command
	exit    int
	says    []string
}

const (
	noRoom   = "ulimit -f 0"
	deadDisk = "mkdir -p /mnt/dead/data; chmod 0 /mnt/dead; trap 'chmod 755 /mnt/dead' EXIT; echo log.dirs=" + logDir + ",/mnt/dead/data > /etc/kafka/server.properties"
	// The undo file and the first new segment fit the limit, and the second does not.
	interrupted  = "for f in " + logDir + "/orders-0/*000.log; do truncate -s 5000 $f; echo garbage | dd of=$f bs=1 seek=2000 conv=notrunc; done; (ulimit -f 36; kafsck repair --apply --accept data-loss " + logDir + ")"
	cannotFinish = "echo damaged > " + logDir + "/.kafsck-unfinished"
)

var conditions = []condition{
	{"safe repair", damage.Clean, []string{"recovery points zeroed"}, "", 0, []string{"No damage is left"}},
	{"risk not taken, harmless start", damage.Clean, []string{"closed segment cut inside a batch"}, "", 0, []string{"needs --accept", "lose nothing"}},
	{"risk not taken, harmful start", damage.Crashed, []string{"payload bit, active"}, "", 1, []string{"190 good records"}},
	{"no room, harmless start", damage.Crashed, []string{".index missing"}, noRoom, 0, []string{"file too large", "lose nothing"}},
	{"the only replica has lost records", damage.Crashed, []string{"torn last batch"}, "", 1, []string{"offsets 1490 to 1499", "no other replica is known"}},
	{"no room, harmful start", damage.Clean, []string{"log start past the end"}, noRoom, 1, []string{"would lose data"}},
	{"unreadable segment", damage.Clean, []string{".index empty"}, "chmod 0 " + logDir + "/orders-0/*400.log", 1, []string{"permission denied", "fail to come up"}},
	{"unreadable file that is not Kafka's", damage.Clean, nil, "umask 777; : > " + logDir + "/notes.txt", 0, nil},
	{"start that would fail", damage.Clean, []string{"kafsck.log"}, "", 1, []string{"foreign-file"}},
	{"interrupted repair", damage.Crashed, []string{"hole, active"}, interrupted, 0, []string{"Finished the interrupted repair"}},
	{"interrupted repair without its undo file", damage.Clean, nil, "echo '{\"undoFile\":\"gone.undo\",\"stage\":2}' > " + logDir + "/.kafsck-unfinished", 0, []string{"starts afresh"}},
	{"unfinishable repair, harmless start", damage.Clean, nil, cannotFinish, 0, []string{"repair-unfinished"}},
	{"unfinishable repair, harmful start", damage.Crashed, []string{"hole, active"}, cannotFinish, 1, []string{"would lose data"}},
	{"no kafsck", damage.Clean, nil, "mkdir bin; printf '#!/bin/sh\\nexit 127\\n' > bin/kafsck; chmod +x bin/kafsck", 1, []string{"did not run"}},
}

// Only the unit reads server.properties.
var unitConditions = []condition{
	{"dead second disk", damage.Clean, nil, deadDisk, 0, []string{"permission denied", "the rest is safe"}},
	{"dead second disk, harmful start", damage.Crashed, []string{"hole, active"}, deadDisk, 1, []string{"would lose data"}},
	{"dead second disk, harmful crash", damage.Clean, []string{"hole, active"}, deadDisk, 1, []string{"would lose data"}},
	{"no server.properties", damage.Clean, nil, "rm /etc/kafka/server.properties", 1, []string{"nothing could be checked"}},
}

func (c condition) try(t *testing.T, where, command string) {
	t.Run(where+"/"+strings.NewReplacer(",", "", "'", "").Replace(c.name), func(t *testing.T) {
		t.Parallel()
		host(t, spoiled(t, c.stop, c.kinds...)).runAsBroker(c.prepare+"\n"+command).want(c.exit, c.says...)
	})
}

func TestPrestartUnderEachCondition(t *testing.T) {
	for _, c := range conditions {
		c.try(t, "unit", unitCommand(t))
		c.try(t, "pod", podCommand(t))
	}
	for _, c := range unitConditions {
		c.try(t, "unit", unitCommand(t))
	}
}

func TestPrestartLogsALossThatOtherReplicasMakeGood(t *testing.T) {
	for _, cut := range []string{"0", "-30"} { // between batches, and inside one
		m := host(t, corpus.LogDir(t, "4.4-cluster"))
		m.run("cd " + logDir + "; rm .kafka_cleanshutdown; cd replicated-0; rm $(ls *.snapshot | tail -n 1); truncate -s " + cut + " $(ls *.log | tail -n 1)").want(0)
		watermarks := read(t, m.path(logDir+"/replication-offset-checkpoint"))
		m.runAsBroker("export KAFSCK_STOP_ON_LOSS=1; "+unitCommand(t)).want(1, "KAFSCK_STOP_ON_LOSS is set")
		got := m.runAsBroker(unitCommand(t)).want(0, "replicated-0 has lost offsets", "are gone from this replica")
		if strings.Contains(got.output, "lose nothing") || strings.Contains(got.output, "safe to start") || read(t, m.path(logDir+"/replication-offset-checkpoint")) != watermarks {
			t.Errorf("the loss is hidden:\n%s", got.output)
		}
	}
}

func TestPrestartAtFirstBoot(t *testing.T) {
	for _, command := range []string{unitCommand(t), podCommand(t)} {
		m := host(t, "")
		m.runAsBroker(command).want(0)
		must(t, os.Mkdir(m.path("/var/lib/kafka/lost+found"), 0))
		m.runAsBroker(command).want(0)
		if got := m.run("ls -A /var/lib/kafka").output; got != "lost+found\n" {
			t.Errorf("the volume now holds:\n%s", got)
		}
		m.runAsBroker("mkdir " + logDir + "; " + command).want(0)
		m.write(logDir+"/meta.properties", read(t, "../../testdata/sample/meta.properties"))
		m.runAsBroker(command).want(0)
	}
}

func TestPrestartLeavesAHealthyBrokerAlone(t *testing.T) {
	for _, dir := range []string{corpus.LogDir(t, "4.4-cluster"), corpus.LogDir(t, "4.4-killed", "txn-open-0", "busy-preallocated-0", "__cluster_metadata-0")} {
		m := host(t, dir)
		m.runAsBroker("true")
		before := corpus.Fingerprint(t, m.root)
		m.runAsBroker(unitCommand(t)).want(0, "no damage was found")
		before.AssertSame(t, m.root)
	}
}

func TestPrestartDoesNotRepairUnderAnotherBroker(t *testing.T) {
	m := host(t, spoiled(t, damage.Clean, ".index missing"))
	lock, err := os.Create(m.path(logDir + "/.lock"))
	must(t, err)
	defer lock.Close()
	must(t, syscall.FcntlFlock(lock.Fd(), syscall.F_SETLK, &syscall.Flock_t{Type: syscall.F_WRLCK}))
	m.runAsBroker(unitCommand(t)).want(1, "another process holds")
}

func TestACrashLoopKeepsThreeUndoFiles(t *testing.T) {
	m := host(t, spoiled(t, damage.Crashed, ".index empty"))
	const operators = "/var/lib/kafka/kafsck-20200101T000000Z.undo"
	m.write(operators, "")
	for range 5 {
		m.runAsBroker("printf torn >> "+logDir+"/orders-0/00000000000000001200.log; "+podCommand(t)).want(0, "kafsck undo")
	}
	if files := m.undoFiles(); len(files) != 4 || files[0] != m.path(operators) {
		t.Errorf("want the operator's undo file and three more: %q", files)
	}
}
