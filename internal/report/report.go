// Package report draws rotations as one self-contained HTML page, from what is stored about them.
package report

import (
	_ "embed" // for go:embed
	"fmt"
	"html/template"
	"io"
	"slices"
	"time"

	"sigs.k8s.io/yaml"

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
	// Assumptions say what had to be assumed, a sentence each.
	Assumptions []string
}

// Outage is the time for which a workload had no Ready pod.
type Outage struct {
	// Workload is a name such as shop/web.
	Workload string
	// Duration is the sum, if the workload was down more than once.
	Duration time.Duration
	// Ongoing is set if the workload was still down at the end.
	Ongoing bool
}

//go:embed page.html
var pageText string

var pageTemplate = template.Must(template.New("page").Funcs(template.FuncMap{
	"px":   func(v float64) string { return fmt.Sprintf("%.2f", v) },
	"text": view.Text,
	"span": view.Span,
}).Parse(pageText))

// section is one rotation, laid out.
type section struct {
	Record
	State, Gist, Progress, Started, Policy string
	Took                                   time.Duration
	Capacity                               capacityChart
	Timeline                               timeline
	// Parts repeat a timeline whose lanes are too thin to name, a screenful at a time.
	Parts []timeline
	// MoreObstacles are folded away, so that a long list does not bury the charts.
	Obstacles, MoreObstacles []obstacle
}

// Write draws the page.
func Write(out io.Writer, page Page) error {
	var sections []section
	for _, record := range page.Records {
		s, err := layOut(record)
		if err != nil {
			return err
		}
		sections = append(sections, s)
	}
	return pageTemplate.Execute(out, struct {
		Source   string
		Sections []section
	}{page.Source, sections})
}

func layOut(record Record) (section, error) {
	policy, err := yaml.Marshal(record.Policy)
	if err != nil {
		return section{}, fmt.Errorf("write the policy: %w", err)
	}
	end := record.ChangedAt
	state := "Unfinished"
	if record.Ended() {
		end, state = record.EndedAt, string(record.Outcome)
	}
	whole := newAxis(record.StartedAt, record.StartedAt, end)
	s := section{
		Record:   record,
		State:    state,
		Gist:     view.Gist(record.Rotation),
		Progress: view.Progress(record.Rotation),
		Started:  record.StartedAt.UTC().Format("2006-01-02 15:04:05 MST"),
		Took:     end.Sub(record.StartedAt),
		Policy:   string(policy),
		Capacity: drawCapacity(record, whole),
		Timeline: drawTimeline(record.Nodes, 0, whole),
	}
	const mostShown = 8
	all := obstacles(record, end)
	shown := min(len(all), mostShown)
	s.Obstacles, s.MoreObstacles = all[:shown], all[shown:]
	if len(record.Nodes) > mostNamedLanes {
		for nodes := range slices.Chunk(record.Nodes, lanesPerPart) {
			from, to := end, record.StartedAt
			for _, m := range nodes {
				from = slices.MinFunc([]time.Time{from, m.Times.Selected}, time.Time.Compare)
				to = slices.MaxFunc([]time.Time{to, firstOf(m.Times.Ended, end)}, time.Time.Compare)
			}
			s.Parts = append(s.Parts, drawTimeline(nodes, len(s.Parts)*lanesPerPart, newAxis(record.StartedAt, from, to)))
		}
	}
	return s, nil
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
