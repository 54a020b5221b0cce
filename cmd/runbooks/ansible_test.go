//go:build linux && runbooks

package runbooks

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"kafsck/testdata/corpus"
)

// The stand-in for the broker's service. After a start it first cannot answer, then lags, and then has caught up.
const service = `#!/bin/sh
cd "$(dirname "$0")"
echo "$1 $2" >> events
case $1-$(grep -c "$1 $2" events) in
  wait-1) exit 1 ;;
  wait-2) echo "Topic: replicated Partition: 0" ;;
esac
`

const inventory = `[controllers]
[brokers]
broker[1:3]
[brokers:vars]
ansible_connection=local
ansible_python_interpreter={{ ansible_playbook_python }}
kafsck_args=["{{ inventory_dir }}/{{ inventory_hostname }}"]
kafka_stop_command={{ inventory_dir }}/service stop {{ inventory_hostname }}
kafka_start_command={{ inventory_dir }}/service start {{ inventory_hostname }}
kafka_lagging_command={{ inventory_dir }}/service wait {{ inventory_hostname }}
`

type fleet struct{ *machine }

func newFleet(t *testing.T) fleet {
	f := newAnsibleMachine(t)
	for i, data := range []string{"data", "data2", "data3"} {
		f.mount(corpus.BrokerLogDir(t, "4.4-cluster", data), fmt.Sprint("broker", i+1))
	}
	return f
}

func newAnsibleMachine(t *testing.T) fleet {
	m := newMachine(t)
	must(t, os.CopyFS(m.root, os.DirFS(docs+"/ansible")))
	m.write("service", service)
	m.write("events", "")
	m.write("hosts.ini", inventory)
	m.env = append(m.env, "ANSIBLE_HOME="+m.path(".ansible"), "ANSIBLE_REMOTE_TEMP="+m.path(".ansible"), "ANSIBLE_PIPELINING=true")
	return fleet{m}
}

func (f fleet) play(args string) result {
	f.t.Helper()
	return f.run("ansible-playbook -i hosts.ini -e kafka_wait_seconds=0 " + args)
}

// wantReport compares each host's status, count of errors, finding codes and whether it has messages.
func (f fleet) wantReport(exit int, want string) {
	f.t.Helper()
	f.play("verify.yml").want(exit)
	var report map[string]struct {
		Status, Messages string
		Summary          struct{ Errors int }
		Findings         []struct{ Code string }
	}
	must(f.t, json.Unmarshal([]byte(read(f.t, f.path("kafsck-report.json"))), &report))
	hosts := map[string]string{}
	for host, r := range report {
		hosts[host] = fmt.Sprintf("%s %d %v %v", r.Status, r.Summary.Errors, r.Findings, r.Messages != "")
	}
	if got := fmt.Sprint(hosts); got != want {
		f.t.Fatalf("the report has\n%s, want\n%s", got, want)
	}
}

func (f fleet) wantEvents(mended ...string) {
	f.t.Helper()
	want := ""
	for _, host := range mended {
		want += fmt.Sprintf("stop %s\nstart %[1]s\nwait %[1]s\nwait %[1]s\nwait %[1]s\n", host)
	}
	if got := read(f.t, f.path("events")); got != want {
		f.t.Fatalf("the services saw\n%swant\n%s", got, want)
	}
}

func (f fleet) flipBit(host string) {
	path := filepath.Join(f.path(host), "replicated-0", "00000000000000000000.log")
	log := []byte(read(f.t, path))
	log[70] ^= 1
	must(f.t, os.WriteFile(path, log, 0o644))
}

const (
	healthy    = "healthy 0 [] false"
	allHealthy = "map[broker1:" + healthy + " broker2:" + healthy + " broker3:" + healthy + "]"
)

func TestAnsibleFindsAndMendsTheDamagedBroker(t *testing.T) {
	f := newFleet(t)
	f.write("broker2/recovery-point-offset-checkpoint", "\x00\x00\x00")
	f.wantReport(2, "map[broker1:"+healthy+" broker2:damaged 1 [{bad-checkpoint}] false broker3:"+healthy+"]")
	f.play("repair.yml --check").want(0)
	f.wantEvents()
	f.play("repair.yml").want(0, "No damage is left")
	f.wantEvents("broker2")
	f.wantReport(0, allHealthy)
}

func TestAnsibleHaltsAtABrokerThatIsLeftDamaged(t *testing.T) {
	f := newFleet(t)
	f.flipBit("broker2")
	f.flipBit("broker3")
	third := corpus.Fingerprint(t, f.path("broker3"))
	f.play("repair.yml").want(2, "needs --accept")
	if got := read(t, f.path("events")); got != "stop broker2\n" {
		t.Fatalf("the services saw\n%s", got)
	}
	third.AssertSame(t, f.path("broker3"))

	f.write("events", "")
	f.play("repair.yml " + extract(t, "fleet.md", `(-e '.*')`)).want(0)
	f.wantEvents("broker2", "broker3")
}

func TestAnsibleReportsABrokerThatItCouldNotCheck(t *testing.T) {
	f := newFleet(t)
	must(t, os.RemoveAll(f.path("broker1")))
	f.unplug("broker3")
	f.wantReport(2, "map[broker1:not-checked 0 [] true broker2:"+healthy+" broker3:not-checked 0 [] true]")
}
