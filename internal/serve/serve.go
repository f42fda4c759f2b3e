// Package serve runs a handler in the Lambda runtime.
package serve

import (
	"context"
	"log/slog"
	"os"
	"time"

	"github.com/aws/aws-lambda-go/lambda"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"

	"github.com/noderoll/noderoll/internal/parallel"
	"github.com/noderoll/noderoll/internal/wiring"
)

// callTimeout keeps one silent connection from taking all of a handler's time.
const callTimeout = 30 * time.Second

// Handler runs one handler as this Lambda function. Both arguments are methods, so that the linker drops the others.
func Handler[H, In, Out any](build func(*wiring.Parts) H, handle func(H, context.Context, In) (Out, error)) {
	log := slog.New(slog.NewJSONHandler(os.Stdout, nil))
	var parts *wiring.Parts
	settings, err := config.LoadDefaultConfig(context.Background(),
		config.WithHTTPClient(awshttp.NewBuildableClient().WithTimeout(callTimeout)))
	if err == nil {
		parts, err = wiring.ForStack(wiring.Host{
			Getenv: os.Getenv, AWS: settings, Now: time.Now, Each: parallel.Goroutines, Log: log,
			HookClient: awshttp.NewBuildableClient(),
		})
	}
	if err != nil {
		log.Error("cannot start", "error", err)
		os.Exit(1)
	}
	h := build(parts)
	lambda.Start(wiring.FunctionOf(parts, func(ctx context.Context, in In) (Out, error) { return handle(h, ctx, in) }))
}
