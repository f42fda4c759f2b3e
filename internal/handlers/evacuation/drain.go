package evacuation

import (
	"context"
	"errors"

	"github.com/noderoll/noderoll/internal/cluster"
	"github.com/noderoll/noderoll/internal/drain"
	"github.com/noderoll/noderoll/internal/drift"
	"github.com/noderoll/noderoll/internal/handlers/reads"
	"github.com/noderoll/noderoll/internal/interruption"
	"github.com/noderoll/noderoll/internal/kube"
	"github.com/noderoll/noderoll/internal/reading"
	"github.com/noderoll/noderoll/internal/replacement"
	"github.com/noderoll/noderoll/internal/store"
)

func (e *run) drain(ctx context.Context) error {
	// A cluster that does not answer must not keep the next heartbeat from being sent.
	ctx, cancel := context.WithTimeout(ctx, interruption.Timeout(e.open()))
	defer cancel()
	read := &reading.Reading{}
	client, err := e.Read.Nodes(ctx, read)
	if err != nil {
		return err
	}
	pass := interruption.Pass{Reading: read, Members: drift.Match(e.instances, read.Nodes), Groups: e.groups}
	if err := client.Uncordon(ctx, pass.ToUncordon(e.open())); err != nil {
		return err
	}
	e.update(pass.Release)
	if err := client.CordonForGood(ctx, pass.ToCordon(e.open())); err != nil {
		return err
	}
	ledger := e.ledger.Value.WithoutStale(read.Now, interruption.RecoveryTimeout)
	requests := []drain.Request{pass.Request(e.open())}
	if err := reads.ForDrain(ctx, client, read, ledger, func() []drain.Request { return requests }); err != nil {
		return err
	}
	e.update(pass.Begin)
	plan := drain.Decide(read, ledger.Observe(read), requests)
	e.ledger.Value = plan.Ledger
	// What was found on each node is stored first: after a crash, an emptied node would look as if it had held nothing.
	if err := e.each(ctx, e.save); err != nil {
		return err
	}
	switch err := e.ledger.Save(ctx); {
	case errors.Is(err, store.ErrConflict):
		// A rotation has just evicted, so the next pass decides again.
		return nil
	case err != nil:
		return err
	}
	answers, err := client.Evict(ctx, plan.Evict)
	if err != nil {
		return err
	}
	result := plan.Result(answers, nil)
	if err := errors.Join(e.advance(ctx, client, pass, result), store.SettleLedger(ctx, e.ledger, result)); err != nil {
		return err
	}
	e.update(pass.Conclude)
	return nil
}

// advance deletes the pods that cannot wait, and reads the attachments of the nodes that are empty.
func (e *run) advance(
	ctx context.Context, client *kube.Client, pass interruption.Pass, result drain.Result,
) error {
	var late []*cluster.Pod
	anyEmpty := false
	e.update(func(d interruption.Drain) interruption.Drain {
		next, pods := pass.Advance(d, result)
		late = append(late, pods...)
		anyEmpty = anyEmpty || next.At(replacement.Drained)
		return next
	})
	if len(late) > 0 {
		if err := e.each(ctx, e.save); err != nil {
			return err
		}
		if err := client.Delete(ctx, late); err != nil {
			return err
		}
	}
	if !anyEmpty {
		return nil
	}
	return reads.Storage(ctx, client, pass.Reading)
}
