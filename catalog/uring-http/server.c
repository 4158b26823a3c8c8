// Answers every request with one line, from one thread and one io_uring. It needs Linux 6.1.
//
// One request accepts all connections, and one for each connection receives all its data, into buffers that
// the kernel picks from a ring. A connection has at most one send under way, and is freed when its last
// request has ended.
#define _GNU_SOURCE
#include <err.h>
#include <liburing.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { QUEUE_ENTRIES = 256, BUFFER_COUNT = 256, BUFFER_BYTES = 2048, MAX_HEAD_BYTES = 4096, MAX_BATCH = 16 };

#define REPLY(connection) \
  "HTTP/1.1 200 OK\r\nConnection: " connection "\r\nContent-Length: 14\r\n\r\nHello, world!\n"
static const char KEEP_ALIVE[] = REPLY("keep-alive"), CLOSE[] = REPLY("close");

typedef struct {
  int fd;
  bool is_receiving, is_sending, has_hung_up;
  // Replies that have not been sent: some that keep the connection, and then perhaps one that closes it.
  long owed;
  bool owes_last, has_had_last;
  // The start of a request, or how much of a body is still to be skipped.
  size_t head_bytes, body_bytes;
  char head[MAX_HEAD_BYTES + 1];
} Connection;

// A request's user data is its connection's address, plus one of these.
enum { ACCEPT, RECEIVE, SEND, OTHER, KINDS };

static struct io_uring ring;
static struct io_uring_buf_ring *free_buffers;
static char buffers[BUFFER_COUNT][BUFFER_BYTES];
// So many replies in a row that pipelined requests are answered by one send.
static char batch[MAX_BATCH][sizeof KEEP_ALIVE - 1];
static int listener;

static struct io_uring_sqe *new_request(Connection *connection, int kind) {
  struct io_uring_sqe *entry;
  while (!(entry = io_uring_get_sqe(&ring))) io_uring_submit(&ring);
  io_uring_sqe_set_data64(entry, (uintptr_t)connection + kind);
  return entry;
}

static void accept_all(void) {
  io_uring_prep_multishot_accept(new_request(NULL, ACCEPT), listener, NULL, NULL, 0);
}

static void receive_all(Connection *connection) {
  struct io_uring_sqe *entry = new_request(connection, RECEIVE);
  io_uring_prep_recv_multishot(entry, connection->fd, NULL, 0, 0);
  entry->flags |= IOSQE_BUFFER_SELECT;
  entry->buf_group = 0;
  connection->is_receiving = true;
}

static void give_buffer(int id) {
  io_uring_buf_ring_add(free_buffers, buffers[id], BUFFER_BYTES, id, io_uring_buf_ring_mask(BUFFER_COUNT), 0);
  io_uring_buf_ring_advance(free_buffers, 1);
}

// `head` is a request line and its headers, each of which ends with a line break.
static void note_request(Connection *connection, const char *head) {
  const char *line = strchr(head, '\n');
  bool keeps_alive = line - head > 9 && !strncmp(line - 9, "HTTP/1.1", 8);
  for (; *++line; line = strchr(line, '\n')) {
    if (!strncasecmp(line, "connection:", 11))
      keeps_alive = strncasecmp(line + 11 + strspn(line + 11, " "), "close", 5);
    if (!strncasecmp(line, "content-length:", 15)) connection->body_bytes = strtoul(line + 15, NULL, 10);
  }
  if (keeps_alive) connection->owed++;
  else connection->owes_last = connection->has_had_last = true;
}

// Gives false if a request has too long a head.
static bool parse(Connection *connection, const char *data, size_t bytes) {
  while (bytes > 0 && !connection->has_had_last) {
    size_t used = connection->body_bytes < bytes ? connection->body_bytes : bytes;
    connection->body_bytes -= used;
    if (used == 0) {
      size_t before = connection->head_bytes, room = MAX_HEAD_BYTES - before;
      if ((used = bytes < room ? bytes : room) == 0) return false;
      memcpy(connection->head + before, data, used);
      connection->head[connection->head_bytes += used] = 0;
      char *end = strstr(connection->head, "\r\n\r\n");
      if (end) {
        used = end + 4 - connection->head - before;
        end[2] = connection->head_bytes = 0;
        note_request(connection, connection->head);
      }
    }
    data += used, bytes -= used;
  }
  return true;
}

