package hook_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/noderoll/noderoll/internal/hook"
	"github.com/noderoll/noderoll/internal/policy"
)

func TestTheManualShowsTheJSONOfAHook(t *testing.T) {
	page, err := os.ReadFile("../../docs/policy.md")
	if err != nil {
		t.Fatal(err)
	}
	compact := strings.NewReplacer(`": "`, `":"`, `", "`, `","`).Replace(string(page))
	for _, value := range []any{
		hook.Event{
			Point: policy.BeforeDrain, Rotation: "20300107-090000-1a2b3c4d", Group: "workers",
			Instance: "i-0123456789abcdef0", Node: "ip-10-0-0-7.ec2.internal",
		},
		hook.Answer{Status: hook.NotYet, Message: "2 partitions are still led here"},
	} {
		if text, err := json.Marshal(value); err != nil || !strings.Contains(compact, string(text)) {
			t.Errorf("docs/policy.md lacks %s (%v)", text, err)
		}
	}
}
