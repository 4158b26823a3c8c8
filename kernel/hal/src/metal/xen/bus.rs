//! XenBus: how a device's front end meets its back end, through keys in the store.

use super::{hypercall, store};
use alloc::format;
use alloc::string::{String, ToString};

// The states of `io/xenbus.h`.
const WAITING: u64 = 2;
const CONNECTED: u64 = 4;

pub struct FrontEnd {
    folder: String,
    back_end: String,
    /// The back end's domain.
    pub peer: u16,
}

impl FrontEnd {
    /// Returns once the back end waits for its rings. `None` if there is no such device.
    pub fn open(folder: String) -> Option<Self> {
        let own = |key: &str| store::read(&format!("{folder}/{key}"));
        let front = Self { back_end: own("backend")?, peer: own("backend-id")?.parse().ok()?, folder };
        front.wait_for(WAITING).map(|()| front)
    }

    pub fn text(&self, key: &str) -> Option<String> {
        store::read(&format!("{}/{key}", self.folder))
    }

    pub fn write(&self, key: &str, value: &str) -> Option<()> {
        store::write(&format!("{}/{key}", self.folder), value)
    }

    pub fn back_end_text(&self, key: &str) -> Option<String> {
        store::read(&format!("{}/{key}", self.back_end))
    }

    pub fn back_end_number(&self, key: &str) -> Option<u64> {
        self.back_end_text(key)?.parse().ok()
    }

    /// Publishes the front end's keys, and returns once the back end has taken them.
    pub fn connect(&self, keys: &[(&str, u32)]) -> Option<()> {
        for (key, value) in keys.iter().chain(&[("state", CONNECTED as u32)]) {
            self.write(key, &value.to_string())?;
        }
        self.wait_for(CONNECTED)
    }

    fn wait_for(&self, state: u64) -> Option<()> {
        while self.back_end_number("state")? < state {
            hypercall::give_way();
        }
        Some(())
    }
}
