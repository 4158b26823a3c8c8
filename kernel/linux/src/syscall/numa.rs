//! Memory policies, on a machine with one node. Each is checked and kept, and all give the same pages.

use super::mmap::pages;
use crate::memory::{page_start, regions::mark::POLICY_SHIFT};
use crate::process::find_process;
use crate::task::Task;
use crate::{Errno, Result, errno::ensure, ids::Pid};
use alloc::vec::Vec;
use linux_raw_sys::general::CAP_SYS_NICE;
use unikiln_hal::PAGE_BYTES;

const DEFAULT: u16 = 0;
const PREFERRED: u16 = 1;
const BIND: u16 = 2;
const INTERLEAVE: u16 = 3;
const LOCAL: u16 = 4;
const PREFERRED_MANY: u16 = 5;
/// The flags that go with a mode.
const BALANCING: u16 = 1 << 13;
const RELATIVE_NODES: u16 = 1 << 14;
const STATIC_NODES: u16 = 1 << 15;
const MODE_BITS: u16 = BALANCING - 1;
/// The flags of `get_mempolicy`.
const NODE: u32 = 1;
const ADDRESS: u32 = 2;
const ALLOWED: u32 = 4;
/// The flags of `mbind` and `move_pages`.
const STRICT: u32 = 1;
const MOVE: u32 = 2;
const MOVE_ALL: u32 = 4;

/// What a set of nodes has.
struct Nodes {
    has_ours: bool,
    is_empty: bool,
}

/// As on Linux, the set has one bit less than `bits`.
fn read_nodes(task: &mut Task, address: usize, bits: usize) -> Result<Nodes> {
    let bits = if address == 0 { 0 } else { bits.saturating_sub(1) };
    ensure(bits <= 8 * PAGE_BYTES, Errno::EINVAL)?;
    let bytes: Vec<u8> = task.read_array(address, bits.div_ceil(8))?;
    let has = |node: usize| node < bits && bytes[node / 8] >> (node % 8) & 1 != 0;
    Ok(Nodes { has_ours: has(0), is_empty: !(0..bits).any(has) })
}

fn read_policy(task: &mut Task, mode: u32, nodes_at: usize, bits: usize) -> Result<u16> {
    let policy = u16::try_from(mode).or(Err(Errno::EINVAL))?;
    let (mode, flags) = (policy & MODE_BITS, policy & !MODE_BITS);
    ensure(
        !flags & (RELATIVE_NODES | STATIC_NODES) != 0 && (flags & BALANCING == 0 || mode == BIND),
        Errno::EINVAL,
    )?;
    let nodes = read_nodes(task, nodes_at, bits)?;
    match mode {
        DEFAULT if nodes.is_empty => Ok(DEFAULT),
        PREFERRED | LOCAL if nodes.is_empty && flags == 0 => Ok(LOCAL),
        PREFERRED | BIND | INTERLEAVE | PREFERRED_MANY
            if nodes.has_ours || !nodes.is_empty && flags & RELATIVE_NODES != 0 =>
        {
            Ok(policy)
        }
        _ => Err(Errno::EINVAL),
    }
}

fn check_move(task: &Task, flags: u32, known: u32) -> Result<()> {
    ensure(flags & !known == 0, Errno::EINVAL)?;
    ensure(flags & MOVE_ALL == 0 || task.process.can(CAP_SYS_NICE), Errno::EPERM)
}

pub fn set_policy(task: &mut Task, mode: u32, nodes_at: usize, bits: usize) -> Result<()> {
    read_policy(task, mode, nodes_at, bits).map(|policy| task.thread.traits.lock().memory_policy = policy)
}

pub fn bind(
    task: &mut Task,
    [address, bytes]: [usize; 2],
    mode: u32,
    nodes_at: usize,
    bits: usize,
    flags: u32,
) -> Result<()> {
    let policy = read_policy(task, mode, nodes_at, bits)?;
    check_move(task, flags, STRICT | MOVE | MOVE_ALL)?;
    let (range, mut mappings) = (pages(address, bytes, Errno::EINVAL)?, task.memory.lock());
    ensure(mappings.is_mapped(range.clone()), Errno::EFAULT)?;
    mappings.set_marks(range, u32::MAX << POLICY_SHIFT, u32::from(policy) << POLICY_SHIFT)
}

pub fn get_policy(
    task: &mut Task,
    mode_at: usize,
    nodes_at: usize,
    bits: usize,
    address: usize,
    flags: u32,
) -> Result<()> {
    ensure(flags <= ALLOWED && (nodes_at == 0 || (1..=8 * PAGE_BYTES).contains(&bits)), Errno::EINVAL)?;
    let policy = if flags & ADDRESS != 0 {
        task.memory
            .lock()
            .regions()
            .find(address)
            .map(|region| (*region.marks >> POLICY_SHIFT) as u16)
            .ok_or(Errno::EFAULT)?
    } else {
        ensure(address == 0 || flags == ALLOWED, Errno::EINVAL)?;
        task.thread.traits().memory_policy
    };
    ensure(flags != NODE || policy & MODE_BITS == INTERLEAVE, Errno::EINVAL)?;
    task.write_optional(mode_at, if flags & (NODE | ALLOWED) == 0 { u32::from(policy) } else { 0 })?;
    let has_ours = flags == ALLOWED || ![DEFAULT, LOCAL].contains(&policy);
    let words = if nodes_at == 0 { 0 } else { (bits - 1).div_ceil(64) };
    (0..words)
        .try_for_each(|word| task.write(nodes_at.wrapping_add(8 * word), u64::from(has_ours && word == 0)))
}

/// Returns how many pages could not be moved.
pub fn migrate_pages(task: &mut Task, pid: Pid, bits: usize, from_at: usize, to_at: usize) -> Result {
    let (_, to) = (read_nodes(task, from_at, bits)?, read_nodes(task, to_at, bits)?);
    task.process.may_inspect(&*find_process(pid)?)?;
    ensure(to.has_ours, Errno::EINVAL).map(|()| 0)
}

/// With no `nodes_at`, it only says where each page is.
pub fn move_pages(
    task: &mut Task,
    pid: Pid,
    count: usize,
    [pages_at, nodes_at, statuses_at]: [usize; 3],
    flags: u32,
) -> Result {
    check_move(task, flags, MOVE | MOVE_ALL)?;
    let process = find_process(pid)?;
    task.process.may_inspect(&process)?;
    let memory = process.memory().ok_or(Errno::EINVAL)?;
    for index in 0..count {
        let page = page_start(task.read(pages_at.wrapping_add(8 * index))?);
        ensure(nodes_at == 0 || task.read::<u32>(nodes_at.wrapping_add(4 * index))? == 0, Errno::ENODEV)?;
        let mappings = memory.lock();
        let found = ensure(mappings.regions().find(page).is_some(), Errno::EFAULT)
            .and_then(|()| ensure(mappings.is_resident(page), Errno::ENOENT));
        drop(mappings);
        task.write(statuses_at.wrapping_add(4 * index), found.err().map_or(0, |error| -(error.0 as i32)))?;
    }
    Ok(0)
}
