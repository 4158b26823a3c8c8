//! Forwarding (RFC 1812). A frame is changed where it lies, and its buffer goes out through another device with
//! its offloads still pending. Only what must wait or be made is copied, into the outbox.

mod forward;
mod local;
mod network;
mod offload;
mod vlan;

use alloc::{collections::VecDeque, vec::Vec};

use unikiln_net::Ip;

use crate::{
    Filter,
    packet::{NO_PORT, Packet},
    passage::{Checksum, Passage},
    replies::Problem,
};
use network::Network;
pub use offload::Offload;

const MAX_QUEUED: usize = 256;
const MAX_PARKED_BYTES: usize = 1 << 20;

/// A frame that waits for its next hop's Ethernet address.
struct Parked {
    port: usize,
    hop: Ip,
    frame: Vec<u8>,
    offload: Offload,
}

pub struct Router {
    pub filter: Filter,
    /// Frames to send, each after its device.
    pub outbox: VecDeque<(usize, Vec<u8>, Offload)>,
    network: Network,
    parked: VecDeque<Parked>,
    now: u64,
}

impl Router {
    /// `macs` are the devices'. Fails with the position of an interface that has no device.
    pub fn new(filter: Filter, macs: &[[u8; 6]]) -> Result<Self, usize> {
        let network = Network::new(&filter.program, macs)?;
        Ok(Self { filter, outbox: VecDeque::new(), network, parked: VecDeque::new(), now: 0 })
    }

    /// Call it before and after each batch of frames. Returns when it is next needed if none arrives.
    pub fn advance(&mut self, now: u64) -> u64 {
        self.now = now;
        let mut deadline = u64::MAX;
        for port in 0..self.network.ports.len() {
            while self.network.ports[port].interface.deadline() <= now
                && let Some(hop) = self.network.ports[port].interface.run_timers(now)
            {
                self.give_up_on(port, hop);
            }
            while let Some(mut frame) = self.network.ports[port].interface.frames.pop_front() {
                if self.may_discover(port, &mut frame) {
                    self.queue(port, frame, Offload::default());
                }
            }
            deadline = deadline.min(self.network.ports[port].interface.deadline());
        }
        deadline
    }

    /// Fills in the Ethernet addresses. Returns false, and keeps a copy, if the next hop's is not yet known.
    #[inline]
    fn address(&mut self, port: usize, hop: Ip, frame: &mut [u8], offload: Offload) -> bool {
        let interface = &mut self.network.ports[port].interface;
        let Some(mac) = interface.resolve(hop, self.now) else {
            self.park(Parked { port, hop, frame: frame.into(), offload });
            return false;
        };
        frame[..6].copy_from_slice(&mac.0);
        frame[6..12].copy_from_slice(&interface.mac.0);
        true
    }

    fn send(&mut self, port: usize, hop: Ip, mut frame: Vec<u8>, offload: Offload) {
        if self.address(port, hop, &mut frame, offload) {
            self.queue(port, frame, offload);
        }
    }

    fn queue(&mut self, port: usize, mut frame: Vec<u8>, mut offload: Offload) {
        let (port, len) = (&self.network.ports[port], frame.len());
        if port.vlan != 0 {
            frame.resize(len + vlan::TAG_LEN, 0);
        }
        if self.outbox.len() < MAX_QUEUED && vlan::tag(&mut frame, len, port.vlan, &mut offload).is_some() {
            self.outbox.push_back((port.device, frame, offload));
        }
    }

    #[cold]
    fn park(&mut self, parked: Parked) {
        self.parked.push_back(parked);
        while self.parked.len() > MAX_QUEUED / 2
            || self.parked.iter().map(|it| it.frame.len()).sum::<usize>() > MAX_PARKED_BYTES
        {
            self.parked.pop_front();
        }
    }

    /// Those whose neighbour is still unknown are parked again.
    fn unpark(&mut self) {
        for Parked { port, hop, frame, offload } in core::mem::take(&mut self.parked) {
            self.send(port, hop, frame, offload);
        }
    }

    fn give_up_on(&mut self, port: usize, hop: Ip) {
        let (lost, kept) =
            core::mem::take(&mut self.parked).into_iter().partition(|it| (it.port, it.hop) == (port, hop));
        self.parked = kept;
        for Parked { mut frame, .. } in VecDeque::into_iter(lost) {
            // Its flow is forgotten by now, but tracking finds it again from what the error quotes.
            if let Some(packet) = Packet::from_frame(&frame) {
                let passage = Passage::incoming(&mut frame, packet, NO_PORT, Checksum::Trusted);
                self.report(&passage, Problem::Unreachable([1, 3]));
            }
        }
    }
}
