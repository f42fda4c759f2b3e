// Package report draws a cluster's rotations as one self-contained HTML page, from what is stored about them.
package report

import (
	_ "embed" // for go:embed
	"io"
	"slices"
	"time"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/noderoll/noderoll/internal/replacement"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/view"
)

// Record is a rotation with all of its nodes.
type Record struct {
	*rotation.Rotation
	Nodes []replacement.Node
}

// NewRecord joins the nodes that have ended to those still in flight.
func NewRecord(r *rotation.Rotation, ended []replacement.Node) Record {
	return Record{Rotation: r, Nodes: append(append([]replacement.Node{}, ended...), r.InFlight...)}
}

// Page is what a report shows.
type Page struct {
	// Source says where the figures come from, so that a simulation never passes for the real thing.
	Source  string
	Records []Record
	// Now is when the records were read. If it is zero, an open rotation is drawn up to its last change.
	Now time.Time
	// Simulation is nil for rotations that really ran.
	Simulation *Simulation
}

// Simulation holds the answers that only a simulation knows, each for the whole cluster.
type Simulation struct {
	// Outages has an entry for each workload that had one, in any order. With none, the page says that there were none.
	Outages []Outage
	// CostUSD is what noderoll's own use of AWS costs at list prices. It leaves out the instances.
	CostUSD float64
	// ExtraInstanceHours is how long instances ran beyond desired capacity. The page leaves out a zero.
	ExtraInstanceHours float64
	// PeakExtraInstances is the most instances that ran beyond desired capacity at one time.
	PeakExtraInstances int
	// Refused are the groups that got no rotation, and so have no record.
	Refused []Refusal
	// Violations are the promises that noderoll broke.
	Violations []string
	// Assumptions say what had to be assumed, a sentence each.
	Assumptions []string
}

// Refusal says why a group got no rotation.
type Refusal struct{ Group, Why string }

// Outage is the time for which a workload had no Ready pod.
type Outage struct {
	// Workload is a name such as shop/web.
	Workload string
	// Duration is the sum, if the workload was down more than once.
	Duration time.Duration
	// Ongoing is set if the workload was still down at the end.
	Ongoing bool
}

//go:embed page.css
var styles string

// Write draws the page: the answers for the whole cluster, and then a line for each group that opens on its detail.
func Write(out io.Writer, page Page) error {
	c, err := layOut(page)
	if err != nil {
		return err
	}
	return h.Doctype(h.HTML(h.Lang("en"),
		h.Head(
			h.Meta(h.Charset("utf-8")),
			h.Meta(h.Name("viewport"), h.Content("width=device-width, initial-scale=1")),
			h.Meta(g.Attr("http-equiv", "Content-Security-Policy"),
				h.Content("default-src 'none'; style-src 'unsafe-inline'")),
			h.TitleEl(text("noderoll: "+c.subject())),
			h.StyleEl(g.Raw(styles)),
		),
		h.Body(note("noderoll · "+page.Source), answers(c, page.Simulation), groups(c)),
	)).Render(out)
}

// text is how words get into the page. gomponents escapes markup, and view.Text drops control characters.
func text(words string) g.Node { return g.Text(view.Text(words)) }

func note(words string) g.Node { return h.P(h.Class("soft"), text(words)) }

// term is a row of a description list.
func term(name, value string) g.Node { return h.Div(h.Dt(text(name)), h.Dd(text(value))) }

// shortList folds away the end of a long list, so that it does not bury the rest of the page.
func shortList(class string, items g.Group) g.Node {
	const mostShown = 5
	if len(items) <= mostShown+1 {
		return h.Ul(h.Class(class), items)
	}
	rest := items[mostShown:]
	return g.Group{
		h.Ul(h.Class(class), items[:mostShown]),
		h.Details(h.Summary(g.Textf("%d more", len(rest))), h.Ul(h.Class(class), rest)),
	}
}

// firstOf returns the first of the times that is set.
func firstOf(times ...time.Time) time.Time {
	for _, t := range times {
		if !t.IsZero() {
			return t
		}
	}
	return time.Time{}
}

func earlier(a, b time.Time) time.Time { return slices.MinFunc([]time.Time{a, b}, time.Time.Compare) }

func later(a, b time.Time) time.Time { return slices.MaxFunc([]time.Time{a, b}, time.Time.Compare) }
