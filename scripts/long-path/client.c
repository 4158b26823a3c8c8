// One transfer over a long path: client ADDRESS d|u SECONDS ROUND_TRIP_MS MBIT_PER_SECOND LOSS SEED. It prints Mbit/s.
//
// It runs in the guest's network namespace, and moves itself to a new one. A relay joins the two by a pair of TUN
// devices. Each way has the rate, a queue of one round trip, half the delay, and loses packets at random.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define SLOTS 32768

static struct way {
    int from, to;
    unsigned head, tail;
    // When the link will have sent all that is queued.
    double free_at;
    struct packet {
        double due_at;
        int bytes;
        char data[1500];
    } packets[SLOTS];
} ways[2];

static double round_trip, bits_per_second, loss;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static int open_tun(const char *configuration) {
    struct ifreq request = {.ifr_name = "path", .ifr_flags = IFF_TUN | IFF_NO_PI};
    int fd = open("/dev/net/tun", O_RDWR | O_NONBLOCK);
    if (fd < 0 || ioctl(fd, TUNSETIFF, &request)) err(1, "tun");
    if (system("ip link set path up txqueuelen 10000") || system(configuration)) exit(1);
    return fd;
}

// Returns when it next has something to deliver.
static double serve(struct way *way) {
    for (struct packet *new; new = &way->packets[way->tail % SLOTS], (new->bytes = read(way->from, new->data, 1500)) > 0;) {
        double time = now(), start = way->free_at > time ? way->free_at : time;
        if (drand48() < loss || start - time > round_trip || way->tail - way->head == SLOTS - 1) continue;
        way->free_at = start + new->bytes * 8 / bits_per_second;
        new->due_at = way->free_at + round_trip / 2;
        way->tail++;
    }
    for (; way->head != way->tail; way->head++) {
        struct packet *oldest = &way->packets[way->head % SLOTS];
        if (oldest->due_at > now()) return oldest->due_at;
        if (write(way->to, oldest->data, oldest->bytes) < 0) err(1, "relay");
    }
    return now() + 0.1;
}

static void relay(void) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (;;) {
        double first = serve(&ways[0]), second = serve(&ways[1]), wait = (first < second ? first : second) - now();
        struct pollfd fds[] = {{ways[0].from, POLLIN}, {ways[1].from, POLLIN}};
        // A floor on the wait lets each turn deliver several packets.
        ppoll(fds, 2, &(struct timespec){0, wait < 5e-4 ? 5e5 : wait * 1e9}, NULL);
    }
}

// Returns the bytes that have arrived at the other end, from the start of the connection until `seconds` after.
static long transfer(const char *address, char direction, double seconds) {
    static char buffer[128 << 10];
    struct sockaddr_in server = {AF_INET, htons(80), {inet_addr(address)}};
    int fd = socket(AF_INET, SOCK_STREAM, 0), unacknowledged = 0;
    if (setsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, "cubic", 5)) err(1, "cubic");
    if (connect(fd, (void *)&server, sizeof server) || write(fd, &direction, 1) != 1) err(1, "connect");
    fcntl(fd, F_SETFL, O_NONBLOCK);
    long total = 0;
    for (double end = now() + seconds; now() < end;) {
        if (poll(&(struct pollfd){fd, direction == 'd' ? POLLIN : POLLOUT}, 1, 10) == 0) continue;
        long bytes = direction == 'd' ? read(fd, buffer, sizeof buffer) : write(fd, buffer, sizeof buffer);
        if (bytes <= 0) err(1, "transfer");
        total += bytes;
    }
    ioctl(fd, TIOCOUTQ, &unacknowledged);
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
    close(fd);
    return total - unacknowledged;
}

int main(int count, char **args) {
    if (count != 8) errx(2, "seven arguments are needed");
    double seconds = atof(args[3]);
    round_trip = atof(args[4]) / 1e3, bits_per_second = atof(args[5]) * 1e6, loss = atof(args[6]);
    srand48(atol(args[7]));
    ways[0].from = ways[1].to = open_tun("ip address add 10.9.0.1/24 dev path && echo 1 >/proc/sys/net/ipv4/ip_forward");
    if (unshare(CLONE_NEWNET)) err(1, "unshare");
    ways[0].to = ways[1].from = open_tun("ip address add 10.9.0.2/24 dev path && ip route add default dev path");
    pid_t child = fork();
    if (child == 0) relay();
    printf("%.2f\n", transfer(args[1], args[2][0], seconds) * 8 / seconds / 1e6);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
}
