//! The requests of `ptrace` that read or change a tracee in a ptrace-stop: its memory, its registers and its signal.

use crate::process::Thread;
use crate::process::context::{FXSAVE_BYTES, GeneralRegisters};
use crate::process::ptrace::{PtraceStop, StopKind};
use crate::signal::{Info, Set, UNBLOCKABLE};
use crate::task::Task;
use crate::{Errno, Result, errno::ensure};
use linux_raw_sys::elf_uapi::{NT_PRFPREG, NT_PRSTATUS};
use linux_raw_sys::ptrace::*;
use zerocopy::{Immutable, IntoBytes};

const WORD_BYTES: usize = size_of::<usize>();
/// The size of `struct user`, and where its debug registers are.
const USER_BYTES: usize = 912;
const DEBUG_REGISTERS_AT: usize = 848;
/// The operations of `arch_prctl` that read the FS and the GS base.
const GET_BASES: [usize; 2] = [0x1003, 0x1004];

/// `struct ptrace_syscall_info`.
#[derive(IntoBytes, Immutable)]
#[repr(C)]
struct CallInfo {
    kind: u32,
    architecture: u32,
    instruction_pointer: usize,
    stack_pointer: usize,
    /// The number, the arguments and a filter's data. Or else the result, and whether that is an error.
    details: [usize; 8],
}

pub(super) fn serve(task: &mut Task, tracee: &Thread, operation: u32, address: usize, data: usize) -> Result {
    let (kind, message, info) = with_stop(tracee, |stop| Ok((stop.kind, stop.message, stop.info)))?;
    let memory = || tracee.process.memory().ok_or(Errno::ESRCH);
    match operation {
        PTRACE_PEEKTEXT | PTRACE_PEEKDATA => {
            let mut word = 0_usize;
            memory()?.read(address, word.as_mut_bytes()).or(Err(Errno::EIO))?;
            task.write(data, word)?;
        }
        PTRACE_POKETEXT | PTRACE_POKEDATA => memory()?.patch(address, data.as_bytes()).or(Err(Errno::EIO))?,
        PTRACE_PEEKUSR => task.write(data, with_stop(tracee, |stop| peek_user(stop, address))?)?,
        PTRACE_POKEUSR => with_stop(tracee, |stop| poke_user(stop, address, data))?,
        PTRACE_GETREGS => {
            _ = get_registers(task, tracee, NT_PRSTATUS, [data, size_of::<GeneralRegisters>()])?
        }
        PTRACE_SETREGS => {
            _ = set_registers(task, tracee, NT_PRSTATUS, [data, size_of::<GeneralRegisters>()])?
        }
        PTRACE_GETFPREGS => _ = get_registers(task, tracee, NT_PRFPREG, [data, FXSAVE_BYTES])?,
        PTRACE_SETFPREGS => _ = set_registers(task, tracee, NT_PRFPREG, [data, FXSAVE_BYTES])?,
        PTRACE_GETREGSET | PTRACE_SETREGSET => {
            let span: [usize; 2] = task.read(data)?;
            ensure(span[1].is_multiple_of(WORD_BYTES), Errno::EINVAL)?;
            let transfer = if operation == PTRACE_GETREGSET { get_registers } else { set_registers };
            let bytes = transfer(task, tracee, address as u32, span)?;
            task.write(data + WORD_BYTES, bytes)?;
        }
        PTRACE_ARCH_PRCTL => {
            let index = GET_BASES.iter().position(|&get| get == data).ok_or(Errno::EINVAL)?;
            task.write(address, with_stop(tracee, |stop| Ok(stop.context.general.segment_bases[index]))?)?;
        }
        PTRACE_GETEVENTMSG => task.write(data, message)?,
        PTRACE_GETSIGINFO | PTRACE_SETSIGINFO if kind == StopKind::Group => return Err(Errno::EINVAL),
        PTRACE_GETSIGINFO => task.write(data, info.padded())?,
        PTRACE_SETSIGINFO => {
            let info: Info = task.read(data)?;
            with_stop(tracee, |stop| Ok(core::mem::replace(&mut stop.info, info)))?;
        }
        PTRACE_GETSIGMASK | PTRACE_SETSIGMASK if address != size_of::<Set>() => return Err(Errno::EINVAL),
        PTRACE_GETSIGMASK => task.write(data, with_stop(tracee, |stop| Ok(stop.context.blocked))?)?,
        PTRACE_SETSIGMASK => {
            let mask = task.read::<Set>(data)? & !UNBLOCKABLE;
            with_stop(tracee, |stop| Ok(core::mem::replace(&mut stop.context.blocked, mask)))?;
        }
        PTRACE_GET_SYSCALL_INFO => {
            let (call, bytes) = with_stop(tracee, |stop| Ok(describe_call(stop)))?;
            return task.write_bytes(data, &call.as_bytes()[..bytes.min(address)]).map(|()| bytes);
        }
        _ => return Err(Errno::EIO),
    }
    Ok(0)
}

