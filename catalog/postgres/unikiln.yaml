description: This machine's PostgreSQL with its default settings, holding pgbench's tables at scale 1.
program: start
files:
  - usr:/usr
  - cluster:/srv/cluster
  - /bin/cp
  - /bin/mv
  - /bin/sync
user: postgres
protocol: postgres
port: 5432
