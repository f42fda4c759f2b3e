package capacity

import "github.com/noderoll/noderoll/internal/fleet"

// A warm instance keeps the template that it was launched from, and no call of Auto Scaling's terminates one. So a
// rotation sets the pool's size to zero, and puts the owner's settings back at its end. The pool then fills with
// instances of the target.

// emptyWarmPool gives the settings to ask for, or nil, and the log that records the owner's.
func (g Group) emptyWarmPool(log UndoLog) (*fleet.WarmPool, UndoLog) {
	pool := g.WarmPool
	if pool == nil || pool.Deleting || *pool == pool.Emptied() {
		return nil, log
	}
	log.WarmPool = pool
	return new(pool.Emptied()), log
}

// RestoredWarmPool gives the settings to put back at the end. It is nil if somebody has changed or deleted the pool.
func (g Group) RestoredWarmPool() *fleet.WarmPool {
	owners, pool := g.Log.WarmPool, g.WarmPool
	// A late read still shows the owner's settings.
	if owners == nil || pool == nil || *pool != owners.Emptied() && *pool != *owners {
		return nil
	}
	return owners
}
