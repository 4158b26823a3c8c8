//! A segment arrives (RFC 9293, 3.10.7), with the defences of RFC 5961 and PAWS (RFC 7323).

use super::{Connection, Context, Header, Seq, State, segment::Flags, timers::ACK_DELAY};
use crate::{
    Error, Ready,
    packet::Packet,
    time::{MILLISECOND, SECOND},
};

const CHALLENGE_INTERVAL: u64 = 500 * MILLISECOND;
/// After this long the peer's timestamp may have wrapped.
const TIMESTAMP_LIFETIME: u64 = 24 * 24 * 3600 * SECOND;
const MAX_ACKS_OWED: u8 = 4;

#[derive(PartialEq, Eq)]
pub enum Verdict {
    Done,
    /// The segment belongs to some other connection: answer it with a reset.
    Reset,
}

impl Connection {
    /// `packet` holds the segment's data, and is taken if that is kept.
    #[inline(never)]
    pub(super) fn receive(&mut self, header: &mut Header, packet: &mut Packet, cx: &mut Context) -> Verdict {
        let len = packet.len() as u32;
        if !self.is_predicted(header, len) {
            return self.receive_any(header, packet, cx);
        }
        self.note_heard(header, cx.now);
        self.update_window(header.seq, u32::from(header.window) << self.send_scale.unwrap_or(0), cx.now);
        if header.ack != self.unacked {
            self.advance(header, header.ack - self.unacked, cx);
        }
        self.wants_output |= self.sending.len() > self.flight();
        if len > 0 {
            let is_kept = self.take_data(packet, cx);
            self.acknowledge(is_kept, cx.now);
        }
        Verdict::Done
    }

    /// Header prediction (RFC 7323, 4.2): whether this is the next segment of a connection on which all is well, and
    /// brings data or a new acknowledgement and nothing else. All of `receive_any`'s checks would then pass.
    #[inline(always)]
    fn is_predicted(&self, header: &Header, len: u32) -> bool {
        let acked = header.ack - self.unacked;
        self.state == State::Established
            && header.flags.difference(Flags::PSH) == Flags::ACK
            && header.seq == self.received.next
            && header.seq >= self.peer_window_seq
            && acked <= self.flight()
            && acked | len != 0
            && len <= self.window()
            && header.sack[0].is_none()
            && header.timestamp.is_none_or(|timestamp| Seq(timestamp.value) >= Seq(self.peer_timestamp))
            && self.recovery.is_idle()
            && !self.received.has_gap()
            && self.peer_fin.is_none()
    }

    #[inline(never)]
    fn receive_any(&mut self, header: &mut Header, packet: &mut Packet, cx: &mut Context) -> Verdict {
        if self.state == State::SynSent {
            return self.receive_in_syn_sent(header, cx);
        }
        if header.has(Flags::RST) {
            self.receive_reset(header.seq, cx);
            return Verdict::Done;
        }
        if header.has(Flags::SYN) && !self.receive_repeated_syn(header, cx) {
            return Verdict::Done;
        }
        let len = packet.len() as u32 + u32::from(header.has(Flags::FIN));
        if !self.is_acceptable(header, len, cx.now) {
            if len > 0 {
                self.ack_now()
            } else {
                self.challenge(cx.now)
            }
            return Verdict::Done;
        }
        if !header.has(Flags::ACK) {
            return Verdict::Done;
        }
        if self.state == State::SynReceived {
            if !self.acknowledges_syn(header) {
                return Verdict::Reset;
            }
            self.establish(header, cx);
        }
        if !(-i64::from(self.max_peer_window)..=self.flight().into())
            .contains(&header.ack.offset_from(self.unacked))
        {
            self.challenge(cx.now);
            return Verdict::Done;
        }
        self.note_heard(header, cx.now);
        if header.ack >= self.unacked {
            self.receive_ack(header, len, cx);
        }
        if len > 0 && self.state != State::Closed {
            self.receive_data(header, packet, cx);
        }
        Verdict::Done
    }

    #[inline(always)]
    fn note_heard(&mut self, header: &Header, now: u64) {
        if let Some(timestamp) = header.timestamp.filter(|_| header.seq <= self.last_ack_sent) {
            self.peer_timestamp = timestamp.value;
        }
        // An orphan's wait for the peer's FIN has a fixed end.
        if !(self.is_orphan && self.state == State::FinWait2) {
            (self.heard_at, self.keepalives) = (now, 0);
        }
    }

