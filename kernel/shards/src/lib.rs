//! The network as the kernel runs it: one whole [`unikiln_net::Stack`] for each CPU, each under its own lock.
//!
//! Any CPU may lock any shard. A CPU that needs several takes them in ascending order, and the device after them.
//! `unikiln_net`'s `shard` module says what lives in which. Without the feature `smp` there is one shard, which owns
//! the device, and all steering compiles to nothing.

#![no_std]

extern crate alloc;

mod calls;
mod device;
mod polling;
mod socket;

use alloc::vec::Vec;

use unikiln_hal::sync::{AtomicU32, AtomicU64, Rank, Sendable, SpinGuard, SpinLock};
use unikiln_net::{Config, Ready, Share};

pub use device::Driver;
pub use socket::Socket;

const IS_SHARDED: bool = cfg!(feature = "smp");
/// A set of shards is the bits of a word.
const MAX_SHARDS: usize = 64;
const NEVER: u64 = u64::MAX;

pub type Stack<K> = unikiln_net::Stack<device::Port<<K as Kernel>::Device>>;

/// What the network needs from the kernel. A shard's lock may be held during any of these.
pub trait Kernel {
    type Device: Driver;
    /// Stands for those who wait on a socket.
    type Watcher: Clone + Sendable;

    /// Nanoseconds on the monotonic clock.
    fn now() -> u64;

    fn current_cpu() -> usize;

    fn notify(watcher: &Self::Watcher, ready: Ready);

    /// [`Network::deadline`] has become earlier for this CPU.
    fn interrupt_by(deadline: u64);

    /// DHCP has given or renewed a lease.
    fn on_lease();
}

pub struct Network<K: Kernel> {
    shards: PerShard<Shard<K>>,
    cpus: PerShard<polling::Cpu>,
    #[cfg_attr(not(feature = "smp"), expect(dead_code, reason = "the one stack has the device"))]
    hub: device::Hub<K::Device>,
}

struct Shard<K: Kernel> {
    state: SpinLock<State<K>>,
    // Any CPU may read the rest, but writes it only under the lock.
    /// No later than the stack's next deadline.
    deadline: AtomicU64,
    /// The CPU whose timer covers `deadline`.
    timekeeper: AtomicU32,
    /// How many open TCP sockets it has, replicas aside.
    load: AtomicU32,
}

struct State<K: Kernel> {
    stack: Stack<K>,
    /// By the socket's index.
    watchers: Vec<Option<K::Watcher>>,
}

impl<K: Kernel> Network<K> {
    /// Without a device there is only loopback.
    pub fn new(config: Config, device: Option<K::Device>, cpus: usize) -> Self {
        assert!(cpus <= MAX_SHARDS);
        let shares: Vec<_> =
            if IS_SHARDED { Share::split(&config, cpus).collect() } else { [Share::default()].into() };
        let (hub, mut ports) = device::Hub::new(device, shares[0].steering);
        let shards = shares.into_iter().map(|share| Shard {
            state: SpinLock::new(
                Rank::Shard,
                State { stack: Stack::<K>::new_shard(config, ports.next(), share), watchers: Vec::new() },
            ),
            deadline: AtomicU64::new(NEVER),
            timekeeper: AtomicU32::new(0),
            load: AtomicU32::new(0),
        });
        Self {
            shards: PerShard::new(shards),
            cpus: PerShard::new((0..cpus).map(|_| polling::Cpu::new())),
            hub,
        }
    }

    /// Runs `action` on shard 0, which has the addresses and devices.
    pub fn with_interface<T>(&self, action: impl FnOnce(&mut Stack<K>) -> T) -> T {
        self.with_shard(0, |state| action(&mut state.stack))
    }

    /// Runs `action` on each shard in turn.
    pub fn for_each_stack(&self, mut action: impl FnMut(&mut Stack<K>)) {
        (0..self.shards.len()).for_each(|shard| self.with_shard(shard, |state| action(&mut state.stack)));
    }

    #[inline(always)]
    fn with_shard<T>(&self, shard: usize, action: impl FnOnce(&mut State<K>) -> T) -> T {
        let mut state = self.shards.get(shard).state.lock();
        let result = action(&mut state);
        self.release(shard, state);
        result
    }

    /// `action` gets the shards in order.
    #[cold]
    fn with_all<T>(&self, action: impl FnOnce(&mut [SpinGuard<'_, State<K>>]) -> T) -> T {
        let mut states: Vec<_> = self.shards.iter().map(|shard| shard.state.lock_nested()).collect();
        let result = action(&mut states);
        drop(states);
        self.for_each_stack(|_| {});
        result
    }
}

/// A value for each shard or CPU, on cache lines of its own.
struct PerShard<T> {
    #[cfg(feature = "smp")]
    values: alloc::boxed::Box<[Aligned<T>]>,
    #[cfg(not(feature = "smp"))]
    values: [Aligned<T>; 1],
}

#[cfg_attr(feature = "smp", repr(align(64)))]
struct Aligned<T>(T);

impl<T> PerShard<T> {
    #[cfg(feature = "smp")]
    fn new(values: impl Iterator<Item = T>) -> Self {
        Self { values: values.map(Aligned).collect() }
    }

    #[cfg(not(feature = "smp"))]
    fn new(mut values: impl Iterator<Item = T>) -> Self {
        Self { values: [Aligned(values.next().expect("there is a CPU"))] }
    }

    #[inline(always)]
    fn get(&self, index: usize) -> &T {
        &self.values[if IS_SHARDED { index } else { 0 }].0
    }

    #[inline(always)]
    fn len(&self) -> usize {
        self.values.len()
    }

    fn iter(&self) -> impl Iterator<Item = &T> {
        self.values.iter().map(|value| &value.0)
    }
}
