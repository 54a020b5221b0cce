//go:build linux

package contract

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// observer runs one binary, and notes each fact about it that a script could rely on.
type observer struct {
	t      *testing.T
	binary string
	facts  map[string]bool
}

func observe(t *testing.T, binary string, scenarios []func(*observer)) *observer {
	o := &observer{t, binary, map[string]bool{}}
	o.commandTree()
	for _, scenario := range scenarios {
		scenario(o)
	}
	return o
}

func (o *observer) note(format string, args ...any) { o.facts[fmt.Sprintf(format, args...)] = true }

func (o *observer) run(args ...string) (stdout string, exit int) {
	process := exec.CommandContext(o.t.Context(), o.binary, args...)
	process.Args[0] = processName
	out, err := process.Output()
	if process.ProcessState == nil {
		o.t.Fatal(err)
	}
	return string(out), process.ProcessState.ExitCode()
}

var (
	subcommandList = regexp.MustCompile(`(?s)Available Commands:\n(.*?)\n\n`)
	flagLine       = regexp.MustCompile(`(?m)^  (?:(-\w), |    )(--[\w-]+)(?: (\S+))?  `)
)

// commandTree notes the commands and flags that the help lists.
func (o *observer) commandTree(command ...string) {
	help, _ := o.run(append(slices.Clone(command), "--help")...)
	name := strings.Join(append([]string{"kafsck"}, command...), " ")
	o.note("command %s", name)
	for _, flag := range flagLine.FindAllStringSubmatch(help, -1) {
		o.noteFlag(name, flag[1], flag[2], flag[3])
	}
	if list := subcommandList.FindStringSubmatch(help); list != nil {
		for line := range strings.Lines(list[1]) {
			o.commandTree(append(slices.Clone(command), strings.Fields(line)[0])...)
		}
	}
}

func (o *observer) noteFlag(command, short, long, value string) {
	if short != "" {
		o.note("flag %s %s", command, short)
	}
	switch {
	case value == "":
		o.note("flag %s %s", command, long)
	case long == "--format":
		for format := range strings.SplitSeq(value, "|") {
			o.note("flag %s %s %s", command, long, format)
		}
	default:
		o.note("flag %s %s VALUE", command, long)
	}
}

// exit notes the exit code of a case.
func (o *observer) exit(name string, args ...string) {
	o.note("exit %s, %s: %d", args[0], name, o.json(args...))
}

// json notes the objects that a command prints, and returns its exit code.
func (o *observer) json(args ...string) int {
	stdout, exit := o.run(append(slices.Clone(args), "--format", "json")...)
	for line := range strings.Lines(stdout) {
		var object map[string]any
		if err := json.Unmarshal([]byte(line), &object); err != nil {
			o.t.Fatalf("%v printed %q: %v", args, line, err)
		}
		o.noteValue(fmt.Sprintf("json %s %s", args[0], object["type"]), object)
	}
	return exit
}

// vocabularies are the fields whose values are words for scripts to match.
var vocabularies = []string{"code", "severity", "action", "needs", "broker", "status", "question", "verdict", "reason", "basis", "controlType"}

func (o *observer) noteValue(path string, value any) {
	field := strings.TrimSuffix(path[strings.LastIndexByte(path, '.')+1:], "[]")
	switch value := value.(type) {
	case map[string]any:
		if field == "key" || field == "value" { // Kafka's own fields, which the tests of dump-log compare with Kafka's
			o.note("%s: object", path)
			return
		}
		for name, inner := range value {
			o.noteValue(path+"."+name, inner)
		}
	case []any:
		for _, element := range value {
			o.noteValue(path+"[]", element)
		}
	case string:
		if o.note("%s: string", path); slices.Contains(vocabularies, field) {
			o.note("word %s = %s", path[strings.LastIndexByte(path, ' ')+1:], value)
		}
	case float64:
		o.note("%s: number", path)
	case bool:
		o.note("%s: boolean", path)
	case nil:
		o.note("%s: null", path)
	}
}

// metrics notes the names and labels of Prometheus series.
func (o *observer) metrics(args ...string) {
	stdout, _ := o.run(append(args, "--format", "prometheus")...)
	labelValues := regexp.MustCompile(`="[^"]*"`)
	for line := range strings.Lines(stdout) {
		if series, _, found := strings.Cut(line, "} "); found && !strings.HasPrefix(line, "#") {
			o.note("metric %s}", labelValues.ReplaceAllString(series, ""))
		}
	}
}
