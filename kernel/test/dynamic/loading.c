// What only a dynamic program does: loading libraries, and looking names up through them.
#include "../harness/sockets.h"
#include <dlfcn.h>
#include <netdb.h>
#include <pwd.h>

static long next_count(long count) { return ((long (*)(void))count)(); }

CHECK(a_library_loads_with_storage_for_each_thread) {
  void *library = dlopen("/plugins/plugin.so", RTLD_NOW);
  TRUE(library);
  long count = (long)dlsym(library, "count");
  EQ(next_count(count), 41);
  EQ(join(spawn(next_count, count)), 41);
  EQ(next_count(count), 42);
  TRUE(strstr(whole_file("/proc/self/maps"), "/plugins/plugin.so"));
  EQ(dlclose(library), 0);
  TRUE(!dlopen("/plugins/absent.so", RTLD_NOW) && strstr(dlerror(), "No such file"));
}

// Answers each question about IPv4 with 192.0.2.7, and any other with no record, until an empty datagram
// comes.
static long serve_dns(long fd) {
  static const unsigned char record[] = {0xc0, 12, 0, 1, 0, 1, 0, 0, 0, 60, 0, 4, 192, 0, 2, 7};
  unsigned char packet[512];
  Address from;
  for (long length; (length = OK(recvfrom(fd, packet, 400, 0, (void *)&from, &(socklen_t){sizeof from})));) {
    bool is_ipv4 = packet[length - 3] == 1;
    packet[2] |= 0x80, packet[3] = 0x80, packet[7] = is_ipv4;
    memcpy(packet + length, record, sizeof record);
    OK(sendto(fd, packet, length + is_ipv4 * sizeof record, 0, ADDRESS(from)));
  }
  return 0;
}

static const char *address_named(const char *host, int family) {
  struct addrinfo *found;
  EQ(getaddrinfo(host, "80", &(struct addrinfo){.ai_family = family, .ai_socktype = SOCK_STREAM}, &found), 0);
  return inet_ntoa(((Address *)found->ai_addr)->sin_addr);
}

CHECK(getaddrinfo_reads_the_hosts_file_and_asks_dns) {
  int server = OK(socket(AF_INET, SOCK_DGRAM, 0));
  OK(bind(server, ADDRESS(loopback(53))));
  pthread_t serving = spawn(serve_dns, server);
  put(OK(creat("/etc/resolv.conf", 0644)), "nameserver 127.0.0.1\n");
  SAME(address_named("localhost", AF_INET), "127.0.0.1");
  SAME(address_named("service.test", AF_INET), "192.0.2.7");
  SAME(address_named("service.test", AF_UNSPEC), "192.0.2.7");
  OK(sendto(server, "", 0, 0, ADDRESS(loopback(53))));
  join(serving);
}

CHECK(getpwuid_reads_the_password_file) {
  SAME(getpwuid(65534)->pw_name, "nobody");
  TRUE(!getpwuid(4321));
}
