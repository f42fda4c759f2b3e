package view

import (
	"encoding/csv"
	"io"
	"regexp"
	"time"

	"github.com/noderoll/noderoll/internal/api"
)

// InventoryCSV writes a record for each node, and one for each stack that could not be read.
func InventoryCSV(out io.Writer, clusters []api.ClusterInventory) error {
	records := [][]string{{
		"stack", "cluster", "account", "region", "at", "group", "kind", "node", "instance", "state", "image", "imageCreated",
		"kubelet", "outdatedSince", "estimated", "why", "code", "reason",
	}}
	for _, c := range clusters {
		add := func(g api.InventoryGroup, n api.InventoryNode) {
			estimated := ""
			if n.Estimated {
				estimated = "yes"
			}
			record := []string{
				c.Stack, c.Cluster, c.Account, c.Region, stamp(c.At), g.Group, string(g.Kind), n.Node, n.Instance,
				string(n.State), n.Image, stamp(n.ImageCreated), n.Kubelet, stamp(n.OutdatedSince), estimated, n.Why,
				string(n.Code), n.Reason,
			}
			for i := range record {
				record[i] = cell(record[i])
			}
			records = append(records, record)
		}
		if c.Error != "" {
			add(api.InventoryGroup{}, api.InventoryNode{State: Unreachable, Reason: c.Error})
		}
		for _, g := range c.Groups {
			for _, n := range g.Nodes {
				add(g, n)
			}
		}
	}
	return csv.NewWriter(out).WriteAll(records)
}

func stamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}

var (
	// formula also matches after a semicolon, at which a spreadsheet splits cells in many locales.
	formula = regexp.MustCompile(`(^|;)([ "]*[=+\-@＝＋－＠])`)
	// value is what a spreadsheet would turn into a number, a date or a truth value, as it would an account ID.
	value = regexp.MustCompile(`(?i)^([$.(]?\d[\d.,:/ e%+)-]*|true|false|` +
		`(jan|feb|mar|apr|may|jun|jul|aug|sep|sept|oct|nov|dec)[ /-]?\d+)$`)
)

// cell puts an apostrophe before whatever a spreadsheet would not keep as text.
func cell(text string) string {
	if text = Text(text); value.MatchString(text) {
		return "'" + text
	}
	return formula.ReplaceAllString(text, "$1'$2")
}
