{{- define "podmend.labels" -}}
app.kubernetes.io/name: podmend
app.kubernetes.io/component: {{ . }}
{{- end }}

{{- define "podmend.image" -}}
image: {{ printf "%s:%s" .Values.image.repository (toString (.Values.image.tag | default .Chart.AppVersion)) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- end }}

{{- define "podmend.unprivileged" -}}
runAsNonRoot: true
runAsUser: 65534
runAsGroup: 65534
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: {drop: [ALL]}
seccompProfile: {type: RuntimeDefault}
{{- end }}

{{/* Takes an affinity, and narrows each of its terms to the nodes that the chart may touch. */}}
{{- define "podmend.affinity" -}}
{{- $own := list
  (dict "key" "kubernetes.io/os" "operator" "In" "values" (list "linux"))
  (dict "key" "podmend.io/install" "operator" "NotIn" "values" (list "no"))
  (dict "key" "eks.amazonaws.com/compute-type" "operator" "NotIn" "values" (list "fargate"))
  (dict "key" "type" "operator" "NotIn" "values" (list "virtual-kubelet")) }}
{{- $affinity := deepCopy . }}
{{- $required := "requiredDuringSchedulingIgnoredDuringExecution" }}
{{- $terms := dig "nodeAffinity" $required "nodeSelectorTerms" (list dict) $affinity }}
{{- range $terms }}
{{- $_ := set . "matchExpressions" (concat (.matchExpressions | default list) $own) }}
{{- end }}
{{- $node := set ($affinity.nodeAffinity | default dict) $required (dict "nodeSelectorTerms" $terms) }}
{{- toYaml (set $affinity "nodeAffinity" $node) }}
{{- end }}

{{/* The drop-in that is read before the presets. */}}
{{- define "podmend.settings" -}}
[Agent]
# An installer that is not ready holds up a bad rollout, and must not be replaced for that.
ProtectedNamespaces={{ .Release.Namespace }}
PublishStatus=yes
{{- if .Values.metrics.enabled }}
MetricsFile=/run/podmend/podmend.prom
{{- end }}
{{- end }}
