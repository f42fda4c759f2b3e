# yaml-language-server: $schema=../../docs/policy.schema.json
# Ask a function before each drain, and keep the drained node for a minute while its logs are shipped.
# A stack may call the functions that its parameter HookFunctions covers: noderoll-hook-* by default.
postDrainDelay: 1m
hooks:
  beforeDrain:
    function: noderoll-hook-hand-over-leadership
    timeout: 30m
  afterTerminate:
    script: |
      echo "replaced $INSTANCE_NAME ($INSTANCE_ID) in $ASG_NAME"
