//go:build linux && runbooks

package runbooks

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"kafsck/testdata/corpus"
	"kafsck/testdata/damage"
	"kafsck/testdata/forge"
)

func init() { exhaustive = true }

func TestSystemdAcceptsTheDropIn(t *testing.T) {
	m, dropIn := newMachine(t), read(t, docs+"/kafsck.conf")
	m.write("kafka.service", "[Service]\nUser=kafka\nExecStart=/bin/true\n")
	verify := func(content string) result {
		m.write("kafka.service.d/kafsck.conf", m.localize(content))
		return m.run("chmod 644 kafka.service kafka.service.d/*; systemd-analyze verify ./kafka.service")
	}
	// It exits 0 on a setting that it ignores.
	if got := verify(dropIn).want(0); strings.Contains(got.output, "kafka.service") {
		t.Error(got.output)
	}
	verify(strings.ReplaceAll(dropIn, "kafsck-prestart", "mistyped")).want(1, "mistyped")
}

// inPod runs the init container's command in namespaces of its own: as its user, in a read-only
// root that holds what the image does, and with one small volume that starts as a copy of seed.
// The script prepare runs first, in the volume.
func inPod(t *testing.T, seed, prepare string) result {
	m := newMachine(t)
	if got := m.run("unshare -Urm mount -t tmpfs volume ."); got.exit != 0 {
		t.Skip("this system allows no mounts in a user namespace: ", got.output)
	}
	busybox, err := exec.LookPath("busybox")
	must(t, err)
	must(t, install(busybox, m.path("image/bin/busybox")))
	must(t, install(bin+"/kafsck", m.path("image"+extract(t, "Dockerfile", `COPY --from=build \S+ (\S+)`))))
	must(t, install(filepath.Join("../..", extract(t, "Dockerfile", `COPY (docs\S+)`)), m.path("image"+extract(t, "Dockerfile", `COPY docs\S+ (\S+)`))))
	if seed != "" {
		m.mount(seed, "seed/data")
	}
	user := extract(t, "init-container.yaml", `runAsUser: ([1-9]\d*)`)
	m.write("pod", `set -e
		volume=image`+extract(t, "init-container.yaml", `mountPath: (.*)`)+`
		mkdir -p seed/lost+found $volume
		for applet in $(busybox --list); do [ -e image/bin/$applet ] || ln -s busybox image/bin/$applet; done
		mount --bind image image
		mount -o remount,bind,ro image
		mount -t tmpfs -o size=8m volume $volume
		cp -a --sparse=always seed/. $volume
		(cd $volume; chmod 0 lost+found; `+prepare+`)
		exec unshare --map-user=`+user+` --map-group=`+user+` --root=image /bin/env -i PATH=/usr/local/bin:/bin `+podCommand(t))
	return m.run("unshare -Urm sh pod")
}

func TestInitContainer(t *testing.T) {
	const fill = "cat /dev/zero > ballast || :"
	inPod(t, "", ":").want(0)
	inPod(t, corpus.CopyDir(t, "../../testdata/sample"), ":").want(0, "rebuild-index", "kafsck undo")
	inPod(t, spoiled(t, damage.Clean, "recovery points zeroed"), "touch kafsck-prestart-0.undo kafsck-prestart-00.undo kafsck-prestart-000.undo").want(0, "No damage is left")
	inPod(t, spoiled(t, damage.Crashed, "hole, active"), ":").want(1, "would lose data")
	inPod(t, spoiled(t, damage.Crashed, "torn last batch"), fill).want(1, "disk-full")
	inPod(t, spoiled(t, damage.Clean, ".index empty"), "mv lost+found data").want(1, "foreign-folder")

	// The broker has room, but a copy of this segment has not. It needs one only if it is hard-linked.
	dir := spoiled(t, damage.Crashed, ".index empty")
	active := dir + "/orders-0/00000000000000001200.log"
	large := forge.Batch{Offset: 1500, Epoch: 2, Timestamp: damage.TimeOf(1500), Records: forge.Values(strings.Repeat("x", 5<<20))}
	must(t, os.WriteFile(active, []byte(read(t, active)+string(large.Bytes())+"torn"), 0o644))
	inPod(t, corpus.CopyDir(t, dir), ":").want(0, "No damage is left")
	inPod(t, dir, "ln data/orders-0/00000000000000001200.log backup").want(0, "not enough space", "lose nothing")
}
