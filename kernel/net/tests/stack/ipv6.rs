//! IPv6 on the wire, and the sockets that are neither TCP nor plain UDP.

use std::{
    io::{ErrorKind, Read, Write},
    net::{Ipv6Addr, Shutdown, SocketAddr, SocketAddrV6, TcpStream, UdpSocket},
    time::Duration,
};

use smoltcp::wire::{IpProtocol, checksum};

use crate::{
    linux_peer::{run, tap},
    support::{pump::Pump, wire::*, *},
};

/// Host 2's, from its Ethernet address.
const LINK_LOCAL: &str = "fe80::ff:fe00:2";
const GLOBAL: &str = "2001:db8::ff:fe00:2";

fn v6(text: &str, port: u16) -> SocketAddr {
    (text.parse::<Ipv6Addr>().unwrap(), port).into()
}

fn ipv6_host() -> Host {
    let mut host = host_with(2, BUDGET, Nic::new(2).with(|nic| nic.offload = true));
    host.start_ipv6();
    host
}

fn bound(host: &mut Host, protocol: Protocol, port: u16) -> Socket {
    let socket = host.open(Family::Ipv6, protocol).unwrap();
    host.bind(socket, v6("::", port)).unwrap();
    socket
}

fn addresses(host: &Host) -> Vec<String> {
    host.devices()[1].addresses.iter().skip(1).map(|(ip, _)| ip.to_string()).collect()
}

/// From fe80::1 to all nodes.
pub fn discovery(hop_limit: u8, mut message: Vec<u8>) -> Vec<u8> {
    let [source, destination] = ["fe80::1", "ff02::1"].map(|ip| ip.parse::<Ipv6Addr>().unwrap());
    let pseudo = checksum::pseudo_header_v6(&source, &destination, IpProtocol::Icmpv6, message.len() as u32);
    let sum = !checksum::combine(&[pseudo, checksum::data(&message)]);
    message[2..4].copy_from_slice(&sum.to_be_bytes());
    let header = [0x86, 0xdd, 0x60, 0, 0, 0, 0, message.len() as u8, 58, hop_limit];
    [&[0x33, 0x33, 0, 0, 0, 1], &mac(1)[..], &header, &source.octets(), &destination.octets(), &message]
        .concat()
}

/// The router lasts 100 s, and the prefix 2001:db8::/64 lasts 200 s.
pub fn router_advertisement() -> Vec<u8> {
    let prefix = [3, 4, 64, 0xc0, 0, 0, 0, 200, 0, 0, 0, 200, 0, 0, 0, 0, 0x20, 1, 0xd, 0xb8];
    [&[134, 0, 0, 0, 64, 0, 0, 100][..], &[0; 8], &prefix, &[0; 12], &[1, 1], &mac(1)].concat()
}

#[test]
fn an_advertised_prefix_and_router_are_used_until_they_expire() {
    let mut host = ipv6_host();
    let socket = bound(&mut host, Protocol::Udp, 9);
    let far = Some(v6("2001:db8:1::1", 9));
    host.nic().arrived.push_back(discovery(254, router_advertisement()));
    host.poll(0);
    assert_eq!(host.nic().sent().iter().map(|frame| frame[54]).collect::<Vec<_>>(), [135, 133]);
    assert_eq!(host.write_to(socket, b"x", far), Err(Error::NetworkUnreachable));

    host.nic().arrived.push_back(discovery(255, router_advertisement()));
    host.poll(SECOND);
    assert_eq!(addresses(&host), [LINK_LOCAL, GLOBAL]);
    host.write_to(socket, b"x", far).unwrap();
    host.flush(SECOND);
    let frame = host.nic().sent().pop().unwrap();
    assert_eq!(
        (&frame[..6], &frame[22..38]),
        (&mac(1)[..], &GLOBAL.parse::<Ipv6Addr>().unwrap().octets()[..])
    );

    host.poll(101 * SECOND);
    assert_eq!(host.write_to(socket, b"x", far), Err(Error::NetworkUnreachable));
    host.poll(201 * SECOND);
    assert_eq!(addresses(&host), [LINK_LOCAL]);
    host.close(socket);
    host.assert_holds_nothing();
}

