//! The header of the segment that the builder appends to the kernel.

use core::ops::Range;

pub const HEADER_BYTES: usize = 32;
const MAGIC_AND_VERSION: &[u8] = b"UNIKILN\0\x01\0\0\0";

/// Where the parts lie, as offsets from the start of the payload.
#[derive(Debug, PartialEq, Eq)]
pub struct Layout {
    pub manifest: Range<usize>,
    pub root: Range<usize>,
}

impl Layout {
    pub fn parse(header: &[u8]) -> Option<Self> {
        let (manifest_bytes, rest) = header.strip_prefix(MAGIC_AND_VERSION)?.split_first_chunk()?;
        let (root_offset, rest) = rest.split_first_chunk()?;
        let manifest = HEADER_BYTES..HEADER_BYTES + u32::from_le_bytes(*manifest_bytes) as usize;
        let start = usize::from_le_bytes(*root_offset);
        let root = start..start.checked_add(usize::from_le_bytes(*rest.first_chunk()?))?;
        (manifest.end <= root.start && root.start.is_multiple_of(4096)).then_some(Self { manifest, root })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn header(manifest_bytes: u32, root_offset: u64, root_bytes: u64) -> Vec<u8> {
        [
            MAGIC_AND_VERSION,
            &manifest_bytes.to_le_bytes(),
            &root_offset.to_le_bytes(),
            &root_bytes.to_le_bytes(),
        ]
        .concat()
    }

    #[test]
    fn locates_the_parts() {
        assert_eq!(
            Layout::parse(&header(10, 4096, 8192)),
            Some(Layout { manifest: 32..42, root: 4096..12288 })
        );
    }

    #[test]
    fn refuses_parts_that_overlap_or_overflow() {
        assert_eq!(Layout::parse(&header(5000, 4096, 8192)), None);
        assert_eq!(Layout::parse(&header(10, 4096, u64::MAX)), None);
        assert_eq!(Layout::parse(&[0; HEADER_BYTES]), None);
    }
}
