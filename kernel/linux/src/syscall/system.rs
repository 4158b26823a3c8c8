//! Facts about the machine, and random numbers.

use crate::file::{buffers::Buffers, device::Device};
use crate::process::{DOMAIN_NAME, HOST_NAME, Name, Traits, load, thread_count};
use crate::task::Task;
use crate::time::SECOND;
use crate::{Errno, Outcome, PROCESSES, Result, errno::ensure};
use linux_raw_sys::general::{CAP_SYS_ADMIN, GRND_INSECURE, GRND_NONBLOCK, GRND_RANDOM};
use unikiln_hal::{Access, PAGE_BYTES, memory_use, time};

/// Programs decide what to use by the release, so it is that of the Linux which the kernel is tested against.
const NAMES: [&str; 6] =
    ["Linux", "", "6.1.0-unikiln", concat!("#1 Unikiln ", env!("CARGO_PKG_VERSION")), "x86_64", "(none)"];

/// The same, as Linux gives it to a program that knows only 2.6.
const OLD_RELEASE: &[u8] = b"2.6.61-unikiln";
const PER_LINUX32: u32 = 8;

pub fn uname(task: &mut Task, address: usize) -> Result<()> {
    let mut fields = [[0; 65]; 6];
    fields
        .iter_mut()
        .zip(NAMES)
        .for_each(|(field, name)| field[..name.len()].copy_from_slice(name.as_bytes()));
    fields[1] = HOST_NAME.get();
    if PROCESSES {
        fields[5] = DOMAIN_NAME.get();
        if task.thread.has_personality(Traits::UNAME26) {
            fields[2][..OLD_RELEASE.len()].copy_from_slice(OLD_RELEASE);
        }
        if task.thread.traits().personality & 0xff == PER_LINUX32 {
            fields[4][..6].copy_from_slice(b"i686\0\0");
        }
    }
    task.write(address, fields)
}

pub fn set_name(task: &mut Task, name: &Name, address: usize, bytes: u32) -> Result<()> {
    ensure(task.process.can(CAP_SYS_ADMIN), Errno::EPERM)?;
    name.set(bytes as usize, |text| task.read_bytes(address, text))
}

pub fn sysinfo(task: &mut Task, address: usize) -> Result<()> {
    let (memory, uptime) = (memory_use(), time::now().div_ceil(SECOND) as usize);
    let (total, free) = (memory.total_pages * PAGE_BYTES, memory.free_pages * PAGE_BYTES);
    let [one, five, fifteen] = if PROCESSES { load::averages().map(|load| load as usize) } else { [0; 3] };
    task.write(
        address,
        [uptime, one, five, fifteen, total, free, 0, 0, 0, 0, thread_count() & 0xffff, 0, 0, 1],
    )
}

pub fn getrandom(task: &mut Task, address: usize, bytes: usize, flags: u32) -> Outcome {
    ensure(matches!(flags & !GRND_NONBLOCK, 0 | GRND_RANDOM | GRND_INSECURE), Errno::EINVAL)?;
    task.transfer(
        &mut Buffers::user(&[[address, bytes]])?,
        Access::Write,
        |to, _| Ok(Device::Random.fill(to)),
    )
}
