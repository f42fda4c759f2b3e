package account_test

import (
	"encoding/base64"
	"errors"
	"net/http"
	"testing"

	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	ebtypes "github.com/aws/aws-sdk-go-v2/service/eventbridge/types"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	lambdatypes "github.com/aws/aws-sdk-go-v2/service/lambda/types"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	"github.com/aws/aws-sdk-go-v2/service/sfn"
	sfntypes "github.com/aws/aws-sdk-go-v2/service/sfn/types"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	snstypes "github.com/aws/aws-sdk-go-v2/service/sns/types"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/noderoll/noderoll/internal/sim/account"
)

func TestParametersHaveVersionsAndPublicOnesRaiseNoEvent(t *testing.T) {
	w := newWorld(t)
	w.SSM.PutParameter("/aws/service/eks/image", "ami-new")
	w.SSM.PutParameter("/policy", "one")
	w.SSM.PutParameter("/policy", "two")
	equal(t, len(w.events), 2)
	equal(t, string(w.events[1].Detail), `{"name":"/policy","operation":"Update","type":"String"}`)
	client := ssm.NewFromConfig(w.config)
	for name, want := range map[string]string{"/policy": "two", "/policy:1": "one", w.ARN("ssm", "parameter/policy"): "two"} {
		equal(t, *must(client.GetParameter(w.ctx, &ssm.GetParameterInput{Name: &name})).Parameter.Value, want)
	}
	w.refused(errorOf(client.GetParameter(w.ctx, &ssm.GetParameterInput{Name: new("/none")})), "ParameterNotFound", "")
}

func TestReadsSecretsClustersAlarmsAndIdentity(t *testing.T) {
	w := newWorld(t)
	arn := w.SecretsManager.PutSecret("kubeconfig", "apiVersion: v1")
	equal(t, *must(secretsmanager.NewFromConfig(w.config).GetSecretValue(w.ctx, &secretsmanager.GetSecretValueInput{SecretId: &arn})).SecretString, "apiVersion: v1")

	w.EKS.PutCluster(account.Cluster{Name: "prod", Endpoint: "https://prod.test", CertificateAuthority: []byte("PEM")})
	cluster := must(eks.NewFromConfig(w.config).DescribeCluster(w.ctx, &eks.DescribeClusterInput{Name: new("prod")})).Cluster
	equal(t, []string{*cluster.Endpoint, *cluster.CertificateAuthority.Data}, []string{"https://prod.test", "UEVN"})

	w.CloudWatch.SetAlarm("latency", "OK")
	w.CloudWatch.SetAlarm("errors", "OK")
	w.CloudWatch.SetAlarm("errors", "ALARM")
	alarms := must(cloudwatch.NewFromConfig(w.config).DescribeAlarms(w.ctx, &cloudwatch.DescribeAlarmsInput{AlarmNames: []string{"errors", "none"}})).MetricAlarms
	equal(t, len(alarms), 1)
	equal(t, alarms[0].StateValue, "ALARM")

	equal(t, *must(sts.NewFromConfig(w.config).GetCallerIdentity(w.ctx, nil)).Account, "123456789012")
}

func TestATokenMustSignTheClusterAndLastsFifteenMinutes(t *testing.T) {
	w := newWorld(t)
	token := func(header string) string {
		request := must(http.NewRequestWithContext(w.ctx, http.MethodGet, "https://sts.test/?Action=GetCallerIdentity&X-Amz-Expires=60", nil))
		request.Header.Set(header, "prod")
		url, _, err := v4.NewSigner().PresignHTTP(w.ctx, must(w.config.Credentials.Retrieve(w.ctx)), request, "UNSIGNED-PAYLOAD", "sts", w.Region(), w.clock.Now())
		w.ok(err)
		return "k8s-aws-v1." + base64.RawURLEncoding.EncodeToString([]byte(url))
	}
	good := token("x-k8s-aws-id")
	w.wait(900)
	equal(t, must(w.EKS.CheckToken(good)), caller)
	w.wait(1)
	for name, bad := range map[string]string{"expired": good, "no cluster": token("x-other"), "no prefix": token("x-k8s-aws-id")[1:]} {
		if _, err := w.EKS.CheckToken(bad); err == nil {
			t.Errorf("accepted a token: %s", name)
		}
	}
}

