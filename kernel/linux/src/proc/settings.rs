//! The files that can be written, and that hold more than one number of the kernel's.

use super::{Node, text_of};
use crate::ipc::semaphore::{OPERATIONS, SET_SIZE, SETTINGS, TOTAL_SIZE};
use crate::kernel_log::{CONSOLE_LEVEL, DEFAULT_CONSOLE_LEVEL, LEVEL};
use crate::process::{Name, Thread, crash, current_thread, find_thread};
use crate::tunable::Tunable;
use crate::{Errno, Result, errno::ensure, ids::Pid};
use alloc::{format, vec::Vec};
use linux_raw_sys::general::{CAP_SYS_NICE, CAP_SYS_RESOURCE};
use unikiln_hal::sync::Shared;

static SEMAPHORE_LIMITS: [&Tunable; 4] = [&SET_SIZE, &TOTAL_SIZE, &OPERATIONS, &SETTINGS.most_objects];

/// A number with white space around it: decimal, or hexadecimal after `0x`.
pub(super) fn parse(text: &[u8]) -> Result<i128> {
    let text = text_of(text);
    let text = text.trim_ascii();
    let (digits, radix) = text.strip_prefix("0x").map_or((text, 10), |digits| (digits, 16));
    i128::from_str_radix(digits, radix).or(Err(Errno::EINVAL))
}

pub(super) fn line(value: impl Into<i128>) -> Result<Vec<u8>> {
    Ok(format!("{}\n", value.into()).into())
}

pub(super) fn name(name: &Name) -> Result<Vec<u8>> {
    Ok((text_of(&name.get()) + "\n").into())
}

pub(super) fn set_name(name: &Name, text: &[u8]) -> Result<()> {
    let len = text.iter().take_while(|&&byte| byte != b'\n').count().min(Name::MAX_BYTES);
    name.set(len, |field| {
        field.copy_from_slice(&text[..len]);
        Ok(())
    })
}

pub(super) fn semaphore_limits(_: Node) -> Result<Vec<u8>> {
    let [size, total, operations, sets] = SEMAPHORE_LIMITS.map(Tunable::get);
    Ok(format!("{size}\t{total}\t{operations}\t{sets}\n").into())
}

pub(super) fn set_semaphore_limits(_: Node, text: &[u8]) -> Result<()> {
    let words = text.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
    words.zip(SEMAPHORE_LIMITS).try_for_each(|(word, limit)| limit.set(parse(word)?))
}

/// The console's level, and then three that cannot be changed: a message's, the console's least and its default.
pub(super) fn log_levels(_: Node) -> Result<Vec<u8>> {
    Ok(format!("{}\t{LEVEL}\t1\t{DEFAULT_CONSOLE_LEVEL}\n", CONSOLE_LEVEL.get()).into())
}

pub(super) fn set_log_levels(_: Node, text: &[u8]) -> Result<()> {
    CONSOLE_LEVEL.set(parse(text.trim_ascii().split(u8::is_ascii_whitespace).next().unwrap_or_default())?)
}

/// Only the pages of volumes are a cache. 1 and 3 drop those.
pub(super) fn drop_caches(_: Node, text: &[u8]) -> Result<()> {
    let which = parse(text)?;
    ensure((1..=4).contains(&which), Errno::EINVAL)?;
    if which & 1 != 0 {
        unikiln_fs::reclaim(unikiln_fs::cached_pages());
    }
    Ok(())
}

/// The thread that the node names, or else its process's first.
fn thread_of(node: Node) -> Result<Shared<Thread>> {
    if node.number == 0 {
        node.process()?.first_thread().ok_or(Errno::ESRCH)
    } else {
        find_thread(Pid(node.number))
    }
}

pub(super) fn set_thread_name(node: Node, text: &[u8]) -> Result<()> {
    ensure(current_thread().process.pid == node.pid, Errno::EINVAL)?;
    thread_of(node).map(|thread| thread.set_name(text))
}

pub(super) fn kill_bias(node: Node) -> Result<Vec<u8>> {
    line(node.process()?.kill_bias.load().cast_signed())
}

pub(super) fn set_kill_bias(node: Node, text: &[u8]) -> Result<()> {
    let bias = parse(text)?;
    ensure((-1000..=1000).contains(&bias), Errno::EINVAL)?;
    let (process, caller) = (node.process()?, &current_thread().process);
    let floor = process.kill_bias.load().cast_signed().min(0);
    ensure(bias >= floor.into() || caller.can(CAP_SYS_RESOURCE), Errno::EACCES)?;
    process.kill_bias.store(bias as u32);
    Ok(())
}

pub(super) fn core_pattern(_: Node) -> Result<Vec<u8>> {
    Ok([&crash::core_pattern()[..], b"\n"].concat())
}

/// The kernel starts no programs, so it refuses a pattern that would pipe the dump to one.
pub(super) fn set_core_pattern(_: Node, text: &[u8]) -> Result<()> {
    const MAX_BYTES: usize = 127;
    let len = text.iter().take_while(|byte| !matches!(byte, b'\n' | 0)).count().min(MAX_BYTES);
    ensure(!text.starts_with(b"|"), Errno::EINVAL).map(|()| crash::set_core_pattern(&text[..len]))
}

pub(super) fn dump_filter(node: Node) -> Result<Vec<u8>> {
    Ok(format!("{:08x}\n", node.process()?.dump_filter.load()).into())
}

pub(super) fn set_dump_filter(node: Node, text: &[u8]) -> Result<()> {
    let filter: u32 = parse(text)?.try_into().or(Err(Errno::EINVAL))?;
    node.process().map(|process| process.dump_filter.store(filter & 0x1ff))
}

pub(super) fn personality(node: Node) -> Result<Vec<u8>> {
    Ok(format!("{:08x}\n", thread_of(node)?.traits().personality).into())
}

pub(super) fn timer_slack(node: Node) -> Result<Vec<u8>> {
    line(thread_of(node)?.traits().timer_slack)
}

pub(super) fn set_timer_slack(node: Node, text: &[u8]) -> Result<()> {
    let (slack, caller) = (parse(text)?.try_into().or(Err(Errno::EINVAL))?, &current_thread().process);
    ensure(caller.pid == node.pid || caller.can(CAP_SYS_NICE), Errno::EPERM)?;
    thread_of(node).map(|thread| thread.traits.lock().set_timer_slack(slack))
}
