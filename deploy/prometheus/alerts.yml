# Alert rules for Tailrace. docs/monitoring.md explains them, and alerts_test.yml tests them.
groups:
  - name: tailrace
    rules:
      - alert: TailraceDown
        # The second half picks Tailrace's targets, whatever their job is called.
        expr: up == 0 and on (job, instance) last_over_time(tailrace_build_info[1d])
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Tailrace at {{ $labels.instance }} does not answer.

      - alert: TailraceChangefeedDown
        expr: tailrace_changefeed_up == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Changefeed {{ $labels.changefeed }} cannot use its source or its sink. `tailrace status` says why.

      - alert: TailraceLagHigh
        expr: tailrace_changefeed_lag_seconds > 300
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Changefeed {{ $labels.changefeed }} is {{ $value | humanizeDuration }} behind its source.

      - alert: TailraceTableStuck
        # They are summed, so that a table that moves between these states does not start the wait over.
        expr: sum without (state) (tailrace_changefeed_tables{state=~"retrying|failing|stopped"}) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Changefeed {{ $labels.changefeed }} has {{ $value }} stuck table(s). `tailrace status` gives cause and remedy.

      - alert: TailraceDiskQuotaFilling
        expr: tailrace_disk_used_bytes / tailrace_disk_quota_bytes > 0.8
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Tailrace at {{ $labels.instance }} uses {{ $value | humanizePercentage }} of its disk-quota.

      - alert: TailraceDiskFilling
        expr: |
          tailrace_disk_available_bytes < 1024 ^ 3
          or (tailrace_disk_available_bytes < tailrace_disk_used_bytes / 4)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The disk of Tailrace at {{ $labels.instance }} has {{ $value | humanize1024 }}B left.

      - alert: TailraceBinlogRunningOut
        expr: |
          (tailrace_changefeed_lag_seconds * on (job, instance, changefeed) group_left (source) tailrace_changefeed_info)
          / on (job, instance, source) group_left () (tailrace_source_log_retention_seconds > 0)
          > 0.5
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: >-
            Changefeed {{ $labels.changefeed }} lags by {{ $value | humanizePercentage }} of the time for which source
            {{ $labels.source }} keeps its binlog. Raise the retention, or the tables may have to be copied again.

      - alert: TailraceBinlogRetentionShort
        expr: tailrace_source_log_retention_seconds < 86400
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Source {{ $labels.source }} keeps its binlog for {{ $value | humanizeDuration }}, so a short outage can force a new copy.

      - alert: TailraceSlotHoldsWAL
        expr: tailrace_source_held_log_bytes > 10 * 1024 ^ 3
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Source {{ $labels.source }} keeps {{ $value | humanize1024 }}B of WAL for Tailrace's slot.

      - alert: TailraceNodeOutOfCluster
        expr: tailrace_cluster_member == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Tailrace at {{ $labels.instance }} takes no part in its cluster. `tailrace status` says why.

      - alert: TailraceChangefeedUnowned
        expr: max by (job) (tailrace_cluster_unowned_changefeeds and tailrace_cluster_member == 1) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No node runs {{ $value }} changefeed(s). `tailrace status` says why.

      - alert: TailraceConfigurationDiffers
        expr: tailrace_cluster_configuration_differs == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The configuration of Tailrace at {{ $labels.instance }} is not the one in force in its cluster.
