// Unix sockets with names, credentials and descriptors.
#include "../harness/processes.h"
#include "../harness/sockets.h"
#include <stddef.h>
#include <sys/un.h>

// The two arguments that pass a name. An "@" stands for the NUL of an abstract one.
#define NAME(text) \
  name_of(text, &(struct sockaddr_un){AF_UNIX}), offsetof(struct sockaddr_un, sun_path) + strlen(text)

static struct sockaddr *name_of(const char *text, struct sockaddr_un *name) {
  if (*strcpy(name->sun_path, text) == '@') *name->sun_path = 0;
  return (struct sockaddr *)name;
}

static int new_socket(int type) { return OK(socket(AF_UNIX, type, 0)); }

static int named(int type, const char *name) {
  int fd = new_socket(type);
  OK(bind(fd, NAME(name)));
  if (type != SOCK_DGRAM) OK(listen(fd, 1));
  return fd;
}

static int connected(int type, const char *name) {
  int fd = new_socket(type);
  OK(connect(fd, NAME(name)));
  return fd;
}

CHECK(a_path_leads_to_its_listener_while_it_lives) {
  FAILS(connect(new_socket(SOCK_STREAM), NAME("socket")), ENOENT);
  int listener = named(SOCK_STREAM, "socket");
  struct stat status;
  TRUE(!stat("socket", &status) && status.st_mode == (S_IFSOCK | 0755));
  FAILS(bind(new_socket(SOCK_STREAM), NAME("socket")), EADDRINUSE);
  FAILS(connect(new_socket(SOCK_DGRAM), NAME("socket")), EPROTOTYPE);
  IN_CHILD(become(1000); FAILS(connect(new_socket(SOCK_STREAM), NAME("socket")), EACCES));
  OK(rename("socket", "moved"));
  int client = connected(SOCK_STREAM, "moved");
  put(client, "early");
  EQ(ready(listener), POLLIN);
  SAME(got(OK(accept(listener, NULL, NULL))), "early");
  struct sockaddr_un peer;
  socklen_t length = sizeof peer;
  OK(getpeername(client, (struct sockaddr *)&peer, &length));
  SAME(peer.sun_path, "socket");
  EQ(length, 2 + sizeof "socket");
  close(listener);
  FAILS(connect(new_socket(SOCK_STREAM), NAME("moved")), ECONNREFUSED);
}

CHECK(an_abstract_name_goes_with_its_socket) {
  int listener = named(SOCK_SEQPACKET, "@name");
  FAILS(bind(new_socket(SOCK_SEQPACKET), NAME("@name")), EADDRINUSE);
  put(connected(SOCK_SEQPACKET, "@name"), "hello");
  SAME(got(OK(accept(listener, NULL, NULL))), "hello");
  close(listener);
  FAILS(connect(new_socket(SOCK_SEQPACKET), NAME("@name")), ECONNREFUSED);
  int automatic = new_socket(SOCK_DGRAM);
  OK(bind(automatic, NAME("")));
  socklen_t length = sizeof(struct sockaddr_un);
  OK(getsockname(automatic, (struct sockaddr *)&(struct sockaddr_un){0}, &length));
  EQ(length, 8);
}

CHECK(a_full_backlog_holds_clients_back) {
  int listener = named(SOCK_STREAM, "socket");
  for (int at = 0; at < 2; at++) connected(SOCK_STREAM | SOCK_NONBLOCK, "socket");
  FAILS(connect(new_socket(SOCK_STREAM | SOCK_NONBLOCK), NAME("socket")), EAGAIN);
  pid_t child = CHILD(connected(SOCK_STREAM, "socket"));
  OK(accept(listener, NULL, NULL));
  EXITS(child, 0);
}

CHECK(datagrams_name_their_sender) {
  int server = named(SOCK_DGRAM, "server"), client = named(SOCK_DGRAM, "client");
  FAILS(write(client, "x", 1), ENOTCONN);
  EQ(sendto(client, "ping", 4, 0, NAME("server")), 4);
  struct sockaddr_un sender;
  EQ(recvfrom(server, (char[8]){0}, 8, 0, (struct sockaddr *)&sender, &(socklen_t){sizeof sender}), 4);
  SAME(sender.sun_path, "client");
  OK(connect(client, NAME("server")));
  close(server);
  FAILS(write(client, "x", 1), ECONNREFUSED);
}

