// The work of one request: list the entries, count the visit, read the count, and fill in the template.

#include "guestbook.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *const COMMANDS[CALLS] = {"LRANGE entries 0 -1\r\n", "INCR visits\r\n", "GET visits\r\n"};

// Reads once. A client must wait for each reply before it sends another request.
enum progress read_request(struct visit *visit) {
  const ssize_t count = read(visit->fd, visit->request + visit->received, REQUEST_BYTES - 1 - visit->received);
  if (count <= 0) return count < 0 && errno == EAGAIN ? WAITING : GONE;
  visit->request[visit->received += count] = '\0';
  if (!strstr(visit->request, "\r\n\r\n")) return WAITING;
  visit->keeps_alive = strstr(visit->request, "HTTP/1.1\r\n") && !strcasestr(visit->request, "\nConnection: close");
  visit->received = visit->calls_made = visit->entries[0] = 0;
  return READY;
}

const char *next_call(const struct visit *visit) { return COMMANDS[visit->calls_made]; }

// Each of these reads one value of Redis's protocol, and returns what follows it, or NULL if it is not whole.
static const char *read_number(const char *at, long *number) {
  const char *end = strstr(at, "\r\n");
  if (!end) return NULL;
  if (*at == '-') errx(1, "Redis says %.*s", (int)(end - at), at);
  *number = atol(at + 1);
  return end + 2;
}

static const char *read_string(const char *at, const char *format, char *output, size_t room) {
  long length;
  if (!(at = read_number(at, &length)) || length < 0) return at;
  if (strnlen(at, length + 2) < (size_t)length + 2) return NULL;
  snprintf(output, room, format, (int)length, at);
  return at + length + 2;
}

static const char *read_entries(const char *at, struct visit *visit) {
  long count = 0;
  visit->entries[0] = '\0';
  for (at = read_number(at, &count); at && count > 0; count--) {
    const size_t used = strlen(visit->entries);
    at = read_string(at, "<li>%.*s</li>", visit->entries + used, sizeof visit->entries - used);
  }
  return at;
}

// Takes the reply to the visit's last call from the start of a string. Returns its length, or 0 if it is not whole.
size_t take_reply(struct visit *visit, const char *reply) {
  long ignored;
  const char *end = visit->calls_made == 0   ? read_entries(reply, visit)
                    : visit->calls_made == 1 ? read_number(reply, &ignored)
                                             : read_string(reply, "%.*s", visit->visits, sizeof visit->visits);
  if (!end) return 0;
  visit->calls_made++;
  return end - reply;
}

static void substitute(char *page, const char *mark, const char *text) {
  char *at = strstr(page, mark);
  if (!at) errx(1, "the template lacks %s", mark);
  memmove(at + strlen(text), at + strlen(mark), strlen(at + strlen(mark)) + 1);
  memcpy(at, text, strlen(text));
}

// Sends the page, which fits in an empty socket's buffer. Tells whether the connection stays open.
bool respond(struct visit *visit) {
  char page[PAGE_BYTES], reply[PAGE_BYTES + 128];
  const int file = open("/srv/template.html", O_RDONLY);
  const ssize_t count = read(file, page, PAGE_BYTES / 2);
  if (count < 0) err(1, "/srv/template.html");
  close(file);
  page[count] = '\0';
  substitute(page, "$VISITS", visit->visits);
  substitute(page, "$ENTRIES", visit->entries);
  const int length = snprintf(
      reply, sizeof reply, "HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nConnection: %s\r\nContent-Length: %zu\r\n\r\n%s",
      visit->keeps_alive ? "keep-alive" : "close", strlen(page), page);
  return write(visit->fd, reply, length) == length && visit->keeps_alive;
}
