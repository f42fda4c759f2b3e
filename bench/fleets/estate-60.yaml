# Twelve small groups, each pool with apps of its own, and every default on.
automation: {}
groups:
  - {name: system, nodes: 3, labels: {pool: system}}
  - {name: ingress, nodes: 3, labels: {pool: ingress}}
  - {name: general-1, nodes: 8, labels: {pool: general}}
  - {name: general-2, nodes: 8, labels: {pool: general}}
  - {name: general-3, nodes: 8, labels: {pool: general}}
  - {name: data-1, nodes: 3, labels: {pool: data}}
  - {name: data-2, nodes: 3, labels: {pool: data}}
  - {name: data-3, nodes: 3, labels: {pool: data}}
  - {name: batch, nodes: 12, labels: {pool: batch}}
  - {name: monitoring, nodes: 3, labels: {pool: monitoring}}
  - {name: inference, nodes: 2, labels: {pool: inference}}
  - {name: tools, nodes: 4, labels: {pool: tools}}
apps:
  - {name: dns, kind: Deployment, count: 6, replicas: 2, cpu: 250m, startSeconds: 8, stopSeconds: 10, pdbMaxUnavailable: 1, nodeSelector: {pool: system}}
  - {name: gateway, kind: Deployment, count: 1, replicas: 6, cpu: 1, startSeconds: 15, stopSeconds: 120, pdbMaxUnavailable: 1, nodeSelector: {pool: ingress}}
  - {name: web, kind: Deployment, count: 20, replicas: 10, cpu: 500m, startSeconds: 15, stopSeconds: 20, pdbMaxUnavailable: 25%, nodeSelector: {pool: general}}
  - {name: stream, kind: Deployment, count: 2, replicas: 3, cpu: 500m, startSeconds: 10, stopSeconds: 180, nodeSelector: {pool: general}}
  - {name: db, kind: StatefulSet, count: 4, replicas: 3, cpu: 2, startSeconds: 90, stopSeconds: 20, pdbMaxUnavailable: 1, nodeSelector: {pool: data}}
  - {name: worker, kind: Deployment, count: 12, replicas: 10, cpu: 500m, startSeconds: 5, stopSeconds: 10, nodeSelector: {pool: batch}}
  - {name: metrics, kind: StatefulSet, count: 2, replicas: 2, cpu: 2, startSeconds: 60, stopSeconds: 30, pdbMaxUnavailable: 1, nodeSelector: {pool: monitoring}}
  - {name: model, kind: Deployment, count: 1, replicas: 2, cpu: 6, startSeconds: 120, stopSeconds: 20, pdbMaxUnavailable: 1, nodeSelector: {pool: inference}}
  - {name: tool, kind: Deployment, count: 12, replicas: 2, cpu: 500m, startSeconds: 20, stopSeconds: 10, nodeSelector: {pool: tools}}
  - {name: agent, kind: DaemonSet, count: 1, cpu: 100m, startSeconds: 5, stopSeconds: 5}
