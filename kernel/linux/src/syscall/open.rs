//! Opening files and pipes.

use crate::file::pipe::{self, OPENED, Pipe, PipeEnd, Sides};
use crate::file::{Object, OpenFile, device::Device, regular::Regular};
use crate::sched::NEVER;
use crate::task::{Task, wait::FileWait};
use crate::{
    Errno, Outcome, PROCESSES, Result, Stop, budget, errno::ensure, ids::Fd, leases, mounts, proc, terminal,
};
use alloc::{boxed::Box, vec::Vec};
use linux_raw_sys::general::*;
use unikiln_fs::{File, Key, Rules};
use unikiln_hal::PAGE_BYTES;
use unikiln_hal::sync::{Rank, Shared, SpinLock, Weak};

/// The FIFOs that are open.
static NAMED_PIPES: SpinLock<Vec<(Key, Weak<Pipe>)>> = SpinLock::new(Rank::Descriptors, Vec::new());

/// `struct open_how`, once it has been checked.
#[derive(Clone, Copy)]
pub struct How {
    pub flags: u32,
    pub mode: u32,
    /// `RESOLVE_*`.
    pub resolve: u32,
}

/// Unlike `open`, it refuses whatever it would otherwise ignore.
pub fn read_how(task: &mut Task, address: usize, len: usize) -> Result<How> {
    /// The access mode, and every bit from `O_CREAT` to `O_TMPFILE`.
    const KNOWN_FLAGS: u32 = O_ACCMODE | (2 * __O_TMPFILE - O_CREAT);
    const PATH_FLAGS: u32 = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
    const SCOPES: u32 = RESOLVE_BENEATH | RESOLVE_IN_ROOT;
    ensure(len >= size_of::<open_how>(), Errno::EINVAL)?;
    ensure(len <= PAGE_BYTES && task.is_zero_past(address, size_of::<open_how>(), len)?, Errno::E2BIG)?;
    let [flags, mode, resolve] =
        task.read::<[u64; 3]>(address)?.map(|it| u32::try_from(it).unwrap_or(u32::MAX));
    let is_valid = flags & !if flags & O_PATH == 0 { KNOWN_FLAGS } else { PATH_FLAGS } == 0
        && mode <= if flags & (O_CREAT | __O_TMPFILE) == 0 { 0 } else { 0o7777 }
        && resolve < 2 * RESOLVE_CACHED
        && resolve & SCOPES != SCOPES;
    ensure(is_valid, Errno::EINVAL).and(Ok(How { flags, mode, resolve }))
}

pub fn openat2(task: &mut Task, folder: Fd, path: usize, how_at: usize, len: usize) -> Outcome {
    let how = read_how(task, how_at, len)?;
    open(task, folder, path, how)
}

pub fn open(task: &mut Task, folder: Fd, path: usize, How { flags, mode, resolve }: How) -> Outcome {
    ensure(resolve & RESOLVE_CACHED == 0 || flags & (O_CREAT | O_TRUNC | __O_TMPFILE) == 0, Errno::EAGAIN)?;
    open_by_rules(task, folder, path, flags, mode, Rules::new(resolve))
}

#[inline(always)]
pub fn openat(task: &mut Task, folder: Fd, path: usize, flags: u32, mode: u32) -> Outcome {
    open_by_rules(task, folder, path, flags, mode, Rules::NONE)
}

fn open_by_rules(task: &mut Task, folder: Fd, path: usize, flags: u32, mode: u32, rules: Rules) -> Outcome {
    if let Some(wait) = task.last_file_wait() {
        return await_partner(task, wait.file.clone(), flags, wait.progress);
    }
    let flags = match flags & O_PATH {
        0 => flags | O_LARGEFILE,
        _ => flags & (O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC),
    };
    let path =
        if rules.has_any() { task.path_by_rules(folder, path, rules) } else { task.path(folder, path) }?;
    task.process.ensure_free_descriptor()?;
    if leases::any_exists() && flags & O_PATH == 0 {
        super::lock::break_leases(task, &path, flags)?;
    }
    let node = path.open(flags, mode)?;
    install(task, node, flags)
}

/// Opens what `node` stands for, and gives it a descriptor.
#[inline(always)]
pub(super) fn install(task: &mut Task, node: File, flags: u32) -> Outcome {
    let object: Box<dyn Object> = match node.kind() {
        _ if flags & O_PATH != 0 => Box::new(Regular),
        S_IFREG if node.is_generated() => proc::open(&node)?,
        S_IFREG | S_IFDIR => Box::new(Regular),
        S_IFCHR => match node.stat().rdev {
            number if PROCESSES && terminal::is_terminal(number) => {
                return Ok(task
                    .process
                    .install(terminal::open(&task.thread, number, flags, node)?, flags)?);
            }
            number => Box::new(Device::with_number(number)?),
        },
        S_IFIFO => return open_named_pipe(task, node, flags),
        S_IFLNK if PROCESSES => return Ok(task.process.install(reopen(&node, flags)?, flags)?),
        _ => return Err(Errno::ENXIO.into()),
    };
    if flags & O_PATH == 0 {
        node.announce(IN_OPEN);
    }
    Ok(task.process.install(OpenFile::new(object, flags, Some(node)), flags)?)
}

