// io_uring's operations on sockets.
#include "../harness/sockets.h"
#include "../harness/uring.h"

#define LINK .flags = IOSQE_IO_LINK
#define SELECT .flags = IOSQE_BUFFER_SELECT
#define MORE_IN(id) (IORING_CQE_F_MORE | IORING_CQE_F_BUFFER | (id) << IORING_CQE_BUFFER_SHIFT)

static char buffers[4][64];

// Group 0, with all of `buffers`.
static struct io_uring_buf_ring *new_buffer_ring(Ring *ring) {
  struct io_uring_buf_ring *group = (void *)map_pages(1, READ_WRITE);
  OK(enrol(ring, IORING_REGISTER_PBUF_RING, &(struct io_uring_buf_reg){AT(group), COUNT(buffers)}, 1));
  memset(buffers, 0, sizeof buffers);
  for (int id = 0; id < COUNT(buffers); id++)
    group->bufs[id] = (struct io_uring_buf){AT(buffers[id]), 64, id};
  group->tail = COUNT(buffers);
  return group;
}

CHECK(a_connection_is_made_used_and_shut_down) {
  Ring *ring = new_ring();
  int listener = new_listener(), client = RUN(ring, SOCKET, .fd = AF_INET, .off = SOCK_STREAM);
  Address address = address_of(listener), peer;
  ADD(ring, 1, ACCEPT, .fd = listener, .addr = AT(&peer), .addr2 = AT(&(socklen_t){sizeof peer}));
  QUIET(ring);
  ADD(ring, 2, CONNECT, .fd = client, .addr = AT(&address), .off = sizeof address);
  int server = client + 1;
  SAME(results(ring, 2), text_of("%d 0", server));
  EQ(peer.sin_port, address_of(client).sin_port);
  char text[4] = {0};
  EQ(RUN(ring, RECV, .fd = server, BYTES(text), .msg_flags = MSG_DONTWAIT), -EAGAIN);
  ADD(ring, 1, RECV, .fd = server, .addr = AT(text), .len = 3);
  ADD(ring, 2, SEND, .fd = client, TEXT("abcd"), LINK);
  ADD(ring, 3, SHUTDOWN, .fd = client, .len = SHUT_WR);
  SAME(results(ring, 3), "3 4 0");
  SAME(text, "abc");
  EQ(RUN(ring, RECV, .fd = server, BYTES(text), .msg_flags = MSG_WAITALL), 1);
  EQ(RUN(ring, RECV, .fd = server, BYTES(text)), 0);
  EQ(RUN(ring, SEND, .fd = client, TEXT("x")), -EPIPE);
  EQ(RUN(ring, SEND, .fd = 1, TEXT("x")), -ENOTSOCK);
  close(listener);
  int refused = OK(socket(AF_INET, SOCK_STREAM, 0));
  EQ(RUN(ring, CONNECT, .fd = refused, .addr = AT(&address), .off = sizeof address), -ECONNREFUSED);
}

CHECK(a_large_message_is_sent_and_received_whole) {
  Ring *ring = new_ring();
  Connection connection = new_connection();
  char *out = map_pages(2048, READ_WRITE), *in = map_pages(2048, READ_WRITE);
  for (long at = 0; at < 8 * MIB; at += 61) out[at] = letter_at(at);
  struct msghdr message = {.msg_iov = (struct iovec[]){{out, 5}, {out + 5, 8 * MIB - 5}}, .msg_iovlen = 2};
  ADD(ring, 1, SENDMSG, .fd = connection.client, .addr = AT(&message), .msg_flags = MSG_WAITALL);
  ADD(ring, 2, RECV, .fd = connection.server, .addr = AT(in), .len = 8 * MIB, .msg_flags = MSG_WAITALL);
  SAME(results(ring, 2), "8388608 8388608");
  EQ(memcmp(in, out, 8 * MIB), 0);
  munmap(in, 8 * MIB), munmap(out, 8 * MIB);
}

CHECK(a_multishot_accept_takes_every_connection) {
  Ring *ring = ring_with(64, (struct io_uring_params){0});
  int listener = new_listener();
  OK(enrol(ring, IORING_REGISTER_FILES2, &(struct io_uring_rsrc_register){40, IORING_RSRC_REGISTER_SPARSE},
           32));
  ADD(ring, 1, ACCEPT, .fd = listener, .ioprio = IORING_ACCEPT_MULTISHOT,
      .file_index = IORING_FILE_INDEX_ALLOC);
  int client;
  for (int at = 0; at < 40; at++) client = connect_to(listener);
  for (int at = 0; at < 40; at++) EQ(NEXT(ring, 1, at), IORING_CQE_F_MORE);
  EQ(RUN(ring, SEND, .fd = 39, TEXT("last"), .flags = IOSQE_FIXED_FILE), 4);
  SAME(got(client), "last");
  EQ(RUN(ring, SHUTDOWN, .fd = 39, .len = SHUT_WR, .flags = IOSQE_FIXED_FILE), 0);
  SAME(got(client), "");
  connect_to(listener);
  EQ(NEXT(ring, 1, -ENFILE), 0);
  free_ring(ring);
}

