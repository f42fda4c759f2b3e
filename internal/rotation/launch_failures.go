package rotation

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/drift"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/readiness"
	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/replacement"
)

// The reasons why a node has no usable replacement.
const (
	ReplacementNotUsable reason.Code = "ReplacementNotUsable"
	LaunchFailing        reason.Code = "LaunchFailing"
	LaunchTemplateFault  reason.Code = "LaunchTemplateFault"
)

// templateFault matches the launch errors that trying again cannot cure. Capacity, quotas and the rest say nothing
// about the image.
var templateFault = regexp.MustCompile(`(?i)\bami\b|image|security group|key pair|instance profile|architecture|kms|` +
	`block device|reading|launch template|user ?data`)

// whyNoReplacement describes the instance that is on its way, or else why none is.
func whyNoReplacement(v *View, booting *drift.Member, report readiness.Report) reason.Reason {
	const cannotLaunch = "the group cannot launch a replacement: %s"
	switch {
	case booting != nil:
		fault := cmp.Or(report.Fault(booting.ID), "is outdated")
		why := reason.New(ReplacementNotUsable, "replacement %s %s", booting.ID, fault).About(booting.ID)
		if booting.OlderThan(v.Policy.JoinTimeout(), v.now()) {
			return why.WithFix("look at its console output and kubelet log, or abort")
		}
		return why
	case templateFault.MatchString(v.LaunchError):
		return reason.New(LaunchTemplateFault, cannotLaunch, v.LaunchError).WithFix("correct the launch template")
	case v.LaunchError != "":
		return reason.New(LaunchFailing, cannotLaunch, v.LaunchError).
			WithFix("free capacity or quota, or give the group strategy: terminateFirst for its next try")
	}
	return replacement.NotLaunched()
}

// failReplacement gives up because a node has waited too long for its replacement.
func failReplacement(d *draft, why reason.Reason, booting *drift.Member, report readiness.Report) {
	switch {
	case booting != nil:
		failLaunch(d, booting, report, reason.New(why.Code, "no replacement became usable: %s", why.Message))
	case why.Code == LaunchTemplateFault:
		blameTarget(d, why)
	default:
		failWithoutBlame(d, reason.New(why.Code, "gave up after %s: %s", d.Policy.ReadyTimeout, why.Message))
	}
}

// failOverdueLaunches times only an instance's first way to being usable. Once others have shown how long joining
// takes, one that has no node is not given the whole of readyTimeout.
func failOverdueLaunches(d *draft, booting []*drift.Member, report readiness.Report) {
	for _, m := range booting {
		timeout := d.Policy.ReadyTimeout
		if d.Booted.Slowest > 0 && m.Node == nil {
			timeout.Duration = min(timeout.Duration, max(d.Policy.JoinTimeout(), 2*d.Booted.Slowest.Truncate(time.Second)))
		}
		if m.Outdated == "" && !launchOf(d, m).Proven && !d.now().Before(d.clock().Deadline(m.LaunchedAt, timeout.Duration)) {
			why := reason.New(ReplacementNotUsable, "after %s, the replacement %s %s", timeout, m.ID, report.Fault(m.ID))
			failLaunch(d, m, report, why)
		}
	}
}

// failLaunch rules out what is not the instance's fault, and then has it launched again.
func failLaunch(d *draft, m *drift.Member, report readiness.Report, why reason.Reason) {
	oldTargetIdle := slices.ContainsFunc(d.Members.Outdated(), func(old *drift.Member) bool {
		return old.State.Counted() && report.TakesPods(old.ID) && report.Fault(old.ID) != ""
	})
	switch {
	case m.CordonedByOwner():
		failWithoutBlame(d, why)
	case report.TakesPods(m.ID) && oldTargetIdle:
		why.Message += ". Old nodes are not healthy in it either; " +
			"if that is as it should be, set requireHealthyTargets: false"
		d.giveUp(Failed, why)
	case launchOf(d, m).Failed:
		// No other instance comes while this one cannot be removed. Its own fault shows once its cordon is lifted.
		skip := slices.IndexFunc(d.Skipped, func(s Skip) bool { return s.Instance == m.ID })
		if skip >= 0 && (m.Node == nil || !m.Node.Owned.Cordon) {
			why.Message += ", and cannot be removed: " + d.Skipped[skip].Reason
			failWithoutBlame(d, why)
		}
	default:
		countFailedLaunch(d, launchOf(d, m), why)
	}
}

// countFailedLaunch blames the target once two of its instances have failed and none has worked. Otherwise the nodes
// that wait get another launch, a bounded number of times.
func countFailedLaunch(d *draft, launch *Launch, why reason.Reason) {
	const leastTries, shareOfGroup = 3, 10
	launch.Failed = true
	d.Booted.Failed++
	switch worked := d.Booted.Slowest > 0 || !d.Canary.PassedAt.IsZero(); {
	case d.Undo != nil:
	case !worked && d.Booted.Failed >= 2:
		blameTarget(d, why)
	case d.Booted.Failed > max(leastTries, d.Totals.Desired/d.weight()/shareOfGroup):
		failWithoutBlame(d, reason.New(why.Code, "%d new instances have failed; %s", d.Booted.Failed, why.Message))
	default:
		d.notify(why.Message + "; it counts as a failed launch")
		for _, n := range d.nodes(replacement.Waiting, replacement.Replacing) {
			n.Wait.Since = d.now()
		}
	}
}

// failedInstances are the new ones to terminate, so that the group launches others.
func failedInstances(v *View) []*drift.Member {
	var members []*drift.Member
	for _, launch := range v.Launches {
		m := v.Members.Get(launch.Instance)
		taken := slices.ContainsFunc(v.InFlight, func(n replacement.Node) bool { return n.Instance == launch.Instance }) ||
			slices.ContainsFunc(v.Skipped, func(s Skip) bool { return s.Instance == launch.Instance })
		if v.Undo == nil && launch.Failed && m != nil && m.State == fleet.InService && !taken {
			members = append(members, m)
		}
	}
	return members
}

func failWithoutBlame(d *draft, why reason.Reason) {
	why.Message += ". That says nothing about the image; try again later"
	d.giveUp(Failed, why)
}

func blameTarget(d *draft, why reason.Reason) {
	why.Message += fmt.Sprintf(". The group still uses %s, so any scale-out will get it too. %s", d.Target,
		howToRevert(&d.View))
	d.blame(why)
}

// howToRevert names what most of the working old nodes run.
func howToRevert(v *View) string {
	var has fleet.Source
	counts := map[fleet.Source]int{}
	for _, m := range v.Members.Outdated() {
		if m.Node != nil && m.Node.Ready && m.Node.BadImage() == nil && m.LaunchedAt.Before(v.StartedAt) {
			counts[m.Source]++
		}
		if counts[m.Source] > counts[has] {
			has = m.Source
		}
	}
	switch wanted := v.Target.Source; {
	case len(counts) == 0:
	case has.TemplateID != "" && has.TemplateID == wanted.TemplateID && has.Version != wanted.Version:
		return fmt.Sprintf("To revert, point the group at version %s of %s.", has.Version, wanted.TemplateName)
	case has.TemplateID != wanted.TemplateID || has.Configuration != wanted.Configuration:
		return fmt.Sprintf("To revert, point the group at %s.", has)
	case has.Image != "" && has.Image != wanted.Image:
		return fmt.Sprintf("To revert, set the parameter that the template's image names back to %s.", has.Image)
	}
	return "Point the group at a launch template that works."
}
