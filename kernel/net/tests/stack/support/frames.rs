//! Frames made and read with smoltcp's representations, apart from the stack's own code for that.

use std::net::{Ipv4Addr, SocketAddrV4};

use smoltcp::{phy::ChecksumCapabilities, wire::*};

use super::{ip, mac};

pub fn ethernet(from: u8, to: [u8; 6], kind: u16, payload: &[u8]) -> Vec<u8> {
    [&to[..], &mac(from), &kind.to_be_bytes(), payload].concat()
}

pub fn arp(operation: ArpOperation, from: u8, target: u8) -> Vec<u8> {
    let mut bytes = [0; 28];
    ArpRepr::EthernetIpv4 {
        operation,
        source_hardware_addr: EthernetAddress(mac(from)),
        source_protocol_addr: ip(from),
        target_hardware_addr: EthernetAddress([0; 6]),
        target_protocol_addr: ip(target),
    }
    .emit(&mut ArpPacket::new_unchecked(&mut bytes));
    ethernet(from, [0xff; 6], 0x0806, &bytes)
}

/// A frame for the stack that is host 2.
pub fn ipv4(src_addr: Ipv4Addr, dst_addr: Ipv4Addr, next_header: IpProtocol, payload: &[u8]) -> Vec<u8> {
    let mut bytes = [&[0; 20], payload].concat();
    Ipv4Repr { src_addr, dst_addr, next_header, payload_len: payload.len(), hop_limit: 64 }
        .emit(&mut Ipv4Packet::new_unchecked(&mut bytes), &ChecksumCapabilities::default());
    ethernet(1, mac(2), 0x0800, &bytes)
}

pub fn udp(from: SocketAddrV4, to: SocketAddrV4, payload: &[u8]) -> Vec<u8> {
    let mut bytes = vec![0; 8 + payload.len()];
    UdpRepr { src_port: from.port(), dst_port: to.port() }.emit(
        &mut UdpPacket::new_unchecked(&mut bytes),
        &(*from.ip()).into(),
        &(*to.ip()).into(),
        payload.len(),
        |room| room.copy_from_slice(payload),
        &ChecksumCapabilities::default(),
    );
    ipv4(*from.ip(), *to.ip(), IpProtocol::Udp, &bytes)
}

pub fn icmp(kind: u8, code: u8, word: u32, body: &[u8]) -> Vec<u8> {
    let mut bytes = [&[kind, code, 0, 0], &word.to_be_bytes(), body].concat();
    Icmpv4Packet::new_unchecked(&mut bytes).fill_checksum();
    ipv4(ip(1), ip(2), IpProtocol::Icmp, &bytes)
}

pub fn tcp(segment: &TcpRepr) -> Vec<u8> {
    let mut bytes = vec![0; segment.buffer_len()];
    let checksums = ChecksumCapabilities::default();
    segment.emit(&mut TcpPacket::new_unchecked(&mut bytes), &ip(1).into(), &ip(2).into(), &checksums);
    ipv4(ip(1), ip(2), IpProtocol::Tcp, &bytes)
}

pub fn ip_of(frame: &[u8]) -> Ipv4Packet<&[u8]> {
    let packet = Ipv4Packet::new_checked(&frame[14..]).unwrap();
    assert!(frame[12..14] == [8, 0] && packet.verify_checksum());
    packet
}

pub fn tcp_of(frame: &[u8]) -> TcpRepr<'_> {
    let ip = ip_of(frame);
    let segment = TcpPacket::new_checked(ip.payload()).unwrap();
    TcpRepr::parse(&segment, &ip.src_addr().into(), &ip.dst_addr().into(), &ChecksumCapabilities::default())
        .unwrap()
}
