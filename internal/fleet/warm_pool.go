package fleet

// WarmPool is the settings of a group's warm pool.
type WarmPool struct {
	Min int `json:"min"`
	// MaxPrepared is the size of the group and its pool together, or -1 for the group's maximum size.
	MaxPrepared int    `json:"maxPrepared"`
	State       string `json:"state,omitempty"`
	Reuse       bool   `json:"reuse,omitempty"`
	Deleting    bool   `json:"deleting,omitempty"`
}

// Emptied is the pool with sizes that make Auto Scaling terminate every warm instance.
func (p WarmPool) Emptied() WarmPool {
	p.Min, p.MaxPrepared = 0, 0
	return p
}

// IsEmptied reports whether both sizes are zero.
func (p WarmPool) IsEmptied() bool { return p == p.Emptied() }
