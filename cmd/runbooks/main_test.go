//go:build linux

// Package runbooks tests the pages and files of docs/runbooks, by running what they say.
package runbooks

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"kafsck/cmd"
	"kafsck/testdata/damage"
)

const (
	docs   = "../../docs/runbooks"
	nobody = 65534
)

// bin holds kafsck and kafsck-prestart, where any user can run them.
var bin string

// Under the name kafsck, the test binary is that program.
func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == "kafsck" {
		os.Exit(cmd.Main(os.Args))
	}
	var err error
	if bin, err = os.MkdirTemp("", "runbooks"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(bin)
	self, err := os.Executable()
	if err := errors.Join(err, os.Chmod(bin, 0o755), install(self, bin+"/kafsck"), install(docs+"/kafsck-prestart", bin+"/kafsck-prestart")); err != nil {
		panic(err)
	}
	m.Run()
}

func install(from, to string) error {
	data, err := os.ReadFile(from)
	return cmp.Or(err, os.MkdirAll(filepath.Dir(to), 0o755), os.WriteFile(to, data, 0o755))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return string(data)
}

// extract returns what a pattern's group matches in one of the runbooks' files.
func extract(t *testing.T, file, pattern string) string {
	t.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(read(t, filepath.Join(docs, file)))
	if match == nil {
		t.Fatalf("%s has nothing like %s", file, pattern)
	}
	return match[1]
}

// machine is a folder that stands for a host's root. Commands run in it.
type machine struct {
	t    *testing.T
	root string
	env  []string
}

func newMachine(t *testing.T) *machine {
	m := &machine{t: t, root: t.TempDir()}
	must(t, os.Chmod(filepath.Dir(m.root), 0o755))
	m.env = append(os.Environ(), "LC_ALL=C.UTF-8", "PATH="+m.path("bin")+":"+bin+":"+os.Getenv("PATH"))
	return m
}

func (m *machine) path(name string) string { return filepath.Join(m.root, name) }

func (m *machine) write(name, content string) {
	m.t.Helper()
	must(m.t, os.MkdirAll(filepath.Dir(m.path(name)), 0o755))
	must(m.t, os.WriteFile(m.path(name), []byte(content), 0o755))
}

// mount moves a directory to a path of the machine.
func (m *machine) mount(dir, name string) {
	m.t.Helper()
	must(m.t, os.MkdirAll(filepath.Dir(m.path(name)), 0o755))
	must(m.t, os.Rename(dir, m.path(name)))
}

// configure writes a server.properties that names these log directories.
func (m *machine) configure(dirs ...string) {
	m.write("/etc/kafka/server.properties", "log.dirs="+m.localize(strings.Join(dirs, ","))+"\n")
}

// spoiled returns a log directory that has one more partition of orders for each kind of damage.
func spoiled(t *testing.T, stop damage.Stop, kinds ...string) string {
	dir := damage.Healthy(t, stop)
	for _, kind := range kinds {
		damage.Named(t, kind).Apply(damage.Add(t, dir, damage.Orders, stop))
	}
	return dir
}

var hostPath = regexp.MustCompile(`/var/lib/|/etc/kafka/|/mnt/|/tmp/kafka-`)

func (m *machine) localize(text string) string {
	return hostPath.ReplaceAllStringFunc(strings.ReplaceAll(text, "/usr/local/bin", bin), func(path string) string { return m.root + path })
}

// result has stdout and stderr together, as a terminal shows them.
type result struct {
	t      *testing.T
	output string
	exit   int
}

func (m *machine) run(script string) result { m.t.Helper(); return m.runAs(nil, script) }

// runAsBroker is run for an ordinary user, who is given the machine's files.
func (m *machine) runAsBroker(script string) result {
	m.t.Helper()
	if os.Getuid() != 0 {
		return m.run(script)
	}
	must(m.t, filepath.WalkDir(m.root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Name() == "lost+found" {
			return err
		}
		return os.Lchown(path, nobody, nobody)
	}))
	return m.runAs(&syscall.Credential{Uid: nobody, Gid: nobody}, script)
}

func (m *machine) runAs(user *syscall.Credential, script string) result {
	m.t.Helper()
	shell := exec.CommandContext(m.t.Context(), "sh", "-c", m.localize(script))
	shell.Dir, shell.Env, shell.SysProcAttr = m.root, m.env, &syscall.SysProcAttr{Credential: user}
	output, err := shell.CombinedOutput()
	if shell.ProcessState == nil {
		m.t.Fatal(err)
	}
	return result{m.t, strings.ReplaceAll(string(output), m.root, ""), shell.ProcessState.ExitCode()}
}

func (r result) want(exit int, texts ...string) result {
	r.t.Helper()
	if r.exit != exit {
		r.t.Fatalf("exit %d, want %d\n%s", r.exit, exit, r.output)
	}
	for _, text := range texts {
		if !strings.Contains(r.output, text) {
			r.t.Fatalf("%q is not in the output\n%s", text, r.output)
		}
	}
	return r
}
