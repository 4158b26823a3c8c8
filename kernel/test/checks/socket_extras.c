// The socket features that only some servers and libraries use.
#include "../harness/sockets.h"
#include <linux/errqueue.h>
#include <sys/time.h>

static int new_socket(int type) { return OK(socket(AF_INET, type, 0)); }

static int at_mark(int fd) { return OK(sockatmark(fd)); }

typedef struct {
  struct msghdr header;
  struct iovec vector;
  Address address;
  char data[16];
  _Alignas(8) char control[128];
} Message;

// Receives into `message`, and gives the data of its first control message.
static void *receive(int fd, Message *message, int flags, int level, int type) {
  *message = (Message){.vector = {message->data, sizeof message->data - 1}};
  message->header = (struct msghdr){.msg_name = &message->address,
                                    .msg_namelen = sizeof message->address,
                                    .msg_iov = &message->vector,
                                    .msg_iovlen = 1,
                                    .msg_control = message->control,
                                    .msg_controllen = sizeof message->control};
  OK(recvmsg(fd, &message->header, flags));
  struct cmsghdr *control = CMSG_FIRSTHDR(&message->header);
  TRUE(control && control->cmsg_level == level && control->cmsg_type == type);
  return CMSG_DATA(control);
}

CHECK(urgent_data_is_taken_out_of_the_stream) {
  Connection pair = new_connection();
  char byte;
  FAILS(recv(pair.server, &byte, 1, MSG_OOB), EINVAL);
  EQ(send(pair.client, "ab!", 3, MSG_OOB), 3);
  await(pair.server, POLLPRI);
  put(pair.client, "cd");
  TRUE(unread_bytes(pair.server) == 2 && !at_mark(pair.server));
  TRUE(recv(pair.server, &byte, 1, MSG_OOB) == 1 && byte == '!');
  FAILS(recv(pair.server, &byte, 1, MSG_OOB), EINVAL);
  SAME(got(pair.server), "ab");
  TRUE(at_mark(pair.server));
  SAME(got(pair.server), "cd");
  FAILS(send(bound(SOCK_DGRAM), "!", 1, MSG_OOB), EOPNOTSUPP);
}

CHECK(an_urgent_byte_that_nobody_asks_for_is_never_read) {
  Connection pair = new_connection();
  EQ(send(pair.client, "!", 1, MSG_OOB), 1);
  await(pair.server, POLLPRI);
  EQ(ready(pair.server) & POLLIN, 0);
  put(pair.client, "request");
  SAME(got(pair.server), "request");
}

CHECK(urgent_data_may_stay_in_line) {
  Connection pair = new_connection();
  set_option(pair.server, SOL_SOCKET, SO_OOBINLINE, 1);
  EQ(send(pair.client, "ab!", 3, MSG_OOB), 3);
  await(pair.server, POLLPRI);
  FAILS(recv(pair.server, (char[1]){0}, 1, MSG_OOB), EINVAL);
  SAME(got(pair.server), "ab");
  SAME(got(pair.server), "!");
}

CHECK(a_low_water_mark_holds_back_readers_that_wait) {
  Connection pair = new_connection();
  set_option(pair.client, IPPROTO_TCP, TCP_NODELAY, 1);
  set_option(pair.server, SOL_SOCKET, SO_RCVLOWAT, 3);
  put(pair.client, "ab");
  while (unread_bytes(pair.server) < 2) sleep_ms(1);
  EQ(ready(pair.server) & POLLIN, 0);
  EQ(recv(pair.server, (char[9]){0}, 9, MSG_PEEK | MSG_DONTWAIT), 2);
  put_x(pair.client);
  await(pair.server, POLLIN);
  SAME(got(pair.server), "abx");
}

CHECK(a_limit_on_unsent_data_keeps_the_queue_short) {
  long queued[2];
  for (int at = 0; at < 2; at++) {
    Connection pair = new_connection();
    set_option(pair.client, IPPROTO_TCP, TCP_NOTSENT_LOWAT, at * 16384);
    OK(fcntl(pair.client, F_SETFL, O_NONBLOCK));
    while (write(pair.client, (char[4096]){0}, 4096) > 0) {}
    int bytes;
    OK(ioctl(pair.client, TIOCOUTQ, &bytes));
    queued[at] = bytes;
  }
  TRUE(queued[1] < queued[0] / 2);
}

