version: "2"

run:
  build-tags: [e2e]

linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - exhaustive
    - forbidigo
    - gocritic
    - misspell
    - nilerr
    - revive
    - unconvert
    - unparam
  settings:
    errcheck:
      # Nothing can be done about a terminal that has gone, and there is nowhere left to say so.
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    exhaustive:
      default-signifies-exhaustive: true
    forbidigo:
      forbid:
        - pattern: \.(Set(Help|Usage|Version)Template|MethodByName)$
          msg: calling methods by name keeps the linker from pruning
    depguard:
      rules:
        size:
          list-mode: lax
          files: ["**/internal/**", "!$test", "!**/internal/policy/docgen/**"]
          deny:
            - pkg: text/template
              desc: calling methods by name keeps the linker from pruning
        product:
          list-mode: lax
          files:
            - $all
            - "!$test"
            - "!**/internal/sim/**"
            - "!**/internal/cli/simulate*.go"
            - "!**/e2e/**"
            - "!**/bench/**"
          deny:
            - pkg: github.com/noderoll/noderoll/internal/sim
              desc: no function may link the simulator, or know that it is simulated
        steps:
          list-mode: lax
          files: ["**/internal/handlers/steps/**", "**/internal/handlers/evacuation/**"]
          deny:
            - pkg: github.com/noderoll/noderoll/internal/handlers/inspect
              desc: a step works from the policy that is stored with its rotation
            - pkg: github.com/noderoll/noderoll/internal/handlers/executions
              desc: only the trigger gives a rotation to an execution
        read-only:
          list-mode: lax
          files:
            - "**/internal/handlers/query/**"
            - "**/internal/handlers/inspect/**"
            - "**/internal/handlers/reads/**"
          deny:
            - pkg: github.com/noderoll/noderoll/internal/handlers/alerts
              desc: a query sends nothing
            - pkg: github.com/noderoll/noderoll/internal/handlers/executions
              desc: a query starts nothing
            - pkg: github.com/noderoll/noderoll/internal/handlers/evacuation
              desc: a query starts nothing
            - pkg: github.com/noderoll/noderoll/internal/handlers/sweep
              desc: a query starts nothing
        pure:
          list-mode: lax
          files:
            - "**/internal/policy/**"
            - "**/internal/fleet/**"
            - "**/internal/cluster/**"
            - "**/internal/drift/**"
            - "**/internal/rotation/**"
            - "**/internal/rollout/**"
            - "**/internal/reason/**"
            - "**/internal/reading/**"
            - "**/internal/fit/**"
            - "**/internal/drain/**"
            - "**/internal/readiness/**"
            - "**/internal/trial/**"
            - "**/internal/capacity/**"
            - "**/internal/replacement/**"
            - "**/internal/headstart/**"
            - "**/internal/order/**"
            - "**/internal/forecast/**"
            - "**/internal/interruption/**"
            - "**/internal/inventory/**"
          deny:
            - pkg: github.com/aws
              desc: deciding is pure; AWS stops at the adapters
            - pkg: k8s.io/client-go
              desc: deciding is pure; the Kubernetes client stops at the adapters

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt]
