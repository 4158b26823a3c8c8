//! Connection tracking, with Linux's states and timeouts.
//!
//! A packet that begins a flow leaves it pending. It enters the table only when that packet has passed its last hook,
//! so what the rules drop takes no room.

mod table;
mod tcp;
mod tuple;

use unikiln_net::Ip;

use crate::{
    SECOND,
    packet::{GRE, Packet, SCTP, TCP, UDP, UDP_LITE},
    passage::Passage,
};
use table::{PENDING, Table};
pub use tcp::{ACK, FIN, RST, SYN};
use tcp::{Connection, Segment, Standing};
pub use tuple::Tuple;

/// The bits of a flow's status, as Linux has them.
const ANSWERED: u8 = 2;
const ASSURED: u8 = 4;
const CONFIRMED: u8 = 8;
pub const SOURCE_NAT: u8 = 16;
pub const DESTINATION_NAT: u8 = 32;

/// Datagrams that go on for this long are a stream, and not one question with its answer.
const STREAM_TIME: u64 = 2 * SECOND;

/// As formats/firewall/values.ts numbers them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    New,
    Established,
    Related,
    Invalid,
    Untracked,
}

/// A packet's flow, and which way it goes there. It holds only while that packet is in hand.
#[derive(Clone, Copy)]
pub struct Link {
    slot: u32,
    pub is_reply: bool,
}

impl Link {
    const PENDING: Self = Self { slot: PENDING, is_reply: false };

    #[inline]
    pub fn begins_flow(self) -> bool {
        self.slot == PENDING && !self.is_reply
    }

    /// For a packet that answers this one.
    pub fn reversed(self) -> Self {
        Self { is_reply: !self.is_reply, ..self }
    }
}

#[derive(Clone, Copy)]
pub struct Flow {
    /// As its first packet came in, and as a reply will. Without NAT, each is the other's inverse.
    pub tuples: [Tuple; 2],
    pub mark: u32,
    pub status: u8,
    began_at: u64,
    expires_at: u64,
    tcp: Connection,
}

impl Flow {
    fn new(tuple: Tuple, now: u64) -> Self {
        let tuples = [tuple, tuple.inverse()];
        Self { tuples, mark: 0, status: 0, began_at: now, expires_at: 0, tcp: Connection::default() }
    }

    fn is_expendable(&self) -> bool {
        self.status & ASSURED == 0 || self.tcp.is_closing()
    }

    #[inline]
    fn follow(&mut self, passage: &Passage, is_reply: bool, now: u64) -> Option<Standing> {
        let (packet, is_answered) = (&passage.packet, self.status & ANSWERED != 0);
        let mut is_assured = self.status & ASSURED != 0;
        let standing = match packet.protocol {
            TCP => {
                let segment = Segment::of(passage, is_reply).filter(|_| passage.has_right_checksum())?;
                self.tcp.follow(&segment, passage, is_answered, &mut is_assured)
            }
            UDP | UDP_LITE => {
                let [_, _, _, _, high, low, ..] = packet.transport?;
                let has_room = (8..=packet.transport_len).contains(&u16::from_be_bytes([high, low]).into());
                (packet.protocol != UDP || has_room && passage.has_right_checksum()).then_some(())?;
                is_assured |= is_answered && now > self.began_at + STREAM_TIME;
                Standing::Valid(if is_assured { 120 } else { 30 })
            }
            GRE | SCTP => {
                is_assured |= is_answered;
                Standing::Valid(if !is_answered {
                    30
                } else if packet.protocol == GRE {
                    180
                } else {
                    210
                })
            }
            _ => Standing::Valid(if self.tuples[0].is_query() { 30 } else { 600 }),
        };
        self.status |= if is_assured { ASSURED } else { 0 };
        Some(standing)
    }
}

pub struct Tracker {
    table: Table,
}

impl Tracker {
    pub fn new(key: &[u8; 16], memory_bytes: usize) -> Self {
        let blank = Flow::new(Tuple { ips: [Ip::ANY_V6; 2], ports: [0; 2], protocol: 0, types: [0; 2] }, 0);
        Self { table: Table::new(key, memory_bytes, blank) }
    }

    #[inline]
    pub fn flow(&self, link: Link) -> &Flow {
        self.table.get(link.slot)
    }

    pub fn flow_mut(&mut self, link: Link) -> &mut Flow {
        self.table.get_mut(link.slot)
    }

    pub fn pending_mut(&mut self) -> &mut Flow {
        self.flow_mut(Link::PENDING)
    }

    /// Whether a flow in the table has this tuple.
    pub fn is_taken(&mut self, tuple: &Tuple, now: u64) -> bool {
        self.table.find(tuple, now).is_some()
    }

    pub fn is_open(&mut self, tuple: &Tuple, now: u64) -> bool {
        self.table.find(tuple, now).is_some_and(|link| !self.flow(link).tcp.is_over())
    }

    pub fn secret_hash(&self, tuple: &Tuple) -> u64 {
        self.table.hash(tuple)
    }

    /// Gives the packet its state and flow, unless it has them.
    #[inline]
    pub fn track(&mut self, passage: &mut Passage, now: u64) {
        if passage.state != State::Invalid {
            return;
        }
        let found = match passage.packet.icmp() {
            None => self.follow(passage, now),
            Some(_) if !passage.has_right_checksum() => None,
            // Neighbour discovery and the reports of multicast listeners.
            Some([130..=136 | 143, _]) if !passage.packet.is_v4() => return passage.state = State::Untracked,
            Some(_) if passage.packet.is_icmp_error() => {
                self.relate(passage, now).map(|link| (State::Related, link))
            }
            Some(_) => self.follow(passage, now),
        };
        if let Some((state, link)) = found {
            (passage.state, passage.link) = (state, Some(link));
        }
    }

