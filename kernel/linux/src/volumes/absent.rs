//! A kernel with no volumes.

use unikiln_abi::command_line::CommandLine;
use unikiln_fs::Location;

/// The program would write to memory what was meant for a disk, so it does not start.
pub fn start(_: &Location, command_line: CommandLine) {
    if command_line.volumes().next().is_some() {
        unikiln_hal::start_failed(format_args!(
            "This kernel mounts no volumes. Build with --volume-support."
        ));
    }
}

pub fn is_any_mounted() -> bool {
    false
}

pub fn write_back() {}

pub fn stop() -> bool {
    true
}
