// TCP on loopback: making, using and ending connections.
#include "../harness/sockets.h"
#include <sys/resource.h>
#include <sys/sendfile.h>

CHECK(both_ends_agree_on_the_addresses) {
  int listener = new_listener(), client = connect_to(listener);
  Address accepted, peer;
  socklen_t length = sizeof accepted + 9;
  int server = OK(accept4(listener, (void *)&accepted, &length, SOCK_NONBLOCK | SOCK_CLOEXEC));
  EQ(length, sizeof accepted);
  EQ(accepted.sin_port, address_of(client).sin_port);
  EQ(accepted.sin_addr.s_addr, htonl(INADDR_LOOPBACK));
  OK(getpeername(client, (void *)&peer, &length));
  EQ(peer.sin_port, address_of(server).sin_port);
  TRUE(fcntl(server, F_GETFL) & O_NONBLOCK && fcntl(server, F_GETFD));
  TRUE(S_ISSOCK(stat_of(server).st_mode));
}

CHECK(calls_in_the_wrong_state) {
  int fresh = OK(socket(AF_INET, SOCK_STREAM, 0)), listener = new_listener(), client = connect_to(listener);
  Address address;
  FAILS(accept(fresh, NULL, NULL), EINVAL);
  FAILS(recv(fresh, &address, 1, 0), ENOTCONN);
  FAILS(send(fresh, "x", 1, MSG_NOSIGNAL), EPIPE);
  FAILS(shutdown(fresh, SHUT_RDWR), ENOTCONN);
  FAILS(getpeername(fresh, (void *)&address, &(socklen_t){sizeof address}), ENOTCONN);
  FAILS(bind(fresh, ADDRESS(address_of(listener))), EADDRINUSE);
  FAILS(bind(fresh, (void *)&address, 4), EINVAL);
  FAILS(bind(fresh, BAD, sizeof address), EFAULT);
  FAILS(bind(listener, ADDRESS(loopback(0))), EINVAL);
  FAILS(connect(client, ADDRESS(address_of(listener))), EISCONN);
  FAILS(listen(client, 1), EINVAL);
  FAILS(listen(0, 1), ENOTSOCK);
  FAILS(socket(AF_INET, SOCK_STREAM, IPPROTO_UDP), EPROTONOSUPPORT);
  FAILS(socket(200, SOCK_STREAM, 0), EAFNOSUPPORT);
}

CHECK(a_closed_port_refuses) {
  Address closed = address_of(bound(SOCK_STREAM));
  FAILS(connect(socket(AF_INET, SOCK_STREAM, 0), ADDRESS(closed)), ECONNREFUSED);
  int fd = OK(socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0));
  FAILS(connect(fd, ADDRESS(closed)), EINPROGRESS);
  await(fd, POLLOUT);
  TRUE(ready(fd) & POLLERR);
  EQ(option(fd, SOL_SOCKET, SO_ERROR), ECONNREFUSED);
  EQ(option(fd, SOL_SOCKET, SO_ERROR), 0);
}

CHECK(connecting_and_accepting_without_blocking) {
  int listener = bound(SOCK_STREAM | SOCK_NONBLOCK), fd = OK(socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0));
  OK(listen(listener, 1));
  FAILS(accept(listener, NULL, NULL), EAGAIN);
  FAILS(connect(fd, ADDRESS(address_of(listener))), EINPROGRESS);
  await(fd, POLLOUT);
  EQ(option(fd, SOL_SOCKET, SO_ERROR), 0);
  await(listener, POLLIN);
  EQ(fcntl(OK(accept(listener, NULL, NULL)), F_GETFL) & O_NONBLOCK, 0);
}

static long shut_down(long fd) { return OK(shutdown(fd, SHUT_RDWR)); }

CHECK(accept_waits_for_a_client_a_signal_or_a_shutdown) {
  int listener = new_listener();
  pthread_t other = soon(connect_to, listener);
  OK(accept(listener, NULL, NULL));
  join(other);
  other = soon(shut_down, listener);
  FAILS(accept(listener, NULL, NULL), EINVAL);
  join(other);
  keep_interrupting(0);
  FAILS(accept(new_listener(), NULL, NULL), EINTR);
}

CHECK(megabytes_pass_in_order_and_outlive_close) {
  Connection connection = new_connection();
  pthread_t writer = spawn(write_stream, connection.client);
  EQ(read_stream(connection.server), STREAM_BYTES);
  join(writer);
}

CHECK(sendfile_sends_a_large_file) {
  Connection connection = new_connection();
  write_stream(new_file("file", ""));
  int file = OK(open("file", O_RDONLY));
  pthread_t reader = spawn(read_stream, connection.client);
  while (OK(sendfile(connection.server, file, NULL, MIB))) {}
  close(connection.server);
  EQ(join(reader), STREAM_BYTES);
  unlink("file");
}

