package report

import (
	"fmt"
	"strconv"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"
)

// chart has labels on the left and times on top. Both lie outside the plot, so that words keep their size on a phone.
func chart(title string, a axis, height float64, labels, shapes g.Group) g.Node {
	return h.Div(h.Class("chart"),
		ruler(a), h.SVG(h.Class("labels"), number("height", height), labels), plot(title, a, height, shapes))
}

// ruler labels an axis's ticks.
func ruler(a axis) g.Node {
	return h.Div(h.Class("ruler"), g.Map(a.ticks, func(t tick) g.Node {
		percent := 100 * t.at / plotWidth
		return h.Span(g.If(percent > 95, h.Class("edge")), h.Style(fmt.Sprintf("left:%.1f%%", percent)), text(t.label))
	}))
}

// plot draws shapes over a line for each tick.
func plot(title string, a axis, height float64, shapes g.Group) g.Node {
	var grid []byte
	for _, t := range a.ticks {
		grid = fmt.Appendf(grid, "M%.1f 0V%.0f", t.at, height)
	}
	return h.SVG(h.Class("plot"), h.Role("img"), h.Aria("label", title), number("height", height),
		g.Attr("viewBox", fmt.Sprintf("0 0 %.0f %.0f", plotWidth, height)), g.Attr("preserveAspectRatio", "none"),
		path("grid", string(grid)), shapes)
}

func label(y float64, words string) g.Node {
	return g.El("text", g.Attr("x", "100%"), g.Attr("dx", "-12"), number("y", y), text(words))
}

// mark is a dot between a label and the plot.
func mark(y float64) g.Node {
	return g.El("circle", h.Class("blocked"), g.Attr("cx", "100%"), number("cy", y), g.Attr("r", "3"))
}

func bar(class string, left, right, y, height float64) g.Node {
	return g.El("rect", h.Class(class),
		number("x", left), number("y", y), number("width", right-left), number("height", height))
}

func path(class, outline string) g.Node { return g.El("path", h.Class(class), g.Attr("d", outline)) }

func number(attribute string, value float64) g.Node {
	return g.Attr(attribute, strconv.FormatFloat(value, 'f', 1, 64))
}

// key says what the colour of a class stands for.
type key struct{ class, meaning string }

func legend(keys ...key) g.Node {
	return h.Div(h.Class("legend"), g.Map(keys, func(k key) g.Node {
		return h.Span(h.I(h.Class(k.class)), text(k.meaning))
	}))
}
