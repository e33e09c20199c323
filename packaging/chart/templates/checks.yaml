{{- /* What values.schema.json cannot say. */}}
{{- if not (.Files.Get "files/presets") }}
{{- fail "this is the chart's source; run packaging/build, and install build/dist/podmend-VERSION.tgz" }}
{{- end }}
{{- if eq .Release.Namespace "podmend" }}
{{- fail "every node can write to the namespace podmend, so the chart must not live there; use podmend-system" }}
{{- end }}
{{- if gt (len .Values.config) 65536 }}
{{- fail (printf "config has %d bytes, and the limit is 64 KiB" (len .Values.config)) }}
{{- end }}
{{- if and .Values.metrics.podMonitor (not .Values.metrics.enabled) }}
{{- fail "metrics.podMonitor needs metrics.enabled" }}
{{- end }}
{{- $presets := .Files.Get "files/presets" | trim | splitList "\n" }}
{{- $names := $presets }}
{{- range $presets }}
{{- $names = append $names (regexReplaceAll "^[0-9]+-" . "") }}
{{- end }}
{{- range .Values.presets }}
{{- if not (has (trim . | trimSuffix ".conf") $names) }}
{{- fail (printf "there is no preset %q; there are: %s" . (join ", " $presets)) }}
{{- end }}
{{- end }}
