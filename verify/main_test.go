package verify_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"kafsck/format/logdir"
	"kafsck/verify"
)

func run(t *testing.T, options verify.Options, paths ...string) *verify.Report {
	t.Helper()
	report := runOn(t, logdir.Disk{}, options, paths...)
	check(t, errors.Join(report.Failures...))
	return report
}

func runOn(t *testing.T, fsys logdir.FS, options verify.Options, paths ...string) *verify.Report {
	t.Helper()
	dirs, errs := logdir.Resolve(fsys, paths...)
	check(t, errors.Join(errs...))
	options.Jobs = 2
	return verify.Run(dirs, options)
}

func alarms(report *verify.Report) []*verify.Finding {
	return slices.DeleteFunc(slices.Clone(report.Findings), func(f *verify.Finding) bool { return f.Severity == verify.Note })
}

func withCode(report *verify.Report, code verify.Code) []*verify.Finding {
	return slices.DeleteFunc(slices.Clone(report.Findings), func(f *verify.Finding) bool { return f.Code != code })
}

// only returns the one finding with that code.
func only(t *testing.T, report *verify.Report, code verify.Code) *verify.Finding {
	t.Helper()
	found := withCode(report, code)
	if len(found) != 1 {
		t.Fatalf("%d findings of %s, want 1:\n%s", len(found), code, describe(report.Findings))
	}
	return found[0]
}

func wantNoAlarm(t *testing.T, what string, report *verify.Report) {
	t.Helper()
	if found := alarms(report); len(found) > 0 {
		t.Errorf("%s:\n%s", what, describe(found))
	}
}

func describe(findings []*verify.Finding) string {
	var out strings.Builder
	for _, f := range findings {
		if f.Code != verify.IndexUntrimmed {
			fmt.Fprintf(&out, "%s %s (%s, %s) %s: %s\n", f.Severity, f.Code, f.Broker.Outcome, f.BrokerAfterCrash.Outcome,
				filepath.Join(filepath.Base(filepath.Dir(f.Path)), filepath.Base(f.Path)), f.Message)
		}
	}
	return out.String()
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	return data
}

func write(t *testing.T, path string, data []byte) {
	t.Helper()
	check(t, os.WriteFile(path, data, 0o644))
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}
