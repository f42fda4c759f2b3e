package steps

import (
	"context"

	"github.com/noderoll/noderoll/internal/hook"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/parallel"
	"github.com/noderoll/noderoll/internal/replacement"
	"github.com/noderoll/noderoll/internal/rotation"
)

// callHooks calls the hooks that are due in the phases. Hooks take time, so a step reads the world only afterwards.
func (s *step) callHooks(ctx context.Context, phases ...replacement.Phase) {
	type call struct {
		rotation.HookCall
		group  *group
		answer hook.Answer
	}
	var calls []call
	for _, g := range s.active() {
		for _, due := range rotation.HooksDue(g.rotation(), s.Now(), phases...) {
			calls = append(calls, call{HookCall: due, group: g})
		}
	}
	// One call in each lane fits within a handler's timeout. The rest get their turn on later passes.
	if n := len(calls); n > parallel.Lanes {
		first := s.pass.Steps * parallel.Lanes % n
		calls = append(calls[first:], calls[:first]...)[:parallel.Lanes]
	}
	err := s.Each(ctx, len(calls), func(ctx context.Context, i int) error {
		c, r := &calls[i], calls[i].group.rotation()
		c.answer = s.Hooks.Call(ctx, *r.Policy.Hooks.At(c.Point), hook.Event{
			Point: c.Point, Rotation: r.ID, Group: r.Group, Instance: c.Instance, Node: c.Node,
		})
		return nil
	})
	s.act(ctx, func(ctx context.Context, g *group) error {
		answers := map[string]replacement.HookAnswer{}
		for _, c := range lists.Where(calls, func(c call) bool { return c.group == g }) {
			answers[c.Instance] = replacement.HookAnswer{
				Point: c.Point, Done: c.answer.Status == hook.Done, Failed: c.answer.Status == hook.Failed,
				Message: c.answer.Message,
			}
		}
		if err != nil || len(answers) == 0 {
			return err
		}
		g.set(rotation.HooksAnswered(*g.rotation(), answers, s.Now()))
		return s.save(ctx, g)
	})
}
