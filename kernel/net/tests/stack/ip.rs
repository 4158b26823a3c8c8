//! ARP, routes, ICMP, UDP and fragments.

use std::net::{Ipv4Addr, SocketAddrV4};

use smoltcp::wire::{ArpOperation, Icmpv4Packet, IpProtocol, Ipv4Packet};

use crate::support::{script::Script, wire::Faults, *};

fn exchange(host: &mut Host, now: u64, frames: impl IntoIterator<Item = Vec<u8>>) -> Vec<Vec<u8>> {
    host.nic().arrived.extend(frames);
    while host.poll(now) {}
    host.nic().sent()
}

fn datagram(to: Ipv4Addr, payload: &[u8]) -> Vec<u8> {
    frames::udp(SocketAddrV4::new(ip(1), 9), SocketAddrV4::new(to, 53), payload)
}

fn fragment(whole: &[u8], id: u16, range: std::ops::Range<usize>) -> Vec<u8> {
    let payload = &whole[34..];
    let mut frame = frames::ipv4(ip(1), ip(2), IpProtocol::Udp, &payload[range.clone()]);
    let mut header = Ipv4Packet::new_unchecked(&mut frame[14..]);
    header.set_ident(id);
    header.set_frag_offset(range.start as u16);
    header.set_more_frags(range.end < payload.len());
    header.fill_checksum();
    frame
}

#[test]
fn datagrams_wait_in_order_for_the_gateway_to_be_resolved() {
    let mut host = host(2);
    let socket = host.udp_on(53);
    for byte in 0..3 {
        host.write_to(socket, &[byte], Some("192.0.2.1:53".parse().unwrap())).unwrap();
    }
    let requests = exchange(&mut host, 0, []);
    assert_eq!(
        (requests.len(), &requests[0][..6], &requests[0][38..]),
        (1, &[0xff; 6][..], &ip(254).octets()[..])
    );
    let sent = exchange(&mut host, MS, [frames::arp(ArpOperation::Reply, 254, 2)]);
    assert_eq!(sent.iter().map(|frame| frame[42]).collect::<Vec<_>>(), [0, 1, 2]);
    assert!(sent.iter().all(|frame| frame[..6] == mac(254)));
}

#[test]
fn arp_answers_only_for_our_address_and_follows_a_neighbour_that_moves() {
    let mut host = host(2);
    assert!(exchange(&mut host, 0, [frames::arp(ArpOperation::Request, 1, 3)]).is_empty());
    let reply = exchange(&mut host, 0, [frames::arp(ArpOperation::Request, 1, 2)]).remove(0);
    assert_eq!((&reply[..6], reply[21], &reply[22..28]), (&mac(1)[..], 2, &mac(2)[..]));
    let mut announcement = frames::arp(ArpOperation::Request, 1, 1);
    announcement[22..28].copy_from_slice(&mac(9));
    assert_eq!(exchange(&mut host, 0, [announcement, frames::icmp(8, 0, 0, b"")])[0][..6], mac(9));
}

#[test]
fn an_absent_host_is_unreachable_after_three_requests() {
    let mut net = Net::new();
    let socket = net.client.dial(at(3, 80));
    let udp = net.client.udp_on(53);
    net.client.write_to(udp, b"lost", Some(at(3, 53))).unwrap();
    net.run_for(3100 * MS);
    assert_eq!(net.client.connect(socket, at(3, 80)), Err(Error::HostUnreachable));
    assert_eq!((net.up.count, net.client.stats().buffer_bytes), (3, 0));
}

#[test]
fn without_a_device_only_loopback_is_reachable() {
    let mut host = loopback_host();
    let socket = host.tcp();
    assert_eq!(host.connect(socket, at(1, 80)), Err(Error::NetworkUnreachable));
    let socket = host.open(Family::Ipv6, Protocol::Tcp).unwrap();
    assert_eq!(host.connect(socket, "[2001:db8::1]:80".parse().unwrap()), Err(Error::NetworkUnreachable));
}

