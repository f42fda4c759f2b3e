package kubernetes

import (
	"cmp"
	"slices"
	"time"
)

const schedulingBackoff = time.Second

type scheduler struct {
	cluster                  *Cluster
	fresh, stuck             []*pod
	freshQueued, stuckQueued bool
	// next is the node at which the next search begins, so that samples take turns.
	next int
	// lowestPriority is the lowest that any revision has had, or zero. Only a pod above it can preempt.
	lowestPriority int32
	sample         []*node
	ranking        ranking
}

func (s *scheduler) enqueue(p *pod) {
	s.fresh = append(s.fresh, p)
	s.cluster.soon(&s.freshQueued, controllerDelay, func() { s.schedule(&s.fresh) })
}

// retry follows every change that may let a stuck pod in.
func (s *scheduler) retry() {
	if len(s.stuck) > 0 {
		s.cluster.soon(&s.stuckQueued, schedulingBackoff, func() { s.schedule(&s.stuck) })
	}
}

func (s *scheduler) schedule(queue *[]*pod) {
	waiting := *queue
	*queue = nil
	slices.SortStableFunc(waiting, func(a, b *pod) int { return cmp.Compare(b.revision.priority, a.revision.priority) })
	// Pods of one revision are alike unless they are tied to a place, so one failure stands for the rest.
	hopeless := map[*revision]bool{}
	for _, p := range waiting {
		if p.record.removed {
			continue
		}
		if !hopeless[p.revision] || p.nominee != nil {
			n := s.choose(p)
			if n != nil && p.first.LongPending && !p.unschedulable {
				p.markUnschedulable()
				continue
			}
			if n != nil {
				p.bind(n)
				continue
			}
			s.preempt(p)
			hopeless[p.revision] = p.home == nil && len(p.volumes) == 0 && p.nominee == nil
		}
		s.stuck = append(s.stuck, p)
		p.markUnschedulable()
	}
}

func (p *pod) markUnschedulable() {
	if !p.unschedulable {
		p.unschedulable = true
		p.cluster.store.touch(p.record)
	}
}

// choose returns the best node among a sample of those that fit, or nil.
func (s *scheduler) choose(p *pod) *node {
	f := newFilter(p)
	if first := cmp.Or(p.home, p.nominee); first != nil && !first.record.removed && f.accepts(first) {
		return first
	}
	if p.home != nil {
		return nil
	}
	nodes := s.cluster.nodes
	enough := sampleSize(len(nodes))
	s.sample = s.sample[:0]
	for i := 0; i < len(nodes) && len(s.sample) < enough; i++ {
		s.next++
		if s.next >= len(nodes) {
			s.next = 0
		}
		if n := nodes[s.next]; f.accepts(n) {
			s.sample = append(s.sample, n)
		}
	}
	if len(s.sample) == 0 {
		return nil
	}
	winners := s.ranking.best(f.placement, s.sample)
	return winners[s.cluster.random.IntN(len(winners))]
}

// sampleSize is how many fitting nodes the scheduler looks for before it stops.
func sampleSize(nodes int) int { return max(nodes*max(50-nodes/125, 5)/100, 100) }
