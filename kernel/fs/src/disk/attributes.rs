//! Extended attributes, which only filesystems on a disk have. Permissions are as `xattr(7)` gives them.

use super::Store;
use crate::Location;
use crate::hooks::now;
use crate::types::{Errno, Result, User, ensure};
use alloc::vec::Vec;
use linux_raw_sys::errno::{ENODATA, EOPNOTSUPP, EPERM};
use linux_raw_sys::general::{IN_ATTRIB, R_OK, S_IFDIR, S_IFREG, S_ISVTX, W_OK};

impl Location {
    pub fn attribute(&self, user: User<'_>, name: &[u8]) -> Result<Vec<u8>> {
        self.attributes_for(&user, name, R_OK)?.attribute(self, name)
    }

    /// The names that the user may see, each ended by a NUL.
    pub fn attribute_names(&self, user: User<'_>) -> Result<Vec<u8>> {
        let Some(store) = self.store() else { return Ok(Vec::new()) };
        let (all, mut visible) = (store.attribute_names(self)?, Vec::new());
        visible.try_reserve_exact(all.len())?;
        let names = all.split_inclusive(|&byte| byte == 0);
        visible.extend(names.filter(|name| user.is_root() || !name.starts_with(b"trusted.")).flatten());
        Ok(visible)
    }

    /// With no value, removes the attribute. The flags are those of `setxattr`.
    pub fn set_attribute(&self, user: User<'_>, name: &[u8], value: Option<&[u8]>, flags: u32) -> Result<()> {
        let store = self.attributes_for(&user, name, W_OK)?;
        self.may_change()?;
        let _changing = self.changing.lock();
        store.set_attribute(self, name, value, flags)?;
        self.state().touch(now());
        self.announce(IN_ATTRIB);
        Ok(())
    }

    fn attributes_for(&self, user: &User<'_>, name: &[u8], want: u32) -> Result<&dyn Store> {
        let (store, stat) = (self.store().ok_or(Errno(EOPNOTSUPP))?, self.stat());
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
        Ok(store)
    }
}
