//! Connection tracking, with Linux's states and timeouts. TCP is followed by its flags, not its sequence numbers.
//!
//! The table is buckets of bounded length under a keyed hash, so a look-up takes bounded time and nothing needs
//! sweeping. A full bucket gives up a flow that was never answered; if it has none, the new flow is refused.

use alloc::vec::Vec;

use siphasher::sip::SipHasher13;
use unikiln_net::Ip;

use crate::{
    SECOND,
    packet::{Packet, TCP, UDP},
};

const BUCKET_LEN: usize = 16;
const MAX_FLOWS: usize = 1 << 19;
pub const FIN: u8 = 0x01;
pub const SYN: u8 = 0x02;
pub const RST: u8 = 0x04;
pub const ACK: u8 = 0x10;

/// As formats/firewall/values.ts numbers them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    New,
    Established,
    Related,
    Invalid,
    Untracked,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    SynSent,
    SynAnswered,
    Open,
    /// With whether it was the answering end that sent its FIN.
    HalfClosed(bool),
    Closed,
    Reset,
}

type End = (Ip, u16);

pub struct Flow {
    /// The end that began it is first.
    ends: [End; 2],
    protocol: u8,
    phase: Phase,
    is_answered: bool,
    /// It has gone on after its first answer.
    is_assured: bool,
    expires_at: u64,
}

pub struct Tracker {
    key: SipHasher13,
    buckets: Vec<Vec<Flow>>,
}

/// The sender's end and the receiver's, and whether such a packet may begin a flow.
fn ends(packet: &Packet) -> Option<([End; 2], bool)> {
    let [a, b, c, d, e, f, ..] = packet.transport?;
    let id = u16::from_be_bytes([e, f]);
    // A request and its reply are told apart by which end has the identifier.
    let ([from, to], may_begin) = match (packet.icmp(), packet.is_v4()) {
        (Some([8 | 13, _]), true) | (Some([128, _]), false) => ([id, !id], true),
        (Some([0 | 14, _]), true) | (Some([129, _]), false) => ([!id, id], false),
        (Some(_), _) => return None,
        _ if matches!(packet.protocol, TCP | UDP | 33 | 132 | 136) => {
            ([u16::from_be_bytes([a, b]), u16::from_be_bytes([c, d])], true)
        }
        _ => ([0, 0], true),
    };
    Some(([(packet.source, from), (packet.destination, to)], may_begin))
}

impl Flow {
    /// `None` if TCP's flags make no sense now.
    fn advance(&mut self, flags: u8, is_reply: bool, now: u64) -> Option<()> {
        use Phase::*;
        if self.protocol == TCP {
            self.phase = match (self.phase, flags, is_reply) {
                (_, RST, _) | (Reset, ..) => Reset,
                (SynSent | SynAnswered, 0x12, true) => SynAnswered,
                (SynSent, 0x12 | ACK, false) | (SynSent, 0x11, _) | (SynAnswered, SYN, true) => return None,
                (SynAnswered, ACK, false) => Open,
                (SynAnswered | Open, 0x11, _) => HalfClosed(is_reply),
                (HalfClosed(first), 0x11, _) if first != is_reply => Closed,
                (phase, ..) => phase,
            };
        }
        self.is_assured |= self.is_answered && self.phase == Open;
        self.is_answered |= is_reply;
        let seconds = match (self.protocol, self.phase) {
            (TCP, Open) if self.is_answered => 432_000,
            (TCP, Open) => 300,
            (TCP, SynAnswered) => 60,
            (TCP, Reset) => 10,
            (TCP, _) => 120,
            (UDP, _) if self.is_assured => 120,
            (UDP | 1 | 58, _) => 30,
            _ => 600,
        };
        self.expires_at = now + seconds * SECOND;
        Some(())
    }
}

impl Tracker {
    pub fn new(key: &[u8; 16], memory_bytes: usize) -> Self {
        let flows = (memory_bytes / size_of::<Flow>()).clamp(BUCKET_LEN, MAX_FLOWS);
        Self {
            key: SipHasher13::new_with_key(key),
            buckets: (0..flows / BUCKET_LEN).map(|_| Vec::new()).collect(),
        }
    }

    /// Notes the packet if its flow is known. If it would begin one, that is returned for [`Self::admit`].
    pub fn inspect(&mut self, packet: &Packet, ip: &[u8], now: u64) -> (State, Option<Flow>) {
        match packet.icmp() {
            Some([130..=136 | 143, _]) if !packet.is_v4() => Some((State::Untracked, None)),
            _ if packet.is_icmp_error() => self.relate(packet, ip, now).map(|()| (State::Related, None)),
            _ => self.follow(packet, now),
        }
        .unwrap_or((State::Invalid, None))
    }

    /// Returns false if the table has no room.
    pub fn admit(&mut self, flow: Flow, now: u64) -> bool {
        let bucket = self.bucket(&flow.ends);
        bucket.retain(|it| it.expires_at > now);
        if bucket.len() == BUCKET_LEN {
            let is_spare = |it: &Flow| !it.is_assured || matches!(it.phase, Phase::Closed | Phase::Reset);
            let Some(oldest) = bucket.iter().position(is_spare) else { return false };
            bucket.remove(oldest);
        }
        bucket.push(flow);
        true
    }

