//! Opening a connection: SYNs and their options.

use super::{
    Connection, Context, Header, Seq, State,
    congestion::Congestion,
    input::Verdict,
    segment::{Flags, TIMESTAMP_LEN},
};
use crate::{
    Device, Error, Ready, SocketOption, Stack, address::Flow, link::MIN_MTU, options::Options, time::NEVER,
};

/// Our shift, enough for the largest receive buffer.
pub const RECEIVE_SCALE: u8 = 7;
pub const MAX_SCALE: u8 = 14;
pub const DEFAULT_MSS: u16 = 536;
/// Smaller segments would let a peer make us do much work for little data.
pub const MIN_MSS: u16 = 88;
const LOOPBACK_MSS: u16 = 32 << 10;

/// The most data in a segment with no options.
pub fn mss_for(mtu: usize, flow: &Flow) -> u16 {
    (if flow.remote.ip.is_v4() { mtu.max(MIN_MTU) - 40 } else { mtu.max(1280) - 60 }) as u16
}

impl<D: Device> Stack<D> {
    /// `first` continues the numbers of an earlier connection on the same flow.
    #[inline(always)]
    pub(crate) fn new_connection(&self, flow: Flow, first: Option<Seq>, options: &Options) -> Connection {
        // RFC 6528: a secret function of the flow, plus a clock.
        let secret = self.random.of(&flow.key());
        let first = first.unwrap_or(Seq(secret as u32) + (self.now >> 6) as u32);
        let is_local = self.link.is_local(flow.remote.ip);
        let mut mss = if is_local { LOOPBACK_MSS } else { mss_for(self.link.mtu_for(flow.remote.ip), &flow) };
        if options.is_on(SocketOption::MaxSegment) {
            mss = mss.min(options.get(SocketOption::MaxSegment) as u16);
        }
        Connection::new(flow, is_local, first, (secret >> 32) as u32, mss, self.now)
    }
}

impl Connection {
    /// Takes the peer's SYN. Any data on it is left for the peer to send again.
    pub(super) fn accept_syn(&mut self, syn: &Header) {
        self.state = State::SynReceived;
        self.received.next = syn.seq + 1;
        (self.window_end, self.last_ack_sent) = (self.received.next, self.received.next);
        (self.peer_window, self.peer_window_seq) = (syn.window.into(), syn.seq);
        self.max_peer_window = self.peer_window;
        self.send_scale = syn.window_scale.map(|scale| scale.min(MAX_SCALE));
        self.has_sack = syn.sack_permitted;
        self.has_timestamps = syn.timestamp.is_some();
        self.peer_timestamp = syn.timestamp.map_or(0, |timestamp| timestamp.value);
        self.set_mss(syn.mss.unwrap_or(DEFAULT_MSS).clamp(MIN_MSS, self.advertised_mss).into());
        self.congestion = Congestion::new(self.mss);
    }

    /// Lowers the segment size to `mss` less our options.
    pub(super) fn set_mss(&mut self, mss: u32) {
        self.mss = self.mss.min(mss - if self.has_timestamps { TIMESTAMP_LEN } else { 0 });
    }

    pub(super) fn syn_header(&self, cx: &Context) -> Header {
        let flags = if self.state == State::SynSent { Flags::SYN } else { Flags::SYN | Flags::ACK };
        Header {
            // A SYN's window is never scaled.
            window: self.free_space(cx).min(u16::MAX.into()) as u16,
            mss: Some(self.advertised_mss),
            window_scale: self.send_scale.map(|_| RECEIVE_SCALE),
            sack_permitted: self.has_sack,
            ..self.header(flags, self.unacked, cx)
        }
    }

    /// Whether `header` acknowledges our SYN, which must have left.
    pub(super) fn acknowledges_syn(&self, header: &Header) -> bool {
        self.flight() == 1 && header.ack == self.next
    }

    /// RFC 9293, 3.10.7.3.
    pub(super) fn receive_in_syn_sent(&mut self, header: &Header, cx: &mut Context) -> Verdict {
        if header.has(Flags::ACK) && !self.acknowledges_syn(header) {
            return if header.has(Flags::RST) { Verdict::Done } else { Verdict::Reset };
        }
        if header.has(Flags::RST) {
            if header.has(Flags::ACK) {
                self.end(Some(Error::ConnectionRefused), cx.memory);
            }
        } else if header.has(Flags::SYN) {
            self.accept_syn(header);
            if header.has(Flags::ACK) {
                self.establish(header, cx);
                self.ack_now();
            } else {
                // Both ends opened at once.
                (self.owes_syn, self.wants_output) = (true, true);
            }
        }
        Verdict::Done
    }

    pub(super) fn establish(&mut self, header: &Header, cx: &Context) {
        (self.state, self.was_established) = (State::Established, true);
        self.unacked = self.next;
        self.measure_round_trip(header, cx.now);
        // A handshake that gave no measurement leaves a timeout of a few seconds (RFC 6298, 5.7).
        self.rtt.backoff = self.rtt.backoff.min(2);
        (self.owes_syn, self.timeouts, self.retransmit_at, self.heard_at) = (false, 0, NEVER, cx.now);
        self.events |= Ready::OUT;
    }
}
