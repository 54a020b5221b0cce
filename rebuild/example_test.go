package rebuild_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"path/filepath"

	"kafsck/format/logdir"
	"kafsck/rebuild"
)

// Without Apply, Repair only plans.
func ExampleRepair() {
	dirs, errs := logdir.Resolve(logdir.Disk{}, "../testdata/sample")
	if err := errors.Join(errs...); err != nil {
		log.Fatal(err)
	}
	result, err := rebuild.Repair(context.Background(), dirs, rebuild.RepairOptions{})
	if err != nil {
		log.Fatal(err)
	}
	for _, step := range result.Plan.Steps {
		if step.Action == rebuild.ActionCut {
			fmt.Println(step.Partition.Name, filepath.Base(step.Path), "needs", step.Needs)
			fmt.Println("offsets", step.Loss.FirstOffset, "to", step.Loss.LastOffset)
		}
	}
	// Output:
	// orders-0 00000000000000000420.log needs [data-loss]
	// offsets 580 to 639
}
