apiVersion: 1
providers:
  - name: sluice
    type: file
    options:
      path: $GF_PATHS_PROVISIONING/dashboards
