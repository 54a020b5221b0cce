package verify_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"kafsck/format/broker"
	"kafsck/format/logdir"
	"kafsck/format/segment"
	"kafsck/testdata/damage"
	"kafsck/verify"
)

// watched is a disk that tells of each read.
type watched struct {
	logdir.Disk
	reading func(path string)
}

type watchedFile struct {
	logdir.File
	reading func()
}

func (w watched) Open(path string) (logdir.File, error) {
	file, err := w.Disk.Open(path)
	if err != nil {
		return nil, err
	}
	return watchedFile{file, func() { w.reading(path) }}, nil
}

func (f watchedFile) ReadAt(into []byte, at int64) (int, error) {
	f.reading()
	return f.File.ReadAt(into, at)
}

func TestAFixKeepsTheOtherDiskInSight(t *testing.T) {
	n := newLoneNode(t)
	n.moveOrders()
	write(t, filepath.Join(n.orders.Path, logdir.TopicIDFile), []byte(otherTopicID))
	equal(t, "fix", only(t, run(t, verify.Options{}, n.logDirs...), verify.WrongTopicID).Fix, "kafsck repair "+n.orders.Path+" "+n.logDirs[0])
}

func TestAContextStopsTheRun(t *testing.T) {
	p := healthyOrders(t, damage.Clean)
	for range 20 {
		damage.Add(t, p.Dir, damage.Orders, damage.Clean)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var reads, ofLast atomic.Int64
	dirs, _ := logdir.Resolve(watched{reading: func(path string) {
		if strings.HasSuffix(path, "orders-0/00000000000000000000.log") {
			reads.Add(1)
			cancel()
		} else if strings.Contains(path, "orders-20") {
			ofLast.Add(1)
		}
	}}, p.Dir)
	if report, err := verify.RunContext(ctx, dirs, verify.Options{}); report != nil || !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	equal(t, "reads of the segment under way, and of the last partition", []int64{reads.Load(), ofLast.Load()}, []int64{1, 0})
}

func TestHooksSeeEveryBatchOnce(t *testing.T) {
	var batches, segments, logs atomic.Int64
	report := run(t, verify.Options{
		OnSegment: func(*broker.Log, logdir.Segment) (func(*segment.Span), func()) {
			return func(*segment.Span) { batches.Add(1) }, func() { segments.Add(1) }
		},
		OnLog: func(*broker.Log) { logs.Add(1) },
	}, healthyOrders(t, damage.Clean).Dir)
	equal(t, "calls", []int64{batches.Load(), segments.Load(), logs.Load()}, []int64{report.Batches, report.Segments, 4})
}

func TestTheLogsOfADeletedTopicRaiseNoAlarm(t *testing.T) {
	p := damage.Named(t, "payload bit, closed").Make(t, damage.Clean)
	deleted := p.Path + ".dfea3cbb989d4f5aa8fdd181e72b1119-delete"
	check(t, os.Rename(p.Path, deleted))
	wantNoAlarm(t, "in its directory", run(t, verify.Options{}, p.Dir))
	equal(t, "asked for by name", only(t, run(t, verify.Options{}, deleted), verify.BadCRC).Severity, verify.Error)
}
