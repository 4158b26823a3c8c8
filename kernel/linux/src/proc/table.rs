//! Every entry of `/proc` and `/sys`. In a path, `%` stands for a process's id and `#` for any other number.

use super::{Node, links, machine, mounts, process};
use crate::{Result, process::Thread};
use alloc::vec::Vec;
use unikiln_fs::Location;

#[derive(Clone, Copy)]
pub(super) enum Content {
    Folder,
    /// A folder for each of some numbers. The function gives the least that is no less than its argument.
    Each(fn(Node, u32) -> Option<u32>),
    /// A link for each descriptor.
    Descriptor,
    /// A link whose text depends on who asks.
    Link(fn(&Thread) -> Vec<u8>),
    /// A link to something that the process holds.
    Place(fn(Node) -> Result<Location>),
    /// The link to its program.
    Program,
    Fixed(&'static str),
    Text(fn(Node) -> Result<Vec<u8>>),
}

use Content::*;

pub(super) static ENTRIES: &[(&str, Content)] = &[
    ("proc", Folder),
    ("proc/cpuinfo", Text(machine::cpuinfo)),
    ("proc/filesystems", Fixed("nodev\toverlay\nnodev\tproc\nnodev\tsysfs\nnodev\ttmpfs\n")),
    ("proc/loadavg", Text(machine::loadavg)),
    ("proc/meminfo", Text(machine::meminfo)),
    ("proc/mounts", Link(|_| b"self/mounts".into())),
    ("proc/self", Link(links::own_folder)),
    ("proc/stat", Text(machine::stat)),
    ("proc/thread-self", Link(links::own_thread_folder)),
    ("proc/uptime", Text(machine::uptime)),
    (
        "proc/version",
        Fixed(concat!("Linux version 6.1.0-unikiln #1 Unikiln ", env!("CARGO_PKG_VERSION"), "\n")),
    ),
    ("proc/sys", Folder),
    ("proc/sys/fs", Folder),
    ("proc/sys/fs/nr_open", Fixed("1048576\n")),
    ("proc/sys/fs/pipe-max-size", Fixed("1048576\n")),
    ("proc/sys/kernel", Folder),
    ("proc/sys/kernel/cap_last_cap", Fixed("40\n")),
    ("proc/sys/kernel/hostname", Text(machine::host_name)),
    ("proc/sys/kernel/ngroups_max", Fixed("65536\n")),
    ("proc/sys/kernel/osrelease", Fixed("6.1.0-unikiln\n")),
    ("proc/sys/kernel/ostype", Fixed("Linux\n")),
    ("proc/sys/kernel/pid_max", Fixed("4194304\n")),
    ("proc/sys/kernel/random", Folder),
    ("proc/sys/kernel/random/uuid", Text(machine::uuid)),
    ("proc/sys/net", Folder),
    ("proc/sys/net/core", Folder),
    ("proc/sys/net/core/somaxconn", Fixed("65535\n")),
    ("proc/sys/vm", Folder),
    ("proc/sys/vm/max_map_count", Fixed("262144\n")),
    ("proc/sys/vm/mmap_min_addr", Fixed("65536\n")),
    // `fork` never fails for the size of what it would copy, which is what programs ask this for.
    ("proc/sys/vm/overcommit_memory", Fixed("1\n")),
    ("proc/%", Each(process::first_process)),
    ("proc/%/auxv", Text(process::auxiliary)),
    ("proc/%/cgroup", Fixed("0::/\n")),
    ("proc/%/cmdline", Text(process::command_line)),
    ("proc/%/comm", Text(process::name)),
    ("proc/%/cwd", Place(links::workdir)),
    ("proc/%/environ", Text(process::environment)),
    ("proc/%/exe", Program),
    ("proc/%/fd", Folder),
    ("proc/%/fd/#", Descriptor),
    ("proc/%/limits", Text(process::limits)),
    ("proc/%/maps", Text(process::maps)),
    ("proc/%/mountinfo", Text(mounts::details)),
    ("proc/%/mounts", Text(mounts::table)),
    ("proc/%/root", Place(links::root)),
    ("proc/%/stat", Text(process::stat)),
    ("proc/%/statm", Text(process::statm)),
    ("proc/%/status", Text(process::status)),
    ("proc/%/task", Folder),
    ("proc/%/task/#", Each(process::first_thread)),
    ("proc/%/task/#/comm", Text(process::name)),
    ("proc/%/task/#/stat", Text(process::stat)),
    ("proc/%/task/#/status", Text(process::status)),
    ("sys", Folder),
    ("sys/devices", Folder),
    ("sys/devices/system", Folder),
    ("sys/devices/system/cpu", Folder),
    ("sys/devices/system/cpu/online", Text(machine::cpu_list)),
    ("sys/devices/system/cpu/possible", Text(machine::cpu_list)),
    ("sys/devices/system/cpu/present", Text(machine::cpu_list)),
    ("sys/devices/system/cpu/cpu#", Each(machine::first_cpu)),
    ("sys/kernel", Folder),
    ("sys/kernel/mm", Folder),
    ("sys/kernel/mm/transparent_hugepage", Folder),
    ("sys/kernel/mm/transparent_hugepage/enabled", Fixed("always madvise [never]\n")),
];
