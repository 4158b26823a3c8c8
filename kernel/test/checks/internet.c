// IPv6, ICMP sockets, control messages, multicast and the list of interfaces.
#include "../harness/sockets.h"
#include <ifaddrs.h>
#include <net/if.h>

static int own_peer6(int protocol) {
  int fd = OK(socket(AF_INET6, SOCK_DGRAM, protocol));
  struct sockaddr_in6 address = {AF_INET6, .sin6_addr = IN6ADDR_LOOPBACK_INIT};
  OK(bind(fd, (void *)&address, sizeof address));
  OK(getsockname(fd, (void *)&address, &(socklen_t){sizeof address}));
  OK(connect(fd, (void *)&address, sizeof address));
  return fd;
}

typedef union {
  struct cmsghdr header;
  char bytes[100];
} Control;

static struct msghdr with_control(Control *control, int bytes) {
  static char data[64];
  static struct iovec span = {data, sizeof data};
  return (struct msghdr){.msg_iov = &span, .msg_iovlen = 1, .msg_control = control, .msg_controllen = bytes};
}

CHECK(hop_limit_and_traffic_class_travel_as_control_messages) {
  int fd = own_peer6(0);
  set_option(fd, IPPROTO_IPV6, IPV6_RECVHOPLIMIT, 1);
  set_option(fd, IPPROTO_IPV6, IPV6_RECVTCLASS, 1);
  set_option(fd, IPPROTO_IPV6, IPV6_TCLASS, 0x20);
  Control control = {{.cmsg_len = CMSG_LEN(4), .cmsg_level = IPPROTO_IPV6, .cmsg_type = IPV6_HOPLIMIT}};
  *(int *)CMSG_DATA(&control.header) = 7;
  struct msghdr message = with_control(&control, CMSG_SPACE(4));
  EQ(sendmsg(fd, &message, 0), 64);
  EQ(write(fd, "x", 1), 1);
  message = with_control(&control, sizeof control);
  EQ(recvmsg(fd, &message, 0), 64);
  struct cmsghdr *second = CMSG_NXTHDR(&message, &control.header);
  TRUE(control.header.cmsg_type == IPV6_HOPLIMIT && *(int *)CMSG_DATA(&control.header) == 7);
  TRUE(second && second->cmsg_type == IPV6_TCLASS && *(int *)CMSG_DATA(second) == 0x20);
  message = with_control(&control, CMSG_SPACE(4));
  EQ(recvmsg(fd, &message, 0), 1);
  EQ(*(int *)CMSG_DATA(&control.header), 64);
  EQ(message.msg_flags, MSG_CTRUNC);
}

CHECK(packet_info_names_the_destination_and_device) {
  int fd = OK(socket(AF_INET, SOCK_DGRAM, 0));
  OK(bind(fd, ADDRESS((Address){AF_INET})));
  set_option(fd, IPPROTO_IP, IP_PKTINFO, 1);
  Address to = address_of(fd);
  to.sin_addr.s_addr = inet_addr("127.0.0.9");
  EQ(sendto(fd, "x", 1, 0, ADDRESS(to)), 1);
  Control control;
  struct msghdr message = with_control(&control, sizeof control);
  EQ(recvmsg(fd, &message, 0), 1);
  struct in_pktinfo *info = (void *)CMSG_DATA(&control.header);
  EQ(info->ipi_addr.s_addr, to.sin_addr.s_addr);
  EQ(info->ipi_ifindex, if_nametoindex("lo"));
}

CHECK(udp_lite_drops_what_covers_too_little) {
  int fd = own_peer6(IPPROTO_UDPLITE);
  set_option(fd, IPPROTO_UDPLITE, 11, 12);
  set_option(fd, IPPROTO_UDPLITE, 10, 10);
  EQ(write(fd, "too little", 10), 10);
  set_option(fd, IPPROTO_UDPLITE, 10, 12);
  EQ(write(fd, "just enough", 11), 11);
  SAME(got(fd), "just enough");
}

CHECK(a_raw_socket_hears_its_ping_and_the_answer) {
  int fd = OK(socket(AF_INET, SOCK_RAW, IPPROTO_ICMP));
  unsigned char packet[64] = {8, 0, 0xf7, 0xfe, 0, 0, 0, 1};
  EQ(sendto(fd, packet, 8, 0, ADDRESS(loopback(0))), 8);
  for (int type = 8; type >= 0; type -= 8) {
    EQ(read(fd, packet, sizeof packet), 28);
    TRUE(packet[0] == 0x45 && packet[9] == 1 && packet[20] == type && packet[27] == 1);
  }
}

