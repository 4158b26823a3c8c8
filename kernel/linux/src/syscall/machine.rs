//! What an administrator asks of the whole machine: its log, its end, its accounts, and which filesystems it has.

use crate::kernel_log::{self, CONSOLE_LEVEL, DEFAULT_CONSOLE_LEVEL, READERS, Reader};
use crate::process::{Process, WaitStatus};
use crate::sched::NEVER;
use crate::task::Task;
use crate::{Errno, Outcome, Result, Stop, errno::ensure};
use linux_raw_sys::general::*;

const CLOSE: u32 = 0;
const OPEN: u32 = 1;
const READ: u32 = 2;
const READ_ALL: u32 = 3;
const READ_CLEAR: u32 = 4;
const CLEAR: u32 = 5;
const CONSOLE_OFF: u32 = 6;
const CONSOLE_ON: u32 = 7;
const SET_CONSOLE_LEVEL: u32 = 8;
const SIZE_UNREAD: u32 = 9;
const SIZE_BUFFER: u32 = 10;

/// As on Debian, even reading the log needs privilege.
pub fn syslog(task: &mut Task, action: u32, address: usize, len: i32) -> Outcome {
    ensure(task.process.can(CAP_SYSLOG) || task.process.can(CAP_SYS_ADMIN), Errno::EPERM)?;
    match action {
        CLOSE | OPEN => {}
        READ | READ_ALL | READ_CLEAR => {
            ensure(address != 0 && len >= 0, Errno::EINVAL)?;
            return if len == 0 { Ok(0) } else { read_log(task, action, address, len as usize) };
        }
        CLEAR => kernel_log::mark_seen(Reader::Viewer, usize::MAX),
        CONSOLE_OFF => CONSOLE_LEVEL.set(1)?,
        CONSOLE_ON => CONSOLE_LEVEL.set(DEFAULT_CONSOLE_LEVEL)?,
        SET_CONSOLE_LEVEL if (1..=8).contains(&len) => CONSOLE_LEVEL.set(len.into())?,
        SIZE_UNREAD => return Ok(kernel_log::unseen(Reader::Follower)?.len()),
        SIZE_BUFFER => return Ok(kernel_log::CAPACITY_BYTES),
        _ => return Err(Errno::EINVAL.into()),
    }
    Ok(0)
}

fn read_log(task: &mut Task, action: u32, address: usize, room: usize) -> Outcome {
    let (reader, ticket) = (if action == READ { Reader::Follower } else { Reader::Viewer }, READERS.ticket());
    let text = kernel_log::unseen(reader)?;
    let part = match reader {
        Reader::Follower if text.is_empty() => {
            return Err(task.wait_on_queue((&READERS, ticket), None, NEVER, Stop::RESTARTABLE));
        }
        Reader::Follower => &text[..room.min(text.len())],
        Reader::Viewer => &text[text.len().saturating_sub(room)..],
    };
    task.write_bytes(address, part)?;
    if action != READ_ALL {
        kernel_log::mark_seen(reader, if action == READ { part.len() } else { text.len() });
    }
    Ok(part.len())
}

/// As in a container, the first process ends as if killed: by `SIGHUP` for a restart, and otherwise by `SIGINT`.
pub fn reboot(task: &Task, magic: [u32; 2], command: u32) -> Result<()> {
    const FIRST_MAGIC: u32 = 0xfee1_dead;
    const SECOND_MAGICS: [u32; 4] = [0x2812_1969, 0x0512_1996, 0x1604_1998, 0x2011_2000];
    const RESTART: [u32; 2] = [0x0123_4567, 0xa1b2_c3d4];
    const HALT_OR_POWER_OFF: [u32; 2] = [0xcdef_0123, 0x4321_fedc];
    /// These choose what Ctrl-Alt-Del does, and the machine has no keyboard.
    const KEY_OFF_OR_ON: [u32; 2] = [0, 0x89ab_cdef];
    ensure(task.process.can(CAP_SYS_BOOT), Errno::EPERM)?;
    ensure(magic[0] == FIRST_MAGIC && SECOND_MAGICS.contains(&magic[1]), Errno::EINVAL)?;
    let signal = match command {
        _ if RESTART.contains(&command) => SIGHUP,
        _ if HALT_OR_POWER_OFF.contains(&command) => SIGINT,
        _ => return ensure(KEY_OFF_OR_ON.contains(&command), Errno::EINVAL),
    };
    Process::first().end(WaitStatus::Killed(signal as u8));
    task.process.end(WaitStatus::Exited(0));
    Ok(())
}

pub fn acct(task: &mut Task, path: usize) -> Result<()> {
    ensure(task.process.can(CAP_SYS_PACCT), Errno::EPERM)?;
    let file = (path != 0).then(|| task.path(crate::ids::Fd::CWD, path)?.open(O_WRONLY, 0)).transpose()?;
    ensure(file.as_ref().is_none_or(|file| file.kind() == S_IFREG && !file.is_generated()), Errno::EACCES)?;
    crate::accounting::set_file(file);
    Ok(())
}

/// The kinds of filesystem, in the order of `/proc/filesystems`.
pub fn sysfs(task: &mut Task, option: u32, argument: usize, address: usize) -> Result {
    let mut kinds = crate::proc::FILESYSTEMS.lines().flat_map(|line| line.split('\t').nth(1));
    match option {
        1 => {
            let name = task.read_path_text(argument)?;
            kinds.position(|kind| kind.as_bytes() == name).ok_or(Errno::EINVAL)
        }
        2 => {
            let name = kinds.nth(argument as u32 as usize).ok_or(Errno::EINVAL)?;
            task.write_bytes(address, &[name.as_bytes(), &[0]].concat()).map(|()| 0)
        }
        3 => Ok(kinds.count()),
        _ => Err(Errno::EINVAL),
    }
}

pub fn ustat(task: &mut Task, device: u32, address: usize) -> Result<()> {
    let mounts = crate::mounts::root().mount().subtree()?;
    let root = mounts.iter().map(unikiln_fs::Mount::root).find(|root| root.key().device == device);
    let usage = root.ok_or(Errno::EINVAL)?.usage();
    task.write(address, [usage.free_pages.min(i32::MAX as u64), usage.free_inodes, 0, 0])
}
