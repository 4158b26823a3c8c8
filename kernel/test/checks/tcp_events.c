// TCP as an event loop sees it.
#include "../harness/sockets.h"
#include "../harness/epoll.h"

CHECK(an_edge_triggered_listener_reports_each_connection) {
  int listener = new_listener(), epoll = watching(listener, EPOLLIN | EPOLLOUT | EPOLLET);
  EQ(next_event(epoll, 0), 0);
  for (int round = 0; round < 2; round++) {
    connect_to(listener);
    EQ(next_event(epoll, -1), EPOLLIN);
    EQ(next_event(epoll, 0), 0);
  }
}

CHECK(an_idle_socket_is_writable_once) {
  int epoll = watching(new_connection().client, EPOLLIN | EPOLLOUT | EPOLLET);
  EQ(next_event(epoll, 5), EPOLLOUT);
  EQ(next_event(epoll, 5) | next_event(epoll, 5), 0);
}

CHECK(each_arrival_and_the_end_are_edges) {
  Connection connection = new_connection();
  int epoll = watching(connection.server, EPOLLIN | EPOLLRDHUP | EPOLLET);
  set_option(connection.client, IPPROTO_TCP, TCP_NODELAY, 1);
  for (int round = 0; round < 2; round++) {
    put_x(connection.client);
    EQ(next_event(epoll, -1), EPOLLIN);
    EQ(next_event(epoll, 0), 0);
  }
  close(connection.client);
  EQ(next_event(epoll, -1), EPOLLIN | EPOLLRDHUP);
}

CHECK(a_full_socket_is_writable_again_once_drained) {
  Connection connection = new_connection();
  OK(fcntl(connection.client, F_SETFL, O_NONBLOCK));
  int epoll = watching(connection.client, EPOLLOUT | EPOLLET);
  long sent = 0;
  while (next_event(epoll, 50)) sent += fill(connection.client);
  static char sink[65536];
  while (sent) sent -= OK(read(connection.server, sink, sizeof sink));
  EQ(next_event(epoll, -1), EPOLLOUT);
}

CHECK(a_socket_may_be_watched_before_it_connects) {
  int fd = OK(socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0)),
      epoll = watching(fd, EPOLLIN | EPOLLOUT | EPOLLET);
  EQ(next_event(epoll, 0), EPOLLOUT | EPOLLHUP);
  FAILS(connect(fd, ADDRESS(address_of(new_listener()))), EINPROGRESS);
  EQ(next_event(epoll, -1), EPOLLOUT);
}

CHECK(closing_a_listener_resets_its_queue) {
  int listener = new_listener(), epoll = watching(connect_to(listener), EPOLLIN);
  await(listener, POLLIN);
  close(listener);
  EQ(next_event(epoll, -1), EPOLLIN | EPOLLERR | EPOLLHUP);
}

static long put_x_and_spin(long fd) {
  put_x(fd);
  while (!caught[SIGUSR1]) {}
  return 0;
}

CHECK(data_arrives_while_its_sender_spins) {
  Connection connection = new_connection();
  pthread_t sender = soon(put_x_and_spin, connection.client);
  SAME(got(connection.server), "x");
  caught[SIGUSR1] = 1;
  join(sender);
}