CHECK(sendfile_sends_a_file_of_the_image_in_order_with_writes) {
  Connection connection = new_connection();
  int file = OK(open("/data/letters", O_RDONLY));
  const long size = stat_of(file).st_size;
  pthread_t reader = spawn(read_stream, connection.client);
  // The letters repeat, so the stream can go on from the same one early in the file.
  for (long sent = 0; sent < STREAM_BYTES;) {
    off_t offset = letter_at(sent) - 'a';
    sent += OK(sendfile(connection.server, file, &offset, STREAM_BYTES - sent));
    if (sent == STREAM_BYTES) break;
    EQ(offset, size);
    sent += OK(write(connection.server, &(char){letter_at(sent)}, 1));
  }
  OK(shutdown(connection.server, SHUT_WR));
  EQ(join(reader), STREAM_BYTES);
  handle(SIGPIPE, count_signal, 0);
  FAILS(sendfile(connection.server, file, NULL, size), EPIPE);
  EQ(caught[SIGPIPE], 1);
}

CHECK(flags_of_recv) {
  Connection connection = new_connection();
  char text[8] = "";
  FAILS(recv(connection.server, text, 1, MSG_DONTWAIT), EAGAIN);
  EQ(sendmsg(connection.client,
             &(struct msghdr){.msg_iov = (struct iovec[]){{"a", 1}, {"b", 1}}, .msg_iovlen = 2}, 0),
     2);
  EQ(recv(connection.server, text, 7, MSG_PEEK), 2);
  EQ(unread_bytes(connection.server), 2);
  FAILS(recv(connection.server, BAD, 2, 0), EFAULT);
  pthread_t writer = soon(put_x, connection.client);
  EQ(recv(connection.server, text, 3, MSG_WAITALL), 3);
  SAME(text, "abx");
  join(writer);
}

CHECK(a_half_closed_connection_still_answers) {
  Connection connection = new_connection();
  put(connection.client, "question");
  OK(shutdown(connection.client, SHUT_WR));
  await(connection.server, POLLRDHUP);
  EQ(ready(connection.server), POLLIN | POLLOUT | POLLRDHUP);
  SAME(got(connection.server), "question");
  SAME(got(connection.server), "");
  put(connection.server, "answer");
  close(connection.server);
  SAME(got(connection.client), "answer");
  await(connection.client, POLLRDHUP);
  TRUE(ready(connection.client) & POLLHUP);
}

CHECK(closing_with_unread_data_or_no_linger_resets) {
  handle(SIGPIPE, count_signal, 0);
  for (int lingers = 0; lingers < 2; lingers++) {
    Connection connection = new_connection();
    if (lingers) {
      OK(setsockopt(connection.server, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger)));
    } else {
      put_x(connection.client);
      await(connection.server, POLLIN);
    }
    close(connection.server);
    FAILS(read(connection.client, (char[1]){0}, 1), ECONNRESET);
    FAILS(write(connection.client, "x", 1), EPIPE);
  }
  EQ(caught[SIGPIPE], 2);
}

CHECK(writing_to_a_closed_peer_fails_the_second_time) {
  Connection connection = new_connection();
  close(connection.server);
  SAME(got(connection.client), "");
  put_x(connection.client);
  await(connection.client, POLLERR);
  FAILS(send(connection.client, "x", 1, MSG_NOSIGNAL), EPIPE);
}

CHECK(a_thousand_connections_wait_in_the_backlog) {
  struct rlimit limit;
  OK(getrlimit(RLIMIT_NOFILE, &limit));
  OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max}));
  int listener = new_listener(), clients[1000];
  for (int at = 0; at < COUNT(clients); at++)
    EQ(write(clients[at] = connect_to(listener), &at, sizeof at), sizeof at);
  for (int at = 0, number; at < COUNT(clients); at++) {
    int server = OK(accept(listener, NULL, NULL));
    EQ(read(server, &number, sizeof number), sizeof number);
    OK(close(server) | close(clients[number]));
  }
}

CHECK(connections_are_accepted_in_the_order_of_their_arrival) {
  int listener = new_listener(), clients[8];
  OK(listen(listener, COUNT(clients)));
  for (int at = 0; at < COUNT(clients); at++) clients[at] = connect_to(listener);
  for (int at = 0; at < COUNT(clients); at++) {
    Address peer;
    OK(accept(listener, (void *)&peer, &(socklen_t){sizeof peer}));
    EQ(peer.sin_port, address_of(clients[at]).sin_port);
  }
}
