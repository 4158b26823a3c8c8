//! The randomness that the hypervisor gives: the VM generation id, and a virtio entropy device.

use super::KEY_BYTES;
use crate::metal::memory::mmio::Mmio;
use crate::metal::platform::acpi::Tables;
use crate::metal::time;
use crate::metal::virtio::entropy::EntropyDevice;

const GENERATION_BYTES: usize = 16;
/// A hypervisor may limit the device's rate, so a boot waits no longer than this for it.
const SEED_WAIT_NANOSECONDS: u64 = 1_000_000_000;

pub struct Devices {
    /// 128 random bits, which the hypervisor replaces before a restored machine runs.
    generation: Option<Mmio>,
    last_generation: [u8; GENERATION_BYTES],
    entropy: Option<EntropyDevice>,
}

impl Devices {
    pub const NONE: Self = Self { generation: None, last_generation: [0; _], entropy: None };

    pub fn open(tables: &Tables) -> Self {
        // SAFETY: firmware keeps the id out of the RAM in the memory map.
        let generation = tables.generation_id().map(|at| unsafe { Mmio::memory(at, GENERATION_BYTES) });
        Self { generation, entropy: EntropyDevice::open(), ..Self::NONE }
    }

    /// Whether the entropy device has given a seed, which the next `mix_into` takes.
    pub fn await_seed(&mut self) -> bool {
        let Some(device) = &mut self.entropy else { return false };
        let deadline = time::now() + SEED_WAIT_NANOSECONDS;
        device.request();
        time::wait_until(|| device.has_answered() || time::now() >= deadline);
        device.has_answered()
    }

    /// Mixes in whatever is new, and says whether the generation has changed. If so, or if a reseed `is_due`, it asks
    /// the entropy device for more, which a later call takes.
    pub fn mix_into(&mut self, key: &mut [u8; KEY_BYTES], is_due: bool) -> bool {
        let mut mix = |fresh: &[u8]| key.iter_mut().zip(fresh).for_each(|(byte, fresh)| *byte ^= fresh);
        let mut has_changed = false;
        if let Some(id) = self.generation {
            let previous = self.last_generation;
            id.read_bytes(0, &mut self.last_generation);
            has_changed = self.last_generation != previous;
        }
        if has_changed {
            mix(&self.last_generation);
        }
        if let Some(device) = &mut self.entropy {
            device.take_answer().inspect(|answer| mix(answer));
            if is_due || has_changed {
                device.request();
            }
        }
        has_changed
    }
}
