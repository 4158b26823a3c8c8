//! The memory that holds what has been written.

pub const PAGE_BYTES: usize = 4096;

/// A counted reference to a page of memory. A clone shares the page.
pub trait Page: Clone {
    /// `None` when memory has run out.
    fn zeroed() -> Option<Self>;

    fn with<R>(&self, f: impl FnOnce(&[u8; PAGE_BYTES]) -> R) -> R;

    fn with_mut<R>(&self, f: impl FnOnce(&mut [u8; PAGE_BYTES]) -> R) -> R;

    fn read(&self, offset: usize, into: &mut [u8]) {
        self.with(|page| into.copy_from_slice(&page[offset..][..into.len()]));
    }

    fn write(&self, offset: usize, bytes: &[u8]) {
        self.with_mut(|page| page[offset..][..bytes.len()].copy_from_slice(bytes));
    }
}

/// Where one page of a file is.
pub enum FilePage<P> {
    /// A whole block of the image, aligned as the image is.
    Image(&'static [u8; PAGE_BYTES]),
    Memory(P),
    /// These bytes, then zeros. A hole has no bytes.
    Partial(&'static [u8]),
    BeyondEnd,
}
