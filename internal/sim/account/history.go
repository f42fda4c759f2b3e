package account

import (
	"slices"
	"time"
)

// history keeps as many past values as a lagging read can still see.
type history[T any] []revision[T]

type revision[T any] struct {
	since time.Time
	value T
}

// always is the history of something that was there before any read.
func always[T any](value T) history[T] { return history[T]{{value: value}} }

func (h *history[T]) record(env *Environment, value T) {
	*h = append(*h, revision[T]{env.now(), value})
	if visible := h.visible(env); visible >= 0 {
		*h = slices.Delete(*h, 0, visible)
		(*h)[0].since = time.Time{}
	}
}

// seen is the value that a lagging read gets, if any is visible yet.
func (h *history[T]) seen(env *Environment) (value T, ok bool) {
	if visible := h.visible(env); visible >= 0 {
		return (*h)[visible].value, true
	}
	return value, false
}

func (h *history[T]) visible(env *Environment) int {
	horizon := env.now().Add(-env.Faults.Lag)
	position := len(*h) - 1
	for position >= 0 && (*h)[position].since.After(horizon) {
		position--
	}
	return position
}
