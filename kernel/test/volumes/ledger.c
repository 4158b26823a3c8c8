// Commits numbered rows to SQLite until it is stopped, and marks and prints each. With `check`, prints how many there are.
#define _GNU_SOURCE
#include "mark.h"
#include <sqlite3.h>
#include <stdio.h>
#include <string.h>

static sqlite3 *database;

static int print_row(void *unused, int count, char **values, char **names) {
  return dprintf(1, "%s\n", values[0]) < 0;
}

static void execute(const char *sql) {
  if (sqlite3_exec(database, sql, print_row, NULL, NULL)) errx(1, "%s", sqlite3_errmsg(database));
}

int main(int argc, char **argv) {
  if (sqlite3_open(argv[1], &database)) errx(1, "cannot open %s", argv[1]);
  if (argc > 2) {
    execute("pragma integrity_check; select count(*) from rows having count(*) = max(id)");
    return 0;
  }
  // Only `extra` syncs the folder once a rollback journal is deleted, without which a cut may undo the commit.
  execute("pragma synchronous = extra; create table rows (id integer primary key, filler blob)");
  for (int id = 1;; id++) {
    if (id == 100) execute("pragma journal_mode = wal");
    execute("insert into rows (filler) values (randomblob(abs(random() % 9000)))");
    mark("committed");
    dprintf(1, "committed %d\n", id);
  }
}
