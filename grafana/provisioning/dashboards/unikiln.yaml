apiVersion: 1
providers:
  - name: Unikiln
    folder: Unikiln
    type: file
    disableDeletion: true
    allowUiUpdates: false
    options:
      path: $UNIKILN_DASHBOARDS
