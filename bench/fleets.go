package main

import (
	"cmp"
	"embed"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/sim/scenario"
)

//go:embed fleets/*.yaml
var fleetFiles embed.FS

type fleet struct {
	name string
	scenario.Scenario
}

func fleetName(file string) string {
	return strings.TrimSuffix(filepath.Base(file), filepath.Ext(file))
}

func parseFleet(file string, data []byte) (fleet, error) {
	s, err := scenario.Parse(file, data)
	return fleet{fleetName(file), s}, err
}

// findFleets reads a scenario file, or else the shipped fleets whose names match a pattern.
func findFleets(pattern string) ([]fleet, error) {
	if filepath.Ext(pattern) != "" {
		s, err := scenario.Load(pattern)
		return []fleet{{fleetName(pattern), s}}, err
	}
	entries, err := fleetFiles.ReadDir("fleets")
	if err != nil {
		return nil, err
	}
	var found []fleet
	var names []string
	for _, entry := range entries {
		names = append(names, fleetName(entry.Name()))
		// A pattern that is malformed matches nothing.
		if matches, _ := path.Match(pattern, fleetName(entry.Name())); !matches {
			continue
		}
		data, readErr := fleetFiles.ReadFile("fleets/" + entry.Name())
		f, parseErr := parseFleet(entry.Name(), data)
		if err := cmp.Or(readErr, parseErr); err != nil {
			return nil, err
		}
		found = append(found, f)
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("no fleet matches %q; there are %s", pattern, strings.Join(names, ", "))
	}
	return found, nil
}

// chooseFleets gives the fleets that the flags ask for, smallest first.
func (s settings) chooseFleets() ([]fleet, error) {
	var fleets []fleet
	for _, pattern := range s.fleets {
		found, err := findFleets(pattern)
		if err != nil {
			return nil, err
		}
		fleets = append(fleets, found...)
	}
	for _, kind := range []struct {
		name     string
		count    int
		generate func(seed uint64) []byte
	}{{"random", s.random, randomFleet}, {"cluster", s.clusters, randomCluster}} {
		for i := range uint64(kind.count) {
			file, data := fmt.Sprintf("%s-%d.yaml", kind.name, s.randomSeed+i), kind.generate(s.randomSeed+i)
			f, err := parseFleet(file, data)
			if err := cmp.Or(err, s.save(file, data)); err != nil {
				return nil, err
			}
			fleets = append(fleets, f)
		}
	}
	fleets = slices.DeleteFunc(fleets, func(f fleet) bool { return f.NodeCount() > s.maxNodes })
	if len(fleets) == 0 {
		return nil, errors.New("--max-nodes leaves no fleet")
	}
	for i, f := range fleets {
		if slices.ContainsFunc(fleets[:i], func(other fleet) bool { return other.name == f.name }) {
			return nil, fmt.Errorf("--fleets gives two fleets named %s", f.name)
		}
		var err error
		fleets[i].Policy, err = f.Policy.Override(policy.Overrides{MaxSurge: s.surge})
		if err != nil {
			return nil, fmt.Errorf("%s: %w", f.name, err)
		}
	}
	slices.SortStableFunc(fleets, func(a, b fleet) int { return a.NodeCount() - b.NodeCount() })
	return fleets, nil
}