    fn is_acceptable(&self, header: &Header, len: u32, now: u64) -> bool {
        let is_old = self.has_timestamps
            && header.timestamp.is_some_and(|timestamp| Seq(timestamp.value) < Seq(self.peer_timestamp))
            && now - self.heard_at < TIMESTAMP_LIFETIME;
        let offset = header.seq.offset_from(self.received.next);
        // One more than the window, for a peer that has counted the byte of its window probe.
        !is_old && offset + i64::from(len) >= 0 && offset <= i64::from(self.window()) + 1
    }

    /// Answers a segment that makes no sense here, but not so often that two ends can loop.
    #[cold]
    fn challenge(&mut self, now: u64) {
        if now >= self.next_challenge_at {
            self.next_challenge_at = now + CHALLENGE_INTERVAL;
            self.ack_now();
        }
    }

    fn receive_reset(&mut self, seq: Seq, cx: &mut Context) {
        let next = self.received.next;
        if seq == next || seq == self.last_ack_sent || self.has_peer_finished && seq == next.previous() {
            let error = match self.state {
                State::SynReceived => Some(Error::ConnectionRefused),
                State::CloseWait => Some(Error::BrokenPipe),
                State::TimeWait => None,
                _ => Some(Error::ConnectionReset),
            };
            self.end(error, cx.memory);
        } else if seq - next < self.window() {
            self.challenge(cx.now);
        }
    }

    /// Returns whether to go on with `header`, which has then become a plain ACK.
    #[cold]
    fn receive_repeated_syn(&mut self, header: &mut Header, cx: &Context) -> bool {
        let is_same = header.seq + 1 == self.received.next;
        if is_same && self.state == State::SynReceived && header.has(Flags::ACK) {
            // The end of a simultaneous open.
            header.seq += 1;
            header.window >>= self.send_scale.unwrap_or(0);
            return true;
        }
        if is_same && self.state == State::SynReceived {
            (self.owes_syn, self.wants_output) = (true, true);
        } else {
            self.challenge(cx.now);
        }
        false
    }

    fn receive_data(&mut self, header: &Header, packet: &mut Packet, cx: &mut Context) {
        if self.has_peer_finished {
            return self.ack_now();
        }
        let end = header.seq + packet.len() as u32;
        let next = self.received.next;
        if end > next && self.is_read_closed && !self.may_write() {
            // Nobody will read this (RFC 1122, 4.2.2.13).
            (self.owes_reset, self.wants_output) = (true, true);
            return;
        }
        if header.has(Flags::URG) {
            self.receive_urgent_pointer(header);
        }
        let full_len = packet.len();
        let start = header.seq.max(next);
        packet.truncate(self.window_end.offset_from(header.seq).max(0) as usize);
        packet.advance((start - header.seq) as usize);
        if header.has(Flags::FIN) && end <= self.window_end.max(next) {
            self.peer_fin = Some(end);
        }
        let mut is_routine = packet.len() == full_len && !self.received.has_gap();
        if start != next {
            self.received.insert(start, packet, cx.memory);
            self.acks_owed = (self.acks_owed + 1).min(MAX_ACKS_OWED);
            is_routine = false;
        } else if !packet.is_empty() {
            is_routine &= self.take_data(packet, cx);
        }
        if self.peer_fin == Some(self.received.next) {
            self.receive_fin(cx);
            // The ACK can wait for our own FIN, if that is still to come.
            is_routine &= self.state == State::CloseWait;
        }
        self.acknowledge(is_routine, cx.now);
    }

    /// Takes data that is next in order. Returns whether there was memory for it.
    #[inline(always)]
    fn take_data(&mut self, packet: &mut Packet, cx: &mut Context) -> bool {
        let is_kept = self.received.append(packet, cx.memory);
        if is_kept {
            self.events |= Ready::IN;
            (self.data_heard_at, self.answer_by) = (cx.now, cx.now + ACK_DELAY);
        }
        is_kept
    }

    #[inline(always)]
    fn acknowledge(&mut self, is_routine: bool, now: u64) {
        if is_routine && self.ack_delay > 0 && self.received.next - self.last_ack_sent <= self.mss {
            self.ack_at = self.ack_at.min(now + self.ack_delay);
        } else {
            self.ack_now();
        }
    }

    fn receive_fin(&mut self, cx: &mut Context) {
        self.received.next += 1;
        self.received.discard_ahead(cx.memory);
        self.has_peer_finished = true;
        self.state = match self.state {
            State::Established => State::CloseWait,
            State::FinWait1 => State::Closing,
            _ => State::TimeWait,
        };
        self.events |= Ready::IN | Ready::RDHUP;
        if self.state != State::CloseWait {
            self.events |= Ready::HUP;
        }
    }
}
