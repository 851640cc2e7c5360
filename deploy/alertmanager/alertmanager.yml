templates: [page.tmpl]

route:
  receiver: pager
  # Not by key, kind or severity: a plant trip or a gateway outage is one page, however many machines it hits.
  # `site` comes from the sink's labels: alertmanager: {url: ..., labels: {site: north}}
  group_by: [alertname, site]
  # Machines notice the same trip some seconds apart. Those that come later wait for group_interval.
  group_wait: 45s
  group_interval: 5m
  repeat_interval: 12h
  routes:
    # Notices, such as slow drift, wake nobody.
    - matchers: ['severity="info"']
      receiver: notices
      group_wait: 10m
      group_interval: 6h
      repeat_interval: 24h

inhibit_rules:
  # A monitor that is down or cut off is also idle and not saving.
  - source_matchers: ['alertname=~"RatiowatchDown|RatiowatchBehind"']
    target_matchers: ['alertname=~"RatiowatchIdle|RatiowatchNotSaving"']
    equal: [job]

# These send nothing until you add an integration. For example:
#   pagerduty_configs:
#     - routing_key_file: /run/secrets/pagerduty
#       description: '{{ template "ratiowatch.title" . }}'
#       details: {firing: '{{ template "ratiowatch.text" . }}'}
receivers:
  - name: pager
  - name: notices
