//go:build linux

package runbooks

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"kafsck/testdata/corpus"
	"kafsck/testdata/damage"
)

// scenes prepare the machine that each page speaks of.
var scenes = map[string]func(*testing.T, *machine){
	"after-a-crash.md": func(t *testing.T, m *machine) {
		m.mount(spoiled(t, damage.Crashed, "torn last batch", "payload bit, active"), "/var/lib/kafka")
		m.run("sed -i 's/^orders 0 1500/orders 0 1490/' /var/lib/kafka/replication-offset-checkpoint").want(0) // the torn batch was not acknowledged
	},
	"stuck-consumer.md": func(t *testing.T, m *machine) {
		m.mount(spoiled(t, damage.Clean, "hole, closed"), "/var/lib/kafka")
		m.mount(damage.Add(t, damage.Healthy(t, damage.Clean), damage.Orders, damage.Clean).Path, "/mnt/broker2/orders-0")
	},
	"broker-will-not-start.md": func(t *testing.T, m *machine) {
		m.mount(spoiled(t, damage.Clean, "lost+found", "recovery points zeroed"), "/var/lib/kafka")
		m.configure("/var/lib/kafka")
	},
	"hanging-transaction.md": func(t *testing.T, m *machine) {
		m.mount(corpus.LogDir(t, "4.4-killed", "txn-open-0"), "/var/lib/kafka")
	},
	"only-the-disks.md": func(t *testing.T, m *machine) {
		m.mount(spoiled(t, damage.Clean, "hole, closed"), "/mnt/broker1")
		m.mount(spoiled(t, damage.Clean, "active cut between batches"), "/mnt/broker2")
	},
	poisonPage:     poisonedTopic,
	"full-disk.md": fullDisk,
	dyingPage:      dyingDisk,
	"for-a-vendor.md": func(t *testing.T, m *machine) {
		m.mount(spoiled(t, damage.Clean, "hole, closed"), "/var/lib/kafka")
	},
}

// blocks returns a page's fenced blocks in one language.
func blocks(t *testing.T, page, language string) (found []string) {
	for _, match := range regexp.MustCompile("(?ms)^```"+language+"\n(.*?)^```$").FindAllStringSubmatch(read(t, filepath.Join(docs, page)), -1) {
		found = append(found, match[1])
	}
	return found
}

// shows reports whether the output is the one shown, but for spacing and empty lines.
// Three dots stand for any lines if they are alone, and otherwise for part of one.
func shows(shown, output string) bool {
	pattern := regexp.QuoteMeta(squeeze(shown))
	pattern = regexp.MustCompile(`(?m)^\\\.\\\.\\\.\n`).ReplaceAllLiteralString(pattern, `(?:.*\n)*`)
	return regexp.MustCompile(`\A` + strings.ReplaceAll(pattern, `\.\.\.`, `.*`) + `\z`).MatchString(squeeze(output))
}

func squeeze(text string) string {
	var squeezed strings.Builder
	for line := range strings.Lines(text) {
		if words := strings.Fields(line); len(words) > 0 {
			squeezed.WriteString(strings.Join(words, " ") + "\n")
		}
	}
	return squeezed.String()
}

func scene(t *testing.T, page string) *machine {
	m := newMachine(t)
	scenes[page](t, m)
	return m
}

// follow runs the commands of a page's console blocks in order.
func (m *machine) follow(page string) *machine {
	steps := strings.Split("\n"+strings.Join(blocks(m.t, page, "console"), ""), "\n$ ")[1:]
	if len(steps) == 0 {
		m.t.Fatalf("%s has no commands", page)
	}
	for _, step := range steps {
		command, shown, _ := strings.Cut(step, "\n")
		if got := m.run(command); got.exit > 1 || !shows(shown, got.output) {
			m.t.Errorf("$ %s\nexited %d, and printed:\n%.3000s\n%s shows:\n%s", command, got.exit, got.output, page, shown)
		}
	}
	return m
}

func TestPagesShowWhatTheirCommandsPrint(t *testing.T) {
	pages, err := filepath.Glob(docs + "/*.md")
	must(t, err)
	for _, path := range pages {
		if page := filepath.Base(path); scenes[page] != nil || len(blocks(t, page, "console")) > 0 {
			t.Run(page, func(t *testing.T) { scene(t, page).follow(page) })
		}
	}
}

func TestTheReadmeShowsWhatItsCommandsPrint(t *testing.T) {
	m := newMachine(t)
	m.mount(corpus.CopyDir(t, "../../testdata/sample"), "testdata/sample")
	m.mount(corpus.CopyDir(t, "../../testdata/sample-cluster"), "testdata/sample-cluster")
	must(t, os.Mkdir(m.path("tmp"), 0o755))
	m.follow("../../README.md")
}

func TestShownOutputMustMatch(t *testing.T) {
	for shown, want := range map[string]bool{
		"a  b\nc\nd": true, "...\nc\n...": true, "a ...\n...\nc\nd": true,
		"": false, "a b\nc": false, "a...\nd": false, "...\nd\n...\nc": false, "a.b\n...": false,
	} {
		if shows(shown, " a b\n\nc\nd\n") != want {
			t.Errorf("%q matches: %v", shown, !want)
		}
	}
}

func TestOnlyTheUndoFileGivesAVendorPayloads(t *testing.T) {
	const page, payload = "for-a-vendor.md", " order    "
	m := scene(t, page).follow(page)
	sent, err := filepath.Glob(m.path("*.*"))
	if must(t, err); len(sent) != 5 {
		t.Fatalf("the page made %q", sent)
	}
	for _, file := range sent {
		if content := read(t, file); content == "" || strings.Contains(content, payload) || strings.Contains(content, "Base64") {
			t.Errorf("%s is empty, or holds a payload", file)
		}
	}
	m.run("kafsck repair --apply --accept data-loss --backup undo /var/lib/kafka").want(0)
	if !strings.Contains(read(t, m.path("undo")), payload) {
		t.Error("the page warns of payloads in an undo file, and there are none")
	}
}
