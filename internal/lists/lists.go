// Package lists has the few helpers for slices and sorting that the standard library lacks.
package lists

import (
	"cmp"
	"slices"
)

// Where returns the items that match, in a new slice.
func Where[T any](items []T, match func(T) bool) []T {
	var found []T
	for _, item := range items {
		if match(item) {
			found = append(found, item)
		}
	}
	return found
}

// Count is how many items match.
func Count[T any](items []T, match func(T) bool) int {
	n := 0
	for _, item := range items {
		if match(item) {
			n++
		}
	}
	return n
}

// First returns at most n items from the start.
func First[T any](items []T, n int) []T { return items[:max(0, min(n, len(items)))] }

// With returns the items and one more, unless it is among them already. It never writes to the slice it is given.
func With[T comparable](items []T, item T) []T {
	if slices.Contains(items, item) {
		return items
	}
	return append(slices.Clip(items), item)
}

// Without returns the items that are not equal to item, in a new slice.
func Without[T comparable](items []T, item T) []T {
	return Where(items, func(other T) bool { return other != item })
}

// TrueFirst compares two flags for a sort that puts true before false.
func TrueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// Median is the middle value, the higher of two, or zero for none.
func Median[T cmp.Ordered](values []T) (median T) {
	if len(values) == 0 {
		return median
	}
	return slices.Sorted(slices.Values(values))[len(values)/2]
}
