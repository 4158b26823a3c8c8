//! The kernel's random numbers: ChaCha20 with fast key erasure.
//!
//! Each request makes one block under the lock. Its first half replaces the key, so a later copy of memory does not
//! reveal earlier output. The rest of that stream is the output, and is made outside the lock.
//!
//! Clones of a saved machine must never repeat each other. Not every hypervisor tells a guest that it was cloned, so
//! every request has a fresh word from the CPU as its nonce. Before any output, the key also takes in a changed VM
//! generation id. It takes a whole new seed once a minute.

mod cpu;
#[cfg(feature = "network")]
mod devices;

use super::cpu::instructions::read_tsc;
use super::lock::Lock;
use super::platform::acpi::Tables;
use super::{console, time};
use chacha20::cipher::{Block, StreamCipherCore};
use chacha20::{ChaCha20LegacyCore as Stream, KeyIvInit};
use unikiln_abi::record::Kind;

const KEY_BYTES: usize = 32;
const RESEED_NANOSECONDS: u64 = 60_000_000_000;

struct Generator {
    key: [u8; KEY_BYTES],
    reseed_at: u64,
    #[cfg(feature = "network")]
    devices: devices::Devices,
}

static GENERATOR: Lock<Generator> = Lock::new(Generator {
    key: [0; KEY_BYTES],
    reseed_at: 0,
    #[cfg(feature = "network")]
    devices: devices::Devices::NONE,
});

/// Call this once the devices have been found, and the console is open.
pub(super) fn init(_tables: &Tables) {
    cpu::init();
    let has_seed = cpu::word().is_some();
    #[cfg(feature = "network")]
    let has_seed = {
        let mut devices = devices::Devices::open(_tables);
        let has_seed = has_seed || devices.await_seed();
        GENERATOR.with(|generator| generator.devices = devices);
        has_seed
    };
    if !has_seed {
        console::send(Kind::Log, b"The CPU model has no RDRAND, so random numbers rest on timing alone.");
    }
}

#[cfg(feature = "network")]
pub(super) fn expire_seed() {
    GENERATOR.with(|generator| generator.reseed_at = 0);
}

impl Generator {
    fn reseed_if_due(&mut self) {
        let now = time::now();
        let is_due = now >= self.reseed_at;
        #[cfg(feature = "network")]
        let is_due = self.devices.mix_into(&mut self.key, is_due) || is_due;
        if is_due {
            self.reseed_at = now + RESEED_NANOSECONDS;
            for part in self.key.as_chunks_mut().0 {
                let fresh = cpu::word().unwrap_or_else(cpu::word_from_timing);
                *part = (u64::from_le_bytes(*part) ^ fresh).to_le_bytes();
            }
        }
    }
}

/// Fills `bytes` with output that is fit for keys. It never waits for a device, and never allocates.
pub fn fill(mut bytes: &mut [u8]) {
    let nonce = (cpu::word().unwrap_or(0) ^ read_tsc()).to_le_bytes();
    let mut block = Block::<Stream>::default();
    let mut stream = GENERATOR.with(|generator| {
        generator.reseed_if_due();
        let mut stream = Stream::new((&generator.key).into(), (&nonce).into());
        next_block(&mut stream, &mut block);
        generator.key.copy_from_slice(&block[..KEY_BYTES]);
        stream
    });
    let mut unused = &block[KEY_BYTES..];
    while let Some(piece) = bytes.split_off_mut(..unused.len()) {
        piece.copy_from_slice(unused);
        if bytes.is_empty() {
            return;
        }
        next_block(&mut stream, &mut block);
        unused = &block;
    }
    bytes.copy_from_slice(&unused[..bytes.len()]);
}

/// One copy of the cipher's code.
#[inline(never)]
fn next_block(stream: &mut Stream, block: &mut Block<Stream>) {
    stream.write_keystream_block(block);
}

pub fn bytes<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    fill(&mut bytes);
    bytes
}
