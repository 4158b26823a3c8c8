//! `execve`.

use crate::memory::loader::{Program, argument_limit};
use crate::sched::NEVER;
use crate::task::{Task, wait::Wait};
use crate::{Errno, Outcome, Result, budget, errno::ensure, ids::Fd};
use alloc::{boxed::Box, format, vec::Vec};
use linux_raw_sys::general::{AT_EMPTY_PATH, AT_SYMLINK_NOFOLLOW, RLIMIT_STACK};

/// `MAX_ARG_STRLEN`.
const MAX_STRING_BYTES: usize = 128 << 10;

pub fn execveat(task: &mut Task, folder: Fd, path: usize, lists: [usize; 2], flags: u32) -> Outcome<()> {
    let image = match task.end_wait() {
        Some(Wait::Exec(image)) => image,
        _ => {
            let (file, program) = read_request(task, folder, path, lists, flags)?;
            Box::new(task.load_program(file, program)?)
        }
    };
    if !task.thread.doom_others() {
        return Err(task.block(Wait::Exec(image), NEVER));
    }
    task.enter_program(*image);
    Ok(())
}

fn read_request(
    task: &mut Task,
    folder: Fd,
    path: usize,
    [args, env]: [usize; 2],
    flags: u32,
) -> Result<(unikiln_fs::File, Program)> {
    ensure(flags & !(AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW) == 0, Errno::EINVAL)?;
    let path = task.path(folder, path)?;
    // Searching `PATH` fails here many times for each success.
    let file = path.open_program(flags)?;
    budget::ensure_room()?;
    let mut room = argument_limit(task.process.limits.soft(RLIMIT_STACK));
    let (mut args, env) = (read_strings(task, args, &mut room)?, read_strings(task, env, &mut room)?);
    if args.is_empty() {
        args.push(0);
    }
    let path = match path.at().path {
        text if folder == Fd::CWD || text.starts_with(b"/") => text.to_vec(),
        [] => format!("/dev/fd/{}", folder.0).into(),
        text => [format!("/dev/fd/{}/", folder.0).as_bytes(), text].concat(),
    };
    Ok((file, Program { path, args, env }))
}

/// The strings of a list that a null pointer ends, each with its NUL. They and their pointers come out of `room`.
fn read_strings(task: &mut Task, mut list: usize, room: &mut usize) -> Result<Vec<u8>> {
    let mut strings = Vec::new();
    while let Some(address @ 1..) = task.read_optional::<usize>(list)? {
        let len = task.append_string(&mut strings, address, MAX_STRING_BYTES)?;
        *room = room
            .checked_sub(len + 1 + size_of::<usize>())
            .filter(|_| len < MAX_STRING_BYTES)
            .ok_or(Errno::E2BIG)?;
        budget::push(&mut strings, 0)?;
        list += size_of::<usize>();
    }
    Ok(strings)
}
