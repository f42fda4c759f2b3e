package upgrade

import (
	"fmt"

	"github.com/noderoll/noderoll/internal/sim"
	"github.com/noderoll/noderoll/internal/sim/account"
)

// identifiers collects the names that a world has made up, under keys that are the same in every world.
type identifiers struct {
	byKey map[string]string
	// launched lists every instance that the group has had, in order.
	launched []string
}

func watchIdentifiers(w *sim.World) *identifiers {
	ids := &identifiers{byKey: map[string]string{}}
	for instance := range w.Account.AutoScaling.Instances(group) {
		ids.add(instance)
	}
	images, _ := w.Account.LaunchTemplates.Images(group)
	for i, image := range images {
		ids.byKey[fmt.Sprint("image ", i+1)] = image
	}
	settings, _ := w.Account.AutoScaling.Settings(group)
	ids.byKey["template"] = *settings.LaunchTemplate.LaunchTemplateId
	for i, arn := range settings.TargetGroupARNs {
		ids.byKey[fmt.Sprint("target group ", i+1)] = arn
	}
	boot := w.Account.On.Launched
	w.Account.On.Launched = func(instance account.Instance) {
		ids.add(instance)
		boot(instance)
	}
	return ids
}

func (ids *identifiers) add(instance account.Instance) {
	ids.byKey[fmt.Sprint("instance ", len(ids.launched))] = instance.ID
	ids.byKey[fmt.Sprint("node ", len(ids.launched))] = instance.PrivateDNSName
	ids.launched = append(ids.launched, instance.ID)
}
