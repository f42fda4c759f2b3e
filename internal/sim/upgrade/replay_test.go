package upgrade

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/noderoll/noderoll/internal/sim"
	"github.com/noderoll/noderoll/internal/sim/scenario"
	"github.com/noderoll/noderoll/internal/wiring"
)

// replay is a world in which recorded writes are made again, each at its time and under its function's role.
type replay struct {
	*sim.World
	recorded map[string]string
	ids      *identifiers
	// upgraded is set once today's handlers may run. Until then, the stack's schedule and rules reach nothing.
	upgraded bool
}

func newReplay(from recording) (*replay, error) {
	s, err := scenario.Parse("recording", []byte(from.Scenario))
	if err != nil {
		return nil, err
	}
	r := &replay{recorded: from.Identifiers}
	r.World, err = sim.New(s, sim.Options{Seed: 1, Handler: func(name string, host wiring.Host) (wiring.Function, error) {
		handler, err := wiring.Handler(name, host)
		return gatedHandler{handler, &r.upgraded}, err
	}})
	if err != nil {
		return nil, err
	}
	r.ids = watchIdentifiers(r.World)
	return r, nil
}

type gatedHandler struct {
	wiring.Function
	open *bool
}

func (h gatedHandler) Invoke(ctx context.Context, payload []byte) ([]byte, error) {
	if !*h.open {
		return []byte("{}"), nil
	}
	return h.Function.Invoke(ctx, payload)
}

func (r *replay) write(ctx context.Context, w write) error {
	r.RunFor(ctx, sim.Epoch.Add(time.Duration(w.Milliseconds)*time.Millisecond).Sub(r.Now()))
	return r.As(ctx, w.Function, group, func(ctx context.Context, host wiring.Host) error {
		switch {
		case w.Put != nil:
			return r.put(ctx, host, *w.Put)
		case w.Patch != nil:
			return r.patch(ctx, host, *w.Patch)
		case w.Evict != nil:
			return r.evict(ctx, host, *w.Evict)
		default:
			return callAutoScaling(ctx, host, r.translate(w.AutoScaling))
		}
	})
}

// translate puts this world's names in place of the recording's.
func (r *replay) translate(text string) string {
	var pairs []string
	for key, name := range r.ids.byKey {
		if recorded, ok := r.recorded[key]; ok {
			pairs = append(pairs, recorded, name)
		}
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

func (r *replay) put(ctx context.Context, host wiring.Host, row item) error {
	unzipped, err := gzip.NewReader(bytes.NewReader(row.Body))
	if err != nil {
		return err
	}
	text, err := io.ReadAll(unzipped)
	if err != nil {
		return err
	}
	var body bytes.Buffer
	// Compressing would take most of the test's time.
	zipped, err := gzip.NewWriterLevel(&body, gzip.NoCompression)
	if err != nil {
		return err
	}
	_, err = io.WriteString(zipped, r.translate(string(text)))
	err = errors.Join(err, zipped.Close())
	if err != nil {
		return err
	}
	row.Sort, row.Body = r.translate(row.Sort), body.Bytes()
	attributes, err := attributevalue.MarshalMap(row)
	if err != nil {
		return err
	}
	input := &dynamodb.PutItemInput{TableName: new(sim.StackName + "-state"), Item: attributes}
	_, err = dynamodb.NewFromConfig(host.AWS).PutItem(ctx, input)
	return err
}

func callAutoScaling(ctx context.Context, host wiring.Host, form string) error {
	// The URL is never dialled: the host's client hands each request to the simulated account.
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "https://aws.invalid/", strings.NewReader(form))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	credentials, err := host.AWS.Credentials.Retrieve(ctx)
	if err != nil {
		return err
	}
	sum := sha256.Sum256([]byte(form))
	digest := hex.EncodeToString(sum[:])
	err = v4.NewSigner().SignHTTP(ctx, credentials, request, digest, "autoscaling", host.AWS.Region, host.Now())
	if err != nil {
		return err
	}
	response, err := host.AWS.HTTPClient.Do(request)
	if err != nil {
		return err
	}
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s was refused: %s", form, answer)
	}
	return errors.Join(err, response.Body.Close())
}

func connect(host wiring.Host) *kubernetes.Clientset {
	config := &rest.Config{Host: "https://cluster.invalid", BearerToken: "simulated"}
	host.TuneCluster(config)
	return kubernetes.NewForConfigOrDie(config)
}

func (r *replay) patch(ctx context.Context, host wiring.Host, p nodePatch) error {
	nodes := connect(host).CoreV1().Nodes()
	_, err := nodes.Patch(ctx, r.translate(p.Node), types.MergePatchType, p.Body, metav1.PatchOptions{})
	return err
}

func (r *replay) evict(ctx context.Context, host wiring.Host, e eviction) error {
	for _, pod := range r.Cluster.Pods(r.translate(e.Instance)) {
		if pod.Workload == e.Workload && !pod.Terminating {
			name := metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}
			return connect(host).CoreV1().Pods(pod.Namespace).EvictV1(ctx, &policyv1.Eviction{ObjectMeta: name})
		}
	}
	return fmt.Errorf("no pod of %s runs on %s", e.Workload, r.translate(e.Instance))
}
