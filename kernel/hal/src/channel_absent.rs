//! For a kernel that can have no agent, and for the simulated machine.

pub fn agent() -> Option<&'static [u8]> {
    None
}

pub fn take_interrupt() -> bool {
    false
}

pub fn receive(_take: &mut dyn FnMut(&[u8]) -> usize) -> Option<usize> {
    None
}
