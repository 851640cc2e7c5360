# These watch the monitor. Incidents reach Alertmanager directly, through the `alertmanager` sink,
# since a spike can come and go between two scrapes.
groups:
  - name: ratiowatch
    rules:
      - alert: RatiowatchDown
        expr: up{job="ratiowatch"} == 0 or absent(up{job="ratiowatch"})
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: The monitor does not answer, so machines may be unwatched. Read its log.

      - alert: RatiowatchBehind
        expr: avg_over_time(ratiowatch_caught_up[5m]) < 0.5
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The monitor is behind its source or cut off, so alerts are late. Check Kafka, or add workers.

      - alert: RatiowatchRejecting
        expr: |
          sum by (job, instance, reason) (rate(ratiowatch_rejected_total[5m]))
            > on (job, instance) group_left
          0.01 * sum by (job, instance) (rate(ratiowatch_events_total[5m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over 1% of the input is unusable ({{ $labels.reason }}). `ratiowatch check` shows why."

      - alert: RatiowatchIdle
        expr: sum by (job) (rate(ratiowatch_events_total[30m])) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: No worker is getting any events. Check the producers.

      - alert: RatiowatchNotDelivering
        expr: ratiowatch_sink_waiting_alerts > 0 and rate(ratiowatch_sink_failures_total[5m]) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Alerts cannot reach the sink {{ $labels.sink }}. They wait until it is back."

      - alert: RatiowatchDroppedAlerts
        expr: increase(ratiowatch_sink_dropped_alerts_total[15m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "Alerts for the sink {{ $labels.sink }} were given up. Read the monitor's log."

      - alert: RatiowatchLostRecords
        expr: increase(ratiowatch_kafka_lost_records_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: Kafka deleted records before they were read. Lengthen the topic's retention.

      - alert: RatiowatchNotSaving
        expr: time() - ratiowatch_last_checkpoint_timestamp_seconds > 1800
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: State has not been saved for half an hour, so a restart would repeat that much work.
