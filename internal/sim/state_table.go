package sim

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	dynamotypes "github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/noderoll/noderoll/internal/rollout"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/sim/account"
	"github.com/noderoll/noderoll/internal/sim/clock"
	"github.com/noderoll/noderoll/internal/store"
)

// stateTable is the simulator's view of the stack's table. Reads through this view take no time and are not counted.
type stateTable struct {
	clock   *clock.Clock
	groups  groupList
	store   *store.Store
	observe func(time.Time, rotation.Rotation)
	// ended holds the rotations that the running invocation has ended.
	ended []*rotation.Rotation
}

func newStateTable(
	c *clock.Clock, a *account.Account, groups groupList, observe func(time.Time, rotation.Rotation),
) *stateTable {
	table := store.NewDynamo(dynamodb.NewFromConfig(a.Config(account.Outsider)), StackName+"-state")
	return &stateTable{clock: c, groups: groups, store: store.New(table), observe: observe}
}

// groupStatus is what the sweep has stored of a group, and is zero before the first sweep.
func (t *stateTable) groupStatus(group string) rollout.GroupStatus {
	status, err := t.store.ClusterStatus(context.Background())
	must(err)
	return status.Value.Of(group)
}

// rotationWritten is the group whose rotation a call writes, or nil.
func (t *stateTable) rotationWritten(call *account.Call) *group {
	put, ok := call.Input.(*dynamodb.PutItemInput)
	if !ok {
		return nil
	}
	partition, _ := put.Item["pk"].(*dynamotypes.AttributeValueMemberS)
	group, _ := put.Item["sk"].(*dynamotypes.AttributeValueMemberS)
	if partition == nil || group == nil || partition.Value != "rotation" {
		return nil
	}
	return t.groups.find(group.Value)
}

// reread follows a write to the table by a handler that was invoked for some groups.
func (t *stateTable) reread(g *group, invokedFor []string) {
	before := g.stored
	var err error
	g.stored, err = t.store.Rotation(context.Background(), g.Name)
	must(err)
	if reflect.DeepEqual(before, g.stored) {
		return
	}
	if before == nil || before.ID != g.stored.ID {
		g.retiring = t.groupStatus(g.Name).Retiring
		if !slices.Contains(invokedFor, g.Name) {
			// A sweep has started the rotation, with the policy of the group's tag.
			g.asked = asked{at: t.clock.Now(), policy: g.enrolled}
		}
	}
	if g.stored.Ended() && (before == nil || !before.Ended() || before.ID != g.stored.ID) {
		t.ended = append(t.ended, g.stored)
	}
	if t.observe != nil {
		t.observe(t.clock.Now(), *g.stored)
	}
}

// hookDrains are those that the stack has kept as history, in the order that they ended.
func (t *stateTable) hookDrains(ctx context.Context) ([]HookDrain, error) {
	drains := []HookDrain{}
	for _, g := range t.groups {
		ended, err := t.store.EndedInterruptions(ctx, g.Name)
		if err != nil {
			return nil, fmt.Errorf("read the hook drains of group %s: %w", g.Name, err)
		}
		for _, d := range ended {
			drains = append(drains, HookDrain{
				Group: g.Name, Instance: d.Instance, Node: d.Name, Why: d.Why, Result: d.Result, Pods: d.Found,
				Seconds: round(d.Times.Ended.Sub(d.Times.Selected).Seconds(), 1), EndedAt: d.Times.Ended,
			})
		}
	}
	slices.SortStableFunc(drains, func(a, b HookDrain) int { return a.EndedAt.Compare(b.EndedAt) })
	return drains, nil
}
