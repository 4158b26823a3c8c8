//! A connection's timers, with Linux's default limits. The wheel holds only the earliest, and a connection with
//! nothing outstanding has none unless keepalive is on.

use super::{Connection, Context, Seq, State, handshake::mss_for, recovery::Cause};
use crate::{
    Device, Error, SocketOption,
    icmp::Problem,
    link::Link,
    time::{MILLISECOND, NEVER, SECOND},
};

pub const ACK_DELAY: u64 = 40 * MILLISECOND;
/// Until a program has been seen to answer quickly. Linux does not wait at all then, so a peer may count on its second
/// short write, which Nagle's rule holds for this acknowledgement, to leave promptly.
pub const FIRST_ACK_DELAY: u64 = 4 * MILLISECOND;
pub const CORK_LIMIT: u64 = 200 * MILLISECOND;
/// How often a writer that waits only for the memory budget looks again.
const MEMORY_RETRY: u64 = 20 * MILLISECOND;
const ORPHAN_FIN_WAIT: u64 = 60 * SECOND;
const SYN_ACK_RETRIES: u8 = 5;
const DATA_RETRIES: u8 = 15;
const ORPHAN_RETRIES: u8 = 9;

impl Connection {
    pub(super) fn deadline(&self, cx: &Context) -> u64 {
        if self.state == State::Closed {
            return NEVER;
        }
        let memory = if self.wants_room && self.sending.is_empty() { cx.now + MEMORY_RETRY } else { NEVER };
        self.routine_deadline(cx).min(self.give_up_at(cx)).min(memory)
    }

    /// The deadline of an open connection that has no `TCP_USER_TIMEOUT`, and no writer that waits for room.
    #[inline(always)]
    pub(super) fn routine_deadline(&self, cx: &Context) -> u64 {
        self.retransmit_at.min(self.keepalive_at(cx)).min(self.ack_at).min(self.uncork_at)
    }

    pub(super) fn run_timers<D: Device>(&mut self, link: &mut Link<D>, cx: &mut Context) {
        self.timer_at = NEVER;
        // A timer outlasts the reason for which it was set.
        if self.state == State::Closed {
            return;
        }
        if self.give_up_at(cx) <= cx.now {
            return self.time_out(cx);
        }
        if self.ack_at <= cx.now {
            (self.ack_at, self.ack_delay) = (NEVER, 0);
            self.ack_now();
        }
        if self.uncork_at <= cx.now {
            self.uncork_at = NEVER;
            self.push();
        }
        if self.keepalive_at(cx) <= cx.now {
            if u32::from(self.keepalives) >= cx.options.amount(SocketOption::KeepCount) {
                return self.abort(Error::TimedOut, link, cx);
            }
            (self.keepalives, self.keepalive_sent_at) = (self.keepalives + 1, cx.now);
            (self.owes_probe, self.wants_output) = (true, true);
        }
        if self.retransmit_at <= cx.now {
            self.retransmit(cx);
        }
    }

    fn give_up_at(&self, cx: &Context) -> u64 {
        let user_timeout = u64::from(cx.options.amount(SocketOption::UserTimeoutMilliseconds)) * MILLISECOND;
        if self.is_orphan && self.state == State::FinWait2 {
            self.heard_at + ORPHAN_FIN_WAIT
        } else if user_timeout > 0 && self.retransmit_at != NEVER {
            self.waiting_since + user_timeout
        } else {
            NEVER
        }
    }

    #[inline(always)]
    fn keepalive_at(&self, cx: &Context) -> u64 {
        let seconds = |option| u64::from(cx.options.amount(option)) * SECOND;
        if !cx.options.is_on(SocketOption::KeepAlive) || self.retransmit_at != NEVER || self.is_opening() {
            NEVER
        } else if self.keepalives == 0 {
            self.heard_at + seconds(SocketOption::KeepIdleSeconds)
        } else {
            self.keepalive_sent_at + seconds(SocketOption::KeepIntervalSeconds)
        }
    }

    #[cold]
    fn retransmit(&mut self, cx: &mut Context) {
        let retries = match self.state {
            State::SynSent => cx.options.get(SocketOption::SynRetries) as u8,
            State::SynReceived => SYN_ACK_RETRIES,
            _ => DATA_RETRIES,
        };
        // An orphan gives up even on a peer that answers with a shut window, since nothing else would free it.
        let tries = if self.peer_window == 0 { self.rtt.backoff } else { self.timeouts };
        if self.timeouts >= retries || self.is_orphan && tries >= ORPHAN_RETRIES {
            return self.time_out(cx);
        }
        if self.is_opening() {
            self.owes_syn = true;
        } else if self.flight() == 0 {
            self.owes_probe = true;
        } else {
            if self.recovery.cause().is_none() {
                self.congestion.on_loss(self.flight(), self.mss, cx.algorithm());
            }
            self.congestion.restart(self.mss);
            self.recovery.begin(Cause::Timeout, self.outstanding());
        }
        self.timeouts += 1;
        self.rtt.backoff = self.rtt.backoff.saturating_add(1);
        self.retransmit_at = cx.now + self.rtt.timeout();
        self.wants_output = true;
    }

    fn time_out(&mut self, cx: &mut Context) {
        self.end(Some(self.soft_error.unwrap_or(Error::TimedOut)), cx.memory);
    }

    /// The next hop answers no ARP request.
    pub(super) fn on_neighbour_failed(&mut self, cx: &mut Context) {
        self.soft_error = Some(Error::HostUnreachable);
        if self.is_opening() {
            self.time_out(cx);
        } else if self.retransmit_at == NEVER {
            // What could not leave has started no timer, and would be tried for ever.
            self.timeouts += 1;
            if self.timeouts >= DATA_RETRIES {
                self.time_out(cx);
            }
        }
    }

    /// An ICMP error quotes our segment at `seq`, which must be outstanding to be believed (RFC 5927).
    pub(super) fn on_problem(&mut self, seq: Seq, problem: Problem, cx: &mut Context) {
        match problem {
            _ if seq - self.unacked >= self.flight() => {}
            Problem::Unreachable(error) if self.is_opening() => self.end(Some(error), cx.memory),
            Problem::Unreachable(error) => self.soft_error = Some(error),
            Problem::TooBig { .. } if self.is_opening() => {}
            Problem::TooBig { mtu } => {
                let before = self.mss;
                self.set_mss(mss_for(mtu.into(), &self.flow).into());
                if self.mss < before {
                    self.recovery.begin(Cause::Timeout, self.outstanding());
                    self.wants_output = true;
                }
            }
        }
    }
}
