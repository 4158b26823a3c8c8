//! ARP (RFC 826), and the datagrams that wait for it.

use core::net::Ipv4Addr;

use smoltcp::wire::{
    ArpOperation, ArpPacket, ArpRepr, ETHERNET_HEADER_LEN, EthernetAddress, EthernetFrame, EthernetProtocol,
};

use super::{Datagram, Link, neighbours::Due};
use crate::{Device, memory::Memory};

const MAX_FRAMES: usize = 512;
const MAX_PARKED: usize = 64;

pub type Frame = [u8; ETHERNET_HEADER_LEN + 28];

impl<D: Device> Link<D> {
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
        let is_wanted = asks_for_us && !ip.is_unspecified() || self.neighbours.knows_of(ip);
        let is_new = is_wanted && self.neighbours.learn(ip, mac, now);
        if is_new {
            self.unpark();
        }
        is_new
    }

    pub(super) fn resolve(&mut self, hop: Ipv4Addr, now: u64) -> Option<EthernetAddress> {
        let (mac, must_probe) = self.neighbours.resolve(hop, now);
        if must_probe {
            self.queue_arp(ArpOperation::Request, EthernetAddress::BROADCAST, hop);
        }
        mac
    }

    /// Repeats requests, and returns a neighbour that has answered none. Call it until it gives `None`.
    pub fn probe_neighbours(&mut self, now: u64, memory: &mut Memory) -> Option<Ipv4Addr> {
        loop {
            match self.neighbours.next_due(now)? {
                Due::Probe(ip) => self.queue_arp(ArpOperation::Request, EthernetAddress::BROADCAST, ip),
                Due::Failed(ip) => {
                    for datagram in core::mem::take(&mut self.parked) {
                        if self.next_hop(datagram.route.destination) == Some(ip) {
                            memory.release(datagram.packet);
                        } else {
                            self.parked.push_back(datagram);
                        }
                    }
                    self.unpark();
                    return Some(ip);
                }
            }
        }
    }

    pub(super) fn park(&mut self, datagram: Datagram, memory: &mut Memory) {
        if self.parked.len() == MAX_PARKED
            && let Some(oldest) = self.parked.pop_front()
        {
            memory.release(oldest.packet);
        }
        self.parked.push_back(datagram);
    }

    /// Those whose neighbour is still unknown will be parked again.
    fn unpark(&mut self) {
        while let Some(datagram) = self.parked.pop_back() {
            self.outbox_bytes += datagram.cost();
            self.outbox.push_front(datagram);
        }
    }

    #[cold]
    fn queue_arp(&mut self, operation: ArpOperation, mac: EthernetAddress, ip: Ipv4Addr) {
        let Some(ipv4) = self.ipv4.filter(|_| self.arp_frames.len() < MAX_FRAMES) else { return };
        let mut frame = EthernetFrame::new_unchecked([0; size_of::<Frame>()]);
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
        self.arp_frames.push_back(frame.into_inner());
    }
}
