//! The rules together with what they remember, and the stages that a packet meets at a hook.

use core::fmt::Arguments;

use unikiln_net::Ip;

use crate::{
    SECOND,
    bucket::Bucket,
    fragments::Fragments,
    host::Host,
    nat::{self, Mapping, Side},
    passage::Passage,
    rules::{Hook, Memory, Outcome, Program, Run, Stage, Verdict},
    tracking::Tracker,
};

const ERROR_INTERVAL: u64 = SECOND / 1000;
const ERROR_BURST: u64 = 50;

pub struct Filter {
    pub(crate) program: Program,
    pub(crate) tracker: Tracker,
    pub(crate) fragments: Fragments,
    memory: Memory,
    errors: Bucket,
}

/// The bit for the address's family, in a word of the program.
#[inline]
fn family_bit(ip: Ip) -> u32 {
    if ip.is_v4() { 1 << 4 } else { 1 << 6 }
}

impl Filter {
    /// `key` must be secret. The table of connections takes up to `memory_bytes`, and the meters half as much.
    pub fn new(program: Program, key: &[u8; 16], memory_bytes: usize, log: fn(Arguments)) -> Self {
        Self {
            memory: Memory::new(&program, key, memory_bytes / 2, log),
            tracker: Tracker::new(key, memory_bytes),
            program,
            fragments: Fragments::default(),
            errors: Bucket::default(),
        }
    }

    /// Logs each counter that has changed since the last call.
    pub fn log_counters(&mut self) {
        self.memory.log_counters(&self.program);
    }

    /// Whether a rule has logged a packet since the last call.
    pub fn take_has_logged(&mut self) -> bool {
        core::mem::take(&mut self.memory.log.has_written)
    }

    /// Whether connections are tracked in this address's family.
    pub(crate) fn tracks(&self, ip: Ip) -> bool {
        self.program.tracked_families() & family_bit(ip) != 0
    }

    #[inline(always)]
    pub(crate) fn traverse(
        &mut self,
        hook: Hook,
        passage: &mut Passage,
        host: &dyn Host,
        now: u64,
    ) -> Verdict {
        if self.program.is_idle(hook) { Verdict::Accept } else { self.run_stages(hook, passage, host, now) }
    }

    /// Takes the packet through the last hook on its way. If it begins a flow, that then enters the table.
    #[inline(always)]
    pub(crate) fn finish(&mut self, hook: Hook, passage: &mut Passage, host: &dyn Host, now: u64) -> Verdict {
        match self.traverse(hook, passage, host, now) {
            Verdict::Accept if passage.link.is_some_and(|link| !self.tracker.confirm(link, now)) => {
                Verdict::Drop
            }
            verdict => verdict,
        }
    }

    #[inline(never)]
    fn run_stages(&mut self, hook: Hook, passage: &mut Passage, host: &dyn Host, now: u64) -> Verdict {
        let Self { program, tracker, memory, .. } = self;
        let family = family_bit(passage.packet.source);
        for stage in program.stages(hook).iter().filter(|stage| stage[1] & family != 0) {
            let verdict = match Stage::from(stage) {
                Stage::Track => {
                    tracker.track(passage, now);
                    continue;
                }
                Stage::Chain(base) => {
                    Run { program, memory, tracker, passage, host, now }.base(base).verdict()
                }
                Stage::Translate(chains) => {
                    Run { program, memory, tracker, passage, host, now }.translate(hook, chains, family)
                }
            };
            if verdict != Verdict::Accept {
                return verdict;
            }
        }
        Verdict::Accept
    }

    /// Limits the rate of ICMP errors.
    pub(crate) fn may_send_error(&mut self, now: u64) -> bool {
        self.errors.take(ERROR_INTERVAL, ERROR_BURST * ERROR_INTERVAL, now)
    }
}

impl Run<'_, '_> {
    /// The NAT chains decide on a flow's first packet. Every packet of the flow is then rewritten to suit.
    #[inline(always)]
    fn translate(&mut self, hook: Hook, chains: u32, family: u32) -> Verdict {
        let Some(link) = self.passage.link else { return Verdict::Accept };
        let side =
            if matches!(hook, Hook::Prerouting | Hook::Output) { Side::Destination } else { Side::Source };
        if link.begins_flow() {
            let verdict = self.bind(side, chains, family);
            if verdict != Verdict::Accept {
                return verdict;
            }
        }
        nat::rewrite(self.passage, self.tracker.flow(link), link.is_reply, side)
            .map_or(Verdict::Drop, |()| Verdict::Accept)
    }

    #[inline(never)]
    fn bind(&mut self, side: Side, chains: u32, family: u32) -> Verdict {
        // Even a flow that no rule translates may need another port, if a translated one has taken its own.
        let mut mapping = Mapping::default();
        for base in self.program.list(chains).iter().filter(|base| base[1] & family != 0) {
            match self.base(base) {
                Outcome::Translate(at) => {
                    let Some(found) = Mapping::read(self.program.words(at), self.passage, self.host) else {
                        return Verdict::Drop;
                    };
                    mapping = found;
                    break;
                }
                outcome if outcome.verdict() != Verdict::Accept => return outcome.verdict(),
                _ => {}
            }
        }
        nat::bind(self.tracker, side, &mapping, self.now);
        Verdict::Accept
    }
}
