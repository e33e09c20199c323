apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: podmend
  namespace: {{ .Release.Namespace }}
  labels: {{- include "podmend.labels" "installer" | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "podmend.labels" "installer" | nindent 6 }}
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: {{ .Values.maxUnavailable }}
      # Two installers on one node would undo each other's work.
      maxSurge: 0
  template:
    metadata:
      labels: {{- merge (include "podmend.labels" "installer" | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      # The configuration is part of the template, so that it reaches one node after the other. From a ConfigMap it
      # would reach all at once.
      annotations:
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
        kubectl.kubernetes.io/default-container: installer
        chart.podmend.io/mode: install
        chart.podmend.io/presets: {{ join " " .Values.presets | toJson }}
        chart.podmend.io/config: {{ .Values.config | trimPrefix "\ufeff" | toJson }}
        chart.podmend.io/settings: | {{- include "podmend.settings" . | nindent 10 }}
        chart.podmend.io/prefix: {{ .Values.prefix | quote }}
        {{- if .Values.paused }}
        # The ConfigMap pauses the nodes. This makes the rollout end only when all have followed it.
        chart.podmend.io/paused-by-chart: "true"
        {{- end }}
    spec:
      hostPID: true
      automountServiceAccountToken: false
      enableServiceLinks: false
      dnsPolicy: Default
      terminationGracePeriodSeconds: 120
      affinity: {{- include "podmend.affinity" .Values.affinity | nindent 8 }}
      {{- range $key := list "nodeSelector" "tolerations" "priorityClassName" "imagePullSecrets" }}
      {{- with index $.Values $key }}
      {{- dict $key . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      containers:
        - name: installer
          {{- include "podmend.image" . | nindent 10 }}
          env:
            - name: PODMEND_MODE
              valueFrom: {fieldRef: {fieldPath: "metadata.annotations['chart.podmend.io/mode']"}}
          securityContext:
            privileged: true
            readOnlyRootFilesystem: true
          readinessProbe:
            exec: {command: [/usr/libexec/podmend/ready]}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 1
          resources: {{- toYaml .Values.resources | nindent 12 }}
          volumeMounts:
            - {name: settings, mountPath: /run/settings, readOnly: true}
            - {name: pause, mountPath: /run/pause, readOnly: true}
            - {name: installer, mountPath: /run/installer}
            - {name: metrics, mountPath: /run/metrics}
        {{- if .Values.metrics.enabled }}
        # What listens on the network has no privileges, and sees only a copy of the metrics.
        - name: metrics
          {{- include "podmend.image" . | nindent 10 }}
          command: [httpd, -f, -p, {{ .Values.metrics.port | quote }}, -h, /run/metrics, -c, /etc/httpd.conf]
          ports:
            - {name: metrics, containerPort: {{ .Values.metrics.port }}}
          securityContext: {{- include "podmend.unprivileged" . | nindent 12 }}
          resources: {{- toYaml .Values.metrics.resources | nindent 12 }}
          volumeMounts:
            - {name: metrics, mountPath: /run/metrics, readOnly: true}
        {{- end }}
      volumes:
        - name: settings
          downwardAPI:
            items:
              {{- range list "presets" "config" "settings" "prefix" }}
              - {path: {{ . }}, fieldRef: {fieldPath: "metadata.annotations['chart.podmend.io/{{ . }}']"}}
              {{- end }}
        # The kubelet fills this before it starts the pod, so a node that joins is paused before it has a daemon.
        - name: pause
          projected:
            sources:
              - configMap: {name: podmend-paused, optional: true}
              - configMap: {name: podmend-emergency-stop, optional: true}
        - {name: installer, emptyDir: {medium: Memory}}
        - {name: metrics, emptyDir: {medium: Memory}}
