// Package clusters gives tests private copies of the disks of real clusters,
// and what an admin client saw of them. README.md describes the sets.
package clusters

import (
	"embed"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"kafsck/testdata/corpus"
)

//go:embed *.tar.gz
var archives embed.FS

const archiveSuffix = ".tar.gz"

// storedRoot stands for the set's root in the server.properties of an archive.
const storedRoot = "/cluster"

// Set is a stopped cluster.
type Set struct {
	Root    string `json:"-"`
	Release string // "4.4.0" or "3.9.1"
	Dynamic bool   // the voters are in the metadata log
	Killed  bool   // all at once; otherwise stopped cleanly in order of id
	Nodes   []Node

	// Seen is from just before the first node stopped. Later, only leaders, ISRs and live brokers changed.
	Seen Description
	// Ends are the offsets below which every record was acknowledged, for each partition of a user's topic.
	Ends map[string]int64
	// Groups are the committed offsets by group and partition.
	Groups map[string]map[string]int64
}

// Node is one node of a Set.
type Node struct {
	ID                 int
	Broker, Controller bool
	Dirs               []string // the first holds the metadata log
	Properties         string   // the path of its server.properties
}

// Names returns the names of all sets, such as "4.4-static-killed", in order.
func Names() []string {
	names, _ := fs.Glob(archives, "*"+archiveSuffix) // the pattern is valid
	for i, name := range names {
		names[i] = strings.TrimSuffix(name, archiveSuffix)
	}
	return names
}

// Unpack returns a fresh copy of a set. No broker may start on it: it would dial the ports that the metadata names.
func Unpack(tb testing.TB, name string) Set {
	tb.Helper()
	set := Set{Root: tb.TempDir()}
	corpus.Extract(tb, archives, name+archiveSuffix, set.Root)
	text, err := os.ReadFile(filepath.Join(set.Root, "set.json"))
	check(tb, err)
	check(tb, json.Unmarshal([]byte(strings.ReplaceAll(string(text), storedRoot, set.Root)), &set))
	for _, node := range set.Nodes {
		replaceIn(tb, node.Properties, storedRoot, set.Root)
	}
	return set
}

// Node returns the node with that id, which must be there.
func (s Set) Node(id int) Node {
	return s.Nodes[slices.IndexFunc(s.Nodes, func(n Node) bool { return n.ID == id })]
}

// Dirs returns the log directories of the nodes with those ids, or of all if there is no id.
func (s Set) Dirs(ids ...int) (dirs []string) {
	for _, node := range s.Nodes {
		if len(ids) == 0 || slices.Contains(ids, node.ID) {
			dirs = append(dirs, node.Dirs...)
		}
	}
	return dirs
}

// Folder returns the path of a partition's folder, on whichever of a node's disks has it.
func Folder(tb testing.TB, dirs []string, partition string) string {
	tb.Helper()
	for _, dir := range dirs {
		if _, err := os.Stat(filepath.Join(dir, partition)); err == nil {
			return filepath.Join(dir, partition)
		}
	}
	check(tb, fmt.Errorf("no %s in %v", partition, dirs))
	return ""
}

func replaceIn(tb testing.TB, path, old, replacement string) {
	tb.Helper()
	text, err := os.ReadFile(path)
	check(tb, err)
	check(tb, os.WriteFile(path, []byte(strings.ReplaceAll(string(text), old, replacement)), 0o644))
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
