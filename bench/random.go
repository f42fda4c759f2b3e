package main

import (
	"bytes"
	"fmt"
	"math/rand/v2"

	"github.com/noderoll/noderoll/internal/sim/apps"
)

// generator writes scenarios that can be rotated: every pod fits, and every budget lets a pod go.
type generator struct {
	random *rand.Rand
	text   bytes.Buffer
}

func (g *generator) among(values ...int) int { return values[g.random.IntN(len(values))] }

// randomFleet is one group that states its surge.
func randomFleet(seed uint64) []byte {
	g := &generator{random: rand.New(rand.NewPCG(seed, 0))}
	nodes := g.among(6, 9, 12, 18, 24, 36, 48, 60)
	fmt.Fprintf(&g.text, "nodes: %d\npolicy: {maxSurge: %d%%}\n", nodes, g.among(10, 15, 20, 33))
	g.beginApps()
	g.fill(nodes, "app", "")
	return g.text.Bytes()
}

// randomCluster is 2 to 18 groups with the default policy. Each pool of nodes is one group, or one for each zone.
func randomCluster(seed uint64) []byte {
	g := &generator{random: rand.New(rand.NewPCG(seed, 1))}
	pools := make([]int, g.among(2, 3, 4, 5, 6))
	g.text.WriteString("automation: {}\ngroups:\n")
	for i := range pools {
		groups, nodes := g.among(1, 1, 3), g.among(3, 3, 6, 9, 12, 21)
		pools[i] = groups * nodes
		for j := range groups {
			zones := ""
			if groups > 1 {
				zones = fmt.Sprintf(", zoneNames: [%c]", 'a'+j)
			}
			fmt.Fprintf(&g.text, "  - {name: pool%d-%d, nodes: %d, labels: {pool: p%[1]d}%[4]s}\n", i, j, nodes, zones)
		}
	}
	g.beginApps()
	for i, nodes := range pools {
		g.fill(nodes, fmt.Sprintf("p%d-app", i), fmt.Sprintf(", nodeSelector: {pool: p%d}", i))
	}
	return g.text.Bytes()
}

func (g *generator) beginApps() {
	fmt.Fprintf(&g.text, "apps:\n  - {name: agent, kind: DaemonSet, cpu: 100m, startSeconds: %d, stopSeconds: 5}\n",
		g.among(2, 5, 10))
}

// fill adds apps until they take a share of the nodes' CPU. Each gets the keys of placement.
func (g *generator) fill(nodes int, prefix, placement string) {
	statefulPercent, slowPercent := g.among(0, 5, 15, 30), g.among(0, 5, 15)
	milliCPU := nodes * apps.NodeMilliCPU * g.among(35, 50, 65, 80) / 100
	for i := 0; ; i++ {
		kind, replicas, cpu := apps.Deployment, g.among(1, 2, 3, 5, 8, 12, 20), g.among(200, 250, 500, 1000)
		start, stop, more := g.among(2, 5, 15, 30), g.among(2, 10, 20, 30), ""
		switch draw := g.random.IntN(100); {
		case draw < statefulPercent:
			kind, replicas, start = apps.StatefulSet, min(nodes, g.among(3, 3, 5)), g.among(20, 60, 120)
			more = []string{"", ", hostAntiAffinity: true", ", volume: zonal, detachSeconds: 10"}[g.random.IntN(3)] +
				", pdbMaxUnavailable: 1"
		case draw < statefulPercent+slowPercent:
			replicas, stop = g.among(2, 3, 6), g.among(60, 120, 300)
		default:
			more = []string{
				"", ", pdbMaxUnavailable: 25%", ", pdbMaxUnavailable: 50%", ", pdbMaxUnavailable: 25%, zoneSpread: true",
			}[g.random.IntN(4)]
		}
		milliCPU -= replicas * cpu
		if milliCPU < 0 {
			return
		}
		fmt.Fprintf(&g.text, "  - {name: %s%d, kind: %s, replicas: %d, cpu: %dm, startSeconds: %d, stopSeconds: %d%s%s}\n",
			prefix, i, kind, replicas, cpu, start, stop, more, placement)
	}
}
