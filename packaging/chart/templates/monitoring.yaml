{{- $labels := merge (include "podmend.labels" "monitoring" | fromYaml) .Values.metrics.labels }}
{{- if .Values.metrics.podMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: podmend
  namespace: {{ .Release.Namespace }}
  labels: {{- toYaml $labels | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "podmend.labels" "installer" | nindent 6 }}
  podMetricsEndpoints:
    - port: metrics
      path: /metrics/
      # The series are the node's. With the pod's labels, each rollout would look like a daemon that has gone.
      relabelings:
        - {action: replace, sourceLabels: [__meta_kubernetes_pod_node_name], targetLabel: instance}
        - {action: labeldrop, regex: namespace|pod|container|endpoint}
{{- end }}
{{- if .Values.metrics.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: podmend
  namespace: {{ .Release.Namespace }}
  labels: {{- toYaml $labels | nindent 4 }}
{{- /* The commands for a node's shell become the plugin's. The PodMonitor makes the node's name the instance. */}}
{{- $alerts := .Files.Get "files/alerts.yml" }}
{{- $node := "{{ $$labels.instance }}" }}
{{- $alerts = regexReplaceAll "Run podmend (\\S+) there" $alerts (printf "Run kubectl podmend on %s $1" $node) }}
{{- $alerts = regexReplaceAll "Run \\w+ctl .* there" $alerts (printf "Run kubectl podmend journal %s" $node) }}
{{- $alerts = replace "Run podmend status on one" "Run kubectl podmend on NODE status for one" $alerts }}
{{- $alerts = replace "kubectl annotate nodes --all podmend.io/paused=yes" "kubectl podmend pause" $alerts }}
spec: {{- $alerts | nindent 2 }}
{{- end }}
{{- if .Values.metrics.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: podmend-dashboard
  namespace: {{ .Release.Namespace }}
  labels:
    {{- merge (include "podmend.labels" "monitoring" | fromYaml) .Values.metrics.dashboardLabels | toYaml | nindent 4 }}
data:
  podmend.json: {{ .Files.Get "files/dashboard.json" | toJson }}
{{- end }}
