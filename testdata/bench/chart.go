//go:build linux

package main

import (
	"fmt"
	"html"
	"strings"
)

// chart draws a pair of bars for each job that Kafka does too. Kafka's bar always has the full width.
func (b *bench) chart() string {
	const (
		width, left, barWidth = 800, 310, 400
		top, step             = 48, 42
		kafkaGrey, kafsckBlue = "#9aa0a6", "#1a73e8"
	)
	var body strings.Builder
	label := func(x float64, y int, attributes, text string) {
		fmt.Fprintf(&body, `<text x="%.1f" y="%d" %s>%s</text>`+"\n", x, y, attributes, html.EscapeString(text))
	}
	bar := func(y int, length float64, colour, text string) {
		fmt.Fprintf(&body, `<rect x="%d" y="%d" width="%.1f" height="14" fill="%s"/>`+"\n", left, y, length, colour)
		label(left+length+6, y+12, "", text)
	}
	label(16, 26, `font-size="15" font-weight="bold"`, "Time of kafsck as a share of Kafka 4.4.0's, for the same job")
	y := top
	for _, r := range b.rows {
		if !r.besideKafka() {
			continue
		}
		share := float64(r.ours.Wall) / float64(r.theirs.Wall)
		label(left-10, y+20, `text-anchor="end"`, strings.ReplaceAll(r.work, "`", ""))
		bar(y, barWidth, kafkaGrey, "Kafka "+timeText(r.theirs.Wall))
		bar(y+16, barWidth*share, kafsckBlue, fmt.Sprintf("kafsck %s, %.0f times as fast", timeText(r.ours.Wall), 1/share))
		y += step
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="12" fill="#202124">
<rect width="100%%" height="100%%" fill="#fff"/>
%s</svg>
`, width, y+8, &body)
}
