//! Input rules for a program's stack, as a layer over its device. Loopback never passes here.

use alloc::{boxed::Box, vec::Vec};
use core::ops::{Deref, DerefMut};

use unikiln_net::{Capabilities, Device, Incoming, Outgoing, Payload, RingFull};

use crate::{
    ETHERNET_LEN, Filter,
    packet::{NO_PORT, Packet, UDP},
    program::{Hook, Verdict},
};

pub struct Guard<D> {
    device: D,
    pub filter: Option<Box<Filter>>,
    /// As on Linux, where a DHCP client reads frames before the rules do.
    passes_dhcp: bool,
    clock: fn() -> u64,
    /// Accepted fragments, last first.
    released: Vec<Vec<u8>>,
}

impl<D: Device> Guard<D> {
    pub fn new(device: D, filter: Option<Filter>, passes_dhcp: bool, clock: fn() -> u64) -> Self {
        Self { device, filter: filter.map(Box::new), passes_dhcp, clock, released: Vec::new() }
    }

    #[inline(never)]
    fn receive_filtered(&mut self) -> Option<Incoming> {
        loop {
            if let Some(frame) = self.released.pop() {
                return Some(Incoming { frame: 0..frame.len(), buffer: frame.into(), checksum_valid: false });
            }
            let incoming = self.device.receive()?;
            if self.admit(&incoming.buffer[incoming.frame.clone()]).is_some() {
                return Some(incoming);
            }
            self.device.recycle(incoming.buffer);
        }
    }

    fn admit(&mut self, frame: &[u8]) -> Option<()> {
        if frame.get(12..ETHERNET_LEN)? == [0x08, 0x06] {
            return Some(());
        }
        let (mut packet, now) = (Packet::from_frame(frame)?, (self.clock)());
        let is_dhcp = packet.protocol == UDP && matches!(packet.transport, Some([0, 67, 0, 68, ..]));
        if is_dhcp && self.passes_dhcp && packet.fragment.is_none() {
            return Some(());
        }
        let filter = self.filter.as_mut()?;
        let mut pieces = Vec::new();
        if packet.fragment.is_some() && filter.is_tracking() {
            (packet, pieces) = filter.fragments.add(&packet, frame, 0, now)?;
        }
        let ip = &pieces.first().map_or(frame, Vec::as_slice)[ETHERNET_LEN..];
        let verdict = filter.judge(Hook::Input, &packet, ip, [0, NO_PORT], now);
        if verdict == Verdict::Accept {
            pieces.reverse();
            self.released = pieces;
            return self.released.is_empty().then_some(());
        }
        let is_to_us = frame[..6] == self.device.capabilities().mac;
        let mut reply = filter.refusal(verdict, packet.destination, &packet, ip, now).filter(|_| is_to_us)?;
        reply[..6].copy_from_slice(&frame[6..12]);
        reply[6..12].copy_from_slice(&frame[..6]);
        let outgoing =
            Outgoing { header: &reply, payload: Payload::default(), checksum: None, segment_size: None };
        let _ = self.device.transmit(outgoing);
        None
    }

    /// What we send begins or continues a flow, so that its answers are known.
    #[inline(never)]
    fn note(filter: &mut Filter, frame: &[u8], now: u64) {
        let ip = &frame[ETHERNET_LEN..];
        if let Some(packet) = Packet::from_start(ip).filter(|_| filter.is_tracking()) {
            filter.judge(Hook::Output, &packet, ip, [NO_PORT, 0], now);
        }
    }
}

impl<D> Deref for Guard<D> {
    type Target = D;

    fn deref(&self) -> &D {
        &self.device
    }
}

impl<D> DerefMut for Guard<D> {
    fn deref_mut(&mut self) -> &mut D {
        &mut self.device
    }
}

impl<D: Device> Device for Guard<D> {
    fn capabilities(&self) -> Capabilities {
        self.device.capabilities()
    }

    #[inline]
    fn receive(&mut self) -> Option<Incoming> {
        if self.filter.is_some() { self.receive_filtered() } else { self.device.receive() }
    }

    #[inline]
    fn recycle(&mut self, buffer: Box<[u8]>) {
        self.device.recycle(buffer);
    }

    #[inline]
    fn transmit(&mut self, frame: Outgoing<'_>) -> Result<(), RingFull> {
        if let Some(filter) = &mut self.filter {
            Self::note(filter, frame.header, (self.clock)());
        }
        self.device.transmit(frame)
    }
}
