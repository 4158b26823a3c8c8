//! Extended attributes, on a disk or in memory. Permissions are as `xattr(7)` gives them.

use crate::Location;
use crate::hooks::now;
use crate::quota::ensure_room;
use crate::types::{Errno, Result, User, copy_of, ensure};
use alloc::vec::Vec;
use linux_raw_sys::errno::{EEXIST, EINVAL, ENODATA, ENOSPC, EOPNOTSUPP, EPERM};
use linux_raw_sys::general::{
    IN_ATTRIB, R_OK, S_IFDIR, S_IFREG, S_ISVTX, W_OK, XATTR_CREATE, XATTR_LIST_MAX, XATTR_REPLACE,
};

/// The names and values of an inode in memory.
#[derive(Default)]
pub(crate) struct Attributes(Vec<(Vec<u8>, Vec<u8>)>);

impl Attributes {
    fn get(&self, name: &[u8]) -> Result<Vec<u8>> {
        copy_of(&self.0.iter().find(|(own, _)| own == name).ok_or(Errno(ENODATA))?.1)
    }

    fn list_bytes(&self) -> usize {
        self.0.iter().map(|(name, _)| name.len() + 1).sum()
    }

    fn names(&self) -> Result<Vec<u8>> {
        let mut names = Vec::new();
        names.try_reserve_exact(self.list_bytes())?;
        names.extend(self.0.iter().flat_map(|(name, _)| name.iter().chain(&[0])));
        Ok(names)
    }

    fn set(&mut self, name: &[u8], value: Option<&[u8]>, flags: u32) -> Result<()> {
        let at = self.0.iter().position(|(own, _)| own == name);
        ensure(at.is_none() || flags & XATTR_CREATE == 0, EEXIST)?;
        ensure(at.is_some() || flags & XATTR_REPLACE == 0, ENODATA)?;
        match (at, value.map(|value| ensure_room().and_then(|()| copy_of(value))).transpose()?) {
            (Some(at), Some(value)) => self.0[at].1 = value,
            (Some(at), None) => drop(self.0.remove(at)),
            (None, value) => {
                // All the names must fit in one listing.
                ensure(self.list_bytes() + name.len() < XATTR_LIST_MAX as usize, ENOSPC)?;
                self.0.try_reserve(1)?;
                self.0.push((copy_of(name)?, value.ok_or(Errno(ENODATA))?));
            }
        }
        Ok(())
    }
}

impl Location {
    pub fn attribute(&self, user: User<'_>, name: &[u8]) -> Result<Vec<u8>> {
        self.may_use_attribute(&user, name, R_OK)?;
        #[cfg(feature = "volumes")]
        if let Some(store) = self.store() {
            return store.attribute(self, name);
        }
        self.state().attributes.as_ref().map_or(Err(Errno(ENODATA)), |all| all.get(name))
    }

    /// The names that the user may see, each ended by a NUL.
    pub fn attribute_names(&self, user: User<'_>) -> Result<Vec<u8>> {
        let (all, mut visible) = (self.all_attribute_names()?, Vec::new());
        visible.try_reserve_exact(all.len())?;
        let names = all.split_inclusive(|&byte| byte == 0);
        visible.extend(names.filter(|name| user.is_root() || !name.starts_with(b"trusted.")).flatten());
        Ok(visible)
    }

    fn all_attribute_names(&self) -> Result<Vec<u8>> {
        #[cfg(feature = "volumes")]
        if let Some(store) = self.store() {
            return store.attribute_names(self);
        }
        self.state().attributes.as_ref().map_or(Ok(Vec::new()), |all| all.names())
    }

    /// With no value, removes the attribute. The flags are those of `setxattr`.
    pub fn set_attribute(&self, user: User<'_>, name: &[u8], value: Option<&[u8]>, flags: u32) -> Result<()> {
        self.may_use_attribute(&user, name, W_OK)?;
        self.may_change()?;
        let _changing = self.changing.lock();
        self.store_attribute(name, value, flags)?;
        self.state().touch(now());
        self.announce(IN_ATTRIB);
        Ok(())
    }

    fn store_attribute(&self, name: &[u8], value: Option<&[u8]>, flags: u32) -> Result<()> {
        #[cfg(feature = "volumes")]
        if let Some(store) = self.store() {
            return store.set_attribute(self, name, value, flags);
        }
        self.state().attributes.get_or_insert_default().set(name, value, flags)
    }

    fn may_use_attribute(&self, user: &User<'_>, name: &[u8], want: u32) -> Result<()> {
        ensure(!self.is_generated(), EOPNOTSUPP)?;
        let stat = self.stat();
        let refusal = if want == W_OK { EPERM } else { ENODATA };
        if name.starts_with(b"user.") {
            ensure(matches!(stat.kind(), S_IFREG | S_IFDIR), refusal)?;
            let is_sticky = stat.is_folder() && stat.mode & S_ISVTX != 0;
            ensure(want == R_OK || !is_sticky || user.owns(&stat), EPERM)?;
            user.may(want, &stat)?;
        } else if name.starts_with(b"trusted.") {
            ensure(user.is_root(), refusal)?;
        } else {
            // Access control lists are refused, since nothing would enforce them.
            ensure(name.starts_with(b"security."), EOPNOTSUPP)?;
            ensure(want == R_OK || user.is_root(), EPERM)?;
        }
        ensure(!matches!(name, b"user." | b"trusted." | b"security."), EINVAL)
    }
}