// Sends what is owed, or frees a connection that has nothing more to do.
static void advance(Connection *connection) {
  if (connection->is_sending) return;
  if (connection->owed || connection->owes_last) {
    long count = connection->owed < MAX_BATCH ? connection->owed : MAX_BATCH;
    const void *reply = count ? (void *)batch : CLOSE;
    size_t bytes = count ? count * sizeof *batch : sizeof CLOSE - 1;
    io_uring_prep_send(new_request(connection, SEND), connection->fd, reply, bytes,
                       MSG_WAITALL | MSG_NOSIGNAL);
    connection->owed -= count, connection->owes_last &= count > 0, connection->is_sending = true;
  } else if (!connection->is_receiving) {
    io_uring_prep_close(new_request(NULL, OTHER), connection->fd);
    free(connection);
  } else if (connection->has_had_last && !connection->has_hung_up) {
    // The receive then ends, as it does when the client closes.
    io_uring_prep_shutdown(new_request(connection, SEND), connection->fd, SHUT_RDWR);
    connection->is_sending = connection->has_hung_up = true;
  }
}

static void give_up(Connection *connection) {
  connection->owed = 0, connection->owes_last = false, connection->has_had_last = true;
}

static void on_accept(const struct io_uring_cqe *result) {
  if (!(result->flags & IORING_CQE_F_MORE)) accept_all();
  if (result->res < 0) return;
  Connection *connection = malloc(sizeof *connection);
  if (!connection) return io_uring_prep_close(new_request(NULL, OTHER), result->res);
  memset(connection, 0, offsetof(Connection, head));
  connection->fd = result->res;
  receive_all(connection);
}

static void on_receive(Connection *connection, const struct io_uring_cqe *result) {
  if (result->flags & IORING_CQE_F_BUFFER) {
    int id = result->flags >> IORING_CQE_BUFFER_SHIFT;
    if (result->res > 0 && !parse(connection, buffers[id], result->res)) give_up(connection);
    give_buffer(id);
  }
  if (!(result->flags & IORING_CQE_F_MORE)) {
    connection->is_receiving = false;
    // It also ends when the buffers, or the room for results, run out.
    if (result->res > 0 || result->res == -ENOBUFS) receive_all(connection);
  }
  advance(connection);
}

static void on_send(Connection *connection, const struct io_uring_cqe *result) {
  connection->is_sending = false;
  if (result->res < 0) give_up(connection);
  advance(connection);
}

static void listen_on(int port) {
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(port)};
  listener = socket(AF_INET, SOCK_STREAM, 0);
  setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
  // Each connection inherits this.
  setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
  if (bind(listener, (struct sockaddr *)&address, sizeof address) || listen(listener, SOMAXCONN))
    err(1, "port %d", port);
}

static void set_up_ring(void) {
  // Linux is quickest when it may put its work off until this thread asks for results.
  int flags = IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN | IORING_SETUP_SUBMIT_ALL;
  if ((errno = -io_uring_queue_init(QUEUE_ENTRIES, &ring, flags)))
    err(1, "This kernel lacks io_uring as of Linux 6.1");
  free_buffers = aligned_alloc(4096, BUFFER_COUNT * sizeof(struct io_uring_buf));
  io_uring_buf_ring_init(free_buffers);
  struct io_uring_buf_reg group = {.ring_addr = (uintptr_t)free_buffers, .ring_entries = BUFFER_COUNT};
  if ((errno = -io_uring_register_buf_ring(&ring, &group, 0))) err(1, "The ring of buffers was refused");
  for (int id = 0; id < BUFFER_COUNT; id++) give_buffer(id);
}

int main(void) {
  for (int at = 0; at < MAX_BATCH; at++) memcpy(batch[at], KEEP_ALIVE, sizeof *batch);
  set_up_ring();
  listen_on(atoi(getenv("PORT") ?: "8080"));
  accept_all();
  for (;;) {
    errno = -io_uring_submit_and_wait(&ring, 1);
    if (errno > 0 && errno != EINTR) err(1, "io_uring_enter");
    struct io_uring_cqe *result;
    unsigned head, count = 0;
    io_uring_for_each_cqe(&ring, head, result) {
      int kind = result->user_data % KINDS;
      Connection *connection = (Connection *)(uintptr_t)(result->user_data - kind);
      if (kind == ACCEPT) on_accept(result);
      if (kind == RECEIVE) on_receive(connection, result);
      if (kind == SEND) on_send(connection, result);
      count++;
    }
    io_uring_cq_advance(&ring, count);
  }
}
