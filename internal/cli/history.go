package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/interruption"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/report"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/view"
)

const latestRotation = "latest"

func historyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "history [GROUP [ROTATION]]",
		Short: "List past rotations, or show one in detail",
		Long: "List past rotations, newest first, or show one in detail. ROTATION is an ID from the list, or latest.\n" +
			"Without it, --report draws each listed group's latest rotation.",
		Example: "  noderoll history --since 30d\n  noderoll history workers latest --report workers.html",
		Args:    arguments("[GROUP]", "[ROTATION]"),
	}
	where, output, page := addBackendFlags(cmd), outputFlag(cmd), addReportFlag(cmd)
	onlyDrains := cmd.Flags().Bool("drains", false, "list only the drains that no rotation began, such as hook drains")
	var since moment
	cmd.Flags().Var(&since, "since", "leave out what ended earlier: an age such as 30d, a date or an RFC 3339 time")
	cmd.MarkFlagsMutuallyExclusive("drains", "report")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *onlyDrains && len(args) == 2 {
			return badInput("a drain belongs to no rotation; leave out ROTATION, or --drains")
		}
		if !since.IsZero() && len(args) == 2 {
			return badInput("--since shortens a list; leave out ROTATION, or --since")
		}
		if err := page.check(); err != nil {
			return err
		}
		return where.at(cmd, func(s *backend) error {
			ctx, detailed := cmd.Context(), len(args) == 2
			chosen, err := s.latestRotations(ctx, args)
			var drains []interruption.Drain
			if *onlyDrains || !detailed && *output == asText {
				drains, err = s.pastDrains(ctx, args, err)
				drains = slices.DeleteFunc(drains, func(d interruption.Drain) bool { return d.Times.Ended.Before(since.Time) })
			}
			switch {
			case err != nil:
				return err
			case *onlyDrains && *output == asJSON:
				return writeJSON(cmd.OutOrStdout(), api.NewDrains(drains))
			case *onlyDrains:
				return view.Drains(cmd.OutOrStdout(), drains, time.Now())
			}
			listed := chosen
			if !detailed {
				listed, err = s.withPast(ctx, chosen)
			} else if args[1] != latestRotation {
				chosen, err = s.findAll(ctx, []subject{{args[0], args[1]}})
				listed = chosen
			}
			if err != nil {
				return err
			}
			recent := func(r *rotation.Rotation) bool { return r.IsOpen() || !r.EndedAt.Before(since.Time) }
			chosen, listed = lists.Where(chosen, recent), lists.Where(listed, recent)
			if page.wanted() {
				records, err := s.records(ctx, chosen)
				if err != nil {
					return err
				}
				drawn := report.Page{Source: "Recorded in " + s.name, Records: records, Now: time.Now()}
				if err := page.write(drawn); err != nil {
					return err
				}
			}
			if err := s.printHistory(cmd, listed, detailed, *output, since); err != nil || len(drains) == 0 {
				return err
			}
			fmt.Fprintln(cmd.OutOrStdout())
			return view.Drains(cmd.OutOrStdout(), drains, time.Now())
		})
	}
	return cmd
}

func (s *backend) printHistory(
	cmd *cobra.Command, rotations []*rotation.Rotation, detailed bool, output format, since moment,
) error {
	out, now := cmd.OutOrStdout(), time.Now()
	if output == asText && len(rotations) == 0 {
		where := s.name
		if !since.IsZero() {
			where += " since " + since.String()
		}
		view.NewScreen(out).Say("No group has been rotated in " + where + ".")
		return nil
	}
	if output == asText && !detailed {
		return view.History(out, rotations, now)
	}
	records, err := s.records(cmd.Context(), rotations)
	switch {
	case err != nil:
		return err
	case !detailed:
		return writeJSON(out, public(records))
	case output == asJSON:
		return writeJSON(out, public(records)[0])
	}
	view.NewScreen(out).Print(now, records[0].Rotation)
	return view.Detail(out, records[0].Rotation, records[0].Nodes, now)
}

func public(records []report.Record) []*api.Rotation {
	all := []*api.Rotation{}
	for _, record := range records {
		all = append(all, api.NewRotation(record.Rotation, record.Nodes))
	}
	return all
}

// withPast adds each group's earlier rotations to its latest, newest first.
func (s *backend) withPast(ctx context.Context, latest []*rotation.Rotation) ([]*rotation.Rotation, error) {
	all := slices.Clone(latest)
	for _, r := range latest {
		past, err := s.store.History(ctx, r.Group)
		if err != nil {
			return nil, err
		}
		for i := range past {
			if past[i].ID != r.ID {
				all = append(all, &past[i])
			}
		}
	}
	slices.SortStableFunc(all, func(a, b *rotation.Rotation) int { return b.StartedAt.Compare(a.StartedAt) })
	return all, nil
}

func (s *backend) records(ctx context.Context, rotations []*rotation.Rotation) ([]report.Record, error) {
	records := []report.Record{}
	for _, r := range rotations {
		nodes, err := s.store.EndedNodes(ctx, r.Group, r.ID)
		if err != nil {
			return nil, err
		}
		records = append(records, report.NewRecord(r, nodes))
	}
	return records, nil
}
