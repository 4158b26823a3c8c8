// UDP on loopback.
#include "../harness/sockets.h"

static void send_to(int from, int to, const char *text) {
  EQ(sendto(from, text, strlen(text), 0, ADDRESS(address_of(to))), strlen(text));
}

CHECK(datagrams_keep_their_boundaries_and_name_their_sender) {
  int server = bound(SOCK_DGRAM), client = OK(socket(AF_INET, SOCK_DGRAM, 0));
  Address sender;
  EQ(ready(server), POLLOUT);
  send_to(client, server, "one");
  send_to(client, server, "");
  send_to(client, server, "three");
  await(server, POLLIN);
  EQ(unread_bytes(server), 3);
  EQ(recvfrom(server, (char[9]){0}, 9, MSG_PEEK, (void *)&sender, &(socklen_t){sizeof sender}), 3);
  TRUE(sender.sin_port && sender.sin_port == address_of(client).sin_port);
  SAME(got(server), "one");
  SAME(got(server), "");
  SAME(got(server), "three");
  FAILS(recv(server, &sender, 1, MSG_DONTWAIT), EAGAIN);
}

CHECK(a_short_buffer_truncates_and_says_so) {
  int fd = bound(SOCK_DGRAM);
  char text[2];
  struct msghdr message = {.msg_iov = &(struct iovec){text, 2}, .msg_iovlen = 1};
  send_to(fd, fd, "first");
  send_to(fd, fd, "second");
  EQ(recvmsg(fd, &message, 0), 2);
  EQ(message.msg_flags, MSG_TRUNC);
  EQ(recv(fd, text, 2, MSG_TRUNC), 6);
}

CHECK(the_largest_datagram) {
  int fd = bound(SOCK_DGRAM);
  char *memory = map_pages(16, READ_WRITE);
  FAILS(sendto(fd, memory, 65508, 0, ADDRESS(address_of(fd))), EMSGSIZE);
  EQ(sendto(fd, memory, 65507, 0, ADDRESS(address_of(fd))), 65507);
  EQ(read(fd, memory, 16 * PAGE), 65507);
}

CHECK(a_connected_socket_hears_only_its_peer) {
  int fd = bound(SOCK_DGRAM), peer = bound(SOCK_DGRAM);
  FAILS(write(fd, "x", 1), EDESTADDRREQ);
  FAILS(listen(fd, 1), EOPNOTSUPP);
  OK(connect(fd, ADDRESS(address_of(peer))) | connect(peer, ADDRESS(address_of(fd))));
  send_to(bound(SOCK_DGRAM), fd, "stranger");
  pthread_t writer = soon(put_x, peer);
  SAME(got(fd), "x");
  join(writer);
}

CHECK(a_connected_socket_learns_of_a_closed_port) {
  int fd = bound(SOCK_DGRAM), gone = bound(SOCK_DGRAM);
  OK(connect(fd, ADDRESS(address_of(gone))));
  close(gone);
  put_x(fd);
  FAILS(read(fd, (char[1]){0}, 1), ECONNREFUSED);
}

CHECK(several_messages_in_one_call) {
  int fd = bound(SOCK_DGRAM);
  char texts[3][4] = {"a", "bc"};
  struct iovec vectors[] = {{texts[0], 1}, {texts[1], 2}, {texts[2], 3}};
  struct mmsghdr messages[3] = {0};
  for (int at = 0; at < 3; at++)
    messages[at].msg_hdr = (struct msghdr){.msg_iov = &vectors[at], .msg_iovlen = 1};
  OK(connect(fd, ADDRESS(address_of(fd))));
  EQ(syscall(SYS_sendmmsg, fd, messages, 2, 0), 2);
  EQ(messages[1].msg_len, 2);
  sleep_ms(5);
  EQ(recvmmsg(fd, messages + 1, 2, MSG_WAITFORONE, NULL), 2);
  SAME(texts[2], "bc");
}
