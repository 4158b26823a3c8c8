//! The table of bound Unix sockets. Its lock is taken before a socket's own.

use super::{Endpoint, UnixSocket};
use crate::{Errno, Result, budget, errno::ensure};
use alloc::{format, vec::Vec};
use unikiln_fs::{Key, Location};
use unikiln_hal::random;
use unikiln_hal::sync::{Rank, Shared, SpinLock};

/// A `sun_path`, once the socket is bound. An abstract one starts with a NUL.
pub type Name = Option<Shared<[u8]>>;

#[derive(PartialEq, Eq)]
pub enum Address {
    /// With the type of socket, since each has its own names.
    Abstract(u32, Shared<[u8]>),
    File(Key),
}

static BOUND: SpinLock<Vec<(Address, Shared<Endpoint>)>> = SpinLock::new(Rank::Regions, Vec::new());

pub fn find(address: &Address) -> Result<Shared<Endpoint>> {
    BOUND
        .lock()
        .iter()
        .find(|(bound, _)| bound == address)
        .map(|(_, end)| end.clone())
        .ok_or(Errno::ECONNREFUSED)
}

pub(super) fn unbind(end: &Shared<Endpoint>) {
    let mut bound = BOUND.lock();
    bound.retain(|(_, other)| !Shared::ptr_eq(other, end));
    unikiln_net::trim_vec(&mut bound);
}

impl UnixSocket {
    /// `file` is the socket file that has been made at `name`, unless that is abstract.
    pub fn bind(&self, name: &[u8], file: Option<Location>) -> Result<()> {
        let name = Shared::<[u8]>::from(name);
        let address = file
            .as_ref()
            .map_or(Address::Abstract(self.end.kind, name.clone()), |it| Address::File(it.key()));
        let mut bound = BOUND.lock();
        let mut state = self.end.state.lock();
        ensure(state.name.is_none(), Errno::EINVAL)?;
        ensure(bound.iter().all(|(other, _)| *other != address), Errno::EADDRINUSE)?;
        budget::push(&mut bound, (address, self.end.clone()))?;
        (state.name, state.file) = (Some(name), file);
        Ok(())
    }

    /// Takes an unused abstract name.
    pub fn autobind(&self) -> Result<()> {
        loop {
            let mut number = [0; 4];
            random::fill(&mut number);
            match self.bind(format!("\0{:05x}", u32::from_le_bytes(number) >> 12).as_bytes(), None) {
                Err(Errno::EADDRINUSE) => {}
                other => return other,
            }
        }
    }
}