#[test]
fn our_own_address_never_reaches_the_device() {
    let mut host = host(2);
    let listener = host.listen_on(80, 1);
    host.dial(at(2, 80));
    assert!(exchange(&mut host, 0, []).is_empty());
    assert_eq!(host.accept(listener).unwrap().1.ip(), ip(2));
}

#[test]
fn loopback_cannot_be_reached_or_forged_from_the_link() {
    let mut host = host(2);
    let socket = host.udp_on(53);
    let from = |source| frames::udp(SocketAddrV4::new(source, 9), SocketAddrV4::new(ip(2), 53), b"x");
    exchange(
        &mut host,
        0,
        [datagram(Ipv4Addr::LOCALHOST, b"x"), datagram(ip(3), b"x"), from(Ipv4Addr::LOCALHOST), from(ip(2))],
    );
    assert_eq!(host.read(socket, 1), Err(Error::WouldBlock));
}

#[test]
fn an_echo_request_is_answered() {
    let mut host = Script::listening().host;
    let reply = exchange(&mut host, SECOND, [frames::icmp(8, 0, 0x0001_0002, b"ping")]).remove(0);
    let message = Icmpv4Packet::new_checked(frames::ip_of(&reply).payload()).unwrap();
    assert!(message.verify_checksum());
    assert_eq!(
        (reply[34], message.echo_ident(), message.echo_seq_no(), message.data()),
        (0, 1, 2, &b"ping"[..])
    );
}

#[test]
fn a_closed_port_refuses_datagrams_at_a_limited_rate() {
    let mut net = Net::new();
    let socket = net.client.udp_on(0);
    net.client.connect(socket, at(2, 53)).unwrap();
    net.client.write(socket, b"query").unwrap();
    net.run_for(10 * MS);
    assert_eq!(net.client.events(), [Event { socket, ready: Ready::ERR }]);
    assert_eq!(net.client.read(socket, 1), Err(Error::ConnectionRefused));
    assert_eq!(exchange(&mut net.server, SECOND, vec![datagram(ip(2), b"x"); 200]).len(), 50);
}

#[test]
fn a_broadcast_needs_permission_and_reaches_the_subnet() {
    let mut net = Net::new();
    let (sender, receiver) = (net.client.udp_on(0), net.server.udp_on(53));
    assert_eq!(net.client.write_to(sender, b"all", Some(at(255, 53))), Err(Error::AccessDenied));
    net.client.set_option(sender, SocketOption::Broadcast, 1).unwrap();
    net.client.write_to(sender, b"all", Some(at(255, 53))).unwrap();
    net.run_for(10 * MS);
    assert_eq!(net.server.read(receiver, 10).unwrap(), b"all");
}

#[test]
fn datagrams_of_any_size_survive_reordering_duplication_and_a_small_ring() {
    let client = host_with(1, BUDGET, Nic::new(1).with(|nic| nic.ring_size = 3));
    let mut net =
        Net::between(client, host(2), 1, Faults { reordering: 50, duplication: 10, ..Faults::default() });
    let (sender, receiver) = (net.client.udp_on(0), net.server.udp_on(53));
    for len in [0, 1, 1472, 1473, 2952, 2953, 30_000, 65_507] {
        let data = random_bytes(1, len);
        net.client.write_to(sender, &data, Some(at(2, 53))).unwrap();
        net.run_for(SECOND);
        let copies: Vec<_> = std::iter::from_fn(|| net.server.read(receiver, 70_000).ok()).collect();
        assert!(!copies.is_empty() && copies.iter().all(|copy| *copy == data), "{len} bytes");
    }
    net.client.close(sender);
    net.server.close(receiver);
    net.assert_ends_clean();
}

