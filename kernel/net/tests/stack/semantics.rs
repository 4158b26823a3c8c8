//! Each scenario must give the same results on the stack as on the Linux that runs the test.

use std::net::SocketAddr;

use crate::support::{
    Family::{self, *},
    MessageFlags,
    Protocol::{self, Tcp, Udp},
    Shutdown::{self, *},
    SocketOption as O,
    sockets::{Sockets, compare},
};

const PLAIN: MessageFlags = MessageFlags::empty();

fn on(ip: &str, port: u16) -> SocketAddr {
    SocketAddr::new(ip.parse().unwrap(), port)
}

fn family(ip: &str) -> Family {
    if ip.contains(':') { Ipv6 } else { Ipv4 }
}

fn bound(s: &mut Sockets, protocol: Protocol, ip: &str) -> (usize, SocketAddr) {
    let socket = s.open(family(ip), protocol);
    s.bind(socket, on(ip, 0));
    (socket, s.address(socket))
}

fn dial(s: &mut Sockets, address: SocketAddr) -> usize {
    let socket = s.open(if address.is_ipv4() { Ipv4 } else { Ipv6 }, Tcp);
    s.connect(socket, address);
    socket
}

fn pair(s: &mut Sockets) -> (usize, usize) {
    let (listener, address) = bound(s, Tcp, "127.0.0.1");
    s.listen(listener, 8);
    let client = dial(s, address);
    (client, s.accept(listener).unwrap())
}

/// Everything that a program can learn from a stream, twice, since errors are reported once.
#[track_caller]
fn examine(s: &mut Sockets, socket: usize) {
    for _ in 0..2 {
        s.status(socket);
        s.recv(socket, 100, PLAIN);
        s.send(socket, b"x", None);
    }
    s.status(socket);
}

#[test]
fn a_socket_that_is_not_connected() {
    compare(|s| {
        let socket = s.open(Ipv4, Tcp);
        examine(s, socket);
        s.accept(socket);
        s.bind(socket, on("192.0.2.1", 0));
        s.bind(socket, on("127.0.0.1", 0));
        s.bind(socket, on("127.0.0.1", 0));
        s.listen(socket, 1);
        examine(s, socket);
        s.accept(socket);
        let address = s.address(socket);
        s.connect(socket, address);
        let fresh = s.open(Ipv4, Tcp);
        s.shutdown(fresh, Both);
    });
}

#[test]
fn connecting() {
    compare(|s| {
        let (listener, address) = bound(s, Tcp, "127.0.0.1");
        let refused = dial(s, address);
        s.get(refused, O::Error);
        s.get(refused, O::Error);
        s.connect(refused, address);
        let client = dial(s, address);
        s.connect(client, address);
        s.listen(listener, 1);
        for _ in 0..3 {
            s.connect(client, address);
        }
        s.status(listener);
        s.status(client);
        s.listen(client, 1);
        s.bind(client, on("127.0.0.1", 0));
    });
}

#[test]
fn a_refused_connection() {
    compare(|s| {
        let (_, address) = bound(s, Tcp, "127.0.0.1");
        let client = dial(s, address);
        examine(s, client);
    });
}

#[test]
fn the_backlog_holds_one_more_than_it_says() {
    compare(|s| {
        let (listener, address) = bound(s, Tcp, "127.0.0.1");
        s.listen(listener, 1);
        let clients = [(); 3].map(|()| dial(s, address));
        s.connect(clients[1], address);
        s.connect(clients[2], address);
        s.send(clients[2], b"x", None);
        s.recv(clients[2], 1, PLAIN);
        s.close(clients[2]);
        s.close(listener);
        examine(s, clients[0]);
    });
}

#[test]
fn reading_and_peeking() {
    compare(|s| {
        let (client, server) = pair(s);
        s.send(client, b"", None);
        s.send(client, b"abcdef", None);
        s.recv(server, 4, MessageFlags::PEEK);
        s.recv(server, 2, PLAIN);
        s.recv(server, 0, PLAIN);
        examine(s, server);
    });
}

