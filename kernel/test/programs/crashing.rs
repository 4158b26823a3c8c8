//! Follows a bad pointer, or with an argument overflows its stack.

#[inline(never)]
fn parse_order(quantity: *const u8) -> u8 {
    // SAFETY: none. It is meant to fault.
    unsafe { *quantity }
}

#[inline(never)]
fn recurse(depth: u64) -> u64 {
    if depth == u64::MAX { 0 } else { recurse(std::hint::black_box(depth + 1)) + 1 }
}

fn main() {
    if std::env::args().len() > 1 {
        recurse(0);
    }
    parse_order(std::hint::black_box(std::ptr::without_provenance(8)));
}
