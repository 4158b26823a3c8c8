// Helpers for sockets, all on loopback.
#pragma once
#include "check.h"
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

typedef struct sockaddr_in Address;
// The two arguments that pass an address.
#define ADDRESS(address) (struct sockaddr *)(Address[]){address}, sizeof(Address)

static inline Address loopback(int port) {
  return (Address){.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

static inline Address address_of(int fd) {
  Address address;
  OK(getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address}));
  return address;
}

static inline int bound(int type) {
  int fd = OK(socket(AF_INET, type, 0));
  OK(bind(fd, ADDRESS(loopback(0))));
  return fd;
}

static inline int new_listener(void) {
  int fd = bound(SOCK_STREAM);
  OK(listen(fd, 4096));
  return fd;
}

static inline long connect_to(long listener) {
  int fd = OK(socket(AF_INET, SOCK_STREAM, 0));
  OK(connect(fd, ADDRESS(loopback(ntohs(address_of(listener).sin_port)))));
  return fd;
}

typedef struct {
  int client, server;
} Connection;

static inline Connection new_connection(void) {
  int listener = new_listener(), client = connect_to(listener);
  Connection connection = {client, OK(accept(listener, NULL, NULL))};
  close(listener);
  return connection;
}

static inline int option(int fd, int level, int name) {
  int value = -7;
  OK(getsockopt(fd, level, name, &value, &(socklen_t){sizeof value}));
  return value;
}

static inline void set_option(int fd, int level, int name, int value) {
  OK(setsockopt(fd, level, name, &value, sizeof value));
}

static inline int unread_bytes(int fd) {
  int count;
  OK(ioctl(fd, FIONREAD, &count));
  return count;
}