typedef struct {
  struct msghdr header;
  struct iovec vector;
  char data[8];
  _Alignas(8) char control[64];
} Message;

static struct cmsghdr *prepare(Message *message, long data_bytes, long control_bytes) {
  *message = (Message){.vector = {message->data, data_bytes}};
  message->header = (struct msghdr){.msg_iov = &message->vector,
                                    .msg_iovlen = 1,
                                    .msg_control = message->control,
                                    .msg_controllen = control_bytes};
  return (struct cmsghdr *)message->control;
}

static long send_descriptor(int socket, int fd) {
  Message message;
  struct cmsghdr *control = prepare(&message, 1, CMSG_SPACE(sizeof fd));
  *control =
      (struct cmsghdr){.cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
  *(int *)CMSG_DATA(control) = fd;
  return sendmsg(socket, &message.header, 0);
}

CHECK(a_descriptor_passes_to_another_process_and_outlives_the_sender) {
  int ends[2];
  OK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
  FAILS(send_descriptor(ends[0], 99), EBADF);
  IN_CHILD(EQ(send_descriptor(ends[0], new_file("file", "passed")), 1); put(ends[0], "after"));
  Message message;
  struct cmsghdr *control = prepare(&message, 8, 64);
  EQ(recvmsg(ends[1], &message.header, MSG_CMSG_CLOEXEC), 1);
  TRUE(message.header.msg_controllen == CMSG_SPACE(4) && control->cmsg_type == SCM_RIGHTS);
  SAME(got(*(int *)CMSG_DATA(control)), "passed");
  EQ(fcntl(*(int *)CMSG_DATA(control), F_GETFD), FD_CLOEXEC);
  SAME(got(ends[1]), "after");
}

CHECK(a_descriptor_that_is_not_taken_is_closed) {
  int ends[2];
  OK(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends));
  Pipe cut = new_pipe(0), unread = new_pipe(0);
  OK(send_descriptor(ends[0], cut.out));
  OK(send_descriptor(ends[0], unread.out));
  close(cut.out), close(unread.out);
  Message message;
  prepare(&message, 8, 0);
  EQ(recvmsg(ends[1], &message.header, 0), 1);
  EQ(message.header.msg_flags, MSG_CTRUNC);
  TRUE(ready(cut.in) == POLLHUP && ready(unread.in) == 0);
  close(ends[1]);
  await(unread.in, POLLIN);
}

CHECK(sockets_that_only_hold_each_other_are_freed) {
  int ends[2], holder[2];
  OK(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) | socketpair(AF_UNIX, SOCK_DGRAM, 0, holder));
  Pipe witness = new_pipe(0);
  // The second end holds itself and the pipe, and the holder has it in flight.
  OK(send_descriptor(ends[0], ends[1]) | send_descriptor(ends[0], witness.out));
  OK(send_descriptor(holder[0], ends[1]));
  OK(close(witness.out) | close(ends[1]) | close(ends[0]) | close(holder[0]));
  sleep_ms(20);
  EQ(ready(witness.in), 0);
  close(holder[1]);
  // Garbage is looked for whenever a Unix socket is closed.
  while (!ready(witness.in)) close(new_socket(SOCK_DGRAM)), sleep_ms(1);
}

CHECK(a_server_learns_who_its_client_is) {
  umask(0);
  int listener = named(SOCK_STREAM, "socket");
  set_option(listener, SOL_SOCKET, SO_PASSCRED, 1);
  pid_t child = CHILD(become(1000); put_x(connected(SOCK_STREAM, "socket")));
  int server = OK(accept(listener, NULL, NULL));
  struct ucred peer;
  OK(getsockopt(server, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}));
  TRUE(peer.pid == child && peer.uid == 1000 && peer.gid == 1000);
  Message message;
  struct cmsghdr *control = prepare(&message, 8, 64);
  EQ(recvmsg(server, &message.header, 0), 1);
  TRUE(control->cmsg_type == SCM_CREDENTIALS && !memcmp(CMSG_DATA(control), &peer, sizeof peer));
  EXITS(child, 0);
}

CHECK(workers_share_a_tcp_listener) {
  int listener = new_listener();
  for (int at = 0; at < 3; at++) CHILD(put_x(OK(accept(listener, NULL, NULL))));
  for (int at = 0; at < 3; at++) SAME(got(connect_to(listener)), "x");
  for (int at = 0; at < 3; at++) EXITS(-1, 0);
}
