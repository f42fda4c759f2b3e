package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/handlers"
	"github.com/noderoll/noderoll/internal/inventory"
	"github.com/noderoll/noderoll/internal/view"
)

func inventoryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "inventory",
		Short: "List every node with its image, and why it is not patched yet; fail unless all are current",
		Long: "List every node of the cluster by group, whoever replaces it. A node is current if it runs what its group\n" +
			"would launch now. The exit status is 1 if any node is outdated, or if its state is unknown.",
		Example: "  noderoll inventory --local\n" +
			"  noderoll inventory --stack prod:eu-west-1,prod:us-east-1 -o csv > nodes.csv",
		Args: arguments(),
	}
	where, output := addBackendFlags(cmd), outputFlag(cmd, asCSV)
	where.takesSeveralStacks()
	allowUngrouped := cmd.Flags().Bool("allow-ungrouped", false,
		"do not fail for nodes outside Auto Scaling groups, such as Karpenter's and Fargate's")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		places, err := placesOf(cmd)
		if err != nil {
			return err
		}
		readings, err := readEach(cmd, where, places, longestWaking+handlers.Timeout, readInventory)
		if err != nil {
			return err
		}
		failure := unread(readings)
		if failure != nil && len(readings) == 1 {
			return failure
		}
		var clusters []api.ClusterInventory
		for _, r := range readings {
			c := r.value
			if r.err != nil {
				c = api.ClusterInventory{Error: r.err.Error(), Groups: []api.InventoryGroup{}}
			} else if tally := inventory.Count(c); !tally.Proven(*allowUngrouped) {
				failure = joined(failure, unproven(c, tally))
			}
			if !where.local {
				c.Stack = r.place.String()
			}
			clusters = append(clusters, c)
		}
		switch out := cmd.OutOrStdout(); *output {
		case asJSON:
			err = writeJSON(out, clusters)
		case asCSV:
			err = view.InventoryCSV(out, clusters)
		default:
			err = view.Inventory(out, clusters, time.Now())
		}
		return joined(err, failure)
	}
	return cmd
}

func readInventory(ctx context.Context, s *backend) (api.ClusterInventory, error) {
	response, err := s.Trigger(ctx, api.Request{Action: api.Inventory, RequestedBy: s.caller})
	if err == nil && response.Status == api.Refused {
		err = errors.New(s.name + " is too old to take an inventory; upgrade it, or use --local")
	}
	if err != nil {
		return api.ClusterInventory{}, err
	}
	c, err := response.Inventory.Unpack()
	if err != nil {
		return c, fmt.Errorf("read the inventory: %w", err)
	}
	c.Account, c.Region = s.account, s.region
	if c.Cluster == "" {
		c.Cluster, err = s.cluster(ctx)
	}
	return c, err
}

func unproven(c api.ClusterInventory, tally inventory.Tally) error {
	advice := ""
	if tally.Nodes() == tally.Ungrouped {
		advice = "; no node is in an Auto Scaling group of account " + c.Account
	} else if tally.Proven(true) {
		advice = "; --allow-ungrouped lets nodes outside Auto Scaling groups pass"
	}
	return fmt.Errorf("%s in %s has %s%s", c.Cluster, c.Region, view.Tally(tally), advice)
}
