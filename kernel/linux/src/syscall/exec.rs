//! `execve`.

use crate::memory::loader::Program;
use crate::{Errno, Kernel, Result, errno::ensure};
use alloc::{format, vec::Vec};
use linux_raw_sys::general::{AT_EMPTY_PATH, AT_FDCWD, AT_SYMLINK_NOFOLLOW};

const MAX_STRING_BYTES: usize = 128 << 10;

pub fn execveat(k: &mut Kernel, folder: i32, path: usize, args: usize, env: usize, flags: u32) -> Result {
    ensure(flags & !(AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW) == 0, Errno::EINVAL)?;
    let path = k.path(folder, path)?;
    // Searching `PATH` fails here many times for each success.
    k.find_executable(&path, flags)?;
    let mut room = k.argument_limit();
    let (mut args, env) = (read_strings(k, args, &mut room)?, read_strings(k, env, &mut room)?);
    if args.is_empty() {
        args.push(Vec::new());
    }
    let name = match path.at().path {
        text if folder == AT_FDCWD || text.starts_with(b"/") => text.to_vec(),
        [] => format!("/dev/fd/{folder}").into(),
        text => [format!("/dev/fd/{folder}/").as_bytes(), text].concat(),
    };
    k.execute(path, flags, Program { path: name, args, env }).map(|()| 0)
}

fn read_strings(k: &mut Kernel, list: usize, room: &mut usize) -> Result<Vec<Vec<u8>>> {
    let mut strings = Vec::new();
    while list != 0
        && let address @ 1.. = k.read::<usize>(list.wrapping_add(8 * strings.len()))?
    {
        let mut text = k.read_string(address, MAX_STRING_BYTES)?;
        *room =
            room.checked_sub(text.len() + 9).filter(|_| text.len() < MAX_STRING_BYTES).ok_or(Errno::E2BIG)?;
        text.shrink_to_fit();
        strings.push(text);
    }
    Ok(strings)
}
