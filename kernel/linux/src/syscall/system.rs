//! Facts about the machine, and random numbers.

use crate::buffers::Buffers;
use crate::file::device::Device;
use crate::time::SECOND;
use crate::{Errno, Kernel, Result, errno::ensure};
use linux_raw_sys::general::{CAP_SYS_ADMIN, GRND_INSECURE, GRND_NONBLOCK, GRND_RANDOM};
use unikiln_hal::{Access, PAGE_BYTES, memory_use, time};

/// Programs decide what to use by the release, so it is that of the Linux which the kernel is tested against.
const NAMES: [&str; 6] =
    ["Linux", "", "6.1.0-unikiln", concat!("#1 Unikiln ", env!("CARGO_PKG_VERSION")), "x86_64", "(none)"];

pub fn uname(k: &mut Kernel, address: usize) -> Result {
    let mut fields = [[0; 65]; 6];
    fields
        .iter_mut()
        .zip(NAMES)
        .for_each(|(field, name)| field[..name.len()].copy_from_slice(name.as_bytes()));
    fields[1] = k.host_name;
    k.write(address, fields).map(|()| 0)
}

pub fn sethostname(k: &mut Kernel, address: usize, bytes: usize) -> Result {
    ensure(k.process().credentials.can(CAP_SYS_ADMIN), Errno::EPERM)?;
    let mut name = [0; 65];
    k.read_bytes(address, name[..64].get_mut(..bytes).ok_or(Errno::EINVAL)?)?;
    k.host_name = name;
    Ok(0)
}

pub fn sysinfo(k: &mut Kernel, address: usize) -> Result {
    let (memory, uptime) = (memory_use(), time::now().div_ceil(SECOND) as usize);
    let (total, free) = (memory.total_pages * PAGE_BYTES, memory.free_pages * PAGE_BYTES);
    k.write(address, [uptime, 0, 0, 0, total, free, 0, 0, 0, 0, k.threads.len() & 0xffff, 0, 0, 1])
        .map(|()| 0)
}

pub fn getrandom(k: &mut Kernel, address: usize, bytes: usize, flags: u32) -> Result {
    ensure(flags & !(GRND_NONBLOCK | GRND_RANDOM | GRND_INSECURE) == 0, Errno::EINVAL)?;
    k.transfer(&mut Buffers::user(&[[address, bytes]])?, Access::Write, |k, to, _| {
        k.read_device(Device::Random, to)
    })
}
