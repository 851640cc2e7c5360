apiVersion: 1
providers:
  - name: ratiowatch
    folder: ratiowatch
    type: file
    options:
      path: /etc/grafana/dashboards
