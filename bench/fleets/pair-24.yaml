# Two groups of unequal size that share their workloads, with every default on.
automation: {}
groups:
  - {name: on-demand, nodes: 6}
  - {name: spot, nodes: 18}
apps:
  - {name: web, kind: Deployment, count: 16, replicas: 8, cpu: 500m, startSeconds: 15, stopSeconds: 20, pdbMaxUnavailable: 25%}
  - {name: worker, kind: Deployment, count: 8, replicas: 6, cpu: 500m, startSeconds: 5, stopSeconds: 10}
  - {name: cache, kind: StatefulSet, count: 2, replicas: 3, cpu: 1, startSeconds: 40, stopSeconds: 10, pdbMaxUnavailable: 1}
  - {name: agent, kind: DaemonSet, cpu: 100m, startSeconds: 5, stopSeconds: 5}
