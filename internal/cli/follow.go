package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/view"
	"github.com/noderoll/noderoll/internal/words"
)

// subject names one rotation.
type subject struct{ group, id string }

func groupsOf(subjects []subject) (groups []string) {
	for _, one := range subjects {
		groups = append(groups, one.group)
	}
	return groups
}

// follow shows rotations until each has ended or is as wanted, and returns how they then stand.
func (s *backend) follow(
	ctx context.Context, screen *view.Screen, subjects []subject, wanted func(*rotation.Rotation) bool,
) ([]*rotation.Rotation, error) {
	for len(subjects) > 0 {
		rotations, err := s.findAll(ctx, subjects)
		if ctx.Err() != nil {
			return nil, s.leave("interrupted", groupsOf(subjects))
		}
		if err != nil {
			return nil, s.leave("cannot read the rotation: "+err.Error(), groupsOf(subjects))
		}
		now := time.Now()
		screen.Follow(now, rotations...)

		pending := slices.DeleteFunc(slices.Clone(rotations), func(r *rotation.Rotation) bool {
			return r.Ended() || wanted(r)
		})
		if len(pending) == 0 {
			return rotations, nil
		}
		if !slices.ContainsFunc(pending, func(r *rotation.Rotation) bool { return !view.Stopped(r, now) }) {
			return nil, s.stopped(pending)
		}
		if sleep(ctx, s.pace); ctx.Err() != nil {
			screen.Follow(now, rotations...) // wipes the terminal's ^C
		}
	}
	return nil, nil
}

func never(*rotation.Rotation) bool { return false }

// sleep returns early if ctx ends.
func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

// leave says what becomes of rotations that this process stops following.
func (s *backend) leave(why string, groups []string) error {
	if !slices.ContainsFunc(groups, s.Holds) {
		return fmt.Errorf("%s; the rotation goes on. Watch it with `%s`, or undo it with `%s`",
			why, s.command("status --watch", one(groups)...), s.abortLine(groups))
	}
	return fmt.Errorf("%s; the rotation is left half done. %s", why, s.howToContinue(groups))
}

func (s *backend) stopped(rotations []*rotation.Rotation) error {
	var groups []string
	why := ""
	for _, r := range rotations {
		groups = append(groups, r.Group)
		if r.CallFailure.Exists() {
			why = ": " + r.CallFailure.Message
		}
	}
	return fmt.Errorf("the rotation of %s has stopped%s. %s", words.Some(groups), why, s.howToContinue(groups))
}

func (s *backend) howToContinue(groups []string) string {
	return fmt.Sprintf("Resume it with `%s`, or undo it with `%s`",
		s.command("rotate", groups...), s.abortLine(groups))
}

// one is the argument of a command that takes one group, or none for all of them.
func one(groups []string) []string {
	if len(groups) == 1 {
		return groups
	}
	return nil
}

func (s *backend) abortLine(groups []string) string {
	if len(groups) == 1 {
		return s.command("abort", groups...)
	}
	return s.command("abort --all")
}

// conclude prints how each rotation ended. It returns an error unless all of them ended as hoped, with no problem.
func conclude(screen *view.Screen, now time.Time, rotations []*rotation.Rotation, hoped rotation.Outcome) error {
	var faults []error
	screen.Print(now, rotations...)
	for _, r := range rotations {
		switch {
		case r.Outcome != hoped:
			faults = append(faults, fmt.Errorf("the rotation of %s ended %s: %s", r.Group, r.Outcome, r.Summary))
		case len(r.Problems) > 0:
			faults = append(faults, fmt.Errorf("the rotation of %s left %s", r.Group, words.Count(len(r.Problems), "problem")))
		}
	}
	return joined(faults...)
}
