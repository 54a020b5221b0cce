//go:build linux

// Command bench times kafsck beside Kafka 4.4.0 and beside the least that each job can cost.
// It needs Linux, Java 17 and Maven. A full run also rewrites the figures in docs/.
//
//	go run ./testdata/bench
//	go run ./testdata/bench -cases dump,search -scale 0.1 -keep /var/tmp/workloads
//
// It exits 1 if kafsck gives a wrong answer. A missed goal is only reported.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// benchCase is a group of rows that can be run alone.
type benchCase struct {
	name string
	run  func(*bench)
}

var cases = []benchCase{
	{"scan", (*bench).scan},
	{"size", (*bench).size},
	{"bad", (*bench).badInput},
	{"dump", (*bench).dump},
	{"search", (*bench).search},
	{"groups", (*bench).groups},
	{"mend", (*bench).mend},
	{"write", (*bench).write},
	{"cluster", (*bench).cluster},
}

// bench is one run. It works in the folder of the workloads.
type bench struct {
	root   string // of the repository
	binary string
	scale  float64
	rounds int
	rows   []row
	lines  []line
}

func main() {
	log.SetFlags(0)
	if len(os.Args) > 2 && helpers[os.Args[1]] != nil {
		helpers[os.Args[1]](os.Args[2:])
		return
	}
	var names []string
	for _, c := range cases {
		names = append(names, c.name)
	}
	chosen := flag.String("cases", strings.Join(names, ","), "the cases to run")
	scale := flag.Float64("scale", 1, "multiply every size by this; the goals are meant for 1")
	rounds := flag.Int("rounds", 15, "the most runs of each process, of which the fastest counts")
	keep := flag.String("keep", "", "keep the workloads in this `folder`, and reuse those that are there")
	flag.Parse()
	wanted := slices.Compact(slices.Sorted(strings.SplitSeq(*chosen, ",")))
	if flag.NArg() > 0 || *scale <= 0 || *scale > 1 || *rounds < 1 || slices.ContainsFunc(wanted, func(name string) bool { return !slices.Contains(names, name) }) {
		flag.Usage()
		os.Exit(2)
	}
	goMod, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		log.Fatal("bench: finding the module: ", err)
	}
	b := &bench{root: filepath.Dir(string(goMod)), scale: *scale, rounds: *rounds}
	if err := b.run(wanted, *keep); err != nil {
		log.Fatal("bench: ", err)
	}
}

func (b *bench) run(wanted []string, folder string) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case failure:
			err = cause
		default:
			panic(cause)
		}
	}()
	if folder == "" {
		folder = must(os.MkdirTemp("", "kafsck-bench"))
		defer os.RemoveAll(folder)
	}
	started := time.Now()
	b.enter(filepath.Join(folder, fmt.Sprint("scale-", b.scale)))
	for _, c := range cases {
		if slices.Contains(wanted, c.name) {
			fmt.Println("==", c.name)
			c.run(b)
		}
	}
	fmt.Printf("%s The run took %v.\n", b.score(), time.Since(started).Round(time.Second))
	if len(wanted) == len(cases) && b.scale == 1 {
		b.writeDocs()
	}
	return nil
}

// enter moves to the folder of the workloads, and builds kafsck there.
func (b *bench) enter(folder string) {
	check(os.MkdirAll(folder, 0o755))
	check(os.Chdir(folder))
	b.binary = must(filepath.Abs("kafsck"))
	build := exec.Command("go", "build", "-o", b.binary, ".")
	build.Dir, build.Env, build.Stderr = b.root, append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	check(build.Run())
	check(os.Setenv("KAFKA_VERSION", "4.4.0"))
}

// failure ends the run.
type failure struct{ error }

func failf(format string, args ...any) { check(fmt.Errorf(format, args...)) }

func check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
