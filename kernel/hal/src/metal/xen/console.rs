//! The output half of Xen's console, which `xl console` shows.

use super::{byte_ring::ByteRing, hypercall};

/// `HVM_PARAM_CONSOLE_PFN`
const PARAMETER: u64 = 17;

pub struct Console(ByteRing);

impl Console {
    pub fn open() -> Option<Self> {
        let (page, port) = super::is_present().then(|| hypercall::builtin_ring(PARAMETER))??;
        Some(Self(ByteRing { page, port, data_at: 1024, bytes: 2048, consumed_at: 3080 }))
    }

    pub fn write(&self, bytes: &[u8]) {
        self.0.write(bytes);
    }

    pub fn drain(&self) {
        self.0.wait(|held| held == 0);
    }
}
