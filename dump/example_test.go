package dump_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"kafsck/dump"
	"kafsck/format/logdir"
)

// logReporter passes on whatever is not output.
type logReporter struct{}

func (logReporter) Begin(func() int64)    {}
func (logReporter) Note(message string)   { log.Print(message) }
func (logReporter) Damage(message string) { log.Print("damage: ", message) }
func (logReporter) Fail(err error)        { log.Print(err) }

// Count the records of one topic that a read_committed consumer would get.
func Example() {
	options := dump.Options{Count: true, Search: dump.Search{Topics: []string{"payments"}, Committed: true}}
	err := dump.FilesContext(context.Background(), os.Stdout, logdir.Disk{}, []string{"../testdata/sample"}, options, logReporter{})
	if err != nil {
		log.Fatal(err)
	}
	// Output: 45
}

func ExampleReadGroupsContext() {
	dirs, errs := logdir.Resolve(logdir.Disk{}, "/var/lib/kafka")
	if len(errs) > 0 {
		log.Fatal(errs)
	}
	groups, err := dump.ReadGroupsContext(context.Background(), dirs, dump.GroupsOptions{Workers: 2})
	if err != nil {
		log.Fatal(err)
	}
	for _, o := range groups.Offsets {
		if lag, known := o.Lag(); known {
			fmt.Printf("%s is %d behind in %s-%d\n", o.Group, lag, o.Topic, o.Partition)
		}
	}
}