func TestRecordsEventsAndMessages(t *testing.T) {
	w := newWorld(t)
	out := must(eventbridge.NewFromConfig(w.config).PutEvents(w.ctx, &eventbridge.PutEventsInput{Entries: []ebtypes.PutEventsRequestEntry{
		{Source: new("noderoll"), DetailType: new("Done"), Detail: new(`{"a":1}`), Time: &epoch},
		{Source: new("noderoll"), DetailType: new("Done"), Detail: new(`not JSON`)},
	}}))
	equal(t, out.FailedEntryCount, 1)
	equal(t, string(w.EventBridge.Events()[0].Detail), `{"a":1}`)
	equal(t, w.events, w.EventBridge.Events())

	topic := w.ARN("sns", "news")
	publish := &sns.PublishInput{TopicArn: &topic, Subject: new("Done"), Message: new("a & b"), MessageAttributes: map[string]snstypes.MessageAttributeValue{
		"outcome": {DataType: new("String"), StringValue: new("Succeeded")},
	}}
	must(sns.NewFromConfig(w.config).Publish(w.ctx, publish))
	publish.Subject = new("two\nlines")
	w.refused(errorOf(sns.NewFromConfig(w.config).Publish(w.ctx, publish)), "InvalidParameter", "Subject")
	equal(t, w.SNS.Messages(), []account.Message{{TopicARN: topic, Subject: "Done", Body: "a & b"}})
}

type function func(arn string, payload []byte, kind lambdatypes.InvocationType) ([]byte, error)

func (f function) Invoke(arn string, payload []byte, kind lambdatypes.InvocationType) ([]byte, error) {
	return f(arn, payload, kind)
}

func TestInvokeTellsAFailedFunctionFromARefusal(t *testing.T) {
	w := newWorld(t)
	w.Lambda.Functions = function(func(arn string, payload []byte, _ lambdatypes.InvocationType) ([]byte, error) {
		switch arn {
		case w.ARN("lambda", "function:echo"):
			return payload, nil
		case w.ARN("lambda", "function:broken"):
			return nil, errors.New("boom")
		}
		return nil, account.ErrNoFunction
	})
	invoke := func(name string) (*lambda.InvokeOutput, error) {
		return lambda.NewFromConfig(w.config).Invoke(w.ctx, &lambda.InvokeInput{FunctionName: &name, Payload: []byte(`{"a":1}`)})
	}
	equal(t, string(must(invoke(w.ARN("lambda", "function:echo"))).Payload), `{"a":1}`)
	broken := must(invoke("broken"))
	equal(t, []string{*broken.FunctionError, string(broken.Payload)}, []string{"Unhandled", `{"errorMessage":"boom"}`})
	w.refused(errorOf(invoke("none")), "ResourceNotFoundException", "")
}

// oneExecution holds at most one execution.
type oneExecution struct{ account.Execution }

func (o *oneExecution) Start(machine, name, input string) (account.Execution, error) {
	if o.Name != "" {
		return account.Execution{}, account.ErrExecutionExists
	}
	o.Execution = account.Execution{ARN: machine + ":" + name, Name: name, Input: input, Status: "RUNNING", Started: epoch}
	return o.Execution, nil
}

func (o *oneExecution) Describe(string) (account.Execution, error) { return o.Execution, nil }

func (o *oneExecution) Stop(_, _, cause string) error {
	o.Status, o.Cause = "ABORTED", cause
	return nil
}

func TestStepFunctionsCallsReachTheirRunner(t *testing.T) {
	w := newWorld(t)
	w.StepFunctions.Executions = &oneExecution{}
	client := sfn.NewFromConfig(w.config)
	start := func(name string) (*sfn.StartExecutionOutput, error) {
		return client.StartExecution(w.ctx, &sfn.StartExecutionInput{StateMachineArn: new("machine"), Name: &name, Input: new(`{"a":1}`)})
	}
	w.refused(errorOf(start("has/slash")), "InvalidName", "")
	arn := must(start("first")).ExecutionArn
	_, exists := errors.AsType[*sfntypes.ExecutionAlreadyExists](errorOf(start("first")))
	equal(t, exists, true)
	must(client.StopExecution(w.ctx, &sfn.StopExecutionInput{ExecutionArn: arn, Cause: new("by hand")}))
	e := must(client.DescribeExecution(w.ctx, &sfn.DescribeExecutionInput{ExecutionArn: arn}))
	equal(t, []string{*e.ExecutionArn, string(e.Status), *e.Input, *e.Cause}, []string{"machine:first", "ABORTED", `{"a":1}`, "by hand"})
}