CHECK(multicast_reaches_a_member) {
  int fd = OK(socket(AF_INET, SOCK_DGRAM, 0));
  OK(bind(fd, ADDRESS((Address){AF_INET})));
  Address group = address_of(fd);
  group.sin_addr.s_addr = inet_addr("239.1.2.3");
  struct ip_mreq request = {group.sin_addr, loopback(0).sin_addr};
  OK(setsockopt(fd, IPPROTO_IP, IP_MULTICAST_IF, &request.imr_interface, 4));
  OK(setsockopt(fd, IPPROTO_IP, IP_MULTICAST_TTL, "\3", 1));
  EQ(option(fd, IPPROTO_IP, IP_MULTICAST_TTL), 3);
  OK(setsockopt(fd, IPPROTO_IP, IP_ADD_MEMBERSHIP, &request, sizeof request));
  FAILS(setsockopt(fd, IPPROTO_IP, IP_ADD_MEMBERSHIP, &request, sizeof request), EADDRINUSE);
  EQ(sendto(fd, "all", 3, 0, ADDRESS(group)), 3);
  SAME(got(fd), "all");
  OK(setsockopt(fd, IPPROTO_IP, IP_DROP_MEMBERSHIP, &request, sizeof request));
  FAILS(setsockopt(fd, IPPROTO_IP, IP_DROP_MEMBERSHIP, &request, sizeof request), EADDRNOTAVAIL);
}

CHECK(tcp_info_gives_the_state_and_the_accept_queue) {
  int listener = new_listener(), client = connect_to(listener);
  struct tcp_info info;
  await(listener, POLLIN);
  OK(getsockopt(listener, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}));
  TRUE(info.tcpi_state == TCP_LISTEN && info.tcpi_unacked == 1 && info.tcpi_sacked == 4096);
  OK(getsockopt(client, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}));
  TRUE(info.tcpi_state == TCP_ESTABLISHED && info.tcpi_snd_cwnd == 10 && info.tcpi_rto >= 200000);
  OK(setsockopt(client, IPPROTO_TCP, TCP_CONGESTION, "reno", 4));
  FAILS(setsockopt(client, IPPROTO_TCP, TCP_CONGESTION, "none", 4), ENOENT);
}

CHECK(interfaces_are_listed_by_netlink_and_by_ioctl) {
  struct ifaddrs *all;
  char text[300] = "", name[IF_NAMESIZE];
  OK(getifaddrs(&all));
  for (struct ifaddrs *it = all; it; it = it->ifa_next) {
    int family = it->ifa_addr->sa_family, at = family == AF_INET ? 4 : 8;
    if (family == AF_PACKET || (family == AF_INET6 && !(it->ifa_flags & IFF_LOOPBACK))) continue;
    strcat(strcat(text, it->ifa_name), " ");
    strcat(strcat(text, inet_ntop(family, (char *)it->ifa_addr + at, (char[50]){0}, 50)), " ");
  }
  SAME(text, "lo 127.0.0.1 eth0 10.0.2.15 lo ::1 ");
  SAME(if_indextoname(if_nametoindex("eth0"), name), "eth0");
  EQ(if_nametoindex("eth9"), 0);

  int fd = OK(socket(AF_INET, SOCK_DGRAM, 0));
  struct ifreq requests[4];
  struct ifconf list = {sizeof requests, {(char *)requests}};
  OK(ioctl(fd, SIOCGIFCONF, &list));
  EQ(list.ifc_len, 2 * sizeof *requests);
  OK(ioctl(fd, SIOCGIFNETMASK, &requests[1]));
  SAME(inet_ntoa(((Address *)&requests[1].ifr_netmask)->sin_addr), "255.255.255.0");
  OK(ioctl(fd, SIOCGIFHWADDR, &requests[1]));
  EQ(memcmp(requests[1].ifr_hwaddr.sa_data, "\x52\x54\0\x12\x34\x56", 6), 0);
  OK(ioctl(fd, SIOCGIFMTU, &requests[1]));
  EQ(requests[1].ifr_mtu, 1500);
}
