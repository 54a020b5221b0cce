package term

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/term"

	"kafsck/format/logdir"
	"kafsck/format/text"
)

// Progress draws one line on stderr, if that is a terminal and the work lasts.
// It is erased before anything else is printed there.
//
// vbauerster/mpb can share a terminal only by taking all output onto its own stream, which it
// holds until its next refresh: 512 MiB of a dump's text took 1 GiB of memory that way.
type Progress struct {
	out io.Writer
	// BytesRead is counted by whatever reads the files.
	BytesRead atomic.Int64

	mu    sync.Mutex
	done  chan struct{}
	drawn bool
	// midLine is set while other output has left a line open, which the bar would overwrite.
	midLine bool
}

const progressTick = 300 * time.Millisecond

func newProgress(stderr io.Writer) *Progress { return &Progress{out: stderr} }

func (p *Progress) shows() bool { return isTerminal(p.out) && os.Getenv("TERM") != "dumb" }

// Start shows the bytes read from now on against the size of the directories' logs.
func (p *Progress) Start(label string, dirs []*logdir.Dir) {
	if !p.shows() {
		return
	}
	// A copy, since listing a partition is not safe beside the command's own listing.
	copies := make([]*logdir.Dir, len(dirs))
	for i, d := range dirs {
		copies[i] = d.Through(logdir.Disk{})
	}
	p.StartSized(label, func() int64 { return logBytes(copies) })
}

// StartSized calls total only once the work has proved to be long.
func (p *Progress) StartSized(label string, total func() int64) {
	if p.Stop(); !p.shows() {
		return
	}
	done, began := make(chan struct{}), time.Now()
	p.mu.Lock()
	p.done = done
	p.mu.Unlock()
	p.BytesRead.Store(0)
	go func() {
		size := sync.OnceValue(total)
		for {
			select {
			case <-done:
				return
			case <-time.After(progressTick):
				p.draw(done, progressLine(label, p.BytesRead.Load(), size(), time.Since(began)))
			}
		}
	}()
}

func progressLine(label string, read, total int64, took time.Duration) string {
	const width = 20
	share := min(float64(read)/float64(max(total, 1)), 0.99)
	filled := int(share * width)
	return fmt.Sprintf("%s [%s%s] %2.0f%% of %s, %s/s", label, strings.Repeat("#", filled), strings.Repeat(".", width-filled),
		share*100, text.Size(total), text.Size(int64(float64(read)/took.Seconds())))
}

func (p *Progress) draw(run chan struct{}, line string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.done == run && !p.midLine {
		fmt.Fprint(p.out, "\r", p.clip(line), "\x1b[K")
		p.drawn = true
	}
}

// clip keeps a line from wrapping, after which it could not be erased.
func (p *Progress) clip(line string) string {
	const echo = len("^C ") // what the terminal adds on an interrupt
	if file, ok := p.out.(*os.File); ok {
		if columns, _, err := term.GetSize(int(file.Fd())); err == nil && columns > echo {
			return line[:min(len(line), columns-echo)]
		}
	}
	return line
}

// Stop erases the bar, and draws it no more.
func (p *Progress) Stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.done != nil {
		close(p.done)
		p.done = nil
	}
	p.erase()
}

func (p *Progress) erase() {
	if p.drawn {
		fmt.Fprint(p.out, "\r\x1b[K")
		p.drawn = false
	}
}

// clearing returns a writer that erases the bar first.
func (p *Progress) clearing(w io.Writer) io.Writer { return clearingWriter{p, w} }

type clearingWriter struct {
	progress *Progress
	w        io.Writer
}

func (c clearingWriter) Write(data []byte) (int, error) {
	c.progress.mu.Lock()
	defer c.progress.mu.Unlock()
	c.progress.erase()
	if len(data) > 0 {
		c.progress.midLine = data[len(data)-1] != '\n'
	}
	return c.w.Write(data)
}

// logBytes ignores errors, which the work itself will meet and report.
func logBytes(dirs []*logdir.Dir) (total int64) {
	for _, d := range dirs {
		for _, p := range d.Partitions {
			listing, _ := p.List()
			if listing == nil {
				continue
			}
			for _, s := range listing.Segments {
				if info, err := d.FS.Stat(p.File(s.Name(logdir.Log))); err == nil && p.Selects(s.Base) {
					total += info.Size()
				}
			}
		}
	}
	return total
}
