//! Facts about the machine, and random numbers.

use crate::file::{buffers::Buffers, device::Device};
use crate::process::{host_name, set_host_name, thread_count};
use crate::task::Task;
use crate::time::SECOND;
use crate::{Errno, Outcome, Result, errno::ensure};
use linux_raw_sys::general::{CAP_SYS_ADMIN, GRND_INSECURE, GRND_NONBLOCK, GRND_RANDOM};
use unikiln_hal::{Access, PAGE_BYTES, memory_use, time};

/// Programs decide what to use by the release, so it is that of the Linux which the kernel is tested against.
const NAMES: [&str; 6] =
    ["Linux", "", "6.1.0-unikiln", concat!("#1 Unikiln ", env!("CARGO_PKG_VERSION")), "x86_64", "(none)"];

pub fn uname(task: &mut Task, address: usize) -> Result<()> {
    let mut fields = [[0; 65]; 6];
    fields
        .iter_mut()
        .zip(NAMES)
        .for_each(|(field, name)| field[..name.len()].copy_from_slice(name.as_bytes()));
    fields[1] = host_name();
    task.write(address, fields)
}

pub fn sethostname(task: &mut Task, address: usize, bytes: usize) -> Result<()> {
    ensure(task.process.can(CAP_SYS_ADMIN), Errno::EPERM)?;
    let mut name = [0; 65];
    task.read_bytes(address, name[..64].get_mut(..bytes).ok_or(Errno::EINVAL)?)?;
    set_host_name(name);
    Ok(())
}

pub fn sysinfo(task: &mut Task, address: usize) -> Result<()> {
    let (memory, uptime) = (memory_use(), time::now().div_ceil(SECOND) as usize);
    let (total, free) = (memory.total_pages * PAGE_BYTES, memory.free_pages * PAGE_BYTES);
    task.write(address, [uptime, 0, 0, 0, total, free, 0, 0, 0, 0, thread_count() & 0xffff, 0, 0, 1])
}

pub fn getrandom(task: &mut Task, address: usize, bytes: usize, flags: u32) -> Outcome {
    ensure(flags & !(GRND_NONBLOCK | GRND_RANDOM | GRND_INSECURE) == 0, Errno::EINVAL)?;
    task.transfer(
        &mut Buffers::user(&[[address, bytes]])?,
        Access::Write,
        |to, _| Ok(Device::Random.fill(to)),
    )
}
