package main

import (
	"bytes"
	"fmt"
	"html"
	"slices"
)

// The chart's measures, in pixels.
const (
	chartWidth  = 760
	margin      = 20
	plotLeft    = 170
	plotWidth   = 510
	plotTop     = 100
	barPitch    = 16
	fleetGap    = 14
	legendPitch = 190
)

var colours = map[string]string{noderoll: "#0b6bcb", upgradeManager: "#b4bac2", karpenter: "#e0a458"}

// chart draws a bar for each fleet and tool, in minutes, with a mark at each fleet's lower bound.
func chart(fleets [][]series) []byte {
	all := slices.Concat(fleets...)
	longest := 1.0
	for _, s := range all {
		if s.unfinished() == 0 {
			longest = max(longest, s.mean(seconds))
		}
	}
	height := plotTop + len(all)*barPitch + len(fleets)*fleetGap + margin/2
	var svg bytes.Buffer
	text := func(x, y int, attributes, content string) {
		fmt.Fprintf(&svg, `<text x="%d" y="%d" %s>%s</text>`+"\n", x, y, attributes, html.EscapeString(content))
	}
	box := func(x, y, width, height int, colour string) {
		fmt.Fprintf(&svg, `<rect x="%d" y="%d" width="%d" height="%d" fill="%s"/>`+"\n", x, y, width, height, colour)
	}
	const ink, quiet = "#1f2328", `fill="#59636e"`
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %[1]d %[2]d" width="%[1]d" height="%[2]d" `+
		`font-family="Helvetica, Arial, sans-serif" font-size="12" fill="%[3]s">`+"\n", chartWidth, height, ink)
	box(0, 0, chartWidth, height, "#fff")
	text(margin, 30, `font-size="17" font-weight="bold"`, "Minutes to replace every node, at equal surge")
	text(margin, 50, quiet, "Simulated; shorter is better. The other two tools are models, not their own code.")
	x := margin
	for _, tool := range tools {
		if slices.ContainsFunc(all, func(s series) bool { return s[0].Tool == tool }) {
			box(x, 68, 12, 12, colours[tool])
			text(x+18, 78, "", label(tool))
			x += legendPitch
		}
	}
	box(x, 66, 2, 16, ink)
	text(x+10, 78, "", "lower bound")

	width := func(seconds float64) int { return int(seconds / longest * plotWidth) }
	y := plotTop
	for _, fleet := range fleets {
		first, top := fleet[0][0], y
		middle := top + len(fleet)*barPitch/2
		text(margin, middle-3, `font-weight="bold"`, first.Fleet)
		text(margin, middle+10, quiet+` font-size="11"`, fmt.Sprintf("%d nodes, surge %d", first.Nodes, first.Surge))
		bound := width(first.BoundSeconds)
		for _, s := range fleet {
			bar, caption := width(s.mean(seconds)), fmt.Sprintf("%.1f", s.mean(seconds)/60)
			if s.unfinished() > 0 {
				bar, caption = 0, label(s[0].Tool)+" did not finish"
			}
			box(plotLeft, y, bar, barPitch-2, colours[s[0].Tool])
			text(plotLeft+max(bar, bound)+6, y+11, "", caption)
			y += barPitch
		}
		box(plotLeft+bound-1, top-2, 2, y-top+2, ink)
		y += fleetGap
	}
	svg.WriteString("</svg>\n")
	return svg.Bytes()
}
