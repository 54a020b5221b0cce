//go:build manpages

package cmd

import (
	"regexp"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
	"github.com/spf13/pflag"
)

// Only a build with this tag links the Markdown converter: go run -tags manpages . manpages FOLDER
func init() {
	buildCommands = append(buildCommands, &cobra.Command{
		Use:    "manpages FOLDER",
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			root := cmd.Root()
			root.DisableAutoGenTag = true
			escapeMarkdown(root)
			return doc.GenManTree(root, &doc.GenManHeader{Section: "1", Source: "kafsck", Manual: "kafsck manual"}, args[0])
		},
	})
}

var markup = regexp.MustCompile(`[_*<>\[\]\\]`)

// escapeMarkdown keeps names such as __consumer_offsets from being taken for markup.
func escapeMarkdown(cmd *cobra.Command) {
	cmd.Long = markup.ReplaceAllString(cmd.Long, `\$0`)
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		flag.Usage = markup.ReplaceAllString(strings.ReplaceAll(flag.Usage, "`", ""), `\$0`)
	})
	for _, child := range cmd.Commands() {
		escapeMarkdown(child)
	}
}
