{{- /* Hooks, so that the right to change a privileged DaemonSet exists only while helm uninstall runs. */}}
{{- define "podmend.removal" -}}
name: podmend-removal
namespace: {{ .Release.Namespace }}
labels: {{- include "podmend.labels" "removal" | nindent 2 }}
annotations:
  helm.sh/hook: pre-delete
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}

{{- /* Every node, since one that an earlier revision selected still has podmend. */}}
{{- define "podmend.removalPatch" -}}
- op: add
  path: /spec/updateStrategy
  value: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 100%, maxSurge: 0}}
- {op: add, path: /spec/template/metadata/annotations/chart.podmend.io~1mode, value: remove}
- {op: add, path: /spec/template/spec/nodeSelector, value: {}}
- {op: add, path: /spec/template/spec/tolerations, value: [{operator: Exists}]}
- {op: add, path: /spec/template/spec/affinity, value: {{ include "podmend.affinity" dict | fromYaml | toJson }}}
{{- end }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "podmend.removal" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "podmend.removal" . | nindent 2 }}
rules:
  - {apiGroups: [apps], resources: [daemonsets], resourceNames: [podmend], verbs: [get, patch]}
  - {apiGroups: [""], resources: [pods], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "podmend.removal" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: podmend-removal}
subjects:
  - {kind: ServiceAccount, name: podmend-removal, namespace: {{ .Release.Namespace }}}
---
apiVersion: batch/v1
kind: Job
metadata: {{- include "podmend.removal" . | nindent 2 }}
    helm.sh/hook-weight: "1"
    helm.sh/hook-output-log-policy: hook-succeeded,hook-failed
spec:
  backoffLimit: 0
  ttlSecondsAfterFinished: 3600
  template:
    metadata:
      labels: {{- include "podmend.labels" "removal" | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      restartPolicy: Never
      serviceAccountName: podmend-removal
      automountServiceAccountToken: false
      affinity: {{- include "podmend.affinity" dict | nindent 8 }}
      nodeSelector: {{- toYaml .Values.nodeSelector | nindent 8 }}
      tolerations: {{- toYaml .Values.removal.tolerations | nindent 8 }}
      imagePullSecrets: {{- toYaml .Values.imagePullSecrets | nindent 8 }}
      containers:
        - name: removal
          {{- include "podmend.image" . | nindent 10 }}
          command: [/usr/libexec/podmend/remove-everywhere]
          env:
            - {name: NAMESPACE, value: {{ .Release.Namespace | quote }}}
            - {name: TIMEOUT, value: {{ .Values.removal.timeoutSeconds | quote }}}
            - {name: PATCH, value: {{ include "podmend.removalPatch" . | fromYamlArray | toJson | quote }}}
          securityContext: {{- include "podmend.unprivileged" . | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          resources: {{- toYaml .Values.resources | nindent 12 }}
          volumeMounts:
            - {name: account, mountPath: /run/account, readOnly: true}
            - {name: installer, mountPath: /run/installer}
      volumes:
        - name: account
          projected:
            sources:
              - serviceAccountToken: {path: token}
              - configMap: {name: kube-root-ca.crt}
        - {name: installer, emptyDir: {medium: Memory}}