/// Opens a file that is in no filesystem, through its link in `/proc`.
fn reopen(link: &File, flags: u32) -> Result<Shared<OpenFile>> {
    let file = proc::file_behind(link).ok_or(Errno::ENOENT)?;
    match (file.as_a::<Device>(), file.as_a::<PipeEnd>()) {
        (Some(&device), _) => Ok(OpenFile::new(Box::new(device), flags, None)),
        (_, Some(end)) => Ok(end.pipe.open(flags, None)),
        _ if file.as_a::<crate::namespace::Namespace>().is_some() => Ok(file.clone()),
        _ => Err(Errno::ENXIO),
    }
}

fn named_pipe(key: Key) -> Result<Shared<Pipe>> {
    let mut pipes = NAMED_PIPES.lock();
    pipes.retain(|(_, pipe)| pipe.strong_count() > 0);
    if let Some(pipe) = pipes.iter().filter(|(known, _)| *known == key).find_map(|(_, pipe)| pipe.upgrade()) {
        return Ok(pipe);
    }
    let pipe = Pipe::new();
    budget::push(&mut pipes, (key, Shared::downgrade(&pipe))).map(|()| pipe)
}

/// The ends that one opened with `flags` needs.
fn partners(sides: Sides, flags: u32) -> usize {
    if flags & O_ACCMODE == O_RDONLY { sides.writers } else { sides.readers }
}

fn open_named_pipe(task: &mut Task, node: File, flags: u32) -> Outcome {
    let pipe = named_pipe(node.key())?;
    let (open, ever_opened) = pipe.ends();
    let is_alone = partners(open, flags) == 0 && flags & O_ACCMODE != O_RDWR;
    ensure(!is_alone || flags & (O_ACCMODE | O_NONBLOCK) != O_WRONLY | O_NONBLOCK, Errno::ENXIO)?;
    let file = pipe.open(flags, Some(node));
    if is_alone && flags & O_NONBLOCK == 0 {
        return await_partner(task, file, flags, partners(ever_opened, flags));
    }
    Ok(task.process.install(file, flags)?)
}

/// Waits until more than `before` partners have ever opened a named pipe, even if they close it again at once.
pub(super) fn await_partner(task: &mut Task, file: Shared<OpenFile>, flags: u32, before: usize) -> Outcome {
    let ticket = file.ticket();
    if file.as_a::<PipeEnd>().is_none_or(|end| partners(end.pipe.ends().1, flags) != before) {
        return Ok(task.process.install(file, flags)?);
    }
    Err(task.wait_on_file(
        FileWait { file, events: OPENED, progress: before },
        ticket,
        NEVER,
        Stop::RESTARTABLE,
    ))
}

pub fn memfd_create(task: &mut Task, name: usize, flags: u32) -> Result {
    const MAX_NAME_BYTES: usize = 249;
    ensure(flags & !(MFD_CLOEXEC | MFD_ALLOW_SEALING) == 0, Errno::EINVAL)?;
    let mut label = b"memfd:".to_vec();
    ensure(task.append_string(&mut label, name, MAX_NAME_BYTES + 1)? <= MAX_NAME_BYTES, Errno::EINVAL)?;
    let node = mounts::root().anonymous(task.process.credentials().effective(), 0o777)?;
    node.label(label);
    #[cfg(feature = "processes")]
    if flags & MFD_ALLOW_SEALING != 0 {
        node.allow_seals();
    }
    let file = OpenFile::new(Box::new(Regular), O_RDWR | O_LARGEFILE, Some(node));
    task.process.install(file, if flags & MFD_CLOEXEC == 0 { 0 } else { O_CLOEXEC })
}

pub fn pipe2(task: &mut Task, address: usize, flags: u32) -> Result<()> {
    ensure(flags & !(O_CLOEXEC | O_NONBLOCK | if PROCESSES { O_DIRECT } else { 0 }) == 0, Errno::EINVAL)?;
    let pipe = Pipe::new();
    if PROCESSES && pipe::max_capacity() < pipe.capacity() && !task.process.can(CAP_SYS_RESOURCE) {
        pipe.set_capacity(pipe::max_capacity(), usize::MAX)?;
    }
    task.install_pair(
        [pipe.open(O_RDONLY | flags & !O_DIRECT, None), pipe.open(O_WRONLY | flags, None)],
        flags,
        address,
    )
}
