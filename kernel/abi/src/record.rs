//! Framing of what a guest sends over its console device.

pub const HEADER_BYTES: usize = 4;
pub const MAX_BODY_BYTES: usize = (1 << 24) - 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Stdout = 1,
    Stderr = 2,
    Started = 3,
    Exit = 4,
    Report = 5,
    Log = 6,
    Trace = 7,
    Channel = 8,
    Core = 9,
}

/// The bytes that go before a body of at most [`MAX_BODY_BYTES`].
pub fn header(kind: Kind, body_bytes: usize) -> [u8; HEADER_BYTES] {
    debug_assert!(body_bytes <= MAX_BODY_BYTES);
    (kind as u32 | (body_bytes as u32) << 8).to_le_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_length_follows_the_kind() {
        assert_eq!(header(Kind::Stderr, 0x01_0203), [2, 3, 2, 1]);
    }
}