#[test]
fn every_pair_of_shutdowns() {
    let ways = [None, Some(Read), Some(Write), Some(Both)];
    for (first, second) in ways.into_iter().flat_map(|first| ways.map(|second| (first, second))) {
        compare(|s| {
            let (client, server) = pair(s);
            s.set(client, O::NoDelay, 1);
            s.set(server, O::NoDelay, 1);
            s.send(client, b"data", None);
            for (socket, how) in [(client, first), (server, second)] {
                how.into_iter().for_each(|how: Shutdown| s.shutdown(socket, how));
            }
            examine(s, server);
            examine(s, client);
        });
    }
}

#[test]
fn closing_cleanly_with_unread_data_or_with_no_linger() {
    for (has_unread, linger) in [(false, -1), (true, -1), (false, 0)] {
        compare(|s| {
            let (client, server) = pair(s);
            if has_unread {
                s.send(client, b"unread", None);
            }
            s.send(server, b"last", None);
            s.set(server, O::Linger, linger);
            s.close(server);
            examine(s, client);
            s.shutdown(client, Both);
        });
    }
}

#[test]
fn a_connection_that_ends_before_it_is_accepted() {
    for linger in [-1, 0] {
        compare(|s| {
            let (listener, address) = bound(s, Tcp, "127.0.0.1");
            s.listen(listener, 1);
            let client = dial(s, address);
            s.send(client, b"early", None);
            s.set(client, O::Linger, linger);
            s.close(client);
            let server = s.accept(listener).unwrap();
            examine(s, server);
        });
    }
}

#[test]
fn shutting_a_listener_down_stops_it() {
    compare(|s| {
        let (listener, address) = bound(s, Tcp, "127.0.0.1");
        s.listen(listener, 1);
        let client = dial(s, address);
        s.shutdown(listener, Write);
        s.status(listener);
        s.shutdown(listener, Read);
        s.accept(listener);
        s.get(listener, O::IsListening);
        examine(s, client);
    });
}

#[test]
fn sharing_a_port() {
    let addresses = [
        ("127.0.0.1", "127.0.0.1"),
        ("127.0.0.1", "127.0.0.2"),
        ("0.0.0.0", "127.0.0.1"),
        ("::", "0.0.0.0"),
        ("::1", "0.0.0.0"),
    ];
    for (first_ip, second_ip) in addresses {
        for (protocol, option) in [
            (Tcp, O::KeepAlive),
            (Tcp, O::ReuseAddress),
            (Tcp, O::ReusePort),
            (Udp, O::KeepAlive),
            (Udp, O::ReuseAddress),
        ] {
            compare(|s| {
                let [first, second, third] =
                    [first_ip, second_ip, second_ip].map(|ip| s.open(family(ip), protocol));
                [first, second, third].into_iter().for_each(|socket| s.set(socket, option, 1));
                s.bind(first, on(first_ip, 0));
                let port = s.address(first).port();
                s.bind(second, on(second_ip, port));
                s.listen(first, 1);
                s.bind(third, on(second_ip, port));
                s.listen(second, 1);
            });
        }
    }
}

#[test]
fn rebinding_during_time_wait_needs_reuse_address() {
    compare(|s| {
        let listener = s.open(Ipv4, Tcp);
        s.set(listener, O::ReuseAddress, 1);
        s.bind(listener, on("127.0.0.1", 0));
        s.listen(listener, 1);
        let address = s.address(listener);
        let client = dial(s, address);
        let server = s.accept(listener).unwrap();
        [server, client, listener].into_iter().for_each(|socket| s.close(socket));
        let again = s.open(Ipv4, Tcp);
        s.bind(again, address);
        s.set(again, O::ReuseAddress, 1);
        s.bind(again, address);
        s.listen(again, 1);
    });
}

