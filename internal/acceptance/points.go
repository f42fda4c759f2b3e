package acceptance

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/noderoll/noderoll/internal/capacity"
	"github.com/noderoll/noderoll/internal/cloud"
	"github.com/noderoll/noderoll/internal/fleet"
)

// point is one question, tried on a group of its own that desires one instance and allows max. Without a max it
// needs no group.
type point struct {
	question string
	max      int32
	try      func(context.Context, *group) (yes bool, err error)
	yes, no  outcome
}

// outcome is what an answer means for noderoll.
type outcome struct {
	copes   bool
	because string
}

var asExpected = outcome{true, "this is what it expects"}

var points = []point{
	{
		question: "Does an instance in Standby count towards the maximum size, so that no replacement launches?", max: 1,
		try: func(ctx context.Context, g *group) (bool, error) {
			if err := g.enterStandby(ctx); err != nil {
				return false, err
			}
			launched, err := g.happens(ctx, quiet, func() bool { return len(g.seen.Instances) > 1 })
			return !launched, err
		},
		yes: outcome{true, "it raises the maximum when a launch is overdue, and puts it back"}, no: asExpected,
	},
	{
		question: "May leaving Standby take desired capacity past the maximum size?", max: 2,
		try: func(ctx context.Context, g *group) (bool, error) {
			if err := inOrder(ctx, g.enterStandby, g.setDesired(2)); err != nil {
				return false, err
			}
			refused, err := g.refused(g.exitStandby(ctx))
			return !refused, err
		},
		yes: outcome{true, "it raises the maximum only if the call is refused"}, no: asExpected,
	},
	{
		question: "Does the group scale in by itself once a replaced instance has left Standby?", max: 3,
		try: func(ctx context.Context, g *group) (bool, error) {
			if err := inOrder(ctx, g.enterStandby, g.awaitReplacement, g.exitStandby); err != nil {
				return false, err
			}
			return g.happens(ctx, quiet, g.anyIsLeaving)
		},
		yes: outcome{true, "it suspends Terminate around the call, and drains the surplus itself"}, no: asExpected,
	},
	{
		question: "Does terminating an instance in Standby skip the termination hooks?", max: 2,
		try: func(ctx context.Context, g *group) (bool, error) {
			if err := inOrder(ctx, g.addHook, g.enterStandby, g.terminate); err != nil {
				return false, err
			}
			err := g.await(ctx, "the hook or the termination", func() bool { return g.firstIs(hooked) || g.firstIsGone() })
			return g.firstIsGone(), err
		},
		yes: outcome{true, "it has drained the node by then, but hooks of your own will not run"}, no: asExpected,
	},
	{
		question: "Is it an error to terminate an instance that is terminating?", max: 2,
		try: func(ctx context.Context, g *group) (bool, error) {
			if err := inOrder(ctx, g.addHook, g.terminate, g.awaitFirst(hooked)); err != nil {
				return false, err
			}
			_, err := g.product.Terminate(ctx, g.first)
			return g.refused(err)
		},
		yes: outcome{true, "it reads the group before it asks again"}, no: asExpected,
	},
	{
		question: "Is a call to terminate refused while the Terminate process is suspended?", max: 2,
		try: func(ctx context.Context, g *group) (bool, error) {
			if err := g.suspend(fleet.Terminate)(ctx); err != nil {
				return false, err
			}
			return g.refused(g.terminate(ctx))
		},
		yes: outcome{
			true, "it asks again after its own short suspension; do not suspend Terminate yourself during a rotation",
		},
		no: asExpected,
	},
	{
		question: "Does an activity's cause leave out the capacities before and after, " +
			"or word them in a way that noderoll cannot read?",
		max: 2,
		try: func(ctx context.Context, g *group) (bool, error) {
			// The starting value is wrong on purpose: only the cause can correct it.
			reported, err := g.product.Resize(ctx, g.name, capacity.Resize{Instances: []string{g.first}, From: 100, To: 99})
			return reported.From != 1, err
		},
		yes: outcome{true, "it goes by its next read instead"}, no: asExpected,
	},
	{
		question: "Does terminating an instance in Standby, with no decrement, " +
			"change desired capacity or the instances in service?",
		max: 3,
		try: func(ctx context.Context, g *group) (bool, error) {
			if err := inOrder(ctx, g.enterStandby, g.awaitReplacement, g.terminate); err != nil {
				return false, err
			}
			replacement := g.in(fleet.InService)
			return g.happens(ctx, quiet, func() bool {
				return g.seen.Desired != 1 || !slices.Equal(g.in(fleet.InService), replacement) ||
					slices.ContainsFunc(g.seen.Instances, func(i fleet.Instance) bool {
						return i.ID != g.first && i.ID != replacement[0]
					})
			})
		},
		yes: outcome{false, "every node that it replaces would change the group's size"}, no: asExpected,
	},
	{
		question: "Is an instance lost when desired capacity is lowered again, with Launch suspended, before its launch?",
		max:      2,
		try: func(ctx context.Context, g *group) (bool, error) {
			if err := inOrder(ctx, g.suspend(fleet.Launch), g.setDesired(2), g.setDesired(1)); err != nil {
				return false, err
			}
			return g.happens(ctx, quiet, func() bool { return !g.firstIs(fleet.InService) })
		},
		yes: outcome{false, "undoing a launch that never came would terminate a node that it has not drained"},
		no:  asExpected,
	},
	{
		question: "Does an instance of a group that follows $Latest report anything but a version number?", max: 1,
		try: func(_ context.Context, g *group) (bool, error) {
			g.evidence = g.seen.Instances[0].Source.Version
			_, err := strconv.Atoi(g.evidence)
			return err != nil, nil
		},
		yes: outcome{false, "it could not tell which instances are outdated"}, no: asExpected,
	},
	{
		question: "Is a call to terminate an instance that has gone refused in words that noderoll does not know?", max: 2,
		try: func(ctx context.Context, g *group) (bool, error) {
			if err := inOrder(ctx, g.terminate, g.awaitTermination); err != nil {
				return false, err
			}
			return g.refused(g.terminate(ctx))
		},
		yes: outcome{true, "the step fails once, and its next read shows the instance gone"}, no: asExpected,
	},
	{
		question: "Does LaunchInstances leave desired capacity as it was?", max: 2,
		try: func(ctx context.Context, g *group) (bool, error) {
			if err := g.suspend(fleet.Terminate)(ctx); err != nil {
				return false, err
			}
			made, err := g.product.Resize(ctx, g.name, capacity.Resize{From: 1, To: 2, Zone: g.seen.Instances[0].Zone})
			if err != nil || made.Zone == "" {
				return false, cmp.Or(err, errors.New("the group refused LaunchInstances"))
			}
			raised, err := g.happens(ctx, quiet, func() bool { return g.seen.Desired == 2 })
			return !raised, err
		},
		yes: outcome{true, "it suspends Terminate until the old instance is in Standby"}, no: asExpected,
	},
	{
		question: "Does a dry run of a Lambda function that does not exist succeed?",
		try: func(ctx context.Context, g *group) (bool, error) {
			err := g.hooks.Try(ctx, g.lab.name)
			if cloud.Missing(err) {
				return false, nil
			}
			return err == nil, err
		},
		yes: outcome{true, "doctor and plan pass a hook that is missing, but a rotation fails the hook and keeps the node"},
		no:  asExpected,
	},
	{
		question: "Is a desired capacity above the maximum size accepted, or refused in words that noderoll does not know?",
		max:      1,
		try: func(ctx context.Context, g *group) (bool, error) {
			_, err := g.product.Resize(ctx, g.name, capacity.Resize{From: 1, To: 2})
			if !cloud.Invalid(err) {
				_, err = g.refused(err)
				return true, err
			}
			g.evidence = err.Error()
			stated, _ := cloud.StatedMax(err)
			return stated != 1, nil
		},
		yes: outcome{false, "it relies on that refusal to know when to raise the maximum, and from which value"},
		no:  asExpected,
	},
	{
		question: "Do the activities leave out that desired capacity was set, or word it in a way that noderoll cannot read?",
		max:      2,
		try: func(ctx context.Context, g *group) (bool, error) {
			launched := func() bool { return len(g.seen.Instances) > 1 }
			if err := g.setDesired(2)(ctx); err != nil {
				return false, err
			}
			if err := g.await(ctx, "a launch", launched); err != nil {
				return false, err
			}
			told, err := g.product.Activities(ctx, g.name)
			return !slices.ContainsFunc(told.Changes, func(c fleet.Change) bool { return c.From == 1 && c.To == 2 }), err
		},
		yes: outcome{true, "but a size that you set in the second before it sets one can be lost"},
		no:  asExpected,
	},
	{
		question: "Does Standby with a decrement lower desired capacity by anything but the instance's weight?", max: 2,
		try: func(ctx context.Context, g *group) (bool, error) {
			if err := g.weigh(ctx); err != nil {
				return false, err
			}
			if _, err := g.product.Resize(ctx, g.name, capacity.Resize{Instances: g.in(fleet.InService), From: 2}); err != nil {
				return false, err
			}
			lowered, err := g.happens(ctx, quiet, func() bool { return g.seen.Desired == 0 })
			return !lowered, err
		},
		yes: outcome{false, "a group with weights could end at another size; keep such groups out of noderoll"},
		no:  asExpected,
	},
	{
		question: "Does a warm pool keep an instance when its size is set to zero?", max: 2,
		try: func(ctx context.Context, g *group) (bool, error) {
			pool := fleet.WarmPool{Min: 1, MaxPrepared: -1, State: "Stopped"}
			if err := g.product.PutWarmPool(ctx, g.name, &pool); err != nil {
				return false, err
			}
			if filled, err := g.awaitWarm(ctx, true); !filled {
				return false, cmp.Or(err, errors.New("the warm pool did not fill"))
			}
			if err := g.product.PutWarmPool(ctx, g.name, new(pool.Emptied())); err != nil {
				return false, err
			}
			emptied, err := g.awaitWarm(ctx, false)
			return !emptied, err
		},
		yes: outcome{false, "a group with a warm pool would never be rotated"}, no: asExpected,
	},
}
