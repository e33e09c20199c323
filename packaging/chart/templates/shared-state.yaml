{{- if .Values.sharedState }}
{{ .Files.Get "files/shared-state.yaml" }}
{{- end }}