fn with_stop<T>(tracee: &Thread, action: impl FnOnce(&mut PtraceStop) -> Result<T>) -> Result<T> {
    tracee.while_stopped(|_, stop| action(stop))
}

/// Returns how many bytes it has moved.
fn get_registers(task: &mut Task, tracee: &Thread, kind: u32, [address, room]: [usize; 2]) -> Result {
    let set = with_stop(tracee, |stop| stop.context.register_set(kind))?;
    let bytes = set.len().min(room);
    task.write_bytes(address, &set[..bytes]).map(|()| bytes)
}

/// The registers past `len` stay as they are.
fn set_registers(task: &mut Task, tracee: &Thread, kind: u32, [address, len]: [usize; 2]) -> Result {
    let mut set = with_stop(tracee, |stop| stop.context.register_set(kind))?;
    let bytes = set.len().min(len);
    task.read_bytes(address, &mut set[..bytes])?;
    with_stop(tracee, |stop| stop.context.replace_register_set(kind, &set)).map(|()| bytes)
}

/// `offset` is in `struct user`, which holds nothing but registers.
fn peek_user(stop: &PtraceStop, offset: usize) -> Result {
    ensure(offset.is_multiple_of(WORD_BYTES) && offset < USER_BYTES, Errno::EIO)?;
    let general: [usize; 27] = zerocopy::transmute!(stop.context.general);
    Ok(match offset.checked_sub(DEBUG_REGISTERS_AT) {
        Some(offset) => stop.context.breakpoints.register(offset / WORD_BYTES),
        None => general.get(offset / WORD_BYTES).copied().unwrap_or(0),
    })
}

fn poke_user(stop: &mut PtraceStop, offset: usize, value: usize) -> Result<()> {
    ensure(offset.is_multiple_of(WORD_BYTES) && offset < USER_BYTES, Errno::EIO)?;
    let Some(debug_offset) = offset.checked_sub(DEBUG_REGISTERS_AT) else {
        let mut general: [usize; 27] = zerocopy::transmute!(stop.context.general);
        *general.get_mut(offset / WORD_BYTES).ok_or(Errno::EIO)? = value;
        return stop.context.replace_register_set(NT_PRSTATUS, general.as_bytes());
    };
    let mut new = stop.context.breakpoints;
    match debug_offset / WORD_BYTES {
        number @ 0..4 => new.addresses[number] = value,
        6 => new.status = value,
        7 => new.control = value,
        _ => return Err(Errno::EIO),
    }
    ensure(new.is_valid(), Errno::EINVAL).map(|()| stop.context.breakpoints = new)
}

/// With how many of its bytes have a meaning.
fn describe_call(stop: &PtraceStop) -> (CallInfo, usize) {
    let (general, mut details) = (&stop.context.general, [0; 8]);
    let (kind, detail_bytes) = match stop.kind {
        StopKind::SyscallEnter => (PTRACE_SYSCALL_INFO_ENTRY, 7 * WORD_BYTES),
        StopKind::Seccomp => (PTRACE_SYSCALL_INFO_SECCOMP, 7 * WORD_BYTES + size_of::<u32>()),
        StopKind::SyscallExit => (PTRACE_SYSCALL_INFO_EXIT, WORD_BYTES + size_of::<u8>()),
        _ => (PTRACE_SYSCALL_INFO_NONE, 0),
    };
    if kind == PTRACE_SYSCALL_INFO_EXIT {
        (details[0], details[1]) = (general.rax, (1..4096).contains(&general.rax.wrapping_neg()).into());
    } else {
        (details[0], details[7]) = (general.orig_rax, stop.message);
        details[1..7].copy_from_slice(&general.call_arguments());
    }
    let (instruction_pointer, stack_pointer) = (general.rip, general.rsp);
    let call =
        CallInfo { kind, architecture: AUDIT_ARCH_X86_64, instruction_pointer, stack_pointer, details };
    (call, core::mem::offset_of!(CallInfo, details) + detail_bytes)
}
