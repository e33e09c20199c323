# A policy cannot select by user agent, and podmend shares the kubelet's identity: readers of the log tell them apart.
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
- level: None
  userGroups: ["system:masters"]
- level: None
  resources: [{group: coordination.k8s.io}]
- level: Request
  verbs: [create, update, patch, delete]
- level: Metadata
