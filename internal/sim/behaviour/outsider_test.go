package behaviour

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"

	"github.com/noderoll/noderoll/internal/sim/apps"
	"github.com/noderoll/noderoll/internal/sim/scenario"
	"github.com/noderoll/noderoll/internal/strictyaml"
)

func scale(desired int) scenario.Action {
	return scenario.Action{Scale: &scenario.Scale{Desired: &desired}}
}

func addApp(t *testing.T, text string) scenario.Action {
	t.Helper()
	var app apps.App
	if err := strictyaml.Decode("app", []byte(text), &app); err != nil {
		t.Fatal(err)
	}
	return scenario.Action{AddApp: &app}
}

func (r *run) setAlarm(name string, firing bool) {
	state := types.StateValueOk
	if firing {
		state = types.StateValueAlarm
	}
	r.Account.CloudWatch.SetAlarm(name, state)
}

func (r *run) zoneOf(id string) string {
	instance, _ := r.Account.EC2.Instance(id)
	return instance.Zone
}
