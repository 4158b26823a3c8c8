//! TIME_WAIT as a small record: enough to acknowledge a repeated FIN and to tell a new SYN from an old one.

use super::{
    Connection, Header, Seq, Target,
    segment::{Flags, Timestamp},
    window::timestamp_at,
};
use crate::{Device, Stack, address::Flow, packet::Packet, time::SECOND};

const DURATION: u64 = 60 * SECOND;

pub struct TimeWait {
    pub flow: Flow,
    pub hash: u32,
    since: u64,
    send_next: Seq,
    receive_next: Seq,
    timestamp_offset: u32,
    peer_timestamp: u32,
    has_timestamps: bool,
    is_local: bool,
}

impl TimeWait {
    pub(super) fn new(connection: &Connection, hash: u32, now: u64) -> Self {
        Self {
            flow: connection.flow,
            hash,
            since: now,
            send_next: connection.next,
            receive_next: connection.received.next,
            timestamp_offset: connection.timestamp_offset,
            peer_timestamp: connection.peer_timestamp,
            has_timestamps: connection.has_timestamps,
            is_local: connection.is_local,
        }
    }

    pub fn expires_at(&self) -> u64 {
        self.since + DURATION
    }

    /// Whether we may open this flow again: loopback holds no old segments, and timestamps expose them.
    pub fn is_reusable(&self, now: u64) -> bool {
        self.is_local || self.has_timestamps && now >= self.since + SECOND
    }

    /// Whether `syn` is surely from a new connection (RFC 1122, 4.2.2.13; RFC 6191).
    fn is_superseded_by(&self, syn: &Header) -> bool {
        let timestamp = syn.timestamp.filter(|_| self.has_timestamps);
        let age = timestamp.map_or(0, |it| Seq(it.value).offset_from(Seq(self.peer_timestamp)));
        self.is_local || age > 0 || age == 0 && syn.seq >= self.receive_next
    }
}

impl<D: Device> Stack<D> {
    /// Ends a TIME_WAIT early, and returns a first sequence number that is clear of the old connection's.
    pub(crate) fn supersede(&mut self, serial: u32) -> Seq {
        let record = self.flows.record(serial);
        let first = record.send_next + 65537;
        self.flows.remove(record.hash, Target::TimeWait(serial));
        first
    }

    #[inline(never)]
    pub(super) fn receive_in_time_wait(&mut self, serial: u32, header: &mut Header, packet: &mut Packet) {
        let record = self.flows.record(serial);
        let (flow, hash) = (record.flow, record.hash);
        if header.has(Flags::RST) {
            if header.seq == record.receive_next {
                self.supersede(serial);
            }
        } else if header.has(Flags::SYN) && !header.has(Flags::ACK) && record.is_superseded_by(header) {
            let first = self.supersede(serial);
            self.receive_without_connection(&flow, hash, header, packet, Some(first));
        } else if header.has(Flags::SYN | Flags::FIN) || !packet.is_empty() {
            let value = timestamp_at(self.now, record.timestamp_offset);
            let ack = Header {
                timestamp: record.has_timestamps.then_some(Timestamp { value, echo: record.peer_timestamp }),
                ..Header::new(&flow, Flags::ACK, record.send_next, record.receive_next)
            };
            self.link.queue_segment(&flow, &ack, &mut self.memory);
        }
    }
}