CHECK(the_error_queue_says_which_datagram_failed_and_why) {
  int fd = bound(SOCK_DGRAM), gone = bound(SOCK_DGRAM);
  Address address = address_of(gone);
  Message message;
  close(gone);
  set_option(fd, IPPROTO_IP, IP_RECVERR, 1);
  FAILS(recv(fd, message.data, 1, MSG_ERRQUEUE), EAGAIN);
  EQ(sendto(fd, "lost", 4, 0, ADDRESS(address)), 4);
  await(fd, POLLERR);
  struct sock_extended_err *error = receive(fd, &message, MSG_ERRQUEUE, IPPROTO_IP, IP_RECVERR);
  SAME(message.data, "lost");
  TRUE(message.header.msg_flags == MSG_ERRQUEUE && message.address.sin_port == address.sin_port);
  TRUE(error->ee_errno == ECONNREFUSED && error->ee_origin == SO_EE_ORIGIN_ICMP);
  TRUE(error->ee_type == 3 && error->ee_code == 3);
  EQ(((Address *)SO_EE_OFFENDER(error))->sin_addr.s_addr, address.sin_addr.s_addr);
  EQ(ready(fd), POLLOUT);
}

CHECK(a_datagram_has_the_time_of_its_arrival) {
  int fd = bound(SOCK_DGRAM);
  Message message;
  set_option(fd, SOL_SOCKET, SO_TIMESTAMPNS, 1);
  OK(connect(fd, ADDRESS(address_of(fd))));
  long before = now_ns(CLOCK_REALTIME);
  put_x(fd);
  struct timespec *time = receive(fd, &message, 0, SOL_SOCKET, SCM_TIMESTAMPNS);
  long stamp = time->tv_sec * 1000 * MS + time->tv_nsec;
  TRUE(before - MS <= stamp && stamp <= now_ns(CLOCK_REALTIME) + MS);
  set_option(fd, SOL_SOCKET, SO_TIMESTAMP, 1);
  put_x(fd);
  struct timeval *coarse = receive(fd, &message, 0, SOL_SOCKET, SCM_TIMESTAMP);
  TRUE(coarse->tv_usec < 1000000 && coarse->tv_sec >= stamp / (1000 * MS));
}

CHECK(a_socket_may_be_bound_to_a_device) {
  int fd = new_socket(SOCK_STREAM), listener = new_listener();
  char name[16] = "";
  FAILS(setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, "absent", 6), ENODEV);
  OK(setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, "lo", 2));
  OK(getsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, name, &(socklen_t){sizeof name}));
  SAME(name, "lo");
  OK(connect(fd, ADDRESS(address_of(listener))));
}

CHECK(the_choice_of_a_port_may_be_left_to_connect_or_listen) {
  int client = new_socket(SOCK_STREAM), listener = new_socket(SOCK_STREAM);
  for (int fd = client; fd <= listener; fd++) {
    set_option(fd, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, 1);
    OK(bind(fd, ADDRESS(loopback(0))));
    EQ(address_of(fd).sin_port, 0);
  }
  OK(listen(listener, 1));
  EQ(address_of(listener).sin_addr.s_addr, htonl(INADDR_LOOPBACK));
  OK(connect(client, ADDRESS(address_of(listener))));
  TRUE(address_of(client).sin_port);
}

CHECK(errors_of_levels_vectors_and_timeouts) {
  int fd = bound(SOCK_DGRAM), value;
  FAILS(getsockopt(fd, 9999, 1, &value, &(socklen_t){sizeof value}), EOPNOTSUPP);
  FAILS(getsockopt(fd, IPPROTO_IP, 9999, &value, &(socklen_t){sizeof value}), ENOPROTOOPT);
  FAILS(getsockopt(new_socket(SOCK_STREAM), IPPROTO_UDP, 1, &value, &(socklen_t){sizeof value}), EOPNOTSUPP);
  FAILS(setsockopt(fd, 9999, 1, &value, sizeof value), ENOPROTOOPT);
  FAILS(socket(AF_INET, 15, 0), EINVAL);
  struct mmsghdr message = {.msg_hdr = {.msg_iov = (struct iovec[1]){0}, .msg_iovlen = 1025}};
  FAILS(recvmsg(fd, &message.msg_hdr, 0), EMSGSIZE);
  FAILS(sendmsg(fd, &message.msg_hdr, 0), EMSGSIZE);
  FAILS(recvmmsg(fd, &message, 1, 0, &(struct timespec){-1, 0}), EINVAL);
}

