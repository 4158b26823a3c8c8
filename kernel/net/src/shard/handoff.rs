//! What shard 0 learns that other shards must know. It only ever goes that way, so their locks nest in one order.

use crate::{
    Device, FlushNeed, Stack,
    address::{Flow, Ip},
    icmp::Problem,
    packet::Packet,
    tcp::{Header, Seq},
};

pub enum Handoff {
    /// The addresses, routers or MTU may have changed.
    Addresses,
    Arp(Packet),
    /// An ICMPv6 message, after its source and hop limit.
    Discovery(Ip, u8, Packet),
    Segment(Flow, Header, Packet),
    /// An ICMP error that quotes this segment.
    Problem(Flow, Seq, Problem),
}

impl<D: Device> Stack<D> {
    /// With no memory for it, it is lost, as a frame may be.
    #[inline(always)]
    pub(crate) fn hand_off(&mut self, make: impl FnOnce() -> Option<Handoff>) {
        if D::IS_SHARED && self.share.index == 0 && self.handoffs.try_reserve(1).is_ok() {
            self.handoffs.extend(make());
        }
    }

    /// If so, call [`Self::hand_over`] for each other shard, and then [`Self::clear_handoffs`].
    #[inline(always)]
    pub fn has_handoffs(&self) -> bool {
        D::IS_SHARED && !self.handoffs.is_empty()
    }

    pub fn clear_handoffs(&mut self) {
        self.handoffs.clear();
    }

    /// `other` then needs a flush.
    pub fn hand_over(&self, other: &mut Self) {
        other.now = other.now.max(self.now);
        other.link.interface.follow(&self.link.interface);
        other.link.mtu = self.link.mtu;
        self.handoffs.iter().for_each(|handoff| other.take_over(handoff));
        other.need_flush(FlushNeed::Now);
    }

    fn take_over(&mut self, handoff: &Handoff) {
        let (interface, now) = (&mut self.link.interface, self.now);
        let has_new_neighbour = match *handoff {
            Handoff::Addresses => false,
            Handoff::Arp(ref message) => interface.silently(|it| it.receive_arp(message.bytes(), now)),
            Handoff::Discovery(source, hop_limit, ref message) => {
                interface.overhear_discovery(source, hop_limit, message.bytes(), now)
            }
            Handoff::Segment(flow, mut header, ref data) => {
                if self.is_home_of(&flow)
                    && let Some(mut data) = Packet::copy_of(data.bytes())
                {
                    self.receive_segment(flow, &mut header, &mut data);
                }
                false
            }
            Handoff::Problem(flow, seq, problem) => {
                self.report_to_tcp(&flow, seq, problem);
                false
            }
        };
        if has_new_neighbour {
            self.on_new_neighbour();
        }
    }
}
