package verify

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"kafsck/format/segment"
)

var update = flag.Bool("update", false, "write the tables of "+findingsPage)

const findingsPage = "../docs/findings.md"

// declaredCodes reads the constants from the source, since Go cannot list them.
func declaredCodes(t *testing.T, folder string) (codes []Code) {
	files, _ := filepath.Glob(filepath.Join(folder, "*.go"))
	for _, file := range files {
		source, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range regexp.MustCompile(`\w+ +Code = "([^"]+)"`).FindAllSubmatch(source, -1) {
			if !strings.HasSuffix(file, "_test.go") {
				codes = append(codes, Code(match[1]))
			}
		}
	}
	return codes
}

func TestEveryCodeHasOneRow(t *testing.T) {
	var rows []Code
	for _, s := range table {
		rows = slices.AppendSeq(rows, maps.Keys(s.rows))
	}
	if diff := cmp.Diff(slices.Sorted(slices.Values(declaredCodes(t, "."))), slices.Sorted(slices.Values(rows))); diff != "" {
		t.Errorf("-a code without a row, +a row without a constant:\n%s", diff)
	}
	fromBelow := declaredCodes(t, "internal/startup")
	for cause := segment.BadEpoch; causeCode(cause) != ""; cause++ {
		fromBelow = append(fromBelow, causeCode(cause))
	}
	for _, code := range fromBelow {
		if !slices.Contains(rows, code) {
			t.Errorf("%s has no row", code)
		}
	}
}

// causeCode is "" past the last cause.
func causeCode(cause segment.Cause) Code {
	defer func() { _ = recover() }()
	return Code(cause.Code())
}

func TestEveryRowIsComplete(t *testing.T) {
	for _, s := range table {
		for code, r := range s.rows {
			if len(r.outcomes) == 0 || r.outcomes[len(r.outcomes)-1].when != 0 {
				t.Errorf("%s: its last rule must apply whatever the traits", code)
			}
			if r.meaning == "" || r.remedy == "" {
				t.Errorf("%s lacks its meaning or its remedy", code)
			}
			if r.remedy.Command() == "" && r.remedy != RemedyNone && r.advice == "" {
				t.Errorf("%s: no command mends it, so it needs advice", code)
			}
		}
	}
}

// The page's own words end where its first table begins.
func TestFindingsPage(t *testing.T) {
	page, err := os.ReadFile(findingsPage)
	if err != nil {
		t.Fatal(err)
	}
	want, _, _ := strings.Cut(string(page), "\n## ")
	for _, s := range table {
		want += s.markdown()
	}
	if *update {
		page = []byte(want)
		if err := os.WriteFile(findingsPage, page, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if diff := cmp.Diff(want, string(page)); diff != "" {
		t.Errorf("run 'go test ./verify -run TestFindingsPage -update':\n%s", diff)
	}
}

func (s section) markdown() string {
	out := fmt.Sprintf("\n## %s\n\n| Code | Meaning, and what Kafka says | Fix |\n|---|---|---|\n", s.title)
	for _, code := range slices.Sorted(maps.Keys(s.rows)) {
		r := s.rows[code]
		if r.severity == Note {
			r.meaning = "Note. " + r.meaning
		}
		if r.kafkaSays != "" {
			r.meaning += ": " + r.kafkaSays
		}
		out += fmt.Sprintf("| `%s` | %s | %s |\n", code, r.meaning, r.remedy.markdown())
	}
	return out
}

func (r Remedy) markdown() string {
	switch {
	case r.Command() != "":
		return "`" + r.Command() + "`"
	case r == RemedyRefill:
		return "`repair --from`"
	case r == RemedyRecoverCluster:
		return "`cluster plan`"
	case r == RemedyVerifyNode:
		return "`verify --config`"
	case r == RemedyVerifyCluster:
		return "`cluster verify`"
	case r == RemedyNone:
		return "None"
	}
	return "Manual"
}
