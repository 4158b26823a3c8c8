// Pseudoterminals.
#include "../harness/processes.h"
#include <pty.h>
#include <sys/ioctl.h>
#include <utmp.h>

static int master, slave;

static void new_terminal(void) { OK(openpty(&master, &slave, NULL, NULL, NULL)); }

static void set_local(int on, int off) {
  struct termios modes;
  OK(tcgetattr(slave, &modes));
  modes.c_lflag = (modes.c_lflag | on) & ~off;
  OK(tcsetattr(slave, TCSANOW, &modes));
}

// Output may arrive in pieces.
static void expect_output(const char *expected) {
  char text[256] = "";
  while (strlen(text) < strlen(expected)) strcat(text, got(master));
  SAME(text, expected);
}

CHECK(a_slave_has_a_name_and_opens_once_unlocked) {
  master = OK(posix_openpt(O_RDWR | O_NOCTTY));
  FAILS(open(ptsname(master), O_RDWR | O_NOCTTY), EIO);
  OK(unlockpt(master));
  slave = OK(open(ptsname(master), O_RDWR | O_NOCTTY));
  TRUE(isatty(master) && isatty(slave));
  SAME(ttyname(slave), ptsname(master));
  FAILS(open("/dev/tty", O_RDWR), ENXIO);
  FAILS(tcgetpgrp(slave), ENOTTY);
}

CHECK(lines_are_edited_echoed_and_read_one_at_a_time) {
  new_terminal();
  put(master, "abx\177c\rgone\025two\n\004part\004");
  SAME(got(slave), "abc\n");
  SAME(got(slave), "two\n");
  SAME(got(slave), "");
  SAME(got(slave), "part");
  expect_output("abx\b \bc\r\ngone\b \b\b \b\b \b\b \btwo\r\npart");
  put(slave, "out\n");
  expect_output("out\r\n");
}

CHECK(raw_mode_passes_bytes_at_once_and_can_time_out) {
  new_terminal();
  set_local(0, ICANON | ECHO | ISIG);
  put(master, "\003");
  SAME(got(slave), "\003");
  EQ(ready(master), POLLOUT);
  struct termios modes;
  OK(tcgetattr(slave, &modes));
  modes.c_cc[VMIN] = 0, modes.c_cc[VTIME] = 1;
  OK(tcsetattr(slave, TCSANOW, &modes));
  TAKES_MS(90, SAME(got(slave), ""));
}

CHECK(megabytes_pass_in_order_and_then_the_master_learns_of_the_end) {
  new_terminal();
  pthread_t writer = spawn(write_stream, slave);
  char piece[PAGE];
  long offset = 0;
  for (long count; (count = read(master, piece, sizeof piece)) > 0; offset += count) EQ(*piece, letter_at(offset));
  EQ(errno, EIO);
  EQ(offset, STREAM_BYTES);
  TRUE(ready(master) & POLLHUP);
  join(writer);
}

static pid_t idle_session(void) {
  new_terminal();
  pid_t leader = CHILD(close(master); OK(login_tty(slave)); put(OK(open("/dev/tty", O_WRONLY)), "up"); pause());
  expect_output("up");
  EQ(tcgetpgrp(master), leader);
  return leader;
}

CHECK(keys_resizing_and_hanging_up_signal_the_session) {
  pid_t leader = idle_session();
  put(master, "\003");
  DIES(leader, SIGINT);
  leader = idle_session();
  close(master);
  DIES(leader, SIGHUP);
  SAME(got(slave), "");
  FAILS(write(slave, "x", 1), EIO);
  new_terminal();
  IN_CHILD({
    setsid();
    OK(ioctl(slave, TIOCSCTTY, 0));
    handle(SIGWINCH, count_signal, 0);
    OK(ioctl(master, TIOCSWINSZ, &(struct winsize){24, 80}));
    EQ(caught[SIGWINCH], 1);
  });
  struct winsize size;
  TRUE(!ioctl(master, TIOCGWINSZ, &size) && size.ws_col == 80);
}

CHECK(a_background_reader_stops_until_it_is_brought_forward) {
  new_terminal();
  put(master, "line\n");
  IN_CHILD({
    setsid();
    OK(ioctl(slave, TIOCSCTTY, 0));
    pid_t job = CHILD(OK(setpgid(0, 0)); SAME(got(slave), "line\n"));
    EQ(status_of(job, WUNTRACED), SIGTTIN << 8 | 0x7f);
    OK(tcsetpgrp(slave, job));
    OK(kill(job, SIGCONT));
    EXITS(job, 0);
  });
}
