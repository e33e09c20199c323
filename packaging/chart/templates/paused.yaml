{{- if .Values.paused }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: podmend-paused
  namespace: {{ .Release.Namespace }}
  labels: {{- include "podmend.labels" "pause" | nindent 4 }}
data:
  by-chart: "yes"
{{- end }}
