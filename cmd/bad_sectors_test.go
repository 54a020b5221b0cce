package cmd

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"kafsck/format/logdir"
	"kafsck/format/text"
	"kafsck/testdata/badsectors"
	"kafsck/testdata/forge"
)

const diskSector = 4096

func kafsckOn(t *testing.T, disk logdir.FS, args ...string) result {
	t.Helper()
	var stdout, stderr bytes.Buffer
	a := newApp(t.Context(), strings.NewReader(""), &stdout, &stderr)
	a.files.FS = logdir.Sparing(disk)
	exit := a.run(args)
	return result{stdout.String(), stderr.String(), exit}
}

// commitsInSegments is a cleanly stopped __consumer_offsets-0, in which each batch is the commit of another group.
func commitsInSegments(t *testing.T, segments, each int64) (folder string, logs []string) {
	t.Helper()
	const name = "__consumer_offsets-0"
	end := fmt.Appendf(nil, "0\n1\n__consumer_offsets 0 %d\n", segments*each)
	files := map[string][]byte{".kafka_cleanshutdown": nil, logdir.RecoveryPointFile: end, logdir.HighWatermarkFile: end}
	for offset := range segments * each {
		log := fmt.Sprintf("%s/%020d.log", name, offset/each*each)
		commit := forge.Batch{Offset: offset, Records: []forge.Record{offsetCommit(fmt.Sprint("group-", offset), offset)}}
		files[log] = append(files[log], commit.Bytes()...)
	}
	folder = filepath.Join(offsetsDir(t, files), name)
	logs, _ = filepath.Glob(folder + "/*.log")
	return folder, logs
}

func TestReadersGoOnAfterEachBadSectorAndNameTheOffsetsLost(t *testing.T) {
	const segments, each, end = 2, 140, 2 * 140
	folder, logs := commitsInSegments(t, segments, each)
	for _, path := range logs {
		log := mustRead(t, path)
		for at := int64(0); at < int64(len(log)); at += diskSector {
			t.Run(fmt.Sprint(filepath.Base(path), "@", at), func(t *testing.T) {
				disk, bad := new(badsectors.FS), badsectors.Range{Position: at, Length: diskSector}
				must(t, disk.Spoil(path, bad.Position, bad.Length))
				touched := slices.DeleteFunc(forge.Walk(log), func(f forge.Frame) bool { return !bad.Touches(f.Position, f.End()) })
				first, last := touched[0].BaseOffset, touched[len(touched)-1].LastOffset
				lost, left := text.Offsets(first, last), end-len(touched)
				if last == end-1 { // no batch shows where the loss ends
					lost = fmt.Sprint("offsets from ", first, " on")
				}

				kafsckOn(t, disk, "dump-log", folder, "--count").want(t, exitDamage, "lost: "+text.Offsets(first, last), fmt.Sprintln(left))
				if groups := kafsckOn(t, disk, "groups", folder, "--format=csv").want(t, exitDamage, lost); strings.Count(groups.stdout, "\n") != left {
					t.Errorf("want %d commits, got\n%s", left, groups.stdout)
				}
				kafsckOn(t, disk, "locate", folder, "--offset", fmt.Sprint(last)).want(t, exitDamage, "cannot read", lost)
				if last < end-1 {
					kafsckOn(t, disk, "locate", folder, "--offset", fmt.Sprint(last+1)).want(t, exitOK, "found")
				}
				// Without indexes, list finds the end of each segment by reading all of it.
				kafsckOn(t, disk, "list", folder).want(t, exitDamage, "cannot read", lost, filepath.Base(logs[0]), filepath.Base(logs[1]))
				listed := objects[struct{ BadBytes []located }](t, kafsckOn(t, disk, "list", folder, "--format=json"), "partition")[0].BadBytes
				if len(listed) != 1 || listed[0].Path != path || orNone(listed[0].LastGoodOffset) != first-1 {
					t.Errorf("offsets %d to %d are lost, and list has %+v", first, last, listed)
				}
			})
		}
	}
}

func TestABadSectorInAnIndexChangesNoAnswer(t *testing.T) {
	dir, logs := trimmedSegments(t)
	disk := new(badsectors.FS)
	indexes, _ := filepath.Glob(dir + "/*index")
	for _, index := range indexes {
		must(t, disk.Spoil(index, 0, diskSector))
	}
	for _, args := range [][]string{
		{"list", dir}, {"locate", dir, "--offset=700", "--time=1"}, {"locate", logs[1], "--position=5000"},
		{"dump-log", dir, "--from-offset=700", "--to-offset=705"}, {"dump-log", dir, "--from-time=1", "--committed", "--count"},
	} {
		sameText(t, args, kafsckOn(t, disk, args...).want(t, exitOK).stdout, kafsck(t, args...).want(t, exitOK).stdout)
	}
	if disk.Failures.Load() == 0 {
		t.Error("no index was read")
	}
}
