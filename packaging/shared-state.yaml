# The records that podmend's nodes share, for ClusterDeleteLimit=, OwnerDeleteLimit=, RestartGroup and DeleteGroup.
#
#   kubectl apply -f /usr/share/podmend/shared-state.yaml
#
# Every node can then read and write every ConfigMap in this namespace, so keep nothing else here.
apiVersion: v1
kind: Namespace
metadata:
  name: podmend
---
apiVersion: v1
kind: ResourceQuota
metadata:
  name: podmend
  namespace: podmend
spec:
  hard:
    # One for each owner that has lost a pod lately, and for each group.
    configmaps: "2000"
    # No pod can mount what a node has written.
    pods: "0"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: podmend
  namespace: podmend
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, create, update, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: podmend
  namespace: podmend
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: podmend
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: system:nodes
