//! The terminal of `unikiln run -t`. The agent types on its master. What is printed on it goes straight to the host as
//! the program's standard output, so none is left behind when the machine ends.

use super::{create, slave_path};
use crate::Result;
use crate::file::OpenFile;
use crate::process::Process;
use linux_raw_sys::general::O_RDWR;
use unikiln_fs::{At, Follow};
use unikiln_hal::sync::Shared;

/// Returns the master and the slave. It controls the session that `leader` leads.
pub fn open_console(leader: &Process, rows: u16, columns: u16) -> Result<[Shared<OpenFile>; 2]> {
    let master = create(leader)?;
    let terminal = master.terminal.clone();
    {
        let mut state = terminal.state.lock();
        (state.is_console, state.is_unlocked, state.window) = (true, true, [rows, columns, 0, 0]);
    }
    let node = At::as_kernel(&leader.folders().root, &slave_path(terminal.number)).lookup(Follow::No)?;
    Ok([OpenFile::new(master, O_RDWR, None), terminal.open_slave(leader, O_RDWR, node.into())?])
}
