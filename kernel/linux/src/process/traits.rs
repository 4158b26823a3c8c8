//! The small settings that a thread passes on to its children, and keeps across `execve`.

#[derive(Clone, Copy)]
pub struct Traits {
    /// As `personality(2)` takes it.
    pub personality: u32,
    /// As `ioprio_set(2)` takes it. Requests reach a disk in the order in which they are made.
    pub io_priority: u16,
    /// The mode and flags of `set_mempolicy(2)`. With one node, every policy gives the same pages.
    pub memory_policy: u16,
    /// How late its timers are allowed to be, in nanoseconds, and what it began with. None is made late on purpose.
    pub timer_slack: u64,
    pub first_timer_slack: u64,
}

impl Default for Traits {
    fn default() -> Self {
        Self {
            personality: 0,
            io_priority: 0,
            memory_policy: 0,
            timer_slack: 50_000,
            first_timer_slack: 50_000,
        }
    }
}

impl Traits {
    /// The flags of `personality` that the kernel acts on.
    pub const UNAME26: u32 = 0x2_0000;
    pub const ADDR_NO_RANDOMIZE: u32 = 0x4_0000;
    pub const STICKY_TIMEOUTS: u32 = 0x400_0000;

    pub(super) fn inherited(self) -> Self {
        Self { first_timer_slack: self.timer_slack, ..self }
    }

    /// 0 brings back the first value.
    pub fn set_timer_slack(&mut self, nanoseconds: u64) {
        self.timer_slack = if nanoseconds == 0 { self.first_timer_slack } else { nanoseconds };
    }
}

impl super::Thread {
    /// `flag` is one of those of `personality`.
    #[inline]
    pub fn has_personality(&self, flag: u32) -> bool {
        self.traits.get().is_some_and(|traits| traits.lock().personality & flag != 0)
    }
}
