//go:build kafka

package schema

import (
	"archive/zip"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"kafsck/testdata/kafka"
)

// definition is a record, struct or field in one of Kafka's JSON files.
type definition struct {
	APIKey                          *int
	Name, Type                      string
	ValidVersions, FlexibleVersions string
	Versions, NullableVersions      string
	TaggedVersions                  string
	Tag                             json.Number
	Default                         any
	Fields, CommonStructs           []definition
}

// TestDescriptionsAreKafkas prints, for a new release, the lines that records/ lacks.
func TestDescriptionsAreKafkas(t *testing.T) {
	for name, c := range map[string]struct {
		catalog    *catalog
		jar, files string
	}{
		"offsets":      {catalogs[Offsets](), "group-coordinator", `(Key|Value)$`},
		"transactions": {catalogs[TransactionLog](), "transaction-coordinator", `(Key|Value)$`},
		"share":        {catalogs[ShareGroupState](), "share-coordinator", `(Key|Value)$`},
		"metadata":     {catalogs[ClusterMetadata](), "metadata", `Record$`},
		"remote":       {catalogs[RemoteLogMetadata](), "storage", `Record$`},
		"control":      {catalogs[control](), "clients", `(Record|LeaderChangeMessage)$`},
		"consumer":     {consumerProtocol(), "clients", `/ConsumerProtocol`},
	} {
		t.Run(name, func(t *testing.T) {
			theirs, ours := map[string][]string{}, map[string][]string{}
			numbered := false
			for _, d := range readDefinitions(t, c.jar, regexp.MustCompile(c.files)) {
				theirs[d.Name], numbered = d.facts(), d.APIKey != nil
			}
			for _, layouts := range []map[int]*layout{c.catalog.keys, c.catalog.values} {
				for id, l := range layouts {
					ours[l.name] = l.facts(id, numbered)
				}
			}
			// Kafka defines a marker without the version that precedes it.
			maps.DeleteFunc(ours, func(name string, _ []string) bool { return strings.HasSuffix(name, "Marker") })
			if diff := cmp.Diff(ours, theirs); diff != "" {
				t.Errorf("records/%s.txt (-) against Kafka (+):\n%s", name, diff)
			}
		})
	}
}

func readDefinitions(t *testing.T, module string, wanted *regexp.Regexp) (all []definition) {
	t.Helper()
	isModule := regexp.MustCompile(`^kafka-` + module + `-\d`).MatchString
	jars := slices.DeleteFunc(filepath.SplitList(kafka.ClassPath(t)), func(jar string) bool { return !isModule(filepath.Base(jar)) })
	if len(jars) != 1 {
		t.Fatalf("the jars of %s are %q", module, jars)
	}
	jar, err := zip.OpenReader(jars[0])
	if err != nil {
		t.Fatal(err)
	}
	defer jar.Close()
	comments := regexp.MustCompile(`(?m)^\s*//.*$`)
	for _, file := range jar.File {
		if name, isJSON := strings.CutSuffix(file.Name, ".json"); !isJSON || !wanted.MatchString(name) {
			continue
		}
		var d definition
		source, err := fs.ReadFile(jar, file.Name)
		if err == nil {
			err = json.Unmarshal(comments.ReplaceAll(source, nil), &d)
		}
		if err != nil {
			t.Fatalf("%s: %v", file.Name, err)
		}
		all = append(all, d)
	}
	return all
}

// expand lists the versions in a range such as "1-3" or "2+", up to last.
func expand(versions string, last int) (all []int) {
	if versions == "" || versions == "none" {
		return nil
	}
	from, to, isRange := strings.Cut(strings.TrimSuffix(versions, "+"), "-")
	switch {
	case isRange:
		last = min(last, number(to))
	case !strings.HasSuffix(versions, "+"):
		last = min(last, number(from))
	}
	for v := number(from); v <= last; v++ {
		all = append(all, v)
	}
	return all
}

// facts lists one line for each version, and one for each field of each version.
func (d definition) facts() (lines []string) {
	if d.APIKey != nil {
		lines = append(lines, fmt.Sprint("type ", *d.APIKey))
	}
	for _, v := range expand(d.ValidVersions, never) {
		lines = append(lines, fmt.Sprintf("v%d flexible=%v", v, slices.Contains(expand(d.FlexibleVersions, v), v)))
		lines = d.fieldFacts(lines, fmt.Sprintf("v%d ", v), d.Fields, v)
	}
	return lines
}

func (d definition) fieldFacts(lines []string, path string, fields []definition, v int) []string {
	has := func(versions string) bool { return slices.Contains(expand(versions, v), v) }
	for _, f := range fields {
		name := path + strings.ToLower(f.Name[:1]) + f.Name[1:]
		element, isList := strings.CutPrefix(f.Type, "[]")
		if i := slices.IndexFunc(d.CommonStructs, func(s definition) bool { return s.Name == element }); i >= 0 {
			f.Fields = d.CommonStructs[i].Fields
		}
		if f.Fields != nil {
			element = "struct"
		}
		present, tag := has(f.Versions) || has(f.TaggedVersions), "-1"
		if has(f.TaggedVersions) {
			tag = f.Tag.String()
		}
		if fallback := fmt.Sprint(f.Default); (tag != "-1" || !present) && !slices.Contains([]string{"<nil>", "0", "false"}, fallback) {
			lines = append(lines, name+" default="+fallback)
		}
		if present {
			lines = append(lines, fmt.Sprintf("%s %s list=%v nullable=%v tag=%s", name, element, isList, has(f.NullableVersions), tag))
			lines = d.fieldFacts(lines, name+".", f.Fields, v)
		}
	}
	return lines
}

func (l *layout) facts(id int, numbered bool) (lines []string) {
	if numbered {
		lines = append(lines, fmt.Sprint("type ", id))
	}
	for v := l.first; v <= l.last; v++ {
		lines = append(lines, fmt.Sprintf("v%d flexible=%v", v, v >= l.flexibleFrom))
		lines = fieldFacts(lines, fmt.Sprintf("v%d ", v), l.fields, v)
	}
	return lines
}

var kafkaTypes = map[kind]string{
	kindBool: "bool", kindInt8: "int8", kindInt16: "int16", kindUint16: "uint16", kindInt32: "int32", kindInt64: "int64",
	kindFloat64: "float64", kindUUID: "uuid", kindString: "string", kindBytes: "bytes", kindStruct: "struct",
}

func fieldFacts(lines []string, path string, fields []*field, v int) []string {
	for _, f := range fields {
		name, element := path+f.name, f
		if f.kind == kindList {
			element = f.element
		}
		if f.nullDefault && (f.tag >= 0 || !f.inVersion(v)) {
			lines = append(lines, name+" default=null")
		}
		if f.intDefault != 0 && (f.tag >= 0 || !f.inVersion(v)) {
			lines = append(lines, fmt.Sprint(name, " default=", f.intDefault))
		}
		if f.inVersion(v) {
			lines = append(lines, fmt.Sprintf("%s %s list=%v nullable=%v tag=%d", name, kafkaTypes[element.kind], element != f, f.nullable, f.tag))
			lines = fieldFacts(lines, name+".", element.fields, v)
		}
	}
	return lines
}
