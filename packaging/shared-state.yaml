# The records that podmend's nodes share, for ClusterDeleteLimit=, OwnerDeleteLimit=, RestartGroup and DeleteGroup.
#
#   kubectl apply -f /usr/share/podmend/shared-state.yaml
#
# Every node can then read and write every ConfigMap in this namespace, so keep nothing else here. It can also list
# the ResourceQuotas of any namespace, so that it deletes no pod whose replacement they would refuse.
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
    # 2,000 records: one for each owner that has lost a pod lately, and for each group. The rest is for 5,000 nodes that
    # make the same record at once, since a create that loses the race counts until the quota is next recounted.
    configmaps: "7000"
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
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podmend-quotas
rules:
  - apiGroups: [""]
    resources: [resourcequotas]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: podmend-quotas
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: podmend-quotas
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: system:nodes
---
# With the quota, this keeps what a node's credentials can store here below 1 GiB.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: podmend-records
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: podmend}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE, UPDATE]}
  matchConditions:
    - name: nodes
      expression: "'system:nodes' in request.userInfo.groups"
  variables:
    - name: metadata
      expression: dyn(object.metadata)
    - name: large
      expression: >-
        object.metadata.name == 'cluster' || has(namespaceObject.metadata.annotations)
        && 'podmend.io/large-records' in namespaceObject.metadata.annotations
        && object.metadata.name in namespaceObject.metadata.annotations['podmend.io/large-records'].split(' ')
  validations:
    # podmend doctor makes its record as a dry run.
    - message: a node may write only podmend's records, and this is not the name of one
      expression: >-
        object.metadata.name.matches('^(cluster|doctor|(owner|turn|group)[.][a-z0-9-]{1,63}[.][0-9a-f]{1,16})$')
    - message: a record holds data.record and nothing else
      expression: >-
        has(object.data) && object.data.all(key, key == 'record') && !has(object.binaryData) && !has(object.immutable)
    - message: >-
        a record holds at most 128 KiB, or 384 KiB if the annotation podmend.io/large-records of the namespace names it
      expression: >-
        !has(object.data) || object.data.all(key, size(bytes(object.data[key])) <= (variables.large ? 384 : 128) * 1024)
    - message: a record has podmend's labels, and no annotations, finalizers or owners
      expression: >-
        !has(variables.metadata.annotations) && !has(variables.metadata.finalizers)
        && !has(variables.metadata.ownerReferences) && (!has(variables.metadata.labels)
        || variables.metadata.labels.all(key, key in ['podmend.io/record', 'podmend.io/expires']))
    # A client may send these too, and they are stored.
    - message: a record's managedFields name only its own fields
      expression: >-
        !has(variables.metadata.managedFields) || size(variables.metadata.managedFields) <= 8
        && variables.metadata.managedFields.all(entry, entry.apiVersion == 'v1' && (!has(entry.fieldsV1)
        || entry.fieldsV1.all(a, a in ['f:data', 'f:metadata']
        && entry.fieldsV1[a].all(b, b in ['.', 'f:record', 'f:labels']
        && entry.fieldsV1[a][b].all(c, c in ['.', 'f:podmend.io/record', 'f:podmend.io/expires']
        && size(entry.fieldsV1[a][b][c]) == 0)))))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: podmend-records
spec:
  policyName: podmend-records
  validationActions: [Deny]
