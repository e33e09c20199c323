# Prometheus alert rules for the metrics of MetricsFile=, as node_exporter serves them.
groups:
  - name: podmend
    rules:
      - alert: PodmendDown
        # A daemon that has failed says so, and one that was stopped takes its file along. One that could do neither
        # leaves a file that no longer changes. A node that has never run it is not missed. An exporter's other labels,
        # such as its pod, can change at any time.
        expr: >
          podmend_up == 0
          or (max by (cluster, job, instance) (last_over_time(podmend_paused[1d]))
              unless on (cluster, job, instance) (podmend_up or podmend_paused) and on (job, instance) up == 1)
          or (changes(podmend_heartbeat_timestamp_seconds[5m]) == 0 and podmend_heartbeat_timestamp_seconds)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "podmend has stopped on {{ $labels.instance }}. Run systemctl status podmend there."

      - alert: PodmendSourceDown
        expr: podmend_source_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "podmend source {{ $labels.source }} is down on {{ $labels.instance }}. Run podmend doctor there."

      - alert: PodmendReloadFailed
        expr: podmend_config_reload_ok == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "podmend has refused its configuration on {{ $labels.instance }}. Run podmend check-config there."

      - alert: PodmendActionBlocked
        # What blocks many nodes for one cause has an alert for the whole cluster, below.
        expr: podmend_blocked_oldest_seconds{reason!~"Paused|SharedState|ClusterDeleteLimit|OwnerDeleteLimit"} > 1800
        labels: {severity: warning}
        annotations:
          summary: "An action on {{ $labels.instance }} is blocked by {{ $labels.reason }}. Run podmend status there."

      - alert: PodmendDeletingOften
        expr: >
          sum by (job, instance) (increase(podmend_actions_total{action="delete", result="done", reason!="Released"}[30m]))
          > 20
        labels: {severity: warning}
        annotations:
          summary: "podmend keeps deleting pods on {{ $labels.instance }}. Replacing them is not fixing the problem."

      - alert: PodmendOOMKills
        expr: increase(podmend_oom_kills_total[15m]) > 3
        labels: {severity: info}
        annotations:
          summary: "Repeated OOM kills on {{ $labels.instance }}. Run journalctl PODMEND_EVENT=OOMKilled there."

      - alert: PodmendPodsAtRisk
        expr: podmend_pods_at_risk > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "A kubelet restart on {{ $labels.instance }} would kill pods. Run podmend preflight there."

      - alert: PodmendLabelHoldStuck
        # Twice the default of HoldTimeoutSec=.
        expr: podmend_label_hold_seconds > 600
        labels: {severity: critical}
        annotations:
          summary: "A node label hold is stuck on {{ $labels.instance }}. Run podmend release-labels there."

      - alert: PodmendLeftPaused
        expr: podmend_paused == 1
        for: 12h
        labels: {severity: info}
        annotations:
          summary: "podmend on {{ $labels.instance }} has been paused for 12 hours."

  # One alert for a whole cluster. The label "cluster" is needed only where one Prometheus holds several.
  - name: podmend-fleet
    rules:
      - alert: PodmendFleetDeletingOften
        # Deletions that are spread over many nodes stay below PodmendDeletingOften on each.
        expr: >
          sum by (cluster) (increase(podmend_actions_total{action="delete", result="done", reason!="Released"}[30m]))
          > 100
        labels: {severity: critical}
        annotations:
          summary: >-
            podmend has deleted {{ printf "%.0f" $value }} pods in 30 minutes. To stop it, run
            kubectl annotate nodes --all podmend.io/paused=yes.

      - alert: PodmendFleetDegraded
        # At least three nodes and more than a tenth of all have a source down, or a daemon that has failed.
        expr: >
          count by (cluster) (count by (cluster, job, instance) (podmend_source_up == 0 or podmend_up == 0)) >= 3
          > 0.1 * count by (cluster) (podmend_up)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "podmend cannot act on {{ $value }} nodes. Look for one cause, such as the API server or a rollout."

      - alert: PodmendFleetVersionsDiffer
        expr: count by (cluster) (count by (cluster, version) (podmend_build_info)) > 1
        for: 1d
        labels: {severity: info}
        annotations:
          summary: "Nodes have run different versions of podmend for a day; there are {{ $value }} now."

      - alert: PodmendFleetConfigsDiffer
        # If pools of nodes are meant to differ, add the label of the pool to each "by".
        expr: count by (cluster) (count by (cluster, config_hash) (podmend_build_info)) > 1
        for: 1d
        labels: {severity: info}
        annotations:
          summary: "Nodes have had different configurations of podmend for a day; there are {{ $value }} now."

      - alert: PodmendSharedStateUnavailable
        expr: count by (cluster) (podmend_blocked_oldest_seconds{reason="SharedState"} > 0)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Actions on {{ $value }} node(s) wait for podmend's shared state. Run podmend status on one."

      - alert: PodmendClusterDeleteLimitReached
        expr: count by (cluster) (podmend_blocked_oldest_seconds{reason="ClusterDeleteLimit"} > 0)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "ClusterDeleteLimit= holds back deletions on {{ $value }} node(s). Many pods are failing at once."

      - alert: PodmendOwnerDeleteLimitReached
        expr: count by (cluster) (podmend_blocked_oldest_seconds{reason="OwnerDeleteLimit"} > 0)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "OwnerDeleteLimit= holds back deletions on {{ $value }} node(s). Run podmend status on one."

  # One alert for a workload, whichever nodes it is on. Where the exporter's own namespace has taken that label, the
  # workload's is in exported_namespace.
  - name: podmend-workloads
    rules:
      - alert: PodmendWorkloadFailing
        expr: >
          sum by (cluster, namespace, kind, workload) (label_replace(
            podmend_workload_unhealthy_pods, "namespace", "$1", "exported_namespace", "(.+)")) > 0
          or sum by (cluster, namespace, kind, workload) (label_replace(
            podmend_workload_recent_failures, "namespace", "$1", "exported_namespace", "(.+)")) >= 10
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: >-
            Pods of {{ $labels.namespace }}/{{ $labels.workload }} keep failing. Run
            kubectl podmend why -n {{ $labels.namespace }} {{ $labels.kind }}/{{ $labels.workload }}

      - alert: PodmendWorkloadRepairedOften
        expr: >
          sum by (cluster, namespace, kind, workload) (label_replace(
            podmend_workload_recent_deletions + podmend_workload_recent_restarts
              + podmend_workload_recent_group_incidents,
            "namespace", "$1", "exported_namespace", "(.+)")) >= 3
        labels: {severity: warning}
        annotations:
          summary: >-
            podmend has restarted or replaced pods of {{ $labels.namespace }}/{{ $labels.workload }} {{ $value }} times
            in half an hour. Run kubectl podmend why -n {{ $labels.namespace }} {{ $labels.kind }}/{{ $labels.workload }}

      - alert: PodmendPodsFailOnNode
        expr: >
          sum by (cluster, instance, namespace, kind, workload) (label_replace(
            podmend_workload_recent_deletions > 0 and on (job, instance) podmend_pods_fail_here == 1,
            "namespace", "$1", "exported_namespace", "(.+)"))
        labels: {severity: warning}
        annotations:
          summary: >-
            Pods of {{ $labels.namespace }}/{{ $labels.workload }} and others fail on {{ $labels.instance }}, and are well
            elsewhere. Drain that node.
