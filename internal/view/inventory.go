package view

import (
	"cmp"
	"fmt"
	"io"
	"time"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/inventory"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/words"
)

// Inventory prints a row for each node, then the reasons in full, then each cluster's total.
func Inventory(out io.Writer, clusters []api.ClusterInventory, now time.Time) error {
	rows := [][]string{
		{"STACK", "GROUP", "NODE", "STATE", "IMAGE", "IMAGE DATE", "KUBELET", "OUTDATED SINCE", "WHY NOT PATCHED"},
	}
	var reasons, totals []string
	for _, c := range clusters {
		prefix := ""
		if len(clusters) > 1 {
			prefix = c.Stack + ": "
		}
		if c.Error != "" {
			rows = append(rows, []string{c.Stack, "", "", Unreachable, "", "", "", "", ""})
			totals = append(totals, prefix+c.Error)
			continue
		}
		for _, g := range c.Groups {
			for _, n := range g.Nodes {
				rows = append(rows, []string{
					c.Stack, groupLabel(g), nodeLabel(n), string(n.State), n.Image, day(n.ImageCreated), n.Kubelet,
					outdatedSince(n, now), string(n.Code),
				})
			}
			reasons = append(reasons, groupReasons(prefix, g)...)
		}
		for _, warning := range c.Warnings {
			reasons = append(reasons, prefix+warning)
		}
		totals = append(totals, fmt.Sprintf("%sCluster %s, account %s, %s, at %s: %s.",
			prefix, c.Cluster, c.Account, c.Region, minute(c.At, now), Tally(inventory.Count(c))))
	}
	if len(clusters) == 1 {
		for i := range rows {
			rows[i] = rows[i][1:]
		}
	}
	err := table(out, rows)
	screen := NewScreen(out)
	for _, paragraph := range [][]string{reasons, totals} {
		if len(paragraph) > 0 {
			fmt.Fprintln(out)
		}
		for _, line := range paragraph {
			screen.Say(line)
		}
	}
	return err
}

// Tally puts a count of nodes into words.
func Tally(t inventory.Tally) string {
	return fmt.Sprintf("%d of %s current, %d outdated, %d unknown",
		t.Current, words.Count(t.Nodes(), "node"), t.Outdated, t.Unknown)
}

func groupLabel(g api.InventoryGroup) string {
	if g.Kind == api.Enrolled {
		return g.Group
	}
	return Text(g.Group + " (" + string(g.Kind) + ")")
}

func nodeLabel(n api.InventoryNode) string { return shorten(cmp.Or(n.Node, n.Instance)) }

func day(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.DateOnly)
}

func outdatedSince(n api.InventoryNode, now time.Time) string {
	if n.Estimated {
		return "~" + minute(n.OutdatedSince, now)
	}
	return minute(n.OutdatedSince, now)
}

// groupReasons gives each reason once, with the nodes that it concerns.
func groupReasons(prefix string, g api.InventoryGroup) (lines []string) {
	const most = 5
	unpatched := lists.Where(g.Nodes, func(n api.InventoryNode) bool { return n.State != api.NodeCurrent })
	byReason := grouped(unpatched, func(n api.InventoryNode) string { return n.Reason })
	for _, same := range lists.First(byReason, most) {
		nodes := words.Count(len(same), "node")
		if len(same) == 1 {
			nodes = nodeLabel(same[0])
		}
		lines = append(lines, fmt.Sprintf("%s%s, %s: %s", prefix, groupLabel(g), nodes, same[0].Reason))
	}
	if g.Note != "" && len(unpatched) == 0 {
		lines = append(lines, prefix+groupLabel(g)+": "+g.Note)
	}
	if rest := len(byReason) - most; rest > 0 {
		lines = append(lines, prefix+groupLabel(g)+": "+words.Count(rest, "more reason")+seeJSON)
	}
	return lines
}
