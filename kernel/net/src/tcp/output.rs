//! Decides what to send, and sends it. State changes only after the device has taken a segment, so a full ring
//! or an unknown neighbour loses nothing: the same decision is made again later.

use smoltcp::wire::IpProtocol;

use super::{
    Connection, Context, Header, Seq, State,
    segment::Flags,
    timers::{ACK_DELAY, CORK_LIMIT},
};
use crate::{
    Device, Error, Payload, SocketOption,
    link::{Blocked, Link, Route},
    time::NEVER,
};

/// The most data in one frame that the device splits: the IP length field must hold it and the headers.
const MAX_OFFLOAD: u32 = 65535 - 80;
/// Segments in one turn, before other connections have theirs.
const TURN: usize = 16;

/// A stretch of sequence space to send.
struct Stretch {
    seq: Seq,
    len: u32,
    has_fin: bool,
}

impl Connection {
    /// Sends for one turn. `wants_output` stays set if there may be more.
    #[inline(always)]
    pub(super) fn output<D: Device>(
        &mut self,
        link: &mut Link<D>,
        cx: &mut Context,
        retransmissions: &mut u64,
    ) -> Result<(), Blocked> {
        if !self.has_one_segment(cx) {
            return self.output_any(link, cx, retransmissions);
        }
        let stretch = Stretch { seq: self.next, len: self.sending.len() - self.flight(), has_fin: false };
        self.send_stretch_here(stretch, link, cx)?;
        self.wants_output = self.sending.len() > self.flight();
        Ok(())
    }

    /// Whether all that is due is one segment of new data, which nothing holds back. So it is with most replies.
    #[inline(always)]
    fn has_one_segment(&mut self, cx: &Context) -> bool {
        self.state == State::Established
            && (1..self.mss).contains(&self.sending.len().wrapping_sub(self.flight()))
            && self.flight() + self.mss <= self.congestion.window
            && self.sending.len() <= self.peer_window
            && !(self.owes_probe | self.owes_reset)
            && self.recovery.is_idle()
            && !self.received.has_gap()
            && !self.holds_tail(cx)
    }

    #[inline(never)]
    fn output_any<D: Device>(
        &mut self,
        link: &mut Link<D>,
        cx: &mut Context,
        retransmissions: &mut u64,
    ) -> Result<(), Blocked> {
        if self.is_opening() {
            self.output_syn(link, cx, retransmissions)?;
        } else if self.state != State::Closed {
            // Only a bare ACK has room for SACK blocks, and only a bare ACK counts as a duplicate.
            while self.acks_owed > 0 && self.received.has_gap() {
                let rest = if self.has_sack { 0 } else { self.acks_owed - 1 };
                self.send_ack(self.next, link, cx)?;
                self.acks_owed = rest;
            }
            let can_offload = link.segmentation_offload && !self.is_local && self.urgent_out.is_none();
            let max_len = if can_offload { MAX_OFFLOAD } else { self.mss };
            let mut turn = if self.is_local { 1 } else { TURN };
            while let Some(stretch) = self.next_stretch(max_len, cx) {
                if turn == 0 {
                    return Ok(());
                }
                turn -= 1;
                let is_repeat = stretch.seq != self.next;
                self.send_stretch(stretch, link, cx)?;
                *retransmissions += u64::from(is_repeat);
            }
            if self.owes_probe {
                // An old sequence number, which the peer must answer.
                self.send_ack(self.unacked.previous(), link, cx)?;
                self.owes_probe = false;
            }
            if self.acks_owed > 0 && !self.owes_reset {
                self.send_ack(self.next, link, cx)?;
            }
            if self.unsent() > 0 && self.peer_window == 0 && self.retransmit_at == NEVER {
                self.start_waiting(cx.now);
            }
        }
        if self.owes_reset {
            self.abort(Error::ConnectionReset, link, cx);
        }
        self.wants_output = false;
        Ok(())
    }

    /// Ends the connection, and tells the peer if it may still care.
    #[cold]
    pub fn abort<D: Device>(&mut self, error: Error, link: &mut Link<D>, cx: &mut Context) {
        if self.state != State::SynSent && !self.is_over() {
            let header = Header::new(&self.flow, Flags::RST | Flags::ACK, self.next, self.received.next);
            link.queue_segment(&self.flow, &header, cx.memory);
        }
        self.owes_reset = false;
        self.end(Some(error), cx.memory);
    }

    #[inline(never)]
    fn output_syn<D: Device>(
        &mut self,
        link: &mut Link<D>,
        cx: &mut Context,
        retransmissions: &mut u64,
    ) -> Result<(), Blocked> {
        if self.owes_reset || !self.owes_syn && self.acks_owed == 0 {
            return Ok(());
        }
        let header = self.syn_header(cx);
        self.emit(&header, Payload::default(), link, cx)?;
        self.note_ack_sent(header.window.into());
        self.owes_syn = false;
        if self.flight() == 0 {
            self.next += 1;
            self.rtt.on_first_send(self.next, cx.now);
            self.start_waiting(cx.now);
        } else {
            self.rtt.on_resend();
            *retransmissions += 1;
        }
        Ok(())
    }

