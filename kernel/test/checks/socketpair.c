// Pairs of Unix sockets.
#include "../harness/sockets.h"

static Connection new_pair(int type) {
  int ends[2];
  OK(socketpair(AF_UNIX, type, 0, ends));
  return (Connection){ends[0], ends[1]};
}

CHECK(a_stream_pair_goes_both_ways) {
  Connection pair = new_pair(SOCK_STREAM | SOCK_CLOEXEC);
  char byte;
  put(pair.client, "pi");
  EQ(send(pair.client, "ng", 2, 0), 2);
  EQ(recv(pair.server, &byte, 1, MSG_PEEK), 1);
  EQ(unread_bytes(pair.server), 4);
  SAME(got(pair.server), "ping");
  FAILS(recv(pair.server, &byte, 1, MSG_DONTWAIT), EAGAIN);
  put(pair.server, "pong");
  SAME(got(pair.client), "pong");
  TRUE(S_ISSOCK(stat_of(pair.client).st_mode));
  EQ(option(pair.client, SOL_SOCKET, SO_TYPE), SOCK_STREAM);
  EQ(address_of(pair.client).sin_family, AF_UNIX);
}

CHECK(a_pair_carries_megabytes) {
  Connection pair = new_pair(SOCK_STREAM);
  pthread_t writer = spawn(write_stream, pair.client);
  EQ(read_stream(pair.server), STREAM_BYTES);
  join(writer);
}

CHECK(a_pair_shuts_down_one_way_at_a_time) {
  Connection pair = new_pair(SOCK_STREAM | SOCK_NONBLOCK);
  handle(SIGPIPE, count_signal, 0);
  OK(shutdown(pair.client, SHUT_WR));
  EQ(ready(pair.server), POLLIN | POLLOUT | POLLRDHUP);
  SAME(got(pair.server), "");
  FAILS(send(pair.client, "x", 1, MSG_NOSIGNAL), EPIPE);
  FAILS(write(pair.client, "x", 1), EPIPE);
  EQ(caught[SIGPIPE], 1);
  TRUE(fill(pair.server) > 0);
  close(pair.server);
  TRUE(ready(pair.client) & POLLHUP);
}

CHECK(datagram_and_packet_pairs_keep_boundaries) {
  const int types[] = {SOCK_DGRAM, SOCK_SEQPACKET};
  for (int at = 0; at < COUNT(types); at++) {
    Connection pair = new_pair(types[at]);
    put(pair.client, "one");
    put(pair.client, "two");
    put(pair.client, "three");
    SAME(got(pair.server), "one");
    EQ(recv(pair.server, (char[1]){0}, 1, MSG_TRUNC), 3);
    SAME(got(pair.server), "three");
  }
}
