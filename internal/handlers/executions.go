package handlers

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/rollout"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/store"
	"github.com/noderoll/noderoll/statemachine"
)

// One execution drives every open rotation of the cluster: those whose lease names it, which discover lists on each
// pass. The execution ends, or hands over, only after a list that shows it holds none.

var unfitForName = regexp.MustCompile(`[^A-Za-z0-9_-]`)

// executionName is for the rotation's next lease. It keeps to the 80 characters, and the alphabet, that Step Functions allows.
func executionName(r *rotation.Rotation) string {
	return fmt.Sprintf("%.45s-%s-%d", unfitForName.ReplaceAllString(r.Group, "_"), r.ID, r.Lease.Count+1)
}

// successorName follows from the execution's own, so that a repeated hand-over starts no second successor.
func successorName(execution string) string {
	digest := sha256.Sum256([]byte(execution))
	return fmt.Sprintf("continued-%x", digest[:16])
}

// lease gives rotations to an execution, and returns them less any that somebody else has written meanwhile.
func (h *Handlers) lease(ctx context.Context, records []*store.Record, execution string) ([]*store.Record, error) {
	var leased []*store.Record
	// An execution can list the rotations between two of these writes, and must not find a later group alone.
	inTurn := func(a, b *store.Record) int { return rollout.ByTurn(a.Rotation, b.Rotation) }
	for _, record := range slices.SortedFunc(slices.Values(records), inTurn) {
		r := record.Rotation
		r.Lease = rotation.Lease{Execution: execution, Count: r.Lease.Count + 1, NotBefore: r.Lease.NotBefore}
		switch err := record.Save(ctx, h.Now()); {
		case err == nil:
			leased = append(leased, record)
		case !errors.Is(err, store.ErrConflict):
			return leased, err
		}
	}
	return leased, nil
}

// drive stores rotations, and has the running execution take them up, or else a new one. It returns those that it has
// stored, which leaves out any that somebody else was quicker to write.
func (h *Handlers) drive(ctx context.Context, records []*store.Record) (stored []*store.Record, err error) {
	if len(records) == 0 {
		return nil, nil
	}
	witness, err := h.drivenBesides(ctx, records)
	if err != nil {
		return nil, err
	}
	if witness != nil {
		// The witness's execution might be just about to end. But if it still holds the witness after these rotations
		// are stored, it has yet to make its last list, and that list will show them.
		if records, err = h.lease(ctx, records, witness.Lease.Execution); err != nil || len(records) == 0 {
			return records, err
		}
		now, err := h.Store.Rotation(ctx, witness.Group)
		if err != nil || now.IsOpen() && now.Lease.Execution == witness.Lease.Execution {
			return records, err
		}
	}
	name := executionName(records[0].Rotation)
	stored, err = h.lease(ctx, records, name)
	if err == nil && len(stored) > 0 {
		err = h.start(ctx, name, stored)
	}
	if witness != nil {
		// A conflict now means that the execution which seemed to be ending has taken the rotation up after all.
		return records, err
	}
	return stored, err
}

func (h *Handlers) start(ctx context.Context, execution string, records []*store.Record) error {
	return h.Executions.Start(ctx, execution, statemachine.Pass{
		Execution: execution, Groups: groupsOf(statemachine.Pass{}, records),
	})
}

// drivenBesides finds another open rotation whose execution is running, or nil.
func (h *Handlers) drivenBesides(ctx context.Context, records []*store.Record) (*rotation.Rotation, error) {
	others, err := h.Store.OpenAll(ctx)
	if err != nil {
		return nil, err
	}
	executions := h.newLiveness()
	for _, other := range others {
		own := slices.ContainsFunc(records, func(record *store.Record) bool { return record.Group() == other.Group() })
		if own || !other.Rotation.IsOpen() {
			continue
		}
		if alive, err := executions.alive(ctx, other.Rotation.Lease); alive || err != nil {
			return other.Rotation, err
		}
	}
	return nil, nil
}

// liveness asks about each execution once, however many rotations it drives.
type liveness struct {
	*Handlers
	running map[string]bool
}

func (h *Handlers) newLiveness() liveness { return liveness{h, map[string]bool{}} }

func (l liveness) alive(ctx context.Context, lease rotation.Lease) (bool, error) {
	if !lease.Expires.IsZero() && lease.Expires.Before(l.Now()) {
		return false, nil
	}
	return once(l.running, lease.Execution, func() (bool, error) { return l.Executions.Running(ctx, lease.Execution) })
}

// revive gives another execution to those of the rotations that are open and whose own has died.
func (h *Handlers) revive(ctx context.Context, records []*store.Record) error {
	var dead []*store.Record
	executions := h.newLiveness()
	for _, record := range lists.Where(records, func(record *store.Record) bool { return record.Rotation.IsOpen() }) {
		alive, err := executions.alive(ctx, record.Rotation.Lease)
		if err != nil {
			return err
		}
		if !alive {
			*record.Rotation = rotation.Revive(*record.Rotation, h.FencingDelay, h.Now())
			dead = append(dead, record)
		}
	}
	revived, err := h.drive(ctx, dead)
	for _, record := range revived {
		h.Log.WarnContext(ctx, "rotation revived", "group", record.Group(), "rotation", record.Rotation.ID)
	}
	return err
}

// handOver moves an execution's rotations to its successor, and starts that. A repeat finds the leases moved already.
func (h *Handlers) handOver(ctx context.Context, from string) (api.Response, error) {
	next := successorName(from)
	for {
		records, err := h.Store.OpenAll(ctx)
		if err != nil {
			return api.Response{}, err
		}
		heldBy := func(execution string) []*store.Record {
			return lists.Where(records, func(record *store.Record) bool {
				return record.Rotation.IsOpen() && record.Rotation.Lease.Execution == execution
			})
		}
		left, moved := heldBy(from), heldBy(next)
		switch {
		case len(left) == 0 && len(moved) == 0:
			return refuse("execution %s does not hold the lease of any open rotation", from), nil
		case len(left) == 0:
			response := api.Response{Status: api.Resumed, Rotation: moved[0].Rotation.ID, Message: "handed over from " + from}
			return response, h.start(ctx, next, moved)
		}
		if _, err := h.lease(ctx, left, next); err != nil {
			return api.Response{}, err
		}
	}
}
