//go:build e2e

package harness

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	dynamotypes "github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/aws-sdk-go-v2/service/sfn"
	sfntypes "github.com/aws/aws-sdk-go-v2/service/sfn/types"

	"github.com/noderoll/noderoll/internal/sim/account"
	"github.com/noderoll/noderoll/internal/sim/stack"
)

// StackName is the name under which Deploy deploys.
const StackName = "noderoll"

// Stack is template.yaml at work: each built function under AWS's runtime interface emulator, with state machines and
// tables in moto. The pinned moto can run a state machine only once.
type Stack struct {
	*stack.Stack
	// Endpoints are the variables that send a process's calls to Lambda, Step Functions and DynamoDB here.
	Endpoints []string

	t      testing.TB
	lambda string
	moto   aws.Config
}

// Deploy starts the stack. It reaches the cluster by a kubeconfig in Secrets Manager, and the simulated account holds
// each function to its role.
func (w *World) Deploy() *Stack {
	w.t.Helper()
	s := &Stack{Stack: w.readTemplate(), t: w.t}
	router := http.NewServeMux()
	lambda := httptest.NewServer(router)
	w.t.Cleanup(lambda.Close)
	s.lambda = lambda.URL

	moto := FreeAddress(w.t)
	// moto's interpreter sends its own Lambda calls to MOTO_PORT.
	serve(w.t, []string{"MOTO_PORT=" + portOf(lambda.Listener.Addr().String()), "AWS_EC2_METADATA_DISABLED=true"},
		"moto_server", "--host", loopback, "--port", portOf(moto))
	s.moto = aws.Config{
		Region: w.account.Region(), BaseEndpoint: new("http://" + moto),
		Credentials: credentials.NewStaticCredentialsProvider("testing", "testing", ""),
	}
	s.Endpoints = []string{
		"AWS_ENDPOINT_URL_LAMBDA=" + lambda.URL, "AWS_ENDPOINT_URL_SFN=http://" + moto, "AWS_ENDPOINT_URL_DYNAMODB=http://" + moto,
	}
	for _, function := range s.Functions {
		emulator := w.emulate(function, s.Endpoints)
		router.Handle(invocations(function.Name), emulator)
		router.Handle(invocations(function.ARN), emulator)
	}
	awaitListener(w.t, moto)
	w.createInMoto(s)
	return s
}

func (w *World) readTemplate() *stack.Stack {
	var secret string
	w.WithAccount(func(a *account.Account) { secret = a.SecretsManager.PutSecret("kubeconfig", w.Kubeconfig(w.Address)) })
	deployed, err := stack.Read(read(w.t, inRepository("template.yaml")), stack.Options{
		Name: StackName, Region: w.account.Region(), AccountID: w.account.ID(),
		Parameters: map[string]string{"ClusterName": ClusterName, "KubeconfigSecretArn": secret},
	})
	must(w.t, err)

	roles := map[string]*stack.Role{}
	for _, function := range deployed.Functions {
		roles[function.LogicalID] = function.Role
	}
	enforce := func(call *account.Call) error {
		for _, needed := range call.Permissions {
			if role := roles[call.AccessKeyID]; role != nil && !role.Allows(needed.Action, needed.Resource, needed.Keys) {
				w.t.Errorf("the role of %s does not allow %+v", call.AccessKeyID, needed)
				return account.AccessDenied(needed)
			}
		}
		return nil
	}
	w.WithAccount(func(a *account.Account) { a.Before = enforce })
	return deployed
}

// emulate runs a function, whose access key is its logical ID, and returns what invokes it.
func (w *World) emulate(function stack.Function, endpoints []string) http.Handler {
	env := append(w.awsVariables(function.LogicalID), endpoints...)
	env = append(env, fmt.Sprint("AWS_LAMBDA_FUNCTION_TIMEOUT=", function.Timeout.Seconds()))
	for name, value := range function.Environment {
		env = append(env, name+"="+value)
	}
	address := FreeAddress(w.t)
	serve(w.t, env, "aws-lambda-rie", "--runtime-interface-emulator-address", address, "--runtime-api-address", FreeAddress(w.t),
		built(w.t, path.Join("functions", path.Base(function.CodeURI), "bootstrap")))
	awaitListener(w.t, address)
	return &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.Out.URL = &url.URL{Scheme: "http", Host: address, Path: invocations("function")}
	}}
}

func invocations(function string) string { return "/2015-03-31/functions/" + function + "/invocations" }

func (w *World) createInMoto(s *Stack) {
	ctx := w.t.Context()
	response, err := http.Post(*s.moto.BaseEndpoint+"/moto-api/config", "application/json",
		strings.NewReader(`{"stepfunctions": {"execute_state_machine": true}}`))
	must(w.t, err)
	must(w.t, response.Body.Close())

	for _, table := range s.Tables {
		_, err := dynamodb.NewFromConfig(s.moto).CreateTable(ctx, &dynamodb.CreateTableInput{
			TableName: &table.Name, BillingMode: dynamotypes.BillingModePayPerRequest,
			KeySchema: []dynamotypes.KeySchemaElement{
				{AttributeName: &table.PartitionKey, KeyType: dynamotypes.KeyTypeHash},
				{AttributeName: &table.SortKey, KeyType: dynamotypes.KeyTypeRange},
			},
			AttributeDefinitions: []dynamotypes.AttributeDefinition{
				{AttributeName: &table.PartitionKey, AttributeType: dynamotypes.ScalarAttributeTypeS},
				{AttributeName: &table.SortKey, AttributeType: dynamotypes.ScalarAttributeTypeS},
			},
		})
		must(w.t, err)
	}
	for _, machine := range s.StateMachines {
		definition := string(read(w.t, inRepository(machine.DefinitionURI)))
		for name, value := range machine.Substitutions {
			definition = strings.ReplaceAll(definition, "${"+name+"}", value)
		}
		_, err := sfn.NewFromConfig(s.moto).CreateStateMachine(ctx, &sfn.CreateStateMachineInput{
			Name: &machine.Name, Definition: &definition, RoleArn: &machine.Role.ARN,
		})
		must(w.t, err)
	}
}

// Deliver invokes each function that has a rule for the event, and returns how many there were.
func (s *Stack) Deliver(event account.Event) (delivered int) {
	s.t.Helper()
	payload, err := json.Marshal(event)
	must(s.t, err)
	for _, function := range s.Functions {
		if slices.ContainsFunc(function.Rules, func(r stack.Rule) bool { return r.Pattern != nil && r.Pattern.Matches(payload) }) {
			response, err := http.Post(s.lambda+invocations(function.Name), "application/json", bytes.NewReader(payload))
			must(s.t, err)
			must(s.t, response.Body.Close())
			delivered++
		}
	}
	return delivered
}

// AwaitSuccess waits until moto says that an execution has succeeded.
func (s *Stack) AwaitSuccess() {
	s.t.Helper()
	await(s.t, "an execution to succeed", func() error {
		var statuses []sfntypes.ExecutionStatus
		for _, machine := range s.StateMachines {
			list, err := sfn.NewFromConfig(s.moto).ListExecutions(s.t.Context(), &sfn.ListExecutionsInput{StateMachineArn: &machine.ARN})
			if err != nil {
				return err
			}
			for _, execution := range list.Executions {
				statuses = append(statuses, execution.Status)
			}
		}
		if !slices.Contains(statuses, sfntypes.ExecutionStatusSucceeded) {
			return fmt.Errorf("the executions are %v", statuses)
		}
		return nil
	})
}
