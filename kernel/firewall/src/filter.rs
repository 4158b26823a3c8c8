//! The rules together with what they remember.

use crate::{
    SECOND,
    fragments::Fragments,
    packet::Packet,
    program::{Hook, Program, Verdict},
    tracking::{State, Tracker},
};

const REPLY_INTERVAL: u64 = SECOND / 1000;
const REPLY_BURST: u64 = 50;

pub struct Filter {
    pub program: Program,
    /// Only if a rule asks for a state.
    tracker: Option<Tracker>,
    pub(crate) fragments: Fragments,
    reply_clock: u64,
}

impl Filter {
    /// `key` must be secret. The table of connections takes up to `memory_bytes`.
    pub fn new(program: Program, key: &[u8; 16], memory_bytes: usize) -> Self {
        let tracker = program.tracks_state().then(|| Tracker::new(key, memory_bytes));
        Self { program, tracker, fragments: Fragments::default(), reply_clock: 0 }
    }

    pub(crate) fn is_tracking(&self) -> bool {
        self.tracker.is_some()
    }

    /// `ports` are where the packet came in and would go out.
    #[inline(never)]
    pub(crate) fn judge(
        &mut self,
        hook: Hook,
        packet: &Packet,
        ip: &[u8],
        ports: [u8; 2],
        now: u64,
    ) -> Verdict {
        let Some(tracker) = &mut self.tracker else {
            return self.program.decide(hook, &packet.key(ports, State::Untracked), packet.len);
        };
        let (state, flow) = tracker.inspect(packet, ip, now);
        match self.program.decide(hook, &packet.key(ports, state), packet.len) {
            Verdict::Accept if flow.is_some_and(|flow| !tracker.admit(flow, now)) => Verdict::Drop,
            verdict => verdict,
        }
    }

    /// Limits the rate of ICMP errors.
    pub(crate) fn may_send_error(&mut self, now: u64) -> bool {
        let may = self.reply_clock < now + REPLY_BURST * REPLY_INTERVAL;
        if may {
            self.reply_clock = self.reply_clock.max(now) + REPLY_INTERVAL;
        }
        may
    }
}
