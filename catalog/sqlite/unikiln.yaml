description: 60,000 inserts into a file, by the distribution's SQLite.
program: sqlite
suite: sqlite
