//go:build linux

package contract

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const docs = "../../docs"

func page(t *testing.T, name string) string {
	data, err := os.ReadFile(filepath.Join(docs, name))
	must(t, err)
	return string(data)
}

func matches(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

// pagesOfCommands follows the links in the table of commands.
func pagesOfCommands(t *testing.T, commands string) map[string]string {
	pages := map[string]string{}
	table, _, _ := strings.Cut(commands, "\n## ")
	for _, row := range matches("(?m)^\\| (`.*)$", table) {
		for _, link := range matches(`\]\((.*?)\)`, row) {
			for _, command := range matches("`(.*?)`", row) {
				pages[command] += page(t, link)
			}
		}
	}
	return pages
}

func checkManual(t *testing.T, today map[string]bool) {
	commands, findings := page(t, "commands.md"), page(t, "findings.md")
	pages := pagesOfCommands(t, commands)
	typeTable := matches("(?s)\\| From \\| `type` \\|(.*?)\n\n", commands)[0]
	var printed []string
	for fact := range today {
		if flag := regexp.MustCompile(`^flag kafsck (.*?) (--[\w-]+)`).FindStringSubmatch(fact); flag != nil && !strings.HasPrefix(flag[1], "completion") {
			if !regexp.MustCompile(flag[2] + `[^\w-]`).MatchString(commands + pages[flag[1]]) {
				t.Errorf("no page of %s has %s", flag[1], flag[2])
			}
		}
		for _, code := range matches(`^word finding\.code = (.*)`, fact) {
			if !strings.Contains(findings, "\n| `"+code+"` |") {
				t.Errorf("findings.md lacks %s", code)
			}
		}
		printed = append(printed, matches(`^json \S+ (\w+)\.type:`, fact)...)
	}
	listed := matches("`(\\w+)`", strings.Join(matches(`(?m)\|([^|]*)\|$`, typeTable), ""))
	for _, kind := range printed {
		if !slices.Contains(listed, kind) {
			t.Errorf("commands.md lacks the JSON type %s", kind)
		}
	}
	for _, kind := range listed {
		if !slices.Contains(printed, kind) {
			t.Errorf("commands.md lists the JSON type %s, which no scenario prints", kind)
		}
	}
}

func TestLinksLeadToPagesAndHeadings(t *testing.T) {
	pages, _ := filepath.Glob(docs + "/*.md")
	runbooks, _ := filepath.Glob(docs + "/runbooks/*.md")
	for _, path := range slices.Concat(pages, runbooks, []string{docs + "/../README.md"}) {
		name := strings.TrimPrefix(path, docs)
		for _, link := range matches(`\]\(([^):]+)\)`, page(t, name)) {
			file, anchor, _ := strings.Cut(link, "#")
			target := filepath.Join(filepath.Dir(path), file)
			if file == "" {
				target = path
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", path, err)
			} else if anchor != "" && !slices.Contains(anchorsOf(t, target), anchor) {
				t.Errorf("%s: %s has no heading for #%s", path, target, anchor)
			}
		}
	}
}

func anchorsOf(t *testing.T, path string) (anchors []string) {
	data, err := os.ReadFile(path)
	must(t, err)
	for _, heading := range matches(`(?m)^#+ (.*)$`, string(data)) {
		anchors = append(anchors, strings.ReplaceAll(regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading), ""), " ", "-"))
	}
	return anchors
}
