//! One connection's state.
//!
//! Once the handshake is done, the send queue starts at `unacked`, and our FIN follows its last byte. Nothing here
//! sends: whatever may call for a segment sets `wants_output`, and `output` works out what to send from the state.

use core::ops::Range;

use super::{
    Seq,
    congestion::{Algorithm, Congestion},
    receive_queue::ReceiveQueue,
    recovery::Recovery,
    rtt::Rtt,
    send_queue::SendQueue,
    timers::FIRST_ACK_DELAY,
    tuning::Tuning,
    urgent::Mark,
};
use crate::{Error, Ready, SocketOption, address::Flow, memory::Memory, options::Options, time::NEVER};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    SynSent,
    SynReceived,
    Established,
    CloseWait,
    // The next three begin when the program closes, which may be long before the FIN can leave.
    FinWait1,
    Closing,
    LastAck,
    FinWait2,
    /// Lasts only until the last ACK has left. Then a compact record takes over, and this becomes `Closed`.
    TimeWait,
    Closed,
}

/// What a connection needs from outside itself.
pub struct Context<'a> {
    pub now: u64,
    pub memory: &'a mut Memory,
    pub options: &'a Options,
}

impl Context<'_> {
    pub(super) fn algorithm(&self) -> Algorithm {
        if self.options.is_on(SocketOption::UsesReno) { Algorithm::Reno } else { Algorithm::Cubic }
    }
}

pub struct Connection {
    pub flow: Flow,
    /// The flow's hash, while the connection is in the flow table.
    pub listing: Option<u32>,
    pub state: State,
    /// The peer is this machine.
    pub is_local: bool,
    /// The program has closed the socket.
    pub is_orphan: bool,
    /// `connect` has not yet told the program the outcome.
    pub is_connect_pending: bool,
    pub was_established: bool,
    pub error: Option<Error>,
    /// From ICMP: reported only if the connection times out.
    pub(super) soft_error: Option<Error>,
    pub(super) events: Ready,
    pub wants_output: bool,
    /// The program found the socket unwritable, so it is owed an event.
    pub(super) wants_room: bool,

    // Agreed in the handshake.
    /// The most data in a segment, after the timestamp option.
    pub mss: u32,
    pub(super) advertised_mss: u16,
    /// The peer's shift, if windows are scaled.
    pub(super) send_scale: Option<u8>,
    pub(super) has_sack: bool,
    pub(super) has_timestamps: bool,
    pub(super) timestamp_offset: u32,
    /// The peer's timestamp that we echo (TS.Recent).
    pub(super) peer_timestamp: u32,

    // Sending.
    pub(super) sending: SendQueue,
    /// SND.UNA.
    pub(super) unacked: Seq,
    /// SND.NXT. It never goes back.
    pub(super) next: Seq,
    /// SND.WND, from `unacked`.
    pub(super) peer_window: u32,
    pub(super) max_peer_window: u32,
    /// SND.WL1.
    pub(super) peer_window_seq: Seq,
    /// The end of the last short segment, until it is acknowledged.
    pub(super) short_end: Option<Seq>,
    /// The last write had `MSG_MORE`.
    pub(super) expects_more: bool,
    /// What is queued goes out in spite of Nagle's algorithm and the cork.
    pub(super) must_push: bool,
    /// SND.UP, until it is acknowledged.
    pub(super) urgent_out: Option<Seq>,
    pub(super) owes_syn: bool,
    pub(super) owes_probe: bool,
    /// After what can be sent at once, reset the connection.
    pub(super) owes_reset: bool,
    pub(super) congestion: Congestion,
    pub(super) recovery: Recovery,
    pub(super) rtt: Rtt,
    pub(super) retransmissions: u32,
    pub tuning: Tuning,

    // Receiving.
    pub(super) received: ReceiveQueue,
    /// The furthest that any window of ours has reached.
    pub(super) window_end: Seq,
    pub(super) last_ack_sent: Seq,
    /// Bytes read since we last sent a window.
    pub(super) unannounced: u32,
    /// Acknowledgements due at the next flush: several, if a peer may be counting duplicates.
    pub(super) acks_owed: u8,
    /// How long an acknowledgement waits for a reply to go with. It is 0 once the program has failed to answer in time.
    pub(super) ack_delay: u64,
    /// What is sent before this time counts as a quick answer to the last data.
    pub(super) answer_by: u64,
    /// Where the peer's FIN is, which may be beyond a gap.
    pub(super) peer_fin: Option<Seq>,
    pub(super) urgent_in: Option<Mark>,
    pub(super) has_peer_finished: bool,
    pub(super) is_read_closed: bool,

