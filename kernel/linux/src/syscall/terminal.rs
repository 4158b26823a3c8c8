//! The requests of `ioctl_tty(2)`.

use super::arguments::Argument;
use crate::path::Path;
use crate::process::control;
use crate::task::Task;
use crate::terminal::{self, Side, TerminalEnd};
use crate::{Errno, Outcome, Result, errno::ensure, ids::Pid};
use linux_raw_sys::general::*;
use linux_raw_sys::ioctl::*;
use unikiln_fs::Follow;
use zerocopy::IntoBytes;

/// `struct termios`, which has no speeds.
const OLD_MODES_BYTES: usize = 36;

/// `struct termio`, which has the low half of each set of flags, the discipline and eight special characters.
const OLDEST_MODES_BYTES: usize = 18;
/// Where each of its bytes lies in a `struct termios`. The last is padding.
const OLDEST_PLACES: [usize; OLDEST_MODES_BYTES - 1] =
    [0, 1, 4, 5, 8, 9, 12, 13, 16, 17, 18, 19, 20, 21, 22, 23, 24];

fn oldest_modes(modes: &[u8]) -> [u8; OLDEST_MODES_BYTES] {
    core::array::from_fn(|at| OLDEST_PLACES.get(at).map_or(0, |&place| modes[place]))
}

pub fn ioctl(task: &mut Task, end: &TerminalEnd, request: u32, argument: usize) -> Outcome {
    let (terminal, side) = (&end.terminal, end.side);
    ensure(terminal.has_master(), Errno::EIO)?;
    let (mut modes, job) = (terminal.modes(), terminal.job());
    let is_own = job.session == task.process.session.get();
    let is_new = matches!(request, TCGETS2 | TCSETS2 | TCSETSW2 | TCSETSF2);
    let modes_bytes = if is_new { size_of_val(&modes) } else { OLD_MODES_BYTES };
    match (request, side) {
        (TCGETS | TCGETS2, _) => task.write_bytes(argument, &modes.as_bytes()[..modes_bytes])?,
        (TCSETS | TCSETSW | TCSETSF | TCSETS2 | TCSETSW2 | TCSETSF2, _) => {
            terminal.require_foreground(&task.thread, SIGTTOU)?;
            task.read_bytes(argument, &mut modes.as_mut_bytes()[..modes_bytes])?;
            if matches!(request, TCSETSF | TCSETSF2) {
                terminal.flush_input(Side::Slave);
            }
            terminal.set_modes(modes);
        }
        (TCGETA, _) => task.write(argument, oldest_modes(modes.as_bytes()))?,
        (TCSETA | TCSETAW | TCSETAF, _) => {
            terminal.require_foreground(&task.thread, SIGTTOU)?;
            let given: [u8; OLDEST_MODES_BYTES] = task.read(argument)?;
            OLDEST_PLACES.iter().zip(given).for_each(|(&at, byte)| modes.as_mut_bytes()[at] = byte);
            if request == TCSETAF {
                terminal.flush_input(Side::Slave);
            }
            terminal.set_modes(modes);
        }
        (TCFLSH, _) => match u32::decode(argument) {
            TCIFLUSH | TCIOFLUSH => terminal.flush_input(side),
            // What one side has written is already the other's input.
            TCOFLUSH => {}
            _ => return Err(Errno::EINVAL.into()),
        },
        // There is no line to drain or to send a break on.
        (TCSBRK | TCSBRKP, _) => {}
        (TIOCOUTQ, _) => task.write(argument, 0_u32)?,
        (TIOCGWINSZ, _) => task.write(argument, terminal.window())?,
        (TIOCSWINSZ, _) => terminal.set_window(task.read(argument)?),
        (TIOCSCTTY, _) => terminal.take_control(&task.process)?,
        (TIOCNOTTY, _) if is_own => terminal::end_session(task.process.pid),
        (TIOCGPGRP, _) if is_own || side == Side::Master => task.write(argument, job.foreground)?,
        (TIOCGSID, _) if is_own || side == Side::Master && job.session != Pid::ZERO => {
            task.write(argument, job.session)?
        }
        (TIOCSPGRP, _) if is_own => {
            terminal.require_foreground(&task.thread, SIGTTOU)?;
            let group = task.read(argument)?;
            ensure(control::lock().has_group(job.session, group), Errno::EPERM)?;
            terminal.set_foreground(group);
        }
        (TIOCGPTN, Side::Master) => task.write(argument, terminal.number)?,
        (TIOCSPTLCK, Side::Master) => terminal.set_unlocked(task.read::<u32>(argument)? == 0),
        (TIOCGPTPEER, Side::Master) => return Ok(open_peer(task, end, u32::decode(argument) & !O_PATH)?),
        _ => return Err(Errno::ENOTTY.into()),
    }
    Ok(0)
}

fn open_peer(task: &Task, master: &TerminalEnd, flags: u32) -> Result {
    let node =
        Path::new(&task.thread, terminal::slave_path(master.terminal.number)).at().lookup(Follow::No)?;
    task.process.install(master.terminal.open_slave(&task.process, flags, node.into())?, flags)
}
