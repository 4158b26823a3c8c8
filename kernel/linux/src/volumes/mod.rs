//! When volumes are mounted, written back and stopped.
//!
//! Write-back has no thread. A CPU that is between threads does it on its own stack, which parks like any call's, so
//! the threads go on meanwhile.

use crate::sched::alarms::{Alarm, Ring};
use crate::sched::parking;
use crate::time::SECOND;
use unikiln_abi::command_line::CommandLine;
use unikiln_fs::Location;
use unikiln_hal::sync::Shared;
use unikiln_hal::time;
pub use unikiln_volumes::{is_any_mounted, stop};

/// As often as Linux commits ext4's journal.
const WRITE_BACK_NANOSECONDS: u64 = 5 * SECOND;

struct WriteBack;

impl Ring for WriteBack {
    fn ring(self: Shared<Self>) {
        parking::request_write_back();
    }
}

/// Ends the machine if a volume cannot be mounted.
pub fn start(root: &Location, command_line: CommandLine) {
    if let Err(reason) = unikiln_volumes::mount_all(root, command_line, clock) {
        stop();
        unikiln_hal::start_failed(format_args!("{reason}"));
    }
    if is_any_mounted() {
        schedule();
    }
}

fn clock() -> unikiln_volumes::Time {
    let now = crate::mounts::now();
    unikiln_volumes::Time { seconds: now.seconds, nanoseconds: now.nanoseconds }
}

fn schedule() {
    Alarm::set(time::now() + WRITE_BACK_NANOSECONDS, Shared::new(WriteBack));
}

/// The CPU must hold no thread. This parks, so it may return much later.
#[cold]
pub fn write_back() {
    if parking::claim_write_back() {
        unikiln_volumes::write_back();
        schedule();
    }
}
