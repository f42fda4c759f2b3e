package chaos

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/report"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/sim"
	"github.com/noderoll/noderoll/internal/sim/scenario"
	"github.com/noderoll/noderoll/internal/wiring"
)

// secret stands wherever a kubeconfig can hold one. It is short, since parsers quote only the start of a value.
const secret = "s3cr3t"

func kubeconfig(cluster, user string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Config, current-context: it, contexts: [{name: it, context: {cluster: it, user: it}}],"+
		" clusters: [{name: it, cluster: {%s}}], users: [{name: it, user: {%s}}]}", cluster, user)
}

func TestNoCredentialIsEverShownOrStored(t *testing.T) {
	const server = `server: "https://cluster.invalid"`
	encoded := base64.StdEncoding.EncodeToString([]byte(secret))
	for name, test := range map[string]struct {
		// kubeconfig takes the place of the good one. Without it the cluster is EKS.
		kubeconfig string
		// echoes makes the cluster refuse every call, and quote its credential.
		echoes bool
	}{
		"EKS accepts":            {},
		"EKS quotes the token":   {echoes: true},
		"refused token":          {kubeconfig: kubeconfig(server, "token: "+secret)},
		"quoted token":           {kubeconfig: kubeconfig(server, "token: "+secret), echoes: true},
		"quoted password":        {kubeconfig: kubeconfig(server, "username: me, password: "+secret), echoes: true},
		"token with a line feed": {kubeconfig: kubeconfig(server, `token: "`+secret+`\n"`)},
		"bare token":             {kubeconfig: secret},
		"broken YAML":            {kubeconfig: "users: *" + secret},
		"wrong type":             {kubeconfig: kubeconfig(server, "token: {"+secret+": 1}")},
		"key that is no key":     {kubeconfig: kubeconfig(server, "client-certificate-data: "+encoded+", client-key-data: "+encoded)},
		"plugin":                 {kubeconfig: kubeconfig(server, "auth-provider: {name: none, config: {token: "+secret+"}}")},
		"password in the server": {kubeconfig: kubeconfig(`server: "https://me:`+secret+`@cluster.invalid"`, "")},
		"password in a bad URL":  {kubeconfig: kubeconfig(`server: "https://me:`+secret+`@cluster.invalid:port"`, "")},
		"password in the proxy":  {kubeconfig: kubeconfig(server+`, proxy-url: "ftp://me:`+secret+`@proxy.invalid"`, "")},
	} {
		t.Run(name, func(t *testing.T) {
			tap := &tap{secrets: map[string]bool{secret: true, encoded: true}}
			w := tap.world(t, test.kubeconfig != "")
			if _, err := w.Rotate(t.Context(), group); err != nil {
				t.Fatal(err)
			}
			if tap.echoes = test.echoes; test.kubeconfig != "" {
				w.Account.SecretsManager.PutSecret("kubeconfig", test.kubeconfig)
			}
			w.RunFor(t.Context(), 5*time.Minute)
			if stored := w.Rotation(group); stored.CallFailure.Exists() != (test.echoes || test.kubeconfig != "") {
				t.Fatalf("the trouble is %+v", stored.CallFailure)
			}
			if test.kubeconfig == "" && len(tap.secrets) == 2 {
				t.Fatal("no token was seen")
			}
			// By now the trigger has to connect again.
			w.RunFor(t.Context(), 5*time.Minute)
			for _, action := range []api.Action{api.Plan, api.Doctor} {
				// The tap has the answer, or the failure.
				_, _ = w.Send(t.Context(), api.Request{Action: action})
			}
			tap.finish(t, w)
			for line := range strings.Lines(tap.seen.String()) {
				for known := range tap.secrets {
					if before, _, found := strings.Cut(line, known); found {
						t.Fatalf("a secret follows %q", before[max(0, len(before)-200):])
					}
				}
			}
		})
	}
}

// tap collects everything that leaves the handlers, and every credential that they send to the cluster.
type tap struct {
	seen    bytes.Buffer
	secrets map[string]bool
	echoes  bool
}

func (p *tap) note(values ...any) {
	for _, value := range values {
		text, err := json.Marshal(value)
		fmt.Fprintf(&p.seen, "%s %v\n", text, err)
	}
}

func (p *tap) world(t *testing.T, byKubeconfig bool) *sim.World {
	t.Helper()
	s, err := scenario.Parse("scenario", []byte("nodes: 1"))
	if err != nil {
		t.Fatal(err)
	}
	if byKubeconfig {
		s.Access = scenario.Kubeconfig
	}
	w, err := sim.New(s, sim.Options{
		Seed: 1, Log: slog.New(slog.NewJSONHandler(&p.seen, &slog.HandlerOptions{Level: slog.LevelDebug})), Handler: p.handler,
		Observe: func(_ time.Time, stored rotation.Rotation) { p.note(stored) },
	})
	if err != nil {
		t.Fatal(err)
	}
	return w
}

func (p *tap) handler(name string, host wiring.Host) (wiring.Function, error) {
	tune := host.TuneCluster
	host.TuneCluster = func(config *rest.Config) {
		tune(config)
		config.Transport = tappedCluster{p, config.Transport}
	}
	handler, err := wiring.Handler(name, host)
	return tappedHandler{p, handler}, err
}

func (p *tap) finish(t *testing.T, w *sim.World) {
	t.Helper()
	result, err := w.Result(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	record := report.NewRecord(result.Groups[0].Rotation, result.Groups[0].Nodes)
	p.note(result, record, w.Executions(), w.Account.EventBridge.Events(), w.Account.SNS.Messages())
	if err := report.Write(&p.seen, report.Page{Records: []report.Record{record}}); err != nil {
		t.Fatal(err)
	}
}

type tappedHandler struct {
	*tap
	next wiring.Function
}

func (h tappedHandler) Invoke(ctx context.Context, payload []byte) ([]byte, error) {
	output, err := h.next.Invoke(ctx, payload)
	h.note(string(payload), string(output), fmt.Sprint(err))
	return output, err
}

type tappedCluster struct {
	*tap
	next http.RoundTripper
}

func (c tappedCluster) RoundTrip(request *http.Request) (*http.Response, error) {
	header := request.Header.Get("Authorization")
	// The good kubeconfig's token is an ordinary word.
	if _, credential, _ := strings.Cut(header, " "); c.echoes || strings.HasPrefix(credential, "k8s-aws") {
		c.secrets[strings.TrimSpace(credential)] = true
	}
	if !c.echoes {
		return c.next.RoundTrip(request)
	}
	return &http.Response{
		StatusCode: http.StatusForbidden, Header: http.Header{"Content-Type": {"text/plain"}}, Request: request,
		Body: io.NopCloser(strings.NewReader("no access with " + header)),
	}, nil
}
