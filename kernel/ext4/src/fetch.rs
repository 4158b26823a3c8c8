//! Reading metadata with the volume's lock free, so that one caller's wait for the device holds up no other.
//!
//! An operation that needs a block which is not in memory fails with [`Error::MustRead`], and so changes nothing. The
//! block is read, and the operation runs again. Only a checkpoint changes a block of metadata on the device, or lets it
//! be given to a file. So what was read is good unless one came in between.

use crate::bytes::zeroed;
use crate::error::{Error, Result};
use crate::volume::Volume;
use alloc::vec::Vec;
use core::ops::DerefMut;

/// An operation that needs more blocks at once than the cache holds would never end. So after this many it reads the rest
/// under the lock.
const MAX_UNLOCKED_READS: u32 = 128;

/// A block that has been read, and not yet checked.
pub struct Fetched {
    pub block: u64,
    pub bytes: Vec<u8>,
    /// The last checkpoint before the read began.
    checkpointed: u64,
}

/// Runs an operation, again after each block that it has to wait for. `lock` takes the volume's lock.
#[inline]
pub fn with_unlocked_reads<G: DerefMut<Target = Volume>>(
    mut lock: impl FnMut() -> G,
    operation: &mut dyn FnMut(&mut Volume) -> Result<()>,
) -> Result<()> {
    let (mut volume, mut reads) = (lock(), 0);
    loop {
        volume.cache.defers_reads = reads < MAX_UNLOCKED_READS;
        let outcome = operation(&mut volume);
        (volume.cache.defers_reads, volume.cache.fetched) = (false, None);
        let Err(Error::MustRead(block)) = outcome else { return outcome };

        let (cache, mut bytes) = (&volume.cache, zeroed(volume.layout.block_bytes)?);
        let (device, checkpointed) = (cache.device.clone(), cache.checkpointed);
        let source = cache.replay.source_of(block, bytes.len());
        drop(volume);
        source.read(&*device, &mut bytes)?;
        (volume, reads) = (lock(), reads + 1);
        let fetched = Fetched { block, bytes, checkpointed };
        volume.cache.fetched = Some(fetched).filter(|it| it.checkpointed == volume.cache.checkpointed);
    }
}