    fn relate(&mut self, error: &Packet, ip: &[u8], now: u64) -> Option<()> {
        let quoted = Packet::from_start(ip.get(error.start + 8..)?)?;
        let (ends, _) = ends(&quoted).filter(|_| quoted.source == error.destination)?;
        self.find(ends, quoted.protocol, now).map(drop)
    }

    fn follow(&mut self, packet: &Packet, now: u64) -> Option<(State, Option<Flow>)> {
        let (ends, may_begin) = ends(packet)?;
        let flags = match packet.transport?[13] & (FIN | SYN | RST | ACK) {
            _ if packet.protocol != TCP => ACK,
            flags @ (SYN | ACK | 0x11 | 0x12) => flags,
            RST | 0x14 => RST,
            _ => return None,
        };
        if let Some((flow, is_reply)) = self.find(ends, packet.protocol, now) {
            if flags != SYN || !matches!(flow.phase, Phase::Closed | Phase::Reset) {
                flow.advance(flags, is_reply, now)?;
                return Some((if flow.is_answered { State::Established } else { State::New }, None));
            }
            flow.expires_at = 0;
        }
        // As on Linux, a connection that was open before we were there is picked up by an ACK.
        let phase =
            [(SYN, Phase::SynSent), (ACK, Phase::Open)].iter().find(|it| it.0 == flags && may_begin)?.1;
        let protocol = packet.protocol;
        let mut flow = Flow { ends, protocol, phase, is_answered: false, is_assured: false, expires_at: 0 };
        flow.advance(flags, false, now);
        Some((State::New, Some(flow)))
    }

    /// With whether these ends are those of a reply.
    #[inline(never)]
    fn find(&mut self, ends: [End; 2], protocol: u8, now: u64) -> Option<(&mut Flow, bool)> {
        let mut live =
            self.bucket(&ends).iter_mut().filter(|it| it.expires_at > now && it.protocol == protocol);
        let flow = live.find(|it| it.ends == ends || it.ends == [ends[1], ends[0]])?;
        let is_reply = flow.ends != ends;
        Some((flow, is_reply))
    }

    #[inline(never)]
    fn bucket(&mut self, ends: &[End; 2]) -> &mut Vec<Flow> {
        let [a, b] = ends.map(|(ip, port)| (ip.to_bits(), port));
        let (low, high) = if a < b { (a, b) } else { (b, a) };
        let mut bytes = [0; 36];
        bytes[..16].copy_from_slice(&low.0.to_le_bytes());
        bytes[16..32].copy_from_slice(&high.0.to_le_bytes());
        bytes[32..].copy_from_slice(&(u32::from(low.1) << 16 | u32::from(high.1)).to_le_bytes());
        let index = self.key.hash(&bytes) as usize % self.buckets.len();
        &mut self.buckets[index]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Judges a datagram to or from the client's `port`. `None` if the table had no room for it.
    fn pass(tracker: &mut Tracker, port: u8, is_reply: bool, seconds: u64) -> Option<State> {
        let (hosts, ports) = if is_reply { ([2, 1], [53, port]) } else { ([1, 2], [port, 53]) };
        let header = [0x45, 0, 0, 28, 0, 0, 0, 0, 64, UDP, 0, 0, 10, 0, 0, hosts[0], 10, 0, 0, hosts[1]];
        let ip = [&header[..], &[0, ports[0], 0, ports[1], 0, 8, 0, 0]].concat();
        let (state, flow) = tracker.inspect(&Packet::from_start(&ip).unwrap(), &ip, seconds * SECOND);
        flow.is_none_or(|flow| tracker.admit(flow, seconds * SECOND)).then_some(state)
    }

    fn converse(tracker: &mut Tracker, port: u8) {
        let states = [false, true, false].map(|is_reply| pass(tracker, port, is_reply, 0));
        assert_eq!(states, [State::New, State::Established, State::Established].map(Some));
    }

    #[test]
    fn a_flood_of_new_flows_evicts_only_its_own_kind() {
        let mut tracker = Tracker::new(&[1; 16], 0);
        converse(&mut tracker, 99);
        assert!((100..=255).all(|port| pass(&mut tracker, port, false, 0) == Some(State::New)));
        assert_eq!(pass(&mut tracker, 99, true, 1), Some(State::Established));
        assert_eq!(pass(&mut tracker, 255, true, 1), Some(State::Established));
        assert_eq!(pass(&mut tracker, 100, true, 1), Some(State::New));
    }

    #[test]
    fn a_table_full_of_live_flows_refuses_more_until_they_expire() {
        let mut tracker = Tracker::new(&[1; 16], 0);
        (100..100 + BUCKET_LEN as u8).for_each(|port| converse(&mut tracker, port));
        assert_eq!(pass(&mut tracker, 1, false, 119), None);
        assert_eq!(pass(&mut tracker, 100, true, 119), Some(State::Established));
        assert_eq!(pass(&mut tracker, 1, false, 120), Some(State::New));
    }
}
