# promtool test rules rules.test.yml
rule_files: [rules.yml]
evaluation_interval: 1m

tests:
  - name: a healthy monitor, with a restart, a few bad messages and a sink that recovers, is quiet
    interval: 1m
    input_series:
      - {series: 'up{job="ratiowatch", instance="a"}', values: 1x20 0 0 1x40}
      - {series: 'ratiowatch_caught_up{job="ratiowatch", instance="a"}', values: 1x20 _ _ 0 0 1x38}
      - {series: 'ratiowatch_events_total{job="ratiowatch", instance="a"}', values: 0+6000x20 _ _ 0+6000x40}
      - {series: 'ratiowatch_rejected_total{job="ratiowatch", instance="a", reason="empty"}', values: 0+9x20 _ _ 0+9x40}
      - {series: 'ratiowatch_sink_waiting_alerts{job="ratiowatch", instance="a", sink="s"}', values: 0x30 4 4 0x30}
      - {series: 'ratiowatch_sink_failures_total{job="ratiowatch", instance="a", sink="s"}', values: 0x30 3 6x31}
      - {series: 'ratiowatch_sink_dropped_alerts_total{job="ratiowatch", instance="a", sink="s"}', values: 0x60}
      - {series: 'ratiowatch_kafka_lost_records_total{job="ratiowatch", instance="a"}', values: 0x60}
      - {series: 'ratiowatch_last_checkpoint_timestamp_seconds{job="ratiowatch", instance="a"}', values: 0+60x60}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[1h])', eval_time: 1h, exp_samples: []}

  - name: down
    interval: 1m
    input_series:
      - {series: 'up{job="ratiowatch", instance="a"}', values: 1 0x10}
      - {series: 'up{job="ratiowatch", instance="b"}', values: 1x11}
    alert_rule_test:
      - {alertname: RatiowatchDown, eval_time: 3m, exp_alerts: []}
      - alertname: RatiowatchDown
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical, job: ratiowatch, instance: a}
            exp_annotations: &down
              summary: The monitor does not answer, so machines may be unwatched. Read its log.

  - name: gone from service discovery
    interval: 1m
    input_series:
      - {series: 'up{job="ratiowatch", instance="a"}', values: 1 stale}
    alert_rule_test:
      - alertname: RatiowatchDown
        eval_time: 5m
        exp_alerts:
          - {exp_labels: {severity: critical, job: ratiowatch}, exp_annotations: *down}

  - name: behind, even if it catches up for a moment
    interval: 1m
    input_series:
      - {series: 'ratiowatch_caught_up{job="ratiowatch", instance="a"}', values: 1x4 0x5 1 0x5}
    promql_expr_test:
      - {expr: &firing 'count by (alertname) (ALERTS{alertstate="firing", alertname!="RatiowatchDown"})', eval_time: 9m}
      - expr: *firing
        eval_time: 14m
        exp_samples: [{labels: '{alertname="RatiowatchBehind"}', value: 1}]

  - name: rejecting some messages, and rejecting all
    interval: 1m
    input_series:
      - {series: 'ratiowatch_events_total{job="ratiowatch", instance="a"}', values: 0+1000x20}
      - {series: 'ratiowatch_rejected_total{job="ratiowatch", instance="a", reason="bad_time"}', values: 0+20x20}
      - {series: 'ratiowatch_rejected_total{job="ratiowatch", instance="a", reason="empty"}', values: 0+2x20}
      - {series: 'ratiowatch_events_total{job="ratiowatch", instance="b"}', values: 0x20}
      - {series: 'ratiowatch_rejected_total{job="ratiowatch", instance="b", reason="undecodable"}', values: 0+5x20}
    alert_rule_test:
      - alertname: RatiowatchRejecting
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, job: ratiowatch, instance: a, reason: bad_time}
            exp_annotations: {summary: "Over 1% of the input is unusable (bad_time). `ratiowatch check` shows why."}
          - exp_labels: {severity: warning, job: ratiowatch, instance: b, reason: undecodable}
            exp_annotations: {summary: "Over 1% of the input is unusable (undecodable). `ratiowatch check` shows why."}

  - name: idle only once every worker is
    interval: 1m
    input_series:
      - {series: 'ratiowatch_events_total{job="ratiowatch", instance="a"}', values: 0+60x20 1200x60}
      - {series: 'ratiowatch_events_total{job="ratiowatch", instance="b"}', values: 0x80}
    promql_expr_test:
      - {expr: *firing, eval_time: 45m}
      - {expr: *firing, eval_time: 1h, exp_samples: [{labels: '{alertname="RatiowatchIdle"}', value: 1}]}

  - name: a dead sink, lost records and stale state
    interval: 1m
    input_series:
      - {series: 'ratiowatch_sink_waiting_alerts{instance="a", sink="webhook"}', values: 3x40}
      - {series: 'ratiowatch_sink_failures_total{instance="a", sink="webhook"}', values: 0+2x40}
      - {series: 'ratiowatch_sink_dropped_alerts_total{instance="a", sink="webhook"}', values: 0x35 1x5}
      - {series: 'ratiowatch_kafka_lost_records_total{instance="a"}', values: 0x35 900x5}
      - {series: 'ratiowatch_last_checkpoint_timestamp_seconds{instance="a"}', values: 0x40}
    promql_expr_test:
      - expr: *firing
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="RatiowatchNotDelivering"}', value: 1}
          - {labels: '{alertname="RatiowatchDroppedAlerts"}', value: 1}
          - {labels: '{alertname="RatiowatchLostRecords"}', value: 1}
          - {labels: '{alertname="RatiowatchNotSaving"}', value: 1}
