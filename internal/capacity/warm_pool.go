package capacity

import (
	"cmp"

	"github.com/noderoll/noderoll/internal/fleet"
)

// A warm instance keeps the template that it was launched from, and no call of Auto Scaling's terminates one. So a
// rotation sets the pool's size to zero, and puts the owner's settings back at its end. The pool then fills with
// instances of the target.

// emptyWarmPool gives the settings to ask for, or nil, and the log that records the owner's.
func (g Group) emptyWarmPool(log UndoLog) (*fleet.WarmPool, UndoLog) {
	pool := g.WarmPool
	if pool == nil || pool.Deleting || pool.IsEmptied() {
		return nil, log
	}
	log.WarmPool = new(g.ownersWarmPool())
	return new(pool.Emptied()), log
}

// ownersWarmPool is the pool as it is now, with the owner's sizes in place of those that noderoll has set to zero.
func (g Group) ownersWarmPool() fleet.WarmPool {
	pool := *g.WarmPool
	if logged := g.Log.WarmPool; logged != nil && pool.MaxPrepared == 0 {
		pool.Min, pool.MaxPrepared = cmp.Or(pool.Min, logged.Min), logged.MaxPrepared
	}
	return pool
}

// RestoredWarmPool gives the settings to put back at the end. It is nil if somebody has resized or deleted the pool.
func (g Group) RestoredWarmPool() *fleet.WarmPool {
	logged := g.Log.WarmPool
	if logged == nil || g.WarmPool == nil || g.WarmPool.Deleting {
		return nil
	}
	// A late read still shows the owner's sizes, so those are set again too.
	pool := g.ownersWarmPool()
	if pool.MaxPrepared != logged.MaxPrepared {
		return nil
	}
	return &pool
}
