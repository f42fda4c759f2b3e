package account

import "slices"

// catalog finds things by name and lists them in the order added. A catalog only grows, so a page token that
// is a position stays good.
type catalog[T any] struct {
	all       []T
	positions map[string]int
}

func (c *catalog[T]) put(name string, value T) {
	if position, ok := c.positions[name]; ok {
		c.all[position] = value
		return
	}
	if c.positions == nil {
		c.positions = map[string]int{}
	}
	c.positions[name] = len(c.all)
	c.all = append(c.all, value)
}

func (c *catalog[T]) get(name string) (value T, ok bool) {
	position, ok := c.positions[name]
	if ok {
		value = c.all[position]
	}
	return value, ok
}

// pick lists the named things that exist, once each, or everything if no name is given.
func (c *catalog[T]) pick(names []string) []T {
	if len(names) == 0 {
		return c.all
	}
	var picked []T
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		if value, ok := c.get(name); ok {
			picked = append(picked, value)
		}
	}
	return picked
}
