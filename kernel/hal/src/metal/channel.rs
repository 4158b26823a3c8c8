//! What a boot of `unikiln run` adds: the agent's executable, and the bytes that the host sends to it.
//!
//! With no `unikiln.agent=` on the command line there is neither, and the console has no queue for input.

use super::lock::Lock;
use super::virtio::console_input::Input;
use crate::sync::Once;
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};
use unikiln_abi::command_line::CommandLine;

static AGENT: Once<&'static [u8]> = Once::new();
static INPUT: Lock<Option<Input>> = Lock::new(None);
static HAS_INTERRUPTED: AtomicBool = AtomicBool::new(false);

pub(super) fn is_wanted(command_line: CommandLine) -> bool {
    command_line.number(b"unikiln.agent").is_some()
}

pub(super) fn attach(input: Input) {
    INPUT.with(|slot| *slot = Some(input));
}

/// Takes the agent off the end of the boot module, and returns the rest.
pub(super) fn take_agent(command_line: CommandLine, module: &'static [u8]) -> &'static [u8] {
    let bytes = command_line.number(b"unikiln.agent");
    let Some(start) = bytes.and_then(|bytes| module.len().checked_sub(bytes as usize)) else { return module };
    AGENT.set(&module[start..]);
    &module[..start]
}

pub(super) fn note_interrupt() {
    HAS_INTERRUPTED.store(true, Relaxed);
}

pub fn agent() -> Option<&'static [u8]> {
    AGENT.get().copied()
}

/// Whether bytes may have come since the last call.
#[inline]
pub fn take_interrupt() -> bool {
    HAS_INTERRUPTED.load(Relaxed) && acknowledge()
}

#[cold]
fn acknowledge() -> bool {
    HAS_INTERRUPTED.store(false, Relaxed);
    INPUT.with(|input| input.as_ref().map(Input::acknowledge_interrupt));
    true
}

/// Shows `take` the next bytes, of which it says how many it has used. If there are none, the next bring an interrupt.
pub fn receive(take: &mut dyn FnMut(&[u8]) -> usize) -> Option<usize> {
    INPUT.with(|input| input.as_mut()?.receive(take))
}