    /// What is lost comes before what is new.
    fn next_stretch(&mut self, max_len: u32, cx: &Context) -> Option<Stretch> {
        let end = self.unacked + self.sending.len();
        let hole = self.recovery.next_hole(self.outstanding(), self.mss);
        let owes_fin = self.has_fin() && self.next <= end;
        if hole.is_none() && self.unsent() == 0 && !owes_fin {
            return None;
        }
        let room = self.congestion.window.saturating_sub(self.recovery.pipe(self.outstanding(), self.mss));
        let limit = room.min(max_len) / self.mss * self.mss;
        if let Some(hole) = hole {
            // The first unacknowledged segment is repeated whatever the congestion window says.
            let limit = if hole.start == self.unacked { limit.max(self.mss) } else { limit };
            let len = (hole.end.min(end) - hole.start).min(limit);
            let has_fin = hole.end > end && hole.start + len == end;
            return (limit > 0).then_some(Stretch { seq: hole.start, len, has_fin });
        }
        let unsent = self.unsent();
        let mut len = unsent.min(limit).min(self.peer_window.saturating_sub(self.flight()));
        let tail = len % self.mss;
        // Half of the largest window is worth a segment even if it is short (RFC 1122, 4.2.3.4).
        let is_silly = len < unsent && (len > tail || self.flight() > 0 && len < self.max_peer_window / 2);
        if tail > 0 && (is_silly || len == unsent && self.holds_tail(cx)) {
            len -= tail;
        }
        let has_fin = owes_fin && len == unsent;
        (len > 0 || has_fin).then_some(Stretch { seq: self.next, len, has_fin })
    }

    /// Whether the short segment at the end of the queue should wait for more data.
    #[inline(always)]
    fn holds_tail(&mut self, cx: &Context) -> bool {
        if self.must_push || self.has_fin() {
            return false;
        }
        if self.expects_more || cx.options.is_on(SocketOption::Cork) {
            self.uncork_at = self.uncork_at.min(cx.now + CORK_LIMIT);
            return true;
        }
        // Nagle's algorithm with Minshall's change: only another short segment holds it back.
        self.short_end.is_some() && !cx.options.is_on(SocketOption::NoDelay)
    }

    #[inline(never)]
    fn send_stretch<D: Device>(
        &mut self,
        stretch: Stretch,
        link: &mut Link<D>,
        cx: &mut Context,
    ) -> Result<(), Blocked> {
        self.send_stretch_here(stretch, link, cx)
    }

    /// [`Self::send_stretch`], compiled into its caller.
    #[inline(always)]
    fn send_stretch_here<D: Device>(
        &mut self,
        stretch: Stretch,
        link: &mut Link<D>,
        cx: &mut Context,
    ) -> Result<(), Blocked> {
        let offset = stretch.seq - self.unacked;
        let payload = self.sending.payload(offset, stretch.len);
        let len = payload.byte_len() as u32;
        let has_fin = stretch.has_fin && len == stretch.len;
        let is_last = offset + len == self.sending.len();
        let mut flags = Flags::ACK;
        flags.set(Flags::PSH, is_last && len > 0);
        flags.set(Flags::FIN, has_fin);
        self.send_with(flags, stretch.seq, payload, link, cx).map(|window| self.note_ack_sent(window))?;
        let end = stretch.seq + len + u32::from(has_fin);
        if stretch.seq != self.next {
            self.recovery.on_resend(end, self.next);
            self.retransmissions = self.retransmissions.wrapping_add(1);
            self.rtt.on_resend();
            if offset == 0 {
                self.retransmit_at = cx.now + self.rtt.timeout();
            }
            return Ok(());
        }
        if self.flight() == 0 {
            self.start_waiting(cx.now);
        }
        self.next = end;
        self.rtt.on_first_send(end, cx.now);
        if cx.now < self.answer_by {
            self.ack_delay = ACK_DELAY;
        }
        if is_last {
            (self.must_push, self.uncork_at) = (false, NEVER);
            if len < self.mss {
                self.short_end = Some(end);
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn send_ack<D: Device>(&mut self, seq: Seq, link: &mut Link<D>, cx: &mut Context) -> Result<(), Blocked> {
        let mut header = self.header(Flags::ACK, seq, cx);
        if self.has_sack && self.received.has_gap() {
            header.sack = self.received.sack_blocks();
        }
        self.emit(&header, Payload::default(), link, cx)?;
        self.note_ack_sent(u32::from(header.window) << self.receive_scale());
        Ok(())
    }

    /// Sends a segment of the stream, and returns the window that it announced.
    #[inline(always)]
    fn send_with<D: Device>(
        &self,
        flags: Flags,
        seq: Seq,
        payload: Payload<'_>,
        link: &mut Link<D>,
        cx: &mut Context,
    ) -> Result<u32, Blocked> {
        let window =
            if self.is_local || self.urgent_out.is_some() || !link.has_short_path_to(self.flow.remote.ip) {
                let mut header = self.header(flags, seq, cx);
                self.urgent_out.into_iter().for_each(|end| self.add_urgent_pointer(&mut header, end));
                self.emit(&header, payload, link, cx).map(|()| header.window)?
            } else {
                // Here the compiler knows that the header has no options, and keeps it out of memory.
                let (header, route) =
                    (self.header(flags, seq, cx), Route::for_socket(&self.flow, IpProtocol::Tcp, cx.options));
                link.send_segment(&route, &header, payload, self.mss, cx.now).map(|()| header.window)?
            };
        Ok(u32::from(window) << self.receive_scale())
    }

    #[inline(never)]
    fn emit<D: Device>(
        &self,
        header: &Header,
        payload: Payload<'_>,
        link: &mut Link<D>,
        cx: &mut Context,
    ) -> Result<(), Blocked> {
        let route = Route::for_socket(&self.flow, IpProtocol::Tcp, cx.options);
        if !self.is_local {
            return link.send_segment(&route, header, payload, self.mss, cx.now);
        }
        link.loop_segment(route, *header, payload, cx.memory);
        Ok(())
    }

    fn start_waiting(&mut self, now: u64) {
        (self.waiting_since, self.retransmit_at) = (now, now + self.rtt.timeout());
    }
}
