//! Starting and ending threads.

use crate::task::Thread;
use crate::{Errno, Kernel, Result, errno::ensure};
use alloc::boxed::Box;
use linux_raw_sys::general::*;
use unikiln_hal::{PAGE_BYTES, USER_END};
use zerocopy::IntoBytes;

const SHARED: u32 = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD;
const OPTIONAL: u32 = CSIGNAL
    | CLONE_SYSVSEM
    | CLONE_SETTLS
    | CLONE_PARENT_SETTID
    | CLONE_CHILD_SETTID
    | CLONE_CHILD_CLEARTID
    | CLONE_DETACHED
    | CLONE_PARENT
    | CLONE_UNTRACED
    | CLONE_IO;

pub fn clone(
    k: &mut Kernel,
    flags: u64,
    stack: usize,
    parent_tid_at: usize,
    child_tid_at: usize,
    tls: usize,
) -> Result {
    let has = |flag: u32| flags & u64::from(flag) != 0;
    if !has(CLONE_THREAD) {
        return k.not_implemented("fork");
    }
    ensure(flags & !u64::from(OPTIONAL) == SHARED.into(), Errno::EINVAL)?;
    ensure(!has(CLONE_SETTLS) || tls < USER_END, Errno::EPERM)?;
    let tid = k.next_tid();
    let mut child = Box::new(Thread::new(tid, k.current_process));
    k.unload_vectors();
    let parent = k.thread();
    (child.registers, child.vectors) = (parent.registers.clone(), parent.vectors.clone());
    (child.segment_bases, child.name, child.signals.blocked) =
        (parent.segment_bases, parent.name, parent.signals.blocked);
    child.registers.rax = 0;
    if stack != 0 {
        child.registers.rsp = stack;
    }
    if has(CLONE_SETTLS) {
        child.segment_bases[0] = tls;
    }
    if has(CLONE_CHILD_CLEARTID) {
        child.clear_tid_at = child_tid_at;
    }
    for (flag, address) in [(CLONE_PARENT_SETTID, parent_tid_at), (CLONE_CHILD_SETTID, child_tid_at)] {
        // Linux starts the thread even if this write fails.
        let _ = has(flag) && k.write(address, tid).is_ok();
    }
    k.process().live_threads += 1;
    k.scheduler.queue.push_back(k.threads.insert(child));
    Ok(tid as usize)
}

pub fn clone3(k: &mut Kernel, address: usize, bytes: usize) -> Result {
    let mut arguments = [0_usize; 11];
    ensure(bytes <= PAGE_BYTES, Errno::E2BIG)?;
    ensure(bytes >= CLONE_ARGS_SIZE_VER0 as usize, Errno::EINVAL)?;
    k.read_bytes(address, &mut arguments.as_mut_bytes()[..bytes.min(CLONE_ARGS_SIZE_VER2 as usize)])?;
    let [flags, _, child_tid_at, parent_tid_at, _, stack, stack_bytes, tls, _, chosen_tids, _] = arguments;
    ensure(chosen_tids == 0 && (stack == 0) == (stack_bytes == 0), Errno::EINVAL)?;
    clone(k, flags as u64, stack.wrapping_add(stack_bytes), parent_tid_at, child_tid_at, tls)
}

pub fn exit(k: &mut Kernel, code: u8) -> Result {
    k.exit_thread(code);
    Ok(0)
}

pub fn set_tid_address(k: &mut Kernel, address: usize) -> Result {
    k.thread().clear_tid_at = address;
    Ok(k.thread().tid as usize)
}
