package saved_test

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/saved"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func fixture(t *testing.T) string {
	text, err := os.ReadFile("testdata/format-1.json")
	must(t, err)
	return string(text)
}

func read(file string) (*saved.Snapshot, error) {
	text, err := saved.ReadText(strings.NewReader(file))
	if err != nil {
		return nil, err
	}
	return saved.Parse(text)
}

func TestAFileAsWindowsSavesItReadsLikeACleanOne(t *testing.T) {
	clean, err := read(fixture(t))
	must(t, err)
	windows := strings.ReplaceAll(fixture(t), "\n", "\r\n")
	powerShell, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	must(t, err)
	for _, file := range []string{windows, "\ufeff" + windows, powerShell} {
		got, err := read(file)
		must(t, err)
		if diff := cmp.Diff(clean, got); diff != "" {
			t.Errorf("(-clean +got):\n%s", diff)
		}
	}
}

func TestADamagedOrNewerSnapshotGetsOneError(t *testing.T) {
	text := fixture(t)
	with := func(old, replacement string) string { return strings.Replace(text, old, replacement, 1) }
	for want, file := range map[string]string{
		"of format 2, and this noderoll reads up to format 1; upgrade": `{"groups": 7, "noderollSnapshot": 2}`,

		"there is no format 0":             with(`"noderollSnapshot": 1`, `"noderollSnapshot": 0`),
		"it ends too soon; correct it, or": text[:len(text)/2],
		"line 3: invalid character":        with(`"takenAt":`, `"takenAt"`),
		"line 1: invalid character '}'":    `{"noderollSnapshot": 1,}`,
		"has a control character":          with(`"name": "managed"`, `"name": "\u001b[31mmanaged"`),
		"a snapshot cannot be this array":  "[" + text + "]",
		"after top-level value":            text + text,
		"it has no group":                  `{"noderollSnapshot": 1, "takenAt": "2030-01-01T00:00:00Z"}`,
		"groups.min cannot be this string": with(`"min": 0`, `"min": "0"`),
		"maxSurge":                         with(`"maxSurge": 1`, `"maxSurge": "many"`),
		`there is no node "gone`:           with(`"node": "`, `"node": "gone`),
		"template is 4":                    with(`"node": "`, `"template": 4, "node": "`),
		`group "workers" is there twice`:   with(`"name": "managed"`, `"name": "workers"`),
		"cpu is out of range":              with(`"cpu": "8"`, `"cpu": "-8"`),

		"it ends too soon":                            text[:strings.Index(text, "true")+2],
		"min is 99, which is not from 0":              with(`"min": 0`, `"min": 99`),
		`"terminate" must be written Terminate`:       with(`"min": 0`, `"suspended": ["terminate"], "min": 0`),
		`"deployment" must be written Deployment`:     with(`"kind": "Deployment"`, `"kind": "deployment"`),
		`unknown field "groups[0].zonez"`:             with(`"zones"`, `"zonez"`),
		`duplicate field "budgets[0].maxUnavailable"`: with(`"selector":`, `"maxUnavailable": 0, "selector":`),

		`resource "cpu": "1e-999999999" is not a usable quantity`: with(`"cpu": "8"`, `"cpu": "1e-999999999"`),
		`resource "cpu": "1E999999999" is not a usable quantity`:  with(`"cpu": "8"`, `"cpu": 1E999999999`),
		`resource "cpu": "999999999`:                              with(`"cpu": "8"`, `"cpu": `+strings.Repeat("9", 1000)),
		`resource "x": "null" is not a usable quantity`:           with(`"requests": {`, `"requests": {"x": null,`),
		`duplicate field "cpu"`:                                   with(`"cpu": "8"`, `"cpu": "8", "cpu": "4"`),
		"allocatable cannot be this array":                        with(`"allocatable": {`, `"allocatable": [], "labels": {`),

		`"a/b" is not a name`:     with(`"namespace": "default"`, `"namespace": "a/b"`),
		`"" is not a name`:        with(`"namespace": "default"`, `"namespace": ""`),
		`"db/0" is not a name`:    with(`"db-0"`, `"db/0"`),
		`has the effect "Nope"`:   with(`"allocatable":`, `"taints": [{"key": "a", "effect": "Nope"}], "allocatable":`),
		"is not from 0 to 3600; ": with(`"deregistrationSeconds": 30`, `"deregistrationSeconds": 30000`),
	} {
		_, err := read(file)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("got %v, want one line with %q", err, want)
		}
	}
	if _, err := read("\x1f\x8b\x08\x00"); err == nil || !strings.Contains(err.Error(), "gunzip") {
		t.Errorf("a compressed file gave %v", err)
	}
	if _, err := read("nodes: 3"); !errors.Is(err, saved.ErrNotSnapshot) {
		t.Errorf("a scenario gave %v", err)
	}
}

func TestAnonymizedSelectorsStillMatch(t *testing.T) {
	s, err := read(fixture(t))
	must(t, err)
	matches := func() (found []bool) {
		for _, w := range s.Workloads {
			covers, err := metav1.LabelSelectorAsSelector(s.Budgets[0].Selector)
			must(t, err)
			template := w.Templates[0]
			found = append(found, w.Namespace == s.Budgets[0].Namespace && covers.Matches(labels.Set(template.Labels)))
			for _, node := range s.Nodes {
				found = append(found, labels.SelectorFromSet(template.NodeSelector).Matches(labels.Set(node.Labels)),
					w.Pods[0].Node == node.Name, node.Instance == s.Groups[0].Instances[0].ID,
					node.Labels["topology.kubernetes.io/zone"] == s.Groups[0].Zones[0])
			}
		}
		return found
	}
	before := matches()
	s.Anonymize()
	if diff := cmp.Diff(before, matches()); diff != "" {
		t.Errorf("(-before +after):\n%s", diff)
	}
	var file bytes.Buffer
	must(t, s.Write(&file))
	for _, name := range []string{"workers", "general", "default", "web", "us-east", "ip-10", "pool", "m6i"} {
		if strings.Contains(file.String(), name) {
			t.Errorf("%s is still there", name)
		}
	}
}

func TestNoAnswerOfTheStackPassesLambdasLimit(t *testing.T) {
	// Each page has a megabyte of names that cannot be compressed, far more than real nodes have.
	const pages, lambdaLimit = 6, 6_000_000
	served, answers := 0, 0
	s, err := saved.Collect(func(string) ([]byte, string, error) {
		parcel, err := saved.Pack(func() (part saved.Part, more bool, err error) {
			for range 1000 {
				node := saved.Node{}
				for range 40 {
					node.Name += rand.Text()
				}
				part.Nodes = append(part.Nodes, node)
			}
			served++
			return part, served < pages, nil
		})
		answer, _ := json.Marshal(api.Response{Parcel: parcel})
		if answers++; len(answer) > lambdaLimit/2 {
			t.Errorf("an answer has %d bytes", len(answer))
		}
		return parcel, strings.Repeat("more", pages-served), err
	})
	must(t, err)
	if len(s.Nodes) != pages*1000 || answers < 3 {
		t.Errorf("%d nodes came in %d answers", len(s.Nodes), answers)
	}
}