    /// Puts the flow in the table, if this packet begins it. Returns false if that cannot be done.
    #[inline]
    pub fn confirm(&mut self, link: Link, now: u64) -> bool {
        !link.begins_flow() || {
            self.pending_mut().status |= CONFIRMED;
            self.table.insert_pending(now).is_some()
        }
    }

    /// We are resetting the connection.
    pub fn abort(&mut self, link: Link, now: u64) {
        let flow = self.flow_mut(link);
        flow.tcp.abort();
        flow.expires_at = now + 10 * SECOND;
    }

    /// An error goes the other way from the packet that it quotes.
    #[cold]
    fn relate(&mut self, error: &Passage, now: u64) -> Option<Link> {
        let quoted = Packet::from_start(error.segment().get(8..)?)?;
        let tuple = Tuple::of(&quoted).filter(|_| quoted.source == error.packet.destination)?;
        self.table.find(&tuple.inverse(), now)
    }

    #[inline(never)]
    fn follow(&mut self, passage: &Passage, now: u64) -> Option<(State, Link)> {
        let tuple = Tuple::of(&passage.packet)?;
        loop {
            let link = match self.table.find(&tuple, now) {
                Some(link) => link,
                None if tuple.may_begin() => {
                    *self.pending_mut() = Flow::new(tuple, now);
                    Link::PENDING
                }
                None => return None,
            };
            let flow = self.flow_mut(link);
            match flow.follow(passage, link.is_reply, now)? {
                Standing::Valid(seconds) => flow.expires_at = now + seconds * SECOND,
                Standing::Tolerated => {}
                Standing::Invalid => return None,
                Standing::InvalidClose(seconds) => {
                    flow.expires_at = flow.expires_at.min(now + seconds * SECOND);
                    return None;
                }
                Standing::Refusal => flow.expires_at = 0,
                Standing::Reopening => {
                    flow.expires_at = 0;
                    continue;
                }
            }
            flow.status |= if link.is_reply { ANSWERED } else { 0 };
            return Some((if flow.status & ANSWERED != 0 { State::Established } else { State::New }, link));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{ETHERNET_LEN, passage::Checksum};

    /// What a table with no memory to speak of holds.
    const FEWEST: u8 = 16;

    /// Judges a datagram to or from the client's `port`. `None` if the table had no room for it.
    fn pass(tracker: &mut Tracker, port: u8, is_reply: bool, seconds: u64) -> Option<State> {
        let (hosts, ports) = if is_reply { ([2, 1], [53, port]) } else { ([1, 2], [port, 53]) };
        let header = [0x45, 0, 0, 28, 0, 0, 0, 0, 64, UDP, 0, 0, 10, 0, 0, hosts[0], 10, 0, 0, hosts[1]];
        let mut frame = [&[0; ETHERNET_LEN], &header[..], &[0, ports[0], 0, ports[1], 0, 8, 0, 0]].concat();
        let packet = Packet::from_start(&frame[ETHERNET_LEN..]).unwrap();
        let mut passage = Passage::incoming(&mut frame, packet, 0, Checksum::Trusted);
        tracker.track(&mut passage, seconds * SECOND);
        tracker.confirm(passage.link.unwrap(), seconds * SECOND).then_some(passage.state)
    }

    fn converse(tracker: &mut Tracker, port: u8) {
        let states =
            [(false, 0), (true, 0), (false, 3)].map(|(is_reply, at)| pass(tracker, port, is_reply, at));
        assert_eq!(states, [State::New, State::Established, State::Established].map(Some));
    }

    #[test]
    fn a_flood_of_new_flows_evicts_only_its_own_kind() {
        let mut tracker = Tracker::new(&[1; 16], 0);
        converse(&mut tracker, 99);
        assert!((100..=255).all(|port| pass(&mut tracker, port, false, 3) == Some(State::New)));
        assert_eq!(pass(&mut tracker, 99, true, 4), Some(State::Established));
        assert_eq!(pass(&mut tracker, 255, true, 4), Some(State::Established));
        assert_eq!(pass(&mut tracker, 100, true, 4), Some(State::New));
    }

    #[test]
    fn a_table_full_of_live_flows_refuses_more_until_they_expire() {
        let mut tracker = Tracker::new(&[1; 16], 0);
        (100..100 + FEWEST).for_each(|port| converse(&mut tracker, port));
        assert_eq!(pass(&mut tracker, 1, false, 122), None);
        assert_eq!(pass(&mut tracker, 100, true, 122), Some(State::Established));
        assert_eq!(pass(&mut tracker, 1, false, 123), Some(State::New));
    }

    #[test]
    fn a_table_grows_to_hold_every_flow_and_reuses_the_slots_of_old_ones() {
        let mut tracker = Tracker::new(&[1; 16], 1 << 20);
        for seconds in [0, 31] {
            assert!((0..=255).all(|port| pass(&mut tracker, port, false, seconds) == Some(State::New)));
            assert!(
                (0..=255).all(|port| pass(&mut tracker, port, true, seconds) == Some(State::Established))
            );
        }
    }
}
