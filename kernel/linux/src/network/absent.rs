//! What stands for the network in the variants that have none. `mod.rs` says what each function is for.

use unikiln_abi::command_line::CommandLine;
use unikiln_fs::Location;

pub fn start(_: CommandLine, _rules: Option<&[u8]>, _root: &Location) {}

pub fn shut_down() {}

pub fn deadline() -> u64 {
    crate::sched::NEVER
}

pub fn handle_interrupt(_has_fired: bool, _now: u64) {}

pub fn probe_peers() {}

pub fn deliver_events() {}

pub fn poll() {}

pub fn flush() {}

pub fn quiet() -> bool {
    true
}

pub fn shrink() -> bool {
    false
}
