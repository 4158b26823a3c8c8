// Socket options, and listening on IPv6's wildcard.
#include "../harness/sockets.h"

static int stream_with(int name) {
  int fd = OK(socket(AF_INET, SOCK_STREAM, 0));
  set_option(fd, SOL_SOCKET, name, 1);
  return fd;
}

CHECK(common_options_have_linuxs_defaults_and_read_back) {
  const struct {
    int level, name, initial, value;
  } options[] = {
      {SOL_SOCKET, SO_REUSEADDR, 0, 1},      {SOL_SOCKET, SO_REUSEPORT, 0, 1},
      {SOL_SOCKET, SO_KEEPALIVE, 0, 1},      {SOL_SOCKET, SO_BROADCAST, 0, 1},
      {IPPROTO_TCP, TCP_NODELAY, 0, 1},      {IPPROTO_TCP, TCP_CORK, 0, 1},
      {IPPROTO_TCP, TCP_KEEPIDLE, 7200, 9},  {IPPROTO_TCP, TCP_KEEPINTVL, 75, 8},
      {IPPROTO_TCP, TCP_KEEPCNT, 9, 7},      {IPPROTO_TCP, TCP_QUICKACK, 1, 0},
      {IPPROTO_TCP, TCP_DEFER_ACCEPT, 0, 1}, {IPPROTO_TCP, TCP_USER_TIMEOUT, 0, 5000},
      {IPPROTO_IP, IP_TTL, 64, 5},           {IPPROTO_IP, IP_TOS, 0, 16},
  };
  int fd = OK(socket(AF_INET, SOCK_STREAM, 0));
  for (int at = 0; at < COUNT(options); at++) {
    // The hundred thousands say which option failed.
    EQ(at * 100000 + option(fd, options[at].level, options[at].name), at * 100000 + options[at].initial);
    set_option(fd, options[at].level, options[at].name, options[at].value);
    EQ(at * 100000 + option(fd, options[at].level, options[at].name), at * 100000 + options[at].value);
  }
}

CHECK(a_socket_describes_itself) {
  int listener = new_listener(), client = connect_to(listener);
  EQ(option(client, SOL_SOCKET, SO_TYPE), SOCK_STREAM);
  EQ(option(client, SOL_SOCKET, SO_DOMAIN), AF_INET);
  EQ(option(client, SOL_SOCKET, SO_PROTOCOL), IPPROTO_TCP);
  EQ(option(listener, SOL_SOCKET, SO_ACCEPTCONN) - option(client, SOL_SOCKET, SO_ACCEPTCONN), 1);
  TRUE(option(client, IPPROTO_TCP, TCP_MAXSEG) >= 536);
  EQ(option(client, IPPROTO_TCP, TCP_INFO) & 0xff, TCP_ESTABLISHED);
}

CHECK(buffer_sizes_are_doubled) {
  int fd = OK(socket(AF_INET, SOCK_STREAM, 0));
  set_option(fd, SOL_SOCKET, SO_RCVBUF, 32768);
  set_option(fd, SOL_SOCKET, SO_SNDBUF, 32768);
  EQ(option(fd, SOL_SOCKET, SO_RCVBUF), 65536);
  EQ(option(fd, SOL_SOCKET, SO_SNDBUF), 65536);
}

CHECK(bad_options) {
  int fd = OK(socket(AF_INET, SOCK_STREAM, 0)), one = 1;
  FAILS(setsockopt(fd, SOL_SOCKET, 9999, &one, sizeof one), ENOPROTOOPT);
  FAILS(getsockopt(fd, IPPROTO_TCP, 9999, &one, &(socklen_t){sizeof one}), ENOPROTOOPT);
  FAILS(setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &one, 1), EINVAL);
  FAILS(setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, BAD, sizeof one), EFAULT);
  FAILS(setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){0}, sizeof one), EINVAL);
}

