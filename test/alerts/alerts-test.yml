# For `promtool test rules`. Each alert is quiet at first, and then fires for instance a alone.
rule_files:
  - ../../packaging/alerts.yml

tests:
  - interval: 1m
    input_series:
      - series: 'podmend_paused{instance="a"}'
        values: 0+0x5 stale
      - series: 'podmend_paused{instance="b"}'
        values: 0+0x30
      - series: 'podmend_paused{instance="c"}'
        values: 0+0x5 stale
      - series: 'up{instance="a"}'
        values: 1+0x30
      - series: 'up{instance="b"}'
        values: 1+0x30
      - series: 'up{instance="c"}'
        values: 1+0x5 0+0x25
      - series: 'up{instance="d"}'
        values: 1+0x30
    alert_rule_test:
      - {alertname: PodmendDown, eval_time: 12m}
      - alertname: PodmendDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations:
              summary: podmend has stopped on a. Run systemctl status podmend there.

  - interval: 1m
    input_series:
      - series: 'podmend_up{instance="a"}'
        values: 1+0x5 0+0x3000
      - series: 'podmend_up{instance="b"}'
        values: 1+0x5 0 1+0x3000
    alert_rule_test:
      - {alertname: PodmendDown, eval_time: 12m}
      - alertname: PodmendDown
        eval_time: 2d
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations:
              summary: podmend has stopped on a. Run systemctl status podmend there.

  - interval: 1m
    input_series:
      - series: 'podmend_heartbeat_timestamp_seconds{instance="a"}'
        values: 0+60x5 300+0x30
      - series: 'podmend_heartbeat_timestamp_seconds{instance="b"}'
        values: 0+60x36
    alert_rule_test:
      - {alertname: PodmendDown, eval_time: 12m}
      - alertname: PodmendDown
        eval_time: 25m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations:
              summary: podmend has stopped on a. Run systemctl status podmend there.

  - interval: 1m
    input_series:
      - series: 'podmend_source_up{instance="a",source="runtime"}'
        values: 1 0+0x10
      - series: 'podmend_source_up{instance="a",source="pods"}'
        values: 1 0 0 1+0x10
    alert_rule_test:
      - {alertname: PodmendSourceDown, eval_time: 4m}
      - alertname: PodmendSourceDown
        eval_time: 8m
        exp_alerts:
          - exp_labels: {instance: a, source: runtime, severity: warning}
            exp_annotations:
              summary: podmend source runtime is down on a. Run podmend doctor there.

  - interval: 1m
    input_series:
      - series: 'podmend_config_reload_ok{instance="a"}'
        values: 1 0+0x10
      - series: 'podmend_config_reload_ok{instance="b"}'
        values: 1 0 1+0x10
    alert_rule_test:
      - {alertname: PodmendReloadFailed, eval_time: 4m}
      - alertname: PodmendReloadFailed
        eval_time: 8m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations:
              summary: podmend has refused its configuration on a. Run podmend check-config there.

  - interval: 1m
    input_series:
      - series: 'podmend_blocked_oldest_seconds{instance="a",reason="DisruptionBudget"}'
        values: 0+60x40
      - series: 'podmend_blocked_oldest_seconds{instance="a",reason="Paused"}'
        values: 0+60x40
    alert_rule_test:
      - {alertname: PodmendActionBlocked, eval_time: 29m}
      - alertname: PodmendActionBlocked
        eval_time: 32m
        exp_alerts:
          - exp_labels: {instance: a, reason: DisruptionBudget, severity: warning}
            exp_annotations:
              summary: An action on a is blocked by DisruptionBudget. Run podmend status there.

  - interval: 1m
    input_series:
      - series: 'podmend_actions_total{instance="a",action="delete",reason="FailureLimit",result="done"}'
        values: 0+1x40
      - series: 'podmend_actions_total{instance="b",action="delete",reason="Released",result="done"}'
        values: 0+9x40
      - series: 'podmend_actions_total{instance="b",action="delete",reason="FailureLimit",result="dry_run"}'
        values: 0+9x40
    alert_rule_test:
      - {alertname: PodmendDeletingOften, eval_time: 10m}
      - alertname: PodmendDeletingOften
        eval_time: 35m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations:
              summary: podmend keeps deleting pods on a. Replacing them is not fixing the problem.

  - interval: 1m
    input_series:
      - series: 'podmend_oom_kills_total{instance="a"}'
        values: 0+1x20
      - series: 'podmend_oom_kills_total{instance="b"}'
        values: 50 51+0x20
    alert_rule_test:
      - {alertname: PodmendOOMKills, eval_time: 1m}
      - alertname: PodmendOOMKills
        eval_time: 15m
        exp_alerts:
          - exp_labels: {instance: a, severity: info}
            exp_annotations:
              summary: Repeated OOM kills on a. Run journalctl PODMEND_EVENT=OOMKilled there.

  - interval: 1m
    input_series:
      - series: 'podmend_pods_at_risk{instance="a"}'
        values: 0 2+0x20
      - series: 'podmend_pods_at_risk{instance="b"}'
        values: 0 2 2 0+0x20
    alert_rule_test:
      - {alertname: PodmendPodsAtRisk, eval_time: 10m}
      - alertname: PodmendPodsAtRisk
        eval_time: 18m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations:
              summary: A kubelet restart on a would kill pods. Run podmend preflight there.

  - interval: 1m
    input_series:
      - series: 'podmend_label_hold_seconds{instance="a"}'
        values: 0+60x20
      - series: 'podmend_label_hold_seconds{instance="b"}'
        values: 0 5 0+0x20
    alert_rule_test:
      - {alertname: PodmendLabelHoldStuck, eval_time: 9m}
      - alertname: PodmendLabelHoldStuck
        eval_time: 12m
        exp_alerts:
          - exp_labels: {instance: a, severity: critical}
            exp_annotations:
              summary: A node label hold is stuck on a. Run podmend release-labels there.

  - interval: 1m
    input_series:
      - series: 'podmend_paused{instance="a"}'
        values: 1+0x800
      - series: 'podmend_paused{instance="b"}'
        values: 1+0x60 0+0x740
    alert_rule_test:
      - {alertname: PodmendLeftPaused, eval_time: 11h}
      - alertname: PodmendLeftPaused
        eval_time: 13h
        exp_alerts:
          - exp_labels: {instance: a, severity: info}
            exp_annotations:
              summary: podmend on a has been paused for 12 hours.