CHECK(recvmmsg_waits_for_all_its_messages) {
  int fd = bound(SOCK_DGRAM);
  char texts[2][2] = {0};
  struct mmsghdr messages[] = {{.msg_hdr = {.msg_iov = &(struct iovec){texts[0], 1}, .msg_iovlen = 1}},
                               {.msg_hdr = {.msg_iov = &(struct iovec){texts[1], 1}, .msg_iovlen = 1}}};
  OK(connect(fd, ADDRESS(address_of(fd))));
  put(fd, "a");
  pthread_t writer = soon(put_x, fd);
  EQ(recvmmsg(fd, messages, 2, 0, NULL), 2);
  TRUE(*texts[0] == 'a' && *texts[1] == 'x');
  join(writer);
  OK(setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0, 20000}, sizeof(struct timeval)));
  put_x(fd);
  TAKES_MS(10, EQ(recvmmsg(fd, messages, 2, 0, NULL), 1));
}

CHECK(recvmmsg_looks_at_its_timeout_only_when_a_message_has_come) {
  int fd = bound(SOCK_DGRAM);
  struct mmsghdr messages[3] = {0};
  struct timespec limit = {100, 0};
  OK(connect(fd, ADDRESS(address_of(fd))));
  put_x(fd);
  pthread_t writer = soon(put_x, fd);
  EQ(recvmmsg(fd, messages, 2, 0, &limit), 2);
  TRUE(limit.tv_sec < 100);
  join(writer);
  put_x(fd), put_x(fd);
  EQ(recvmmsg(fd, messages, 3, 0, &(struct timespec){0}), 1);
}

enum { BATCH = 8, BATCH_BYTES = 100000 };

static long count_bytes(long fd) {
  static char bytes[BATCH_BYTES];
  long total = 0;
  for (long got; (got = OK(read(fd, bytes, sizeof bytes))) > 0;) total += got;
  return total;
}

CHECK(sendmmsg_waits_for_room_for_each_message) {
  static char bytes[BATCH_BYTES];
  struct iovec vector = {bytes, sizeof bytes};
  struct mmsghdr messages[BATCH];
  int pair[2];
  for (int at = 0; at < BATCH; at++) messages[at] = (struct mmsghdr){{.msg_iov = &vector, .msg_iovlen = 1}};
  OK(socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
  pthread_t reader = soon(count_bytes, pair[1]);
  EQ(syscall(SYS_sendmmsg, pair[0], messages, BATCH, 0), BATCH);
  close(pair[0]);
  EQ(join(reader), BATCH * BATCH_BYTES);
}

CHECK(a_read_that_times_out_below_the_low_water_mark_gives_what_has_come) {
  Connection pair = new_connection();
  set_option(pair.server, SOL_SOCKET, SO_RCVLOWAT, 9);
  OK(setsockopt(pair.server, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0, 20000}, sizeof(struct timeval)));
  put(pair.client, "ab");
  while (unread_bytes(pair.server) < 2) sleep_ms(1);
  SAME(got(pair.server), "ab");
}

CHECK(a_fast_open_connects_and_sends) {
  int listener = new_listener(), fd = new_socket(SOCK_STREAM);
  EQ(sendto(fd, "hello", 5, MSG_FASTOPEN, ADDRESS(address_of(listener))), 5);
  SAME(got(OK(accept(listener, NULL, NULL))), "hello");
  FAILS(sendto(fd, "again", 5, MSG_FASTOPEN, ADDRESS(address_of(listener))), EISCONN);
}