#[test]
fn an_address_is_given_up_only_if_its_probe_is_answered_in_time() {
    for (now, expected) in [(MS, &[][..]), (2 * SECOND, &[LINK_LOCAL])] {
        let mut host = ipv6_host();
        let claim = [&[136, 0, 0, 0, 0x20, 0, 0, 0][..], &LINK_LOCAL.parse::<Ipv6Addr>().unwrap().octets()];
        host.nic().arrived.push_back(discovery(255, claim.concat()));
        host.poll(now);
        assert_eq!(addresses(&host), expected);
    }
}

#[test]
fn linux_reaches_us_by_streams_and_fragmented_datagrams() {
    let Some(tap) = tap() else { return };
    namespace::ip("address add fe80::1/64 dev tap0 nodad");
    let probe = UdpSocket::bind("0.0.0.0:0").unwrap();
    let scope = rustix::net::netdevice::name_to_index(&probe, "tap0").unwrap();
    let us = move |port| SocketAddrV6::new(LINK_LOCAL.parse().unwrap(), port, 0, scope);
    let mut host = ipv6_host();
    let (listener, echo) = (bound(&mut host, Protocol::Tcp, 80), bound(&mut host, Protocol::Udp, 7));
    host.listen(listener, 1).unwrap();
    let linux = move || {
        let socket = UdpSocket::bind("[::]:0").unwrap();
        socket.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        let mut reply = vec![0; 70_000];
        for (port, len) in [(7, 1), (7, 1452), (7, 1453), (7, 65_527), (8, 1)] {
            let data = random_bytes(1, len);
            socket.connect(us(port)).and_then(|()| socket.send(&data)).unwrap();
            let expected = if port == 7 { Ok(&data[..]) } else { Err(ErrorKind::ConnectionRefused) };
            assert_eq!(socket.recv(&mut reply).map(|len| &reply[..len]).map_err(|it| it.kind()), expected);
        }
        assert_eq!(TcpStream::connect(us(8)).unwrap_err().kind(), ErrorKind::ConnectionRefused);
        let (mut stream, mut input) = (TcpStream::connect(us(80)).unwrap(), Vec::new());
        stream.write_all(&random_bytes(2, 1 << 20)).and_then(|()| stream.shutdown(Shutdown::Write)).unwrap();
        stream.read_to_end(&mut input).unwrap();
        assert!(input == random_bytes(3, 1 << 20));
    };
    let mut pump: Option<(Socket, Pump)> = None;
    run(tap, &mut host, Faults::default(), linux, |host| {
        if let Ok((data, received)) = host.read_with(echo, 70_000, MessageFlags::empty()) {
            host.write_to(echo, &data, received.from).unwrap();
        }
        if let Ok((socket, _)) = host.accept(listener) {
            pump = Some((socket, Pump::start(host, socket, random_bytes(3, 1 << 20))));
        }
        for event in host.events() {
            pump.iter_mut().filter(|it| it.0 == event.socket).for_each(|it| it.1.act(host, event.ready));
        }
        host.stats().connections == 0
    });
    assert!(pump.unwrap().1.input == random_bytes(2, 1 << 20));
}

#[test]
fn linux_answers_echo_and_raw_sockets_of_both_families() {
    let Some(tap) = tap() else { return };
    namespace::ip("address add fe80::1/64 dev tap0 nodad");
    let mut host = ipv6_host();
    let mut waiting = Vec::new();
    for (family, to, request, reply) in
        [(Family::Ipv4, at(1, 0), 8, 0), (Family::Ipv6, v6("fe80::1", 0), 128, 129)]
    {
        // A raw socket hears the reply to the other's request.
        let [echo, raw] = [Protocol::Echo, Protocol::RawIcmp].map(|it| host.open(family, it).unwrap());
        assert_eq!(host.write_to(echo, &[reply, 0, 0, 0, 0, 0, 0, 7], Some(to)), Err(Error::Invalid));
        host.write_to(echo, &[request, 0, 0, 0, 0, 0, 0, 7, 42], Some(to)).unwrap();
        let [high, low] = host.local_address(echo).unwrap().port().to_be_bytes();
        let header_len = if family == Family::Ipv4 { 20 } else { 0 };
        waiting.extend([(echo, 0), (raw, header_len)].map(|it| (it, reply, [high, low, 0, 7, 42])));
    }
    run(
        tap,
        &mut host,
        Faults::default(),
        || {},
        |host| {
            waiting.retain(|&((socket, at), kind, rest)| {
                !host.read(socket, 100).is_ok_and(|message| message[at] == kind && message[at + 4..] == rest)
            });
            waiting.is_empty()
        },
    );
}
