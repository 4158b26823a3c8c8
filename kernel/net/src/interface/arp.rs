//! ARP (RFC 826).

use alloc::vec;
use core::net::Ipv4Addr;

use smoltcp::wire::{
    ArpOperation, ArpPacket, ArpRepr, ETHERNET_HEADER_LEN, EthernetAddress, EthernetFrame, EthernetProtocol,
};

use super::Interface;
use crate::address::Ip;

impl Interface {
    /// Returns whether a neighbour became known.
    #[cold]
    pub fn receive_arp(&mut self, bytes: &[u8], now: u64) -> bool {
        let Some(ipv4) = self.ipv4 else { return false };
        let Ok(ArpRepr::EthernetIpv4 {
            operation,
            source_hardware_addr: mac,
            source_protocol_addr: ip,
            target_protocol_addr: target,
            ..
        }) = ArpRepr::parse(&ArpPacket::new_unchecked(bytes))
        else {
            return false;
        };
        if !mac.is_unicast() || ip == ipv4.address {
            return false;
        }
        let asks_for_us = operation == ArpOperation::Request && target == ipv4.address;
        if asks_for_us {
            self.queue_arp(ArpOperation::Reply, mac, ip);
        }
        // Whoever asks for us is about to send something that we will answer.
        let is_wanted = asks_for_us && !ip.is_unspecified() || self.neighbours.knows_of(Ip::from_v4(ip));
        is_wanted && self.neighbours.learn(Ip::from_v4(ip), mac, now)
    }

    pub(super) fn ask_by_arp(&mut self, ip: Ipv4Addr) {
        self.queue_arp(ArpOperation::Request, EthernetAddress::BROADCAST, ip);
    }

    #[cold]
    fn queue_arp(&mut self, operation: ArpOperation, mac: EthernetAddress, ip: Ipv4Addr) {
        let Some(ipv4) = self.ipv4 else { return };
        let mut frame = EthernetFrame::new_unchecked(vec![0; ETHERNET_HEADER_LEN + 28]);
        frame.set_dst_addr(mac);
        frame.set_src_addr(self.mac);
        frame.set_ethertype(EthernetProtocol::Arp);
        let message = ArpRepr::EthernetIpv4 {
            operation,
            source_hardware_addr: self.mac,
            source_protocol_addr: ipv4.address,
            target_hardware_addr: if mac.is_broadcast() { EthernetAddress([0; 6]) } else { mac },
            target_protocol_addr: ip,
        };
        message.emit(&mut ArpPacket::new_unchecked(frame.payload_mut()));
        self.queue_frame(frame.into_inner());
    }
}
