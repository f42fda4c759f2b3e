// Package sim runs noderoll's own state machine and handlers against a simulated account and cluster, on a
// virtual clock. One scenario and one seed give one result.
//
// World is what a caller holds, and New joins its parts. Each part is a type in a file of the same name:
//
//   - The scene: groupBuilder, imageCatalog and deployment make what the scenario describes. machines turns instances
//     into nodes, and targets keeps load balancers in step with nodes.
//   - AWS around the handlers: lambda, stepFunctions and bus run them. Their calls cross the network, which records
//     calls and injects faults, and then the gateway, which applies quotas and iam.
//   - Everybody else: eventPlayer plays the scenario's events through the operator, who sends requests, and the
//     outsider, who changes groups and nodes. autoscaler is cluster-autoscaler.
//   - The judges: observer tells the promise checks and the measures what happens, and truth answers the checks'
//     questions. outcomes says how each group has ended.
package sim
