//! Follows a TCP connection from between its ends, and gives each segment the standing that Linux does by default.
//!
//! The flags must suit the connection's phase, and the sequence numbers its windows. The bounds of a window are those of
//! Guido van Rooij's "Real Stateful TCP Packet Filtering in IP Filter". A connection that was open before we saw it has
//! an unknown window scale, so its windows are not checked.

use crate::passage::Passage;

pub const FIN: u8 = 0x01;
pub const SYN: u8 = 0x02;
pub const RST: u8 = 0x04;
pub const ACK: u8 = 0x10;
const URG: u8 = 0x20;

const WINDOW_SCALE_OPTION: u8 = 3;
const SACK_PERMITTED_OPTION: u8 = 4;
const SACK_OPTION: u8 = 5;
/// How far an acknowledgement may lag, at the least.
const ACK_LAG: u32 = 66_000;
/// For a connection that seems to be in trouble.
const SHORT_SECONDS: u64 = 300;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Phase {
    #[default]
    Unknown,
    SynSent,
    /// Each end has sent a SYN of its own.
    BothSent,
    SynReceived,
    Established,
    FinWait,
    CloseWait,
    LastAck,
    TimeWait,
    Closed,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Kind {
    #[default]
    Unknown,
    Syn,
    SynAck,
    Fin,
    Ack,
    Reset,
}

/// What a segment means for its flow.
pub enum Standing {
    /// The flow lives this many seconds more.
    Valid(u64),
    /// It passes, but may be out of date, and so changes nothing.
    Tolerated,
    Invalid,
    /// It is invalid, but both ends seem to have closed. The flow lives this many seconds more, at most.
    InvalidClose(u64),
    /// It ends a flow that was never answered.
    Refusal,
    /// It opens a new connection with the ports of one that has closed.
    Reopening,
}

/// What a SYN offers.
#[derive(Clone, Copy, Default)]
struct Offer {
    scale: Option<u8>,
    has_sack: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Segment {
    kind: Kind,
    flags: u8,
    is_reply: bool,
    window: u16,
    seq: u32,
    /// The sequence number after it.
    end: u32,
    ack: u32,
}

/// What is known of one end.
#[derive(Clone, Copy, Default)]
struct Peer {
    /// The end of what it has sent, and of what it may send.
    sent: u32,
    allowed: u32,
    /// The largest that it has advertised. 0 until it has been seen.
    window: u32,
    highest_ack: Option<u32>,
    offer: Offer,
    is_unchecked: bool,
    has_begun_close: bool,
    awaits_ack: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Connection {
    phase: Phase,
    /// The end that began it comes first.
    peers: [Peer; 2],
    last: Segment,
    repeats: u8,
    /// Of a SYN that was tolerated, in case its answer shows that we had lost track.
    stray_offer: Offer,
    expects_challenge: bool,
    is_simultaneous: bool,
}

fn is_after(a: u32, b: u32) -> bool {
    (b.wrapping_sub(a) as i32) < 0
}

impl Segment {
    /// `None` if its header or flags are such as no TCP sends.
    #[inline]
    pub fn of(passage: &Passage, is_reply: bool) -> Option<Self> {
        let (header, packet) = (passage.segment().first_chunk::<20>()?, &passage.packet);
        let word =
            |at: usize| u32::from_be_bytes([header[at], header[at + 1], header[at + 2], header[at + 3]]);
        let header_len = Some(usize::from(header[12] >> 4) * 4).filter(|&len| len >= 20)?;
        let (data_len, flags) = (packet.transport_len.checked_sub(header_len)?, header[13]);
        let kind = match (flags & (FIN | SYN | RST), flags & ACK != 0, flags & URG != 0) {
            (0, true, _) => Kind::Ack,
            (SYN, false, _) => Kind::Syn,
            (SYN, true, false) => Kind::SynAck,
            (FIN, true, _) => Kind::Fin,
            (RST, _, false) => Kind::Reset,
            _ => return None,
        };
        let (seq, len) = (word(4), data_len as u32 + u32::from(flags & (SYN | FIN) != 0));
        Some(Self {
            kind,
            flags,
            is_reply,
            window: word(12) as u16,
            seq,
            end: seq.wrapping_add(len),
            ack: word(8),
        })
    }

    fn has(&self, flag: u8) -> bool {
        self.flags & flag != 0
    }
}

impl Offer {
    fn of(passage: &Passage) -> Self {
        passage.tcp_options().fold(Self::default(), |offer, option| match option {
            (WINDOW_SCALE_OPTION, _, &[shift]) => Self { scale: Some(shift.min(14)), ..offer },
            (SACK_PERMITTED_OPTION, _, []) => Self { has_sack: true, ..offer },
            _ => offer,
        })
    }
}

/// The furthest that the segment acknowledges, selectively or not.
#[inline]
fn furthest_ack(passage: &Passage, ack: u32) -> u32 {
    // Nearly every segment has no option, or only a timestamp.
    if matches!(passage.segment()[12..], [..=0x5f, ..] | [0x80..=0x8f, _, _, _, _, _, _, _, 1, 1, 8, 10, ..])
    {
        return ack;
    }
    let blocks = passage
        .tcp_options()
        .find(|it| it.0 == SACK_OPTION && it.2.len() % 8 == 0)
        .map_or(&[][..], |it| it.2);
    let edges = blocks.as_chunks().0.iter().map(|&[_, _, _, _, a, b, c, d]| u32::from_be_bytes([a, b, c, d]));
    edges.fold(ack, |furthest, edge| if is_after(edge, furthest) { edge } else { furthest })
}

impl Peer {
    fn opening(segment: &Segment, offer: Offer) -> Self {
        Self {
            sent: segment.end,
            allowed: segment.end,
            window: segment.window.max(1).into(),
            offer,
            ..Self::default()
        }
    }

    fn scaled(&self, window: u16) -> u32 {
        u32::from(window) << self.offer.scale.unwrap_or(0)
    }
}

/// The phase that a segment leads to, or else its standing.
#[inline]
fn next_phase(phase: Phase, segment: &Segment) -> Result<Phase, Standing> {
    use Phase::*;
    Ok(match (segment.kind, segment.is_reply, phase) {
        (Kind::Ack, _, Established) | (Kind::Ack, false, Unknown | SynReceived) => Established,
        (Kind::Syn, false, Unknown | SynSent | Closed) | (Kind::Syn, _, TimeWait) => SynSent,
        (Kind::Syn, true, SynSent) | (Kind::Syn, _, BothSent) => BothSent,
        (_, _, Unknown) | (Kind::Syn, true, _) => return Err(Standing::Invalid),
        (Kind::Reset, ..) => Closed,
        (Kind::SynAck, _, BothSent) | (Kind::SynAck, false, SynReceived) => SynReceived,
        (Kind::SynAck, true, SynSent) | (Kind::Ack, true, SynReceived) => SynReceived,
        (Kind::Syn, ..) | (Kind::SynAck, true, _) | (Kind::Ack, true, SynSent | BothSent) => {
            return Err(Standing::Tolerated);
        }
        (Kind::Fin, _, SynReceived | Established) => FinWait,
        (Kind::Fin, _, FinWait | CloseWait | LastAck) => LastAck,
        (Kind::Ack, _, FinWait | CloseWait) => CloseWait,
        (Kind::Ack, _, LastAck) | (Kind::Ack | Kind::Fin, _, TimeWait) => TimeWait,
        (Kind::Ack | Kind::Fin, _, Closed) => Closed,
        _ => return Err(Standing::Invalid),
    })
}

impl Connection {
    pub fn is_closing(&self) -> bool {
        matches!(self.phase, Phase::FinWait | Phase::CloseWait | Phase::LastAck) || self.is_over()
    }

    pub fn is_over(&self) -> bool {
        matches!(self.phase, Phase::TimeWait | Phase::Closed)
    }

    /// We have reset it ourselves.
    pub fn abort(&mut self) {
        self.phase = Phase::Closed;
    }

    /// `is_answered` and `is_assured` are the flow's. A finished handshake sets the latter.
    #[inline]
    pub fn follow(
        &mut self,
        segment: &Segment,
        passage: &Passage,
        is_answered: bool,
        is_assured: &mut bool,
    ) -> Standing {
        let before = self.phase;
        let is_ordinary = before == Phase::Established && segment.kind == Kind::Ack;
        let (phase, must_fit) = if is_ordinary {
            (before, true)
        } else {
            match self.transition(segment, passage, is_answered, *is_assured) {
                Ok(next) => next,
                Err(standing) => return standing,
            }
        };
        if must_fit && let Err(standing) = self.fit(segment, passage) {
            return match standing {
                Standing::Invalid if *is_assured => self.note_invalid(segment),
                standing => standing,
            };
        }
        (self.phase, self.last.kind, self.last.is_reply) = (phase, segment.kind, segment.is_reply);
        self.peers[usize::from(segment.is_reply)].has_begun_close |=
            phase == Phase::FinWait && before != phase;
        *is_assured |= is_answered
            && phase == Phase::Established
            && matches!(before, Phase::SynReceived | Phase::Established);
        match segment.kind {
            Kind::Reset if !is_answered => Standing::Refusal,
            // A SYN that is sent again does not keep its flow alive.
            Kind::Syn if !is_answered && before == Phase::SynSent => Standing::Tolerated,
            _ => Standing::Valid(self.seconds_to_live(is_answered)),
        }
    }

    /// A connection is not kept for days only because its FINs or resets were out of the window.
    #[cold]
    fn note_invalid(&mut self, segment: &Segment) -> Standing {
        let is_close = |it: &Segment| matches!(it.kind, Kind::Fin | Kind::Reset);
        if is_close(segment) && is_close(&self.last) && self.last.is_reply != segment.is_reply {
            return Standing::InvalidClose(SHORT_SECONDS);
        }
        if is_close(segment) {
            (self.last.kind, self.last.is_reply) = (segment.kind, segment.is_reply);
        }
        Standing::Invalid
    }

    fn seconds_to_live(&self, is_answered: bool) -> u64 {
        let is_troubled =
            || self.repeats >= 3 || self.last.window == 0 || self.peers.iter().any(|it| it.awaits_ack);
        match self.phase {
            _ if self.last.kind == Kind::Reset => 10,
            Phase::Established if !is_answered || is_troubled() => SHORT_SECONDS,
            Phase::Established => 432_000,
            Phase::SynReceived | Phase::CloseWait => 60,
            Phase::LastAck => 30,
            Phase::Closed => 10,
            _ => 120,
        }
    }

    /// The next phase, and whether the segment must yet be found to fit the window.
    #[inline(never)]
    fn transition(
        &mut self,
        segment: &Segment,
        passage: &Passage,
        is_answered: bool,
        is_assured: bool,
    ) -> Result<(Phase, bool), Standing> {
        let follows_other_end = self.last.is_reply != segment.is_reply;
        let phase = match next_phase(self.phase, segment) {
            Ok(phase) if self.phase == Phase::Unknown => {
                self.begin(segment, passage);
                phase
            }
            Ok(Phase::SynSent) if self.is_over() => {
                let was_reset_by_sender = self.last.kind == Kind::Reset && !follows_other_end;
                if was_reset_by_sender || self.peers.iter().any(|it| it.has_begun_close) {
                    return Err(Standing::Reopening);
                }
                self.tolerate(segment, passage)?
            }
            Err(Standing::Tolerated) => self.tolerate(segment, passage)?,
            // RFC 5961: this answers a stray SYN, and does not acknowledge the last FIN.
            Ok(Phase::TimeWait)
                if self.phase == Phase::LastAck
                    && self.expects_challenge
                    && self.last.kind == Kind::Syn
                    && follows_other_end =>
            {
                self.expects_challenge = false;
                return Err(Standing::Tolerated);
            }
            Ok(Phase::SynReceived) if segment.kind == Kind::Ack && self.is_simultaneous => Phase::Established,
            Ok(_) if segment.kind == Kind::Reset => return self.reset(segment, is_answered, is_assured),
            other => other?,
        };
        self.is_simultaneous |= phase == Phase::BothSent;
        Ok((phase, true))
    }

    fn begin(&mut self, segment: &Segment, passage: &Passage) {
        if segment.kind == Kind::Syn {
            self.peers[0] = Peer::opening(segment, Offer::of(passage));
            return;
        }
        let offer = Offer { scale: None, has_sack: true };
        let sender = Peer::opening(segment, offer);
        self.peers = [
            Peer { allowed: sender.sent.wrapping_add(sender.window), is_unchecked: true, ..sender },
            Peer { offer, is_unchecked: true, ..Peer::default() },
        ];
    }

    /// Notes a segment that does not suit the phase. If it answers a SYN that did not either, the ends have opened a new
    /// connection, and we start afresh from that.
    fn tolerate(&mut self, segment: &Segment, passage: &Passage) -> Result<Phase, Standing> {
        let last = self.last;
        if (segment.kind, last.kind) == (Kind::SynAck, Kind::Syn)
            && last.is_reply != segment.is_reply
            && segment.ack == last.end
        {
            let answerer = &mut self.peers[usize::from(segment.is_reply)];
            *answerer = Peer { is_unchecked: answerer.is_unchecked, ..Peer::default() };
            self.peers[usize::from(last.is_reply)] = Peer::opening(&last, self.stray_offer);
            self.expects_challenge = false;
            return Ok(Phase::SynReceived);
        }
        let is_stray_ack = self.phase == Phase::SynSent && segment.kind == Kind::Ack;
        self.last = Segment { ack: if is_stray_ack { segment.ack } else { last.ack }, ..*segment };
        if segment.kind == Kind::Syn && !segment.is_reply {
            self.stray_offer = Offer::of(passage);
            (self.expects_challenge, self.is_simultaneous) = (self.phase == Phase::LastAck, false);
        }
        Err(Standing::Tolerated)
    }

    /// As for [`Self::transition`].
    fn reset(
        &self,
        segment: &Segment,
        is_answered: bool,
        is_assured: bool,
    ) -> Result<(Phase, bool), Standing> {
        let (last, mut phase) = (&self.last, Phase::Closed);
        if self.is_closing() {
            return Ok((phase, false));
        }
        if let Some(expected) =
            self.peers[usize::from(!segment.is_reply)].highest_ack.filter(|_| last.kind != Kind::Syn)
        {
            let is_open = self.phase == Phase::Established && is_assured;
            if is_after(expected, segment.seq) && (is_open || segment.seq != 0) {
                return Err(Standing::Invalid);
            }
            let ends_a_train =
                last.kind == Kind::Ack && last.is_reply == segment.is_reply && segment.seq == last.end;
            if !is_open || segment.seq == expected || ends_a_train {
                return Ok((phase, true));
            }
            // RFC 5961: the receiver will challenge it, so the connection may go on.
            phase = self.phase;
        }
        // It may answer a segment that we let by without following it.
        let may_be_stray = is_answered && last.kind == Kind::Syn || !is_assured && last.kind == Kind::Ack;
        let answers_stray_ack = self.phase == Phase::SynSent
            && last.kind == Kind::Ack
            && last.is_reply
            && segment.seq == last.ack;
        Ok((phase, !(may_be_stray && segment.ack == last.end || answers_stray_ack)))
    }

    /// Checks the segment against the windows, and moves them on.
    #[inline]
    fn fit(&mut self, segment: &Segment, passage: &Passage) -> Result<(), Standing> {
        let [first, second] = &mut self.peers;
        let (sender, receiver) = if segment.is_reply { (second, first) } else { (first, second) };
        let Segment { mut seq, mut end, mut ack, .. } = *segment;
        let mut furthest = if receiver.offer.has_sack { furthest_ack(passage, ack) } else { ack };
        let is_first = sender.window == 0;
        let is_opening = matches!(self.phase, Phase::SynSent | Phase::SynReceived);
        if segment.has(SYN) && (is_first || is_opening && is_after(end, sender.sent)) {
            *sender =
                Peer { is_unchecked: sender.is_unchecked, ..Peer::opening(segment, Offer::of(passage)) };
            // RFC 7323: windows are scaled only if both ends offer it.
            if segment.is_reply && sender.offer.scale.and(receiver.offer.scale).is_none() {
                for scale in [&mut sender.offer.scale, &mut receiver.offer.scale] {
                    *scale = scale.map(|_| 0);
                }
            }
            if !segment.has(ACK) && (is_first || segment.is_reply) {
                return Ok(());
            }
        } else if is_first {
            sender.window = sender.scaled(segment.window).max(1);
            (sender.sent, sender.allowed) = (end, end.wrapping_add(sender.window));
            if receiver.window == 0 {
                (receiver.sent, receiver.allowed) = (furthest, furthest);
            } else if furthest == receiver.sent.wrapping_add(1) {
                // What we first saw was a keep-alive, which lies a byte back.
                receiver.sent = furthest;
            }
        }
        if !segment.has(ACK) || segment.has(RST) && ack == 0 {
            (ack, furthest) = (receiver.sent, receiver.sent);
        }
        if segment.has(RST) && seq == 0 && self.phase == Phase::SynSent {
            (seq, end) = (sender.sent, sender.sent);
        }
        if let Err(standing) = check_bounds(sender, receiver, [seq, end], furthest) {
            return if sender.is_unchecked { Ok(()) } else { Err(standing) };
        }

        let window = if segment.has(SYN) { segment.window.into() } else { sender.scaled(segment.window) };
        sender.window = sender.window.max(window.wrapping_add(furthest.wrapping_sub(ack)));
        if is_after(end, sender.sent) {
            (sender.sent, sender.awaits_ack) = (end, true);
        }
        if segment.has(ACK) && sender.highest_ack.is_none_or(|highest| is_after(ack, highest)) {
            sender.highest_ack = Some(ack);
        }
        if receiver.window != 0 && is_after(end, sender.allowed) {
            receiver.window = receiver.window.wrapping_add(end.wrapping_sub(sender.allowed));
        }
        // A closed window may still be probed with a byte.
        if !is_after(receiver.allowed, furthest.wrapping_add(window)) {
            receiver.allowed = furthest.wrapping_add(window.max(1));
        }
        receiver.awaits_ack &= ack != receiver.sent;
        if segment.kind == Kind::Ack {
            let facts = |it: &Segment| (it.is_reply, it.seq, it.end, it.ack, it.window);
            self.repeats =
                if facts(&self.last) == facts(segment) { self.repeats.saturating_add(1) } else { 0 };
            self.last = *segment;
        }
        Ok(())
    }
}

/// What lies ahead of a window is invalid. What lies behind it may be an old copy.
#[inline]
fn check_bounds(sender: &mut Peer, receiver: &Peer, [seq, end]: [u32; 2], ack: u32) -> Result<(), Standing> {
    let acks_unsent = is_after(ack, receiver.sent);
    let is_old_ack = is_after(receiver.sent.wrapping_sub(sender.window.max(ACK_LAG)), ack);
    let is_old_data = receiver.window != 0 && is_after(sender.sent.wrapping_sub(receiver.window), end);
    if is_after(seq, sender.allowed) {
        // Some senders overshoot, and their peers may acknowledge all of it.
        let overshoot = end.wrapping_sub(sender.allowed).wrapping_add(1);
        if acks_unsent || is_old_ack || is_old_data || receiver.window == 0 || overshoot > receiver.window {
            return Err(Standing::Invalid);
        }
        (sender.sent, sender.awaits_ack) = (end, true);
        Err(Standing::Tolerated)
    } else if acks_unsent {
        Err(Standing::Invalid)
    } else if is_old_data || is_old_ack {
        Err(Standing::Tolerated)
    } else {
        Ok(())
    }
}