CHECK(one_send_can_be_several_datagrams) {
  enum { SEGMENT = 103, GRO = 104 };
  int fd = bound(SOCK_DGRAM);
  OK(connect(fd, ADDRESS(address_of(fd))));
  set_option(fd, IPPROTO_UDP, SEGMENT, 2);
  EQ(option(fd, IPPROTO_UDP, SEGMENT), 2);
  put(fd, "abc");
  SAME(got(fd), "ab");
  SAME(got(fd), "c");
  FAILS(write(fd, (char[999]){0}, 999), EINVAL);
  struct {
    struct cmsghdr header;
    uint16_t bytes;
  } control = {{.cmsg_len = CMSG_LEN(2), .cmsg_level = IPPROTO_UDP, .cmsg_type = SEGMENT}, 3};
  struct msghdr message = {
      .msg_iov = &(struct iovec){"defg", 4}, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control};
  EQ(sendmsg(fd, &message, 0), 4);
  SAME(got(fd), "def");
  SAME(got(fd), "g");
  set_option(fd, IPPROTO_UDP, GRO, 1);
  EQ(option(fd, IPPROTO_UDP, GRO), 1);
}

CHECK(several_sends_can_be_one_datagram) {
  enum { CORK = 1 };
  int fd = bound(SOCK_DGRAM);
  EQ(sendto(fd, "a", 1, MSG_MORE, ADDRESS(address_of(fd))), 1);
  EQ(ready(fd), POLLOUT);
  put(fd, "b");
  SAME(got(fd), "ab");
  OK(connect(fd, ADDRESS(address_of(fd))));
  set_option(fd, IPPROTO_UDP, CORK, 1);
  put(fd, "c"), put(fd, "d");
  set_option(fd, IPPROTO_UDP, CORK, 0);
  SAME(got(fd), "cd");
}

CHECK(a_socket_may_hear_only_the_groups_that_it_has_joined) {
  int sockets[3];
  Address address = {.sin_family = AF_INET};
  struct ip_mreq request = {{inet_addr("239.1.2.3")}, {htonl(INADDR_LOOPBACK)}};
  for (int at = 0; at < 3; at++) {
    set_option(sockets[at] = new_socket(SOCK_DGRAM), SOL_SOCKET, SO_REUSEADDR, 1);
    OK(bind(sockets[at], ADDRESS(at ? address : (Address){.sin_family = AF_INET})));
    if (at == 0) address = address_of(sockets[0]);
  }
  OK(setsockopt(sockets[0], IPPROTO_IP, IP_ADD_MEMBERSHIP, &request, sizeof request));
  OK(setsockopt(sockets[0], IPPROTO_IP, IP_MULTICAST_IF, &request.imr_interface, 4));
  set_option(sockets[2], IPPROTO_IP, IP_MULTICAST_ALL, 0);
  address.sin_addr = request.imr_multiaddr;
  EQ(sendto(sockets[0], "x", 1, 0, ADDRESS(address)), 1);
  SAME(got(sockets[0]), "x");
  SAME(got(sockets[1]), "x");
  EQ(ready(sockets[2]), POLLOUT);
}

CHECK(a_unix_socket_reads_back_the_options_that_do_nothing) {
  int fd = OK(socket(AF_UNIX, SOCK_STREAM, 0));
  for (int value = 1; value >= 0; value--) {
    set_option(fd, SOL_SOCKET, SO_KEEPALIVE, value);
    EQ(option(fd, SOL_SOCKET, SO_KEEPALIVE), value);
  }
}

CHECK(an_internet_socket_ignores_descriptors_and_checks_the_room_for_an_address) {
  Connection pair = new_connection();
  struct cmsghdr control[2] = {{.cmsg_len = CMSG_LEN(4), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS}};
  struct msghdr message = {
      .msg_iov = &(struct iovec){"x", 1}, .msg_iovlen = 1, .msg_control = control, .msg_controllen = CMSG_SPACE(4)};
  EQ(sendmsg(pair.client, &message, 0), 1);
  FAILS(recvfrom(pair.server, (char[1]){0}, 1, 0, (struct sockaddr *)&(Address){0}, &(socklen_t){-1}), EINVAL);
}
