export CGO_ENABLED := 0

FUNCTIONS := $(notdir $(patsubst %/,%,$(dir $(wildcard functions/*/main.go))))

# Whatever a test or the demo does, it holds no real credentials and asks no metadata service for any.
OFFLINE := env -u AWS_PROFILE -u AWS_DEFAULT_PROFILE -u AWS_SESSION_TOKEN \
	AWS_ACCESS_KEY_ID=testing AWS_SECRET_ACCESS_KEY=testing AWS_REGION=us-east-1 AWS_EC2_METADATA_DISABLED=true

# The pinned tools come first once .ci/tools has installed them.
TOOLS := PATH="$$(bash .ci/tools path):$$PATH"

TERRAFORM := $(OFFLINE) $(TOOLS) CHECKPOINT_DISABLE=1 terraform

# Extra arguments for sam deploy.
SAM_FLAGS ?= --guided

# What make dist builds the CLI for. The functions are for arm64, as template.yaml says; dist also takes amd64.
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
LAMBDA_ARCH ?= arm64
# -trimpath keeps the builder's paths out of the binaries, but compiles everything anew.
RELEASE_FLAGS ?= -trimpath -ldflags '-s -w'
STACK_DIR := build/dist/noderoll-stack
ARCHIVE := tar --owner=0 --group=0 --numeric-owner -czf

.PHONY: build functions lambda dist dist-template acceptance deploy demo test soak e2e bench microbench realtime lint lint-terraform tools clean

build:
	go build -o build/noderoll ./cmd/noderoll

# The handlers for this machine, to run under the runtime interface emulator.
functions:
	for name in $(FUNCTIONS); do \
		go build -tags lambda.norpc -o build/functions/$$name/bootstrap ./functions/$$name || exit; \
	done

# The handlers for Lambda, where template.yaml looks for them.
lambda:
	for name in $(FUNCTIONS); do \
		GOOS=linux GOARCH=$(LAMBDA_ARCH) go build -tags lambda.norpc $(RELEASE_FLAGS) \
			-o build/lambda/$$name/bootstrap ./functions/$$name || exit; \
	done

# Go stamps the binaries with the git tag or commit, so tag first and build from a clean checkout.
dist: lambda dist-template
	rm -rf dist && mkdir dist $(STACK_DIR)/functions
	for name in $(FUNCTIONS); do zip -qjX $(STACK_DIR)/functions/$$name.zip build/lambda/$$name/bootstrap || exit; done
	cp LICENSE CHANGELOG.md $(STACK_DIR)
	$(ARCHIVE) dist/noderoll-stack.tar.gz -C $(dir $(STACK_DIR)) $(notdir $(STACK_DIR))
	for platform in $(PLATFORMS); do \
		os=$${platform%/*} arch=$${platform#*/}; name=noderoll-$$os-$$arch; \
		GOOS=$$os GOARCH=$$arch go build -buildvcs=true $(RELEASE_FLAGS) -o build/dist/$$name/noderoll ./cmd/noderoll && \
		cp LICENSE build/dist/$$name && $(ARCHIVE) dist/$$name.tar.gz -C build/dist $$name || exit; \
	done
	cd dist && shasum -a 256 *.tar.gz > SHA256SUMS

# template.yaml, pointing at the archives beside it, and the Terraform module that deploys them.
dist-template:
	rm -rf $(STACK_DIR) && mkdir -p $(STACK_DIR)/statemachine $(STACK_DIR)/terraform
	cp deploy/terraform/*.tf $(STACK_DIR)/terraform
	cp statemachine/*.asl.json $(STACK_DIR)/statemachine
	sed -e 's|CodeUri: build/lambda/\(.*\)/$$|CodeUri: functions/\1.zip|' \
		-e 's|Architectures: .*|Architectures: [$(LAMBDA_ARCH:amd64=x86_64)]|' template.yaml > $(STACK_DIR)/template.yaml

# Launches real instances, in a disposable account: see docs/deploying.md. No other target runs it.
acceptance:
	@go build -o build/acceptance ./cmd/acceptance
	@exec build/acceptance -account "$$ACCOUNT" -region "$$REGION" -subnet "$$SUBNET" $(ACCEPTANCE_FLAGS)

deploy: override LAMBDA_ARCH := arm64
deploy: lambda
	sam deploy --template-file template.yaml --capabilities CAPABILITY_IAM $(SAM_FLAGS)

demo: build
	@$(OFFLINE) build/noderoll simulate

# These run the whole simulated stack for minutes, so make e2e has them, and the tests named AtEveryStep too.
STACK_SUITES := ./internal/acceptance $(addprefix ./internal/sim/,automation chaos execution rehearsal upgrade)

# The linker and the tests both make short-lived garbage, and by default spend much of their time collecting it.
test:
	$(OFFLINE) GOGC=400 go test -skip AtEveryStep $$(go list ./... | grep -vxF "$$(go list $(STACK_SUITES))")

# Every fault of the crash sweep, and 10,000 random histories. For others: make soak SOAK_FLAGS=-first-history=10001.
soak:
	$(OFFLINE) go test ./internal/sim/chaos -v -count=1 -timeout 2h -run 'Crash|Random|Busy|Retries' \
		-every-call -histories 10000 -busy-seeds 20 -retry-hours 168 $(SOAK_FLAGS)

e2e: build functions
	$(OFFLINE) go test $(STACK_SUITES)
	$(OFFLINE) go test ./internal/sim/behaviour -run AtEveryStep
	$(OFFLINE) $(TOOLS) go test -tags e2e -count=1 -timeout 20m -p 1 ./e2e/...

# For example: make bench BENCH_FLAGS='--max-nodes 100 --seeds 1,2'. See --help.
bench:
	@$(OFFLINE) go run ./bench $(BENCH_FLAGS)

# For example: make microbench MICROBENCH=Handlers/1000.
microbench:
	$(OFFLINE) go test ./bench -run '^$$' -bench '$(or $(MICROBENCH),.)' -benchtime 1x -timeout 2h

# mixed-30 and estate-60 in real time on a real control plane, which takes about 12 minutes each.
realtime: build
	$(OFFLINE) $(TOOLS) go test -tags e2e ./e2e -run '^$$' -bench 'RealTime/$(FLEET)' -benchtime 1x -timeout 45m

lint: dist-template lint-terraform
	@unformatted=$$(gofmt -l .) || exit; test -z "$$unformatted" || { echo "run gofmt -w on:" $$unformatted; exit 1; }
	go vet -tags e2e ./...
	# These packages make a binary much larger, whoever imports them: see docs/performance.md.
	! go list -deps ./cmd/noderoll | grep -Ex 'net/rpc|html/template|k8s.io/client-go/kubernetes'
	! go list -deps -tags lambda.norpc ./functions/... | grep -Ex 'text/template|k8s.io/client-go/kubernetes/scheme'
	$(TOOLS) golangci-lint run ./...
	$(TOOLS) cfn-lint template.yaml $(STACK_DIR)/template.yaml
	for definition in statemachine/*.asl.json; do $(TOOLS) asl-validator --json-path $$definition || exit; done

# No registry is asked, so the example that uses a registry's module is only formatted here, and read by make test.
lint-terraform: dist-template
	$(TERRAFORM) fmt -check -diff -recursive deploy/terraform examples
	rm -rf build/terraform && mkdir -p build/terraform && cp -R $(STACK_DIR) examples/terraform build/terraform
	cd build/terraform/noderoll-stack && mkdir functions && for name in $(FUNCTIONS); do touch functions/$$name.zip; done
	cp deploy/terraform/*.tftest.hcl build/terraform/noderoll-stack/terraform
	for module in terraform noderoll-stack/terraform; do \
		$(TERRAFORM) -chdir=build/terraform/$$module init -plugin-dir="$$(bash .ci/tools providers)" >/dev/null || exit; \
	done
	$(TERRAFORM) -chdir=build/terraform/terraform validate
	$(TERRAFORM) -chdir=build/terraform/noderoll-stack/terraform test

tools:
	bash .ci/tools install

clean:
	rm -rf build dist
