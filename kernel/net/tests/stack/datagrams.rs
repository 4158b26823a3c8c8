//! What datagram sockets tell the network, and learn from it: memberships of groups, and the MTU of a path.

use std::net::{Ipv4Addr, Ipv6Addr};

use smoltcp::wire::{ArpOperation, IgmpPacket, IpProtocol, Ipv6Packet, checksum};

use crate::{ipv6::discovery, support::*};

const SOL_IP: u32 = 0;
const SOL_IPV6: u32 = 41;
const IP_MTU: u32 = 14;
const IP_ADD_MEMBERSHIP: u32 = 35;
const IPV6_ADD_MEMBERSHIP: u32 = 20;
const GROUP: Ipv4Addr = Ipv4Addr::new(239, 1, 2, 3);

fn exchange(host: &mut Host, now: u64, frames: impl IntoIterator<Item = Vec<u8>>) -> Vec<Vec<u8>> {
    host.nic().arrived.extend(frames);
    while host.poll(now) {}
    host.nic().sent()
}

/// The kind, the group and the destination of each frame.
fn igmp_messages(frames: Vec<Vec<u8>>) -> Vec<(u8, Ipv4Addr, Ipv4Addr)> {
    let parse = |frame: &Vec<u8>| {
        let packet = frames::ip_of(frame);
        let message = IgmpPacket::new_checked(packet.payload()).unwrap();
        assert!(message.verify_checksum() && packet.next_header() == IpProtocol::Igmp);
        assert_eq!((packet.hop_limit(), &frame[34..38]), (1, &[0x94, 4, 0, 0][..]));
        (packet.payload()[0], message.group_addr(), packet.dst_addr())
    };
    frames.iter().map(parse).collect()
}

fn igmp_query(group: Ipv4Addr) -> Vec<u8> {
    let mut message = [[0x11, 100, 0, 0], group.octets()].concat();
    IgmpPacket::new_unchecked(&mut message).fill_checksum();
    frames::ipv4(ip(1), Ipv4Addr::new(224, 0, 0, 1), IpProtocol::Igmp, &message)
}

#[test]
fn a_group_is_reported_from_its_first_member_to_its_last() {
    let mut host = host(2);
    let sockets = [host.udp_on(1), host.udp_on(2)];
    for socket in sockets {
        host.set_structured_option(socket, SOL_IP, IP_ADD_MEMBERSHIP, &[GROUP.octets(), [0; 4]].concat())
            .unwrap();
    }
    let report = [(0x16, GROUP, GROUP)];
    assert_eq!(igmp_messages(exchange(&mut host, 0, [])), report);
    assert_eq!(igmp_messages(exchange(&mut host, 0, vec![igmp_query(Ipv4Addr::UNSPECIFIED); 9])), report);
    assert_eq!(
        igmp_messages(exchange(&mut host, 0, [GROUP, Ipv4Addr::new(239, 9, 9, 9)].map(igmp_query))),
        report
    );
    host.close(sockets[0]);
    assert_eq!(igmp_messages(exchange(&mut host, 0, [])), []);
    host.close(sockets[1]);
    assert_eq!(igmp_messages(exchange(&mut host, 0, [])), [(0x17, GROUP, Ipv4Addr::new(224, 0, 0, 2))]);
}

#[test]
fn an_ipv6_query_is_answered_for_the_groups_of_programs_and_of_discovery() {
    let parse = |frame: &Vec<u8>| {
        let packet = Ipv6Packet::new_checked(&frame[14..]).unwrap();
        let (options, message) = packet.payload().split_at(8);
        let pseudo =
            checksum::pseudo_header_v6(&packet.src_addr(), &packet.dst_addr(), IpProtocol::Icmpv6, 24);
        assert_eq!(checksum::combine(&[pseudo, checksum::data(message)]), !0);
        assert_eq!((packet.hop_limit(), &options[..6], message[0]), (1, &[58, 0, 5, 2, 0, 0][..], 131));
        assert_eq!(message[8..], packet.dst_addr().octets());
        packet.dst_addr().to_string()
    };
    let mut host = host(2);
    host.start_ipv6();
    exchange(&mut host, 0, []);
    let socket = host.open(Family::Ipv6, Protocol::Udp).unwrap();
    let request = [&"ff02::fb".parse::<Ipv6Addr>().unwrap().octets()[..], &[2, 0, 0, 0]].concat();
    host.set_structured_option(socket, SOL_IPV6, IPV6_ADD_MEMBERSHIP, &request).unwrap();
    assert_eq!(exchange(&mut host, MS, []).iter().map(parse).collect::<Vec<_>>(), ["ff02::fb"]);
    let answers = exchange(&mut host, MS, [discovery(1, [&[130][..], &[0; 23]].concat())]);
    assert_eq!(answers.iter().map(parse).collect::<Vec<_>>(), ["ff02::1:ff00:2", "ff02::fb"]);
}

#[test]
fn a_routers_word_on_the_mtu_holds_for_ten_minutes() {
    let mut host = host(2);
    let socket = host.udp_on(9);
    host.connect(socket, at(1, 9)).unwrap();
    host.write(socket, &[0; 1400]).unwrap();
    let sent = exchange(&mut host, 0, [frames::arp(ArpOperation::Request, 1, 2)]).pop().unwrap();
    exchange(&mut host, 0, [frames::icmp(3, 4, 1000, &sent[14..42])]);
    assert_eq!(host.option(socket, SocketOption::Error), Ok(Error::MessageTooLong.errno()));
    assert_eq!(host.structured_option(socket, SOL_IP, IP_MTU).unwrap(), 1000_u32.to_le_bytes());
    host.write(socket, &[0; 1400]).unwrap();
    assert_eq!(
        exchange(&mut host, 0, []).iter().map(|frame| frame.len() - 14).collect::<Vec<_>>(),
        [996, 452]
    );
    for (mode, outcome) in [(2, Err(Error::MessageTooLong)), (3, Ok(1400))] {
        host.set_option(socket, SocketOption::MtuDiscovery, mode).unwrap();
        assert_eq!(host.write(socket, &[0; 1400]), outcome);
    }
    host.poll(601 * SECOND);
    assert_eq!(host.structured_option(socket, SOL_IP, IP_MTU).unwrap(), 1500_u32.to_le_bytes());
}

#[test]
fn an_echo_socket_hears_that_its_request_ran_out_of_hops() {
    let mut host = host(2);
    let socket = host.open(Family::Ipv4, Protocol::Echo).unwrap();
    host.set_option(socket, SocketOption::ReceiveErrors, 1).unwrap();
    host.write_to(socket, &[8, 0, 0, 0, 0, 0, 0, 7], Some(at(1, 0))).unwrap();
    let sent = exchange(&mut host, 0, [frames::arp(ArpOperation::Request, 1, 2)]).pop().unwrap();
    exchange(&mut host, 0, [frames::icmp(11, 0, 0, &sent[14..])]);
    assert_eq!(host.read_with(socket, 99, MessageFlags::ERRQUEUE).unwrap().0, sent[34..]);
}
