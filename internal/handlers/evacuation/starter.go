package evacuation

import (
	"context"
	"time"

	"github.com/noderoll/noderoll/internal/cloud"
	"github.com/noderoll/noderoll/internal/interruption"
	"github.com/noderoll/noderoll/internal/store"
	"github.com/noderoll/noderoll/statemachine"
)

// nameWindow is how long one execution's name lasts, so that a burst of events starts few. The definition waits longer
// than this before its first pass, which therefore sees all that those events stored.
const nameWindow = 2 * time.Second

// Starter stores drains, and starts the executions that carry them out.
type Starter struct {
	Store   *store.Store
	Machine cloud.Machine[statemachine.EvacuationPass]
	Now     func() time.Time
}

// Start starts an execution, which takes over from any that is running.
func (s *Starter) Start(ctx context.Context) error {
	name := "evacuation-" + s.Now().Truncate(nameWindow).UTC().Format("20060102-150405")
	return s.Machine.Start(ctx, name, statemachine.EvacuationPass{Execution: name})
}

// Update makes one change to an instance's drain, and begins one if there is none.
func (s *Starter) Update(
	ctx context.Context, group, instance string, change func(interruption.Drain) interruption.Drain,
) error {
	return store.RetryOnConflict(func() error {
		item, err := s.Store.Interruption(ctx, instance)
		if err != nil {
			return err
		}
		if !item.Stored() {
			item.Value = interruption.New(group, instance, s.Now())
		}
		item.Value = change(item.Value)
		return item.Save(ctx)
	})
}
