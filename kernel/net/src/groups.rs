//! Multicast memberships. As on Linux, a datagram for a group that any socket has joined goes to every socket
//! that is bound to its port. No IGMP or MLD report is sent.

use alloc::vec::Vec;

use crate::{Error, Result, address::Ip};

const MAX_MEMBERSHIPS: usize = 1024;

/// Each group, with the index of a socket that has joined it.
#[derive(Default)]
pub struct Groups(Vec<(Ip, u32)>);

impl Groups {
    #[inline(never)]
    pub fn has(&self, group: Ip) -> bool {
        self.0.iter().any(|&(joined, _)| joined == group)
    }

    pub fn join(&mut self, group: Ip, index: u32) -> Result<()> {
        match () {
            () if !group.is_multicast() => return Err(Error::Invalid),
            () if self.0.contains(&(group, index)) => return Err(Error::AddressInUse),
            () if self.0.len() == MAX_MEMBERSHIPS || self.0.try_reserve(1).is_err() => {
                return Err(Error::NoBuffers);
            }
            () => self.0.push((group, index)),
        }
        Ok(())
    }

    pub fn leave(&mut self, group: Ip, index: u32) -> Result<()> {
        let position =
            self.0.iter().position(|&it| it == (group, index)).ok_or(Error::AddressNotAvailable)?;
        self.0.swap_remove(position);
        Ok(())
    }

    pub fn leave_all(&mut self, index: u32) {
        self.0.retain(|&(_, member)| member != index);
    }
}