    // Timers.
    /// What the socket's timer in the wheel was last set for. It is left there while the deadline only moves later.
    pub(super) timer_at: u64,
    /// For the SYN, data, the FIN or a window probe.
    pub(super) retransmit_at: u64,
    pub(super) ack_at: u64,
    pub(super) uncork_at: u64,
    pub(super) heard_at: u64,
    pub(super) data_heard_at: u64,
    /// When we began to wait for the next acknowledgement of something new.
    pub(super) waiting_since: u64,
    pub(super) next_challenge_at: u64,
    pub(super) keepalive_sent_at: u64,
    pub(super) keepalives: u8,
    /// Timeouts in a row without an answer.
    pub(super) timeouts: u8,
}

impl Connection {
    /// A connection that will send a SYN. With [`Self::accept_syn`] it becomes one that answers a SYN.
    #[inline(always)]
    pub(super) fn new(
        flow: Flow,
        is_local: bool,
        first: Seq,
        timestamp_offset: u32,
        mss: u16,
        now: u64,
    ) -> Self {
        Self {
            flow,
            listing: None,
            state: State::SynSent,
            is_local,
            is_orphan: false,
            is_connect_pending: false,
            was_established: false,
            error: None,
            soft_error: None,
            events: Ready::empty(),
            wants_output: true,
            wants_room: false,
            mss: mss.into(),
            advertised_mss: mss,
            send_scale: Some(0),
            has_sack: true,
            has_timestamps: true,
            timestamp_offset,
            peer_timestamp: 0,
            sending: SendQueue::default(),
            unacked: first,
            next: first,
            peer_window: 0,
            max_peer_window: 0,
            peer_window_seq: Seq(0),
            short_end: None,
            expects_more: false,
            must_push: false,
            urgent_out: None,
            owes_syn: true,
            owes_probe: false,
            owes_reset: false,
            congestion: Congestion::new(mss.into()),
            recovery: Recovery::default(),
            rtt: Rtt::default(),
            retransmissions: 0,
            tuning: Tuning::default(),
            received: ReceiveQueue::default(),
            window_end: Seq(0),
            last_ack_sent: Seq(0),
            unannounced: 0,
            acks_owed: 0,
            ack_delay: FIRST_ACK_DELAY,
            answer_by: 0,
            peer_fin: None,
            urgent_in: None,
            has_peer_finished: false,
            is_read_closed: false,
            timer_at: NEVER,
            retransmit_at: NEVER,
            ack_at: NEVER,
            uncork_at: NEVER,
            heard_at: now,
            data_heard_at: now,
            waiting_since: now,
            next_challenge_at: 0,
            keepalive_sent_at: 0,
            keepalives: 0,
            timeouts: 0,
        }
    }

    pub fn is_opening(&self) -> bool {
        matches!(self.state, State::SynSent | State::SynReceived)
    }

    pub fn is_over(&self) -> bool {
        matches!(self.state, State::TimeWait | State::Closed)
    }

    pub(super) fn may_write(&self) -> bool {
        matches!(self.state, State::Established | State::CloseWait)
    }

    /// Our FIN is queued or sent, and not acknowledged.
    pub(super) fn has_fin(&self) -> bool {
        matches!(self.state, State::FinWait1 | State::Closing | State::LastAck)
    }

    pub(super) fn outstanding(&self) -> Range<Seq> {
        self.unacked..self.next
    }

    pub(super) fn flight(&self) -> u32 {
        self.next - self.unacked
    }

    pub(super) fn unsent(&self) -> u32 {
        self.sending.len().saturating_sub(self.flight())
    }

    pub fn announce(&mut self, events: Ready) {
        self.events |= events;
    }

    pub(super) fn ack_now(&mut self) {
        self.acks_owed = self.acks_owed.max(1);
        self.wants_output = true;
    }

    /// Ends the connection without a word to the peer. What has arrived in order can still be read.
    pub(super) fn end(&mut self, error: Option<Error>, memory: &mut Memory) {
        self.state = State::Closed;
        self.error = error;
        self.events |= Ready::all().difference(if error.is_none() { Ready::ERR } else { Ready::empty() });
        self.sending.consume(u32::MAX, memory);
        self.received.discard_ahead(memory);
    }
}
