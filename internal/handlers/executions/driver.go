// Package executions ensures that an execution drives each open rotation.
//
// One execution drives every open rotation of the cluster: those whose lease names the execution, which discover lists
// on each pass. The execution ends, or hands over, only after a list that shows no lease of its own.
package executions

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/handlers/reads"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/rollout"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/store"
	"github.com/noderoll/noderoll/statemachine"
)

// Machine starts and inspects runs of the rotation state machine.
type Machine interface {
	// Start does nothing if an execution of that name is running.
	Start(ctx context.Context, name string, input statemachine.Pass) error
	Running(ctx context.Context, name string) (bool, error)
}

// Driver leases rotations to executions, and starts those.
type Driver struct {
	Store   *store.Store
	Machine Machine
	// FencingDelay is how long a handler may go on after its execution has stopped.
	FencingDelay time.Duration
	Now          func() time.Time
	Log          *slog.Logger
}

var unfitForName = regexp.MustCompile(`[^A-Za-z0-9_-]`)

// executionName is for the rotation's next lease, within the 80 characters and the alphabet of Step Functions.
func executionName(r *rotation.Rotation) string {
	return fmt.Sprintf("%.45s-%s-%d", unfitForName.ReplaceAllString(r.Group, "_"), r.ID, r.Lease.Count+1)
}

// successorName follows from the execution's own, so that a repeated hand-over starts no second successor.
func successorName(execution string) string {
	digest := sha256.Sum256([]byte(execution))
	return fmt.Sprintf("continued-%x", digest[:16])
}

// lease gives rotations to an execution, and returns them less any that somebody else has written meanwhile.
func (d *Driver) lease(ctx context.Context, records []*store.Record, execution string) ([]*store.Record, error) {
	var leased []*store.Record
	// An execution can list the rotations between two of these writes, and must not find a later group alone.
	inTurn := func(a, b *store.Record) int { return rollout.ByTurn(a.Rotation, b.Rotation) }
	for _, record := range slices.SortedFunc(slices.Values(records), inTurn) {
		r := record.Rotation
		r.Lease = rotation.Lease{Execution: execution, Count: r.Lease.Count + 1, NotBefore: r.Lease.NotBefore}
		switch err := record.Save(ctx, d.Now()); {
		case err == nil:
			leased = append(leased, record)
		case !errors.Is(err, store.ErrConflict):
			return leased, err
		}
	}
	return leased, nil
}

// Drive stores rotations, and has the running execution take them up, or else a new one. The result is those that the
// call has stored, which leaves out any that somebody else was quicker to write.
func (d *Driver) Drive(ctx context.Context, records []*store.Record) (stored []*store.Record, err error) {
	if len(records) == 0 {
		return nil, nil
	}
	witness, err := d.drivenBesides(ctx, records)
	if err != nil {
		return nil, err
	}
	if witness != nil {
		// The witness's execution might be just about to end. But if it still holds the witness after these rotations
		// are stored, it has yet to make its last list, and that list will show them.
		if records, err = d.lease(ctx, records, witness.Lease.Execution); err != nil || len(records) == 0 {
			return records, err
		}
		now, err := d.Store.Rotation(ctx, witness.Group)
		if err != nil || now.IsOpen() && now.Lease.Execution == witness.Lease.Execution {
			return records, err
		}
	}
	name := executionName(records[0].Rotation)
	stored, err = d.lease(ctx, records, name)
	if err == nil && len(stored) > 0 {
		err = d.start(ctx, name, stored)
	}
	if witness != nil {
		// A conflict now means that the execution which seemed to be ending has taken the rotation up after all.
		return records, err
	}
	return stored, err
}

func (d *Driver) start(ctx context.Context, execution string, records []*store.Record) error {
	first := statemachine.Pass{Execution: execution}
	for _, record := range records {
		first.Groups = append(first.Groups, statemachine.Group{Name: record.Group()})
	}
	return d.Machine.Start(ctx, execution, first)
}

// drivenBesides finds another open rotation whose execution is running, or nil.
func (d *Driver) drivenBesides(ctx context.Context, records []*store.Record) (*rotation.Rotation, error) {
	others, err := d.Store.OpenAll(ctx)
	if err != nil {
		return nil, err
	}
	liveness := d.Liveness()
	for _, other := range others {
		own := slices.ContainsFunc(records, func(record *store.Record) bool { return record.Group() == other.Group() })
		if own || !other.Rotation.IsOpen() {
			continue
		}
		if alive, err := liveness.Alive(ctx, other.Rotation.Lease); alive || err != nil {
			return other.Rotation, err
		}
	}
	return nil, nil
}

// Liveness asks about each execution once, however many rotations it drives.
type Liveness struct {
	driver  *Driver
	running map[string]bool
}

// Liveness starts with no answer remembered.
func (d *Driver) Liveness() Liveness { return Liveness{d, map[string]bool{}} }

// Alive reports whether the lease's execution is running.
func (l Liveness) Alive(ctx context.Context, lease rotation.Lease) (bool, error) {
	if !lease.Expires.IsZero() && lease.Expires.Before(l.driver.Now()) {
		return false, nil
	}
	return reads.Once(l.running, lease.Execution, func() (bool, error) {
		return l.driver.Machine.Running(ctx, lease.Execution)
	})
}

// Revive gives another execution to those of the rotations that are open and whose own has died.
func (d *Driver) Revive(ctx context.Context, records []*store.Record) error {
	var dead []*store.Record
	liveness := d.Liveness()
	for _, record := range lists.Where(records, func(record *store.Record) bool { return record.Rotation.IsOpen() }) {
		alive, err := liveness.Alive(ctx, record.Rotation.Lease)
		if err != nil {
			return err
		}
		if !alive {
			*record.Rotation = rotation.Revive(*record.Rotation, d.FencingDelay, d.Now())
			dead = append(dead, record)
		}
	}
	revived, err := d.Drive(ctx, dead)
	for _, record := range revived {
		d.Log.WarnContext(ctx, "rotation revived", "group", record.Group(), "rotation", record.Rotation.ID)
	}
	return err
}

// HandOver moves an execution's rotations to its successor, and starts that. A repeat finds the leases moved already.
func (d *Driver) HandOver(ctx context.Context, from string) (api.Response, error) {
	next := successorName(from)
	for {
		records, err := d.Store.OpenAll(ctx)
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
			return api.Refuse("execution %s does not hold the lease of any open rotation", from), nil
		case len(left) == 0:
			response := api.Response{Status: api.Resumed, Rotation: moved[0].Rotation.ID, Message: "handed over from " + from}
			return response, d.start(ctx, next, moved)
		}
		if _, err := d.lease(ctx, left, next); err != nil {
			return api.Response{}, err
		}
	}
}