#[test]
fn dual_stack_and_v6_only() {
    for v6_only in [0, 1] {
        compare(|s| {
            let listener = s.open(Ipv6, Tcp);
            s.set(listener, O::V6Only, v6_only);
            s.bind(listener, on("::", 0));
            s.set(listener, O::V6Only, 0);
            s.listen(listener, 8);
            let port = s.address(listener).port();
            let ipv4 = s.open(Ipv4, Tcp);
            s.bind(ipv4, on("0.0.0.0", port));
            for ip in ["127.0.0.1", "::1", "::ffff:127.0.0.1", "0.0.0.0", "::"] {
                let client = dial(s, on(ip, port));
                s.get(client, O::Error);
                if let Some(server) = s.accept(listener) {
                    s.status(server);
                    s.status(client);
                }
            }
            let mapped = s.open(Ipv6, Tcp);
            s.set(mapped, O::V6Only, v6_only);
            s.bind(mapped, on("::ffff:127.0.0.1", 0));
            s.connect(mapped, on("::ffff:127.0.0.1", port));
        });
    }
}

#[test]
fn options_read_back_and_are_inherited() {
    compare(|s| {
        let (listener, address) = bound(s, Tcp, "127.0.0.1");
        let udp = s.open(Ipv4, Udp);
        let cases = [
            (O::ReuseAddress, &[0, 1][..]),
            (O::KeepAlive, &[0, 1]),
            (O::NoDelay, &[0, 1]),
            (O::Cork, &[1, 0]),
            (O::Linger, &[5, -1]),
            (O::SendBuffer, &[1, 65536]),
            (O::ReceiveBuffer, &[1, 65536]),
            (O::TimeToLive, &[32, 0, 256]),
            (O::KeepIdleSeconds, &[15, 0, 40_000]),
            (O::KeepIntervalSeconds, &[15, 0]),
            (O::KeepCount, &[3, 0, 128]),
            (O::UserTimeoutMilliseconds, &[9000]),
            (O::V6Only, &[1]),
        ];
        for (socket, (option, values)) in
            [listener, udp].into_iter().flat_map(|socket| cases.map(|case| (socket, case)))
        {
            for &value in values {
                s.set(socket, option, value);
                s.get(socket, option);
            }
        }
        s.listen(listener, 1);
        dial(s, address);
        let server = s.accept(listener).unwrap();
        cases.into_iter().for_each(|(option, _)| s.get(server, option));
        for socket in [listener, server, udp] {
            [O::Type, O::Domain, O::Protocol, O::IsListening, O::Error]
                .into_iter()
                .for_each(|option| s.get(socket, option));
        }
    });
}

#[test]
fn datagrams() {
    for (receiver_ip, sender_ip) in [("127.0.0.1", "127.0.0.1"), ("::", "127.0.0.1"), ("::1", "::1")] {
        compare(|s| {
            let (receiver, address) = bound(s, Udp, receiver_ip);
            let to = Some(on(sender_ip, address.port()));
            let sender = s.open(family(sender_ip), Udp);
            s.status(sender);
            s.send(sender, b"nowhere", None);
            s.send(sender, b"port zero", Some(on(sender_ip, 0)));
            s.send(sender, &[0; 65_530], to);
            [&b"first"[..], b"", b"third"].into_iter().for_each(|bytes| s.send(sender, bytes, to));
            s.status(sender);
            for flags in [MessageFlags::PEEK, PLAIN, PLAIN, PLAIN, PLAIN] {
                s.status(receiver);
                s.recv(receiver, 3, flags);
            }
            s.accept(receiver);
        });
    }
}

#[test]
fn a_connected_datagram_socket() {
    compare(|s| {
        let [(socket, own), (peer, address), (stranger, _)] = [(); 3].map(|()| bound(s, Udp, "127.0.0.1"));
        s.connect(socket, address);
        s.send(stranger, b"stranger", Some(own));
        s.send(peer, b"peer", Some(own));
        examine(s, socket);
        s.close(peer);
        s.send(socket, b"refused", None);
        examine(s, socket);
        s.get(socket, O::Error);
        s.shutdown(socket, Write);
        examine(s, socket);
        s.disconnect(socket);
        s.send(socket, b"nowhere", None);
    });
}
