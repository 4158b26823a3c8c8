//! What a segment's acknowledgement, window and SACK blocks mean for our sending.

use super::{
    Connection, Context, Header, Seq, State, congestion::Ack, recovery::Cause, window::timestamp_at,
};
use crate::{
    Ready, SocketOption,
    time::{MILLISECOND, NEVER},
};

impl Connection {
    /// `header.ack` is within what is outstanding. `len` counts the segment's data and FIN.
    pub(super) fn receive_ack(&mut self, header: &Header, len: u32, cx: &mut Context) {
        let acked = header.ack - self.unacked;
        let window = u32::from(header.window) << self.send_scale.unwrap_or(0);
        let mut is_duplicate = acked == 0 && len == 0 && window == self.peer_window && window > 0;
        if acked > 0 || header.seq >= self.peer_window_seq {
            self.update_window(header.seq, window, cx.now);
        }
        if acked > 0 {
            self.advance(header, acked, cx);
        }
        if self.flight() > 0 {
            if self.has_sack && header.sack[0].is_some() {
                is_duplicate = false;
                for &(start, end) in header.sack.iter().flatten() {
                    is_duplicate |= self.recovery.on_sack(Seq(start)..Seq(end), self.outstanding());
                }
            }
            if is_duplicate {
                self.recovery.detect_lost_resends(self.unacked);
                self.recovery.on_duplicate();
            }
            if self.recovery.suspects_loss(self.mss) {
                self.congestion.on_loss(self.flight() + acked, self.mss, cx.algorithm());
                self.recovery.begin(Cause::Duplicates, self.outstanding());
            }
        }
        self.wants_output |= self.unsent() > 0 || self.recovery.cause().is_some();
    }

    #[inline(always)]
    pub(super) fn update_window(&mut self, seq: Seq, window: u32, now: u64) {
        if self.peer_window == 0 || window == 0 {
            // A peer that answers our probes is alive, however long it keeps its window shut.
            self.timeouts = 0;
        }
        if self.peer_window == 0 && window > 0 {
            self.rtt.backoff = 0;
            self.retransmit_at = if self.flight() == 0 { NEVER } else { now + self.rtt.timeout() };
        }
        (self.peer_window, self.peer_window_seq) = (window, seq);
        self.max_peer_window = self.max_peer_window.max(window);
    }

    /// Gives the estimator an acknowledgement of all before `self.unacked`.
    #[inline(always)]
    pub(super) fn measure_round_trip(&mut self, header: &Header, now: u64) {
        self.rtt.on_ack(self.unacked, now, || {
            let echo = header.timestamp.filter(|_| self.has_timestamps)?.echo;
            let milliseconds = i32::try_from(timestamp_at(now, self.timestamp_offset).wrapping_sub(echo));
            Some(milliseconds.ok()? as u64 * MILLISECOND)
        });
    }

    #[inline(always)]
    pub(super) fn advance(&mut self, header: &Header, acked: u32, cx: &mut Context) {
        let is_fin_acked = acked > self.sending.len();
        if self.congestion.is_in_use(self.flight()) && self.recovery.cause() != Some(Cause::Duplicates) {
            let ack = Ack {
                bytes: acked,
                flight: self.flight(),
                mss: self.mss,
                round_trip: self.rtt.smoothed,
                now: cx.now,
            };
            self.congestion.on_ack(&ack, cx.algorithm());
            self.tune_send_buffer(cx);
        }
        self.sending.consume(acked, cx.memory);
        self.unacked += acked;
        self.urgent_out.take_if(|end| *end <= self.unacked);
        self.short_end.take_if(|end| *end <= self.unacked);
        if !self.recovery.is_idle() {
            self.recovery.on_advance(self.outstanding(), acked, self.mss);
        }
        self.measure_round_trip(header, cx.now);
        (self.timeouts, self.soft_error, self.waiting_since) = (0, None, cx.now);
        self.retransmit_at = if self.flight() == 0 { NEVER } else { cx.now + self.rtt.timeout() };
        if !is_fin_acked {
            return;
        }
        match self.state {
            State::FinWait1 => self.state = State::FinWait2,
            State::Closing => self.state = State::TimeWait,
            _ => self.end(None, cx.memory),
        }
        if cx.options.get(SocketOption::Linger) > 0 {
            self.events |= Ready::OUT;
        }
    }
}
