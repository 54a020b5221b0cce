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

// watched is a disk that tells of each file that is opened.
type watched struct {
	logdir.Disk
	opened func(path string)
}

func (w watched) Open(path string) (logdir.File, error) {
	w.opened(path)
	return w.Disk.Open(path)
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
	var last atomic.Bool
	dirs, _ := logdir.Resolve(watched{opened: func(path string) {
		cancel()
		last.CompareAndSwap(false, strings.Contains(path, "orders-20"))
	}}, p.Dir)
	if report, err := verify.RunContext(ctx, dirs, verify.Options{}); report != nil || !errors.Is(err, context.Canceled) || last.Load() {
		t.Errorf("got %v; the last partition was read: %v", err, last.Load())
	}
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
