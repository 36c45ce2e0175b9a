# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
tests:
  - name: only Tailrace's own targets count as down
    interval: 1m
    input_series:
      - {series: 'up{job="cdc", instance="a"}', values: 1 1 0x30}
      - {series: 'tailrace_build_info{job="cdc", instance="a", version="v1"}', values: 1 1 stale}
      - {series: 'up{job="other", instance="b"}', values: 0x30}
    alert_rule_test:
      - {eval_time: 3m, alertname: TailraceDown}
      - eval_time: 30m
        alertname: TailraceDown
        exp_alerts:
          - exp_labels: {job: cdc, instance: a, severity: critical}
            exp_annotations: {summary: Tailrace at a does not answer.}

  - name: a short outage or a burst of lag is no alarm
    interval: 1m
    input_series:
      - {series: 'tailrace_changefeed_up{changefeed="down"}', values: 0x20}
      - {series: 'tailrace_changefeed_up{changefeed="back"}', values: 1x11 0x3 1x5}
      - {series: 'tailrace_changefeed_lag_seconds{changefeed="slow"}', values: 0+60x20}
      - {series: 'tailrace_changefeed_lag_seconds{changefeed="burst"}', values: 0x14 900x5}
    alert_rule_test:
      - eval_time: 15m
        alertname: TailraceChangefeedDown
        exp_alerts:
          - exp_labels: {changefeed: down, severity: critical}
            exp_annotations: {summary: Changefeed down cannot use its source or its sink. `tailrace status` says why.}
      - eval_time: 20m
        alertname: TailraceLagHigh
        exp_alerts:
          - exp_labels: {changefeed: slow, severity: warning}
            exp_annotations: {summary: Changefeed slow is 20m 0s behind its source.}

  - name: a table is stuck through changes of state, and a paused one is not
    interval: 1m
    input_series:
      - {series: 'tailrace_changefeed_tables{changefeed="c", state="retrying"}', values: 1x5 0x6}
      - {series: 'tailrace_changefeed_tables{changefeed="c", state="failing"}', values: 0x5 1x6}
      - {series: 'tailrace_changefeed_tables{changefeed="d", state="paused"}', values: 3x12}
    alert_rule_test:
      - {eval_time: 9m, alertname: TailraceTableStuck}
      - eval_time: 11m
        alertname: TailraceTableStuck
        exp_alerts:
          - exp_labels: {changefeed: c, severity: critical}
            exp_annotations: {summary: Changefeed c has 1 stuck table(s). `tailrace status` gives cause and remedy.}

  - name: the disk fills, with a quota or without
    interval: 1m
    input_series:
      - {series: 'tailrace_disk_used_bytes{instance="quota"}', values: 900x15}
      - {series: 'tailrace_disk_quota_bytes{instance="quota"}', values: 1000x15}
      - {series: 'tailrace_disk_available_bytes{instance="quota"}', values: 2147483648x15}
      - {series: 'tailrace_disk_used_bytes{instance="backlog"}', values: 96636764160x15}
      - {series: 'tailrace_disk_available_bytes{instance="backlog"}', values: 10737418240x15}
      - {series: 'tailrace_disk_used_bytes{instance="small"}', values: 900x15}
      - {series: 'tailrace_disk_available_bytes{instance="small"}', values: 104857600x15}
    alert_rule_test:
      - eval_time: 15m
        alertname: TailraceDiskQuotaFilling
        exp_alerts:
          - exp_labels: {instance: quota, severity: warning}
            exp_annotations: {summary: Tailrace at quota uses 90% of its disk-quota.}
      - eval_time: 15m
        alertname: TailraceDiskFilling
        exp_alerts:
          - exp_labels: {instance: backlog, severity: warning}
            exp_annotations: {summary: The disk of Tailrace at backlog has 10GiB left.}
          - exp_labels: {instance: small, severity: warning}
            exp_annotations: {summary: The disk of Tailrace at small has 100MiB left.}

  - name: lag is measured against the retention of the changefeed's own source
    interval: 1m
    input_series:
      - {series: 'tailrace_source_log_retention_seconds{source="day"}', values: 86400x40}
      - {series: 'tailrace_source_log_retention_seconds{source="month"}', values: 2592000x40}
      - {series: 'tailrace_source_log_retention_seconds{source="forever"}', values: Inf+0x40}
      - {series: 'tailrace_source_log_retention_seconds{source="rds"}', values: 0x40}
      - {series: 'tailrace_changefeed_info{changefeed="late", source="day", sink="mysql"}', values: 1x40}
      - {series: 'tailrace_changefeed_info{changefeed="prompt", source="day", sink="kafka"}', values: 1x40}
      - {series: 'tailrace_changefeed_info{changefeed="roomy", source="month", sink="mysql"}', values: 1x40}
      - {series: 'tailrace_changefeed_info{changefeed="safe", source="forever", sink="mysql"}', values: 1x40}
      - {series: 'tailrace_changefeed_info{changefeed="cloud", source="rds", sink="mysql"}', values: 1x40}
      - {series: 'tailrace_changefeed_lag_seconds{changefeed="late"}', values: 64800x40}
      - {series: 'tailrace_changefeed_lag_seconds{changefeed="prompt"}', values: 1x40}
      - {series: 'tailrace_changefeed_lag_seconds{changefeed="roomy"}', values: 64800x40}
      - {series: 'tailrace_changefeed_lag_seconds{changefeed="safe"}', values: 64800x40}
      - {series: 'tailrace_changefeed_lag_seconds{changefeed="cloud"}', values: 1x40}
    alert_rule_test:
      - eval_time: 10m
        alertname: TailraceBinlogRunningOut
        exp_alerts:
          - exp_labels: {changefeed: late, source: day, severity: critical}
            exp_annotations:
              summary: >-
                Changefeed late lags by 75% of the time for which source day keeps its binlog.
                Raise the retention, or the tables may have to be copied again.
      - eval_time: 35m
        alertname: TailraceBinlogRetentionShort
        exp_alerts:
          - exp_labels: {source: rds, severity: warning}
            exp_annotations: {summary: "Source rds keeps its binlog for 0s, so a short outage can force a new copy."}

  - name: a slot that holds WAL
    interval: 1m
    input_series:
      - {series: 'tailrace_source_held_log_bytes{source="held"}', values: 21474836480x20}
      - {series: 'tailrace_source_held_log_bytes{source="prompt"}', values: 1048576x20}
    alert_rule_test:
      - eval_time: 15m
        alertname: TailraceSlotHoldsWAL
        exp_alerts:
          - exp_labels: {source: held, severity: warning}
            exp_annotations: {summary: "Source held keeps 20GiB of WAL for Tailrace's slot."}

  - name: a node that is out of the cluster does not speak for it
    interval: 1m
    input_series:
      - {series: 'tailrace_cluster_member{job="cdc", instance="a"}', values: 1x40}
      - {series: 'tailrace_cluster_member{job="cdc", instance="b"}', values: 0x40}
      - {series: 'tailrace_cluster_unowned_changefeeds{job="cdc", instance="a"}', values: 0x20 1x19}
      - {series: 'tailrace_cluster_unowned_changefeeds{job="cdc", instance="b"}', values: 5x40}
      - {series: 'tailrace_cluster_configuration_differs{job="cdc", instance="a"}', values: 1x40}
    alert_rule_test:
      - {eval_time: 15m, alertname: TailraceChangefeedUnowned}
      - {eval_time: 15m, alertname: TailraceConfigurationDiffers}
      - eval_time: 15m
        alertname: TailraceNodeOutOfCluster
        exp_alerts:
          - exp_labels: {job: cdc, instance: b, severity: warning}
            exp_annotations: {summary: Tailrace at b takes no part in its cluster. `tailrace status` says why.}
      - eval_time: 35m
        alertname: TailraceChangefeedUnowned
        exp_alerts:
          - exp_labels: {job: cdc, severity: critical}
            exp_annotations: {summary: No node runs 1 changefeed(s). `tailrace status` says why.}
      - eval_time: 35m
        alertname: TailraceConfigurationDiffers
        exp_alerts:
          - exp_labels: {job: cdc, instance: a, severity: warning}
            exp_annotations: {summary: The configuration of Tailrace at a is not the one in force in its cluster.}
