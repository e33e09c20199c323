image:
  # Where you have pushed podmend-VERSION-image.tar.
  repository: localhost/podmend
  # The chart's own version, if empty.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# With no preset and no config, podmend only reports. For an ordinary fleet: [10-recommended].
presets: []
# The text of a drop-in, which is read after the presets; see podmend.conf(5). At most 64 KiB.
config: ""

# Stops restarts and deletions on every node, also on those that join later.
paused: false

# The namespace podmend, in which nodes count their deletions together and keep their groups, with its quota and its
# admission policy.
sharedState: true

metrics:
  # Serves each node's metrics from its pod, at /metrics.
  enabled: true
  port: 9753
  # A PodMonitor, and a PrometheusRule with the alerts. Both need the Prometheus Operator.
  podMonitor: false
  alerts: false
  # Labels for those two, by which your Prometheus selects them.
  labels: {}
  # A ConfigMap with the dashboard, for Grafana's sidecar.
  dashboard: false
  dashboardLabels:
    grafana_dashboard: "1"
  resources:
    requests: {cpu: 1m, memory: 4Mi}
    limits: {memory: 32Mi}

# Where the program goes on a node that does not have it yet. If empty, /opt/podmend, or /home/kubernetes/bin/podmend on
# nodes that have /home/kubernetes/bin.
prefix: ""

# Nodes with the label podmend.io/install=no are always left alone.
nodeSelector: {}
affinity: {}
tolerations:
  - operator: Exists
# A class that preempts would end workloads on a full node.
priorityClassName: ""
podLabels: {}
podAnnotations: {}
# The installer's. The daemon runs outside the pod.
resources:
  requests: {cpu: 10m, memory: 16Mi}
# How many nodes get a change at once, and so how many a bad one reaches. A node that is down takes up one.
maxUnavailable: 1

# The Job by which helm uninstall removes podmend from the nodes.
removal:
  # How long it waits for them. Keep it below Helm's --timeout.
  timeoutSeconds: 180
  # It must not tolerate the taints of a node that is down.
  tolerations:
    - {key: node-role.kubernetes.io/control-plane, operator: Exists}
    - {key: CriticalAddonsOnly, operator: Exists}