#[test]
fn overlapping_and_unfinished_fragments_are_dropped() {
    let mut host = host(2);
    let socket = host.udp_on(53);
    let whole = datagram(ip(2), &[7; 24]);
    exchange(&mut host, 0, [0..16, 8..24, 16..32].map(|range| fragment(&whole, 1, range)));
    assert_eq!(host.read(socket, 100), Err(Error::WouldBlock));
    exchange(&mut host, 0, (2..1000).map(|id| fragment(&whole, id, 0..16)));
    assert_eq!(host.nic().buffers_out, 16);
    exchange(&mut host, 0, [fragment(&whole, 999, 16..32)]);
    assert_eq!(host.read(socket, 100).unwrap(), [7; 24]);
    host.close(socket);
    host.poll(30 * SECOND);
    host.assert_holds_nothing();
}

#[test]
fn udp_queues_are_bounded_in_both_directions() {
    let mut host = Script::listening().host;
    let socket = host.udp_on(53);
    exchange(&mut host, SECOND, vec![datagram(ip(2), &[0; 1000]); 1000]);
    assert!((50..213).contains(&std::iter::from_fn(|| host.read(socket, 1).ok()).count()));
    let queued = std::iter::from_fn(|| host.write_to(socket, &[0; 1000], Some(at(1, 53))).ok()).count();
    assert_eq!((host.readiness(socket), host.flush_need()), (Ready::empty(), FlushNeed::Now));
    host.events();
    assert_eq!(exchange(&mut host, SECOND, []).len(), queued);
    assert_eq!(host.events(), [Event { socket, ready: Ready::OUT }]);
}

#[test]
fn frames_fill_the_devices_mtu_and_never_exceed_it() {
    for mtu in [600, 1400, 9000] {
        let [client, server] =
            [1, 2].map(|number| host_with(number, BUDGET, Nic::new(number).with(|nic| nic.mtu = mtu)));
        let mut net = Net::between(client, server, 0, Default::default());
        let (client, server) = net.connect();
        assert_eq!(net.client.option(client, SocketOption::MaxSegment), Ok(i32::from(mtu) - 52));
        let (data, sender, receiver) = (random_bytes(1, 30_000), net.client.udp_on(9), net.server.udp_on(9));
        net.client.write(client, &data).unwrap();
        net.run_for(SECOND);
        let before = net.up.count;
        net.client.write_to(sender, &data, Some(at(2, 9))).unwrap();
        net.run_for(SECOND);
        assert_eq!(net.up.count - before, 30_008_u64.div_ceil(u64::from(mtu - 20) & !7));
        assert!([server, receiver].iter().all(|&socket| net.server.read(socket, 30_000).unwrap() == data));
    }
}

#[test]
fn a_socket_that_finds_the_paths_mtu_itself_sends_no_fragments() {
    let mut net = Net::new();
    net.connect();
    let socket = net.client.udp_on(9);
    net.client.set_option(socket, SocketOption::MtuDiscovery, 2).unwrap();
    net.client.set_option(socket, SocketOption::TypeOfService, 2).unwrap();
    assert_eq!(net.client.write_to(socket, &[0; 1473], Some(at(2, 9))), Err(Error::MessageTooLong));
    net.client.write_to(socket, &[0; 1472], Some(at(2, 9))).unwrap();
    net.client.flush(net.now);
    let sent = net.client.nic().sent();
    assert_eq!(
        (sent.len(), frames::ip_of(&sent[0]).dont_frag(), frames::ip_of(&sent[0]).ecn()),
        (1, true, 2)
    );
}

#[test]
fn a_listener_that_is_bound_to_a_device_hears_only_that() {
    for (device, outcome) in [("eth0", Ok(())), ("lo", Err(Error::ConnectionRefused))] {
        let mut net = Net::new();
        let listener = net.server.listen_on(80, 1);
        net.server.set_structured_option(listener, 1, 25, device.as_bytes()).unwrap();
        let client = net.client.dial(at(2, 80));
        net.run_for(SECOND);
        assert_eq!(net.client.connect(client, at(2, 80)), outcome);
    }
}
