//! The interface on a host, for tests. Each test thread has a machine of its own.
//! No program runs on it: a test makes the system calls itself, and the clock moves only when the kernel idles.

#[cfg(feature = "volumes")]
mod disk;
mod frame;
mod page_table;
#[cfg(feature = "volumes")]
pub mod park;
mod run;

use crate::{Interrupts, Registers, Trap};
use core::fmt::Arguments;
#[cfg(feature = "volumes")]
pub use disk::{Disk, FramePart, crc32c};
pub use frame::{Frame, has_room, has_room_for, memory_use};
pub use page_table::{
    PageTable, TableHandle, compare_exchange_user_u32, copy_from_user, copy_to_user, load_user_u32,
    try_value_from_user, try_value_to_user,
};
pub use run::Run;

pub mod console {
    use core::fmt::Arguments;
    use std::cell::RefCell;
    use unikiln_abi::record::Kind;

    thread_local!(static RECORDS: RefCell<Vec<(Kind, Vec<u8>)>> = const { RefCell::new(Vec::new()) });

    pub fn send(kind: Kind, body: &[u8]) {
        RECORDS.with_borrow_mut(|records| records.push((kind, body.to_vec())));
    }

    pub fn has_records() -> bool {
        true
    }

    pub fn log(line: Arguments) {
        send(Kind::Log, line.to_string().as_bytes());
    }

    pub fn report(json: Arguments) {
        send(Kind::Report, json.to_string().as_bytes());
    }

    /// Everything sent since the last call.
    pub fn take_records() -> Vec<(Kind, Vec<u8>)> {
        RECORDS.take()
    }
}

pub mod smp {
    use std::cell::Cell;

    thread_local!(static CPU_AND_COUNT: Cell<(usize, usize)> = const { Cell::new((0, 1)) });

    /// Makes this thread report itself as one of `count` CPUs.
    pub fn become_cpu(cpu: usize, count: usize) {
        assert!(cpu < count && count <= crate::MAX_CPUS);
        CPU_AND_COUNT.set((cpu, count));
    }

    pub fn current_cpu() -> usize {
        CPU_AND_COUNT.get().0
    }

    pub fn cpu_count() -> usize {
        CPU_AND_COUNT.get().1
    }

    pub fn poke(_: usize) {}

    pub fn synchronize() {}

    pub fn start_cpus(main: fn(usize) -> !) -> ! {
        main(0)
    }

    pub(crate) fn relax(_: u32) {
        std::thread::yield_now();
    }
}

pub mod time {
    pub use crate::realtime::*;
    use crate::wall_clock::WallClock;
    use crate::{Frame, OutOfMemory};
    use std::cell::{Cell, RefCell};

    thread_local! {
        pub(super) static NOW: Cell<u64> = const { Cell::new(1) };
        static WALL_CLOCK: RefCell<WallClock> = const { RefCell::new(WallClock::EPOCH) };
        pub(super) static TIMER: Cell<Option<u64>> = const { Cell::new(None) };
    }

    pub fn now() -> u64 {
        NOW.get()
    }

    pub fn tsc_khz() -> u64 {
        1_000_000
    }

    pub(crate) fn now_and_offset() -> (u64, i64) {
        (now(), WALL_CLOCK.with_borrow(|clock| clock.course.offset(now() as i64)))
    }

    pub(crate) fn update_wall_clock<R>(change: impl FnOnce(&mut WallClock) -> R) -> R {
        WALL_CLOCK.with_borrow_mut(|clock| {
            clock.advance(now() as i64);
            change(clock)
        })
    }

    /// The host's clock is monotonic time itself, so it never steps.
    pub fn follow_host(_: u64) -> bool {
        update_wall_clock(|clock| clock.follow(0..=0))
    }

    pub fn set_timer(deadline: u64) {
        TIMER.set(Some(deadline));
    }

    pub fn vdso() -> Result<Frame, OutOfMemory> {
        Frame::zeroed()
    }
}

/// Numbers that differ from call to call, and are the same in every test.
pub mod random {
    use std::cell::Cell;
    use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

    thread_local!(static COUNT: Cell<u64> = const { Cell::new(0) });

    pub fn fill(bytes: &mut [u8]) {
        let hasher = BuildHasherDefault::<DefaultHasher>::new();
        bytes.fill_with(|| hasher.hash_one(COUNT.replace(COUNT.get() + 1)) as u8);
    }

    pub fn bytes<const N: usize>() -> [u8; N] {
        let mut bytes = [0; N];
        fill(&mut bytes);
        bytes
    }
}

pub fn idle() {
    time::NOW.set(time::TIMER.get().expect("the machine would sleep for ever").max(time::now()));
}

pub fn take_interrupts() -> Interrupts {
    let timer = time::TIMER.get().is_some_and(|deadline| deadline <= time::now());
    if timer {
        time::TIMER.set(None);
    }
    Interrupts { timer, ..Interrupts::default() }
}

pub fn run_user(_: &mut Registers) -> Trap {
    panic!("the simulated machine runs no program")
}

pub fn set_segment_bases(_: [usize; 2], _: [usize; 2]) {}

pub fn arm_breakpoints(_: &crate::Breakpoints) {}

pub fn disarm_breakpoints() -> usize {
    0
}

pub fn set_tsc_faulting(_: bool) -> bool {
    false
}

pub fn capabilities() -> u32 {
    0
}

pub fn exit(code: u8, signal: u8) -> ! {
    panic!("exit code {code}, signal {signal}")
}

pub fn out_of_memory() -> ! {
    panic!("out of memory")
}

pub fn start_failed(reason: Arguments) -> ! {
    panic!("{reason}")
}

#[derive(Clone)]
pub struct VectorState(Vec<u8>);

impl Default for VectorState {
    fn default() -> Self {
        Self(vec![0; 576])
    }
}

impl VectorState {
    pub fn features() -> u64 {
        3
    }

    pub fn save(&mut self) {}

    pub fn load(&self) {}

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn edit<R>(&mut self, edit: impl FnOnce(&mut [u8]) -> R) -> R {
        edit(&mut self.0)
    }
}

/// The simulated machine has no network device, so this has no values.
#[cfg(feature = "network")]
pub enum Nic {}

#[cfg(feature = "network")]
impl Nic {
    pub fn open() -> Option<Self> {
        None
    }

    pub fn kick(&mut self) {}

    pub fn has_frames(&self) -> bool {
        match *self {}
    }

    pub fn request_interrupt(&mut self) {}

    pub fn acknowledge_interrupt(&mut self) {}
}

#[cfg(feature = "network")]
impl unikiln_net::Device for Nic {
    fn capabilities(&self) -> unikiln_net::Capabilities {
        match *self {}
    }

    fn receive(&mut self) -> Option<unikiln_net::Incoming> {
        match *self {}
    }

    fn recycle(&mut self, _: Box<[u8]>) {}

    fn transmit(&mut self, _: unikiln_net::Outgoing<'_>) -> Result<(), unikiln_net::RingFull> {
        match *self {}
    }
}
