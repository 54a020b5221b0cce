package verify_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"path/filepath"

	"kafsck/format/logdir"
	"kafsck/verify"
)

func ExampleRunContext() {
	dirs, errs := logdir.Resolve(logdir.Disk{}, "../testdata/sample/orders-0")
	if err := errors.Join(errs...); err != nil {
		log.Fatal(err)
	}
	report, err := verify.RunContext(context.Background(), dirs, verify.Options{})
	if err != nil {
		log.Fatal(err)
	}
	for _, f := range report.Findings {
		fmt.Println(f.Severity, f.Code, "in", filepath.Base(f.Path))
		fmt.Println("next start:", f.Broker.Outcome)
		fmt.Println("mended by: kafsck", f.Remedy.Command())
	}
	// Output:
	// error zeros in 00000000000000000420.log
	// next start: blocks-readers
	// mended by: kafsck repair
	// error bad-crc in 00000000000000000830.log
	// next start: serves-wrong
	// mended by: kafsck repair
}