CHECK(an_accepted_socket_inherits_options) {
  int listener = new_listener();
  set_option(listener, IPPROTO_TCP, TCP_NODELAY, 1);
  set_option(listener, SOL_SOCKET, SO_KEEPALIVE, 1);
  connect_to(listener);
  int server = OK(accept(listener, NULL, NULL));
  EQ(option(server, IPPROTO_TCP, TCP_NODELAY) + option(server, SOL_SOCKET, SO_KEEPALIVE), 2);
}

CHECK(timeouts_end_a_blocked_call) {
  const int fds[] = {new_connection().client, new_listener()};
  struct timeval timeout = {0, 20000};
  for (int at = 0; at < 2; at++) OK(setsockopt(fds[at], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout));
  TAKES_MS(10, FAILS(read(fds[0], (char[1]){0}, 1), EAGAIN));
  TAKES_MS(10, FAILS(accept(fds[1], NULL, NULL), EAGAIN));
  OK(setsockopt(fds[0], SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout));
  TRUE(fill(fds[0]) > 0);
  timeout.tv_usec = 0;
  OK(getsockopt(fds[0], SOL_SOCKET, SO_SNDTIMEO, &timeout, &(socklen_t){sizeof timeout}));
  EQ(timeout.tv_usec, 20000);
}

CHECK(reuseaddr_lets_a_server_restart) {
  int listener = stream_with(SO_REUSEADDR);
  OK(bind(listener, ADDRESS(loopback(7001))) | listen(listener, 1));
  FAILS(bind(stream_with(SO_REUSEADDR), ADDRESS(loopback(7001))), EADDRINUSE);
  int client = connect_to(listener);
  close(OK(accept(listener, NULL, NULL)));
  SAME(got(client), "");
  OK(close(client) | close(listener));
  FAILS(bind(socket(AF_INET, SOCK_STREAM, 0), ADDRESS(loopback(7001))), EADDRINUSE);
  listener = stream_with(SO_REUSEADDR);
  OK(bind(listener, ADDRESS(loopback(7001))) | listen(listener, 1));
}

CHECK(reuseport_spreads_connections) {
  const int listeners[] = {stream_with(SO_REUSEPORT), stream_with(SO_REUSEPORT)};
  for (int at = 0; at < 2; at++) OK(bind(listeners[at], ADDRESS(loopback(7002))) | listen(listeners[at], 64));
  for (int round = 0; round < 40; round++) connect_to(listeners[0]);
  for (int at = 0; at < 2; at++) await(listeners[at], POLLIN);
}

CHECK(a_dual_stack_listener_takes_ipv4_clients) {
  int listener = OK(socket(AF_INET6, SOCK_STREAM, 0));
  struct sockaddr_in6 address = {.sin6_family = AF_INET6};
  char text[INET6_ADDRSTRLEN];
  EQ(option(listener, IPPROTO_IPV6, IPV6_V6ONLY), 0);
  OK(bind(listener, (void *)&address, sizeof address) | listen(listener, 1));
  put_x(connect_to(listener));
  SAME(got(OK(accept(listener, (void *)&address, &(socklen_t){sizeof address}))), "x");
  SAME(inet_ntop(AF_INET6, &address.sin6_addr, text, sizeof text), "::ffff:127.0.0.1");
}

CHECK(an_ipv6_only_listener_leaves_the_ipv4_port_free) {
  int listener = OK(socket(AF_INET6, SOCK_STREAM, 0));
  struct sockaddr_in6 address = {.sin6_family = AF_INET6, .sin6_port = htons(7003)};
  set_option(listener, IPPROTO_IPV6, IPV6_V6ONLY, 1);
  OK(bind(listener, (void *)&address, sizeof address) | listen(listener, 1));
  FAILS(connect(socket(AF_INET, SOCK_STREAM, 0), ADDRESS(loopback(7003))), ECONNREFUSED);
  OK(bind(socket(AF_INET, SOCK_STREAM, 0), ADDRESS(loopback(7003))));
}
