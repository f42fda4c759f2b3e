package view

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/noderoll/noderoll/internal/api"
)

func TestCSVCellsStayText(t *testing.T) {
	for group, want := range map[string]string{
		"workers": "workers", `a,"b"`: `a,"b"`, "2xlarge": "2xlarge", "v1.33.2": "v1.33.2", "2030-01-07T09:00:00Z": "2030-01-07T09:00:00Z",
		"=cmd|'/c calc'!A1": "'=cmd|'/c calc'!A1", "+1": "'+1", "-a": "'-a", "@SUM(A1)": "'@SUM(A1)", "\t\r=1": "'=1",
		"a; =1+1": "a;' =1+1", "a\n=1": "a =1", "000000000042": "'000000000042", "1e5": "'1e5", "1-2": "'1-2", "TRUE": "'TRUE",
		"sep-1": "'sep-1",
	} {
		var out bytes.Buffer
		groups := []api.InventoryGroup{{Group: group, Nodes: []api.InventoryNode{{}}}}
		if err := InventoryCSV(&out, []api.ClusterInventory{{Groups: groups}}); err != nil {
			t.Fatal(err)
		}
		records, err := csv.NewReader(&out).ReadAll()
		if err != nil || records[1][slices.Index(records[0], "group")] != want {
			t.Errorf("%q: got %q (%v), want %q", group, records, err, want)
		}
	}
}

func TestInventoryGivesEachReasonOnceAndNoEscapeSequence(t *testing.T) {
	g := api.InventoryGroup{Group: "a\x1b[2J", Kind: api.Enrolled}
	for i := range 20 {
		reason := fmt.Sprint("reason\x1b[31m ", max(0, i-12))
		g.Nodes = append(g.Nodes, api.InventoryNode{Node: fmt.Sprint("n", i), State: api.NodeOutdated, Reason: reason})
	}
	var out bytes.Buffer
	if err := Inventory(&out, []api.ClusterInventory{{Groups: []api.InventoryGroup{g}}}, now); err != nil {
		t.Fatal(err)
	}
	mustHold(t, out.String(), "a n19 outdated", "a, 13 nodes: reason 0", "a, n13: reason 1", "3 more reasons", "0 of 20 nodes current")
	if strings.Contains(out.String(), "\x1b") {
		t.Errorf("an escape sequence is left in %q", &out)
	}
}
