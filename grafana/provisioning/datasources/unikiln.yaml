apiVersion: 1
datasources:
  - name: Unikiln
    uid: unikiln
    type: grafana-postgresql-datasource
    # The folder of PostgreSQL's socket, or HOST:PORT.
    url: $UNIKILN_POSTGRES
    user: unikiln_grafana
    editable: false
    secureJsonData:
      password: $UNIKILN_POSTGRES_PASSWORD
    jsonData:
      database: unikiln
      sslmode: disable
      postgresVersion: 1500
      maxOpenConns: 4
