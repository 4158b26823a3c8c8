// Times 60,000 inserts into a file, 100 to a transaction, then opens the file again to check them.

#include <err.h>
#include <sqlite3.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

enum { ROWS = 60000, ROWS_PER_TRANSACTION = 100 };

static const char PATH[] = "/tmp/inserts.db";
static sqlite3 *database;

static void check(int status) {
  if (status != SQLITE_OK) errx(1, "%s", sqlite3_errmsg(database));
}

static void execute(const char *sql) { check(sqlite3_exec(database, sql, NULL, NULL, NULL)); }

static long long number(const char *sql) {
  sqlite3_stmt *statement;
  check(sqlite3_prepare_v2(database, sql, -1, &statement, NULL));
  const long long value = sqlite3_step(statement) == SQLITE_ROW ? sqlite3_column_int64(statement, 0) : -1;
  check(sqlite3_finalize(statement));
  return value;
}

static double milliseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

int main(void) {
  unlink(PATH);
  check(sqlite3_open(PATH, &database));
  execute("create table entries (id integer primary key, text text)");
  sqlite3_stmt *insert;
  check(sqlite3_prepare_v2(database, "insert into entries (text) values (?)", -1, &insert, NULL));

  const double start = milliseconds();
  for (int row = 1; row <= ROWS; row++) {
    char text[32];
    if (row % ROWS_PER_TRANSACTION == 1) execute("begin");
    snprintf(text, sizeof text, "This is entry %d.", row);
    check(sqlite3_bind_text(insert, 1, text, -1, SQLITE_STATIC));
    sqlite3_step(insert);
    check(sqlite3_reset(insert));
    if (row % ROWS_PER_TRANSACTION == 0) execute("commit");
  }
  const double elapsed = milliseconds() - start;

  check(sqlite3_finalize(insert));
  check(sqlite3_close(database));
  check(sqlite3_open(PATH, &database));
  if (number("select count(*) from entries where text = 'This is entry ' || id || '.'") != ROWS)
    errx(1, "the file does not hold what was inserted");
  printf("SQLite %s\nmetric insert_time %f\n", sqlite3_libversion(), elapsed);
}