CHECK(a_multishot_receive_fills_buffers_until_there_are_none) {
  Ring *ring = new_ring();
  Connection connection = new_connection();
  struct io_uring_buf_ring *group = new_buffer_ring(ring);
  ADD(ring, 1, RECV, .fd = connection.server, .ioprio = IORING_RECV_MULTISHOT, SELECT);
  QUIET(ring);
  put(connection.client, "one");
  EQ(NEXT(ring, 1, 3), MORE_IN(0));
  SAME(buffers[0], "one");
  EQ(write(connection.client, (char[200]){0}, 200), 200);
  for (int id = 1; id < 4; id++) EQ(NEXT(ring, 1, 64), MORE_IN(id) | IORING_CQE_F_SOCK_NONEMPTY);
  EQ(NEXT(ring, 1, -ENOBUFS) & IORING_CQE_F_MORE, 0);
  group->tail += 2;
  close(connection.client);
  ADD(ring, 2, RECV, .fd = connection.server, .ioprio = IORING_RECV_MULTISHOT, SELECT);
  EQ(NEXT(ring, 2, 8) & ~IORING_CQE_F_SOCK_NONEMPTY, MORE_IN(0));
  EQ(NEXT(ring, 2, 0) & IORING_CQE_F_MORE, 0);
  OK(enrol(ring, IORING_UNREGISTER_PBUF_RING, &(struct io_uring_buf_reg){0}, 1));
}

CHECK(a_datagram_comes_with_its_sender) {
  Ring *ring = new_ring();
  int from = bound(SOCK_DGRAM), to = bound(SOCK_DGRAM);
  Address address = address_of(to), sender;
  char text[4] = {0};
  struct msghdr out = {&address, sizeof address, &(struct iovec){"hello", 5}, 1};
  struct msghdr in = {&sender, sizeof sender, &(struct iovec){text, 3}, 1};
  ADD(ring, 1, RECVMSG, .fd = to, .addr = AT(&in));
  ADD(ring, 2, SENDMSG, .fd = from, .addr = AT(&out));
  SAME(results(ring, 2), "3 5");
  SAME(text, "hel"), EQ(in.msg_flags, MSG_TRUNC), EQ(sender.sin_port, address_of(from).sin_port);
  new_buffer_ring(ring);
  in = (struct msghdr){.msg_namelen = sizeof sender};
  ADD(ring, 1, RECVMSG, .fd = to, .addr = AT(&in), .ioprio = IORING_RECV_MULTISHOT, SELECT);
  for (int id = 0; id < 2; id++) {
    OK(sendmsg(from, &out, 0));
    struct io_uring_recvmsg_out *summary = (void *)buffers[id];
    EQ(NEXT(ring, 1, sizeof *summary + sizeof sender + 5), MORE_IN(id));
    EQ(summary->namelen, sizeof sender), EQ(summary->payloadlen, 5);
    EQ(memcmp(summary + 1, &sender, sizeof sender), 0);
    SAME((char *)(summary + 1) + sizeof sender, "hello");
  }
  free_ring(ring);
}

CHECK(a_descriptor_is_passed_but_not_a_ring) {
  Ring *ring = new_ring();
  int pair[2];
  OK(socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
  struct {
    struct cmsghdr header;
    int fd;
  } control = {{.cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS}};
  control.fd = new_file("file", "passed");
  struct msghdr message = {NULL, 0, &(struct iovec){(char[1]){0}, 1}, 1};
  message.msg_control = &control, message.msg_controllen = sizeof control;
  EQ(RUN(ring, SENDMSG, .fd = pair[0], .addr = AT(&message)), 1);
  close(control.fd);
  EQ(RUN(ring, RECVMSG, .fd = pair[1], .addr = AT(&message)), 1);
  SAME(got(control.fd), "passed");
  control.fd = ring->fd;
  FAILS(sendmsg(pair[0], &message, 0), EINVAL);
}

CHECK(a_zero_copy_send_tells_when_its_buffer_is_free) {
  Ring *ring = new_ring();
  Connection connection = new_connection();
  ADD(ring, 1, SEND_ZC, .fd = connection.client, TEXT("abc"));
  EQ(NEXT(ring, 1, 3), IORING_CQE_F_MORE);
  SAME(got(connection.server), "abc");
  EQ(NEXT(ring, 1, 0), IORING_CQE_F_NOTIF);
}
