//! Every entry of `/proc` and `/sys`. In a path, `%` stands for a process's id and `#` for any other number.

#[cfg(feature = "network")]
use super::network;
use super::{Node, ipc, links, machine, memory_use, mounts, process, settings};
use crate::ipc::{memory, message, posix, semaphore};
use crate::process::{DOMAIN_NAME, HOST_NAME, Thread, aio, crash};
use crate::tunable::Tunable;
use crate::{Result, file::pipe, leases};
use alloc::vec::Vec;
use unikiln_fs::Location;
#[cfg(feature = "network")]
use {core::net::SocketAddr, unikiln_net::Protocol};

#[derive(Clone, Copy)]
pub(super) enum Content {
    Folder,
    /// A folder for each of some numbers. The function gives the least that is no less than its argument.
    Each(fn(Node, u32) -> Option<u32>),
    /// A link for each descriptor.
    Descriptor,
    /// A file about each descriptor.
    Details,
    /// A link whose text depends on who asks.
    Link(fn(&Thread) -> Vec<u8>),
    /// A link to something that the process holds.
    Place(fn(Node) -> Result<Location>),
    /// The link to its program.
    Program,
    /// Its address space.
    Memory,
    Fixed(&'static str),
    Text(fn(Node) -> Result<Vec<u8>>),
    /// A text that `poll` reports on when the mounts change.
    Mounts(fn(Node) -> Result<Vec<u8>>),
    Number(&'static Tunable),
    /// A text, and what a write to it does.
    Setting(fn(Node) -> Result<Vec<u8>>, fn(Node, &[u8]) -> Result<()>),
}

use Content::*;

pub(super) static ENTRIES: &[(&str, Content)] = &[
    ("proc", Folder),
    ("proc/cpuinfo", Text(machine::cpuinfo)),
    ("proc/filesystems", Fixed("nodev\toverlay\nnodev\tproc\nnodev\tsysfs\nnodev\ttmpfs\n")),
    ("proc/loadavg", Text(machine::loadavg)),
    ("proc/meminfo", Text(machine::meminfo)),
    ("proc/mounts", Link(|_| b"self/mounts".into())),
    #[cfg(feature = "network")]
    ("proc/net", Link(|_| b"self/net".into())),
    ("proc/self", Link(links::own_folder)),
    ("proc/stat", Text(machine::stat)),
    ("proc/swaps", Fixed("Filename\t\t\t\tType\t\tSize\t\tUsed\t\tPriority\n")),
    ("proc/thread-self", Link(links::own_thread_folder)),
    ("proc/uptime", Text(machine::uptime)),
    (
        "proc/version",
        Fixed(concat!("Linux version 6.1.0-unikiln #1 Unikiln ", env!("CARGO_PKG_VERSION"), "\n")),
    ),
    ("proc/vmstat", Text(machine::vmstat)),
    ("proc/sysvipc", Folder),
    ("proc/sysvipc/msg", Text(ipc::queues)),
    ("proc/sysvipc/sem", Text(ipc::semaphores)),
    ("proc/sysvipc/shm", Text(ipc::segments)),
    ("proc/sys", Folder),
    ("proc/sys/fs", Folder),
    ("proc/sys/fs/aio-max-nr", Number(&aio::MOST_EVENTS)),
    ("proc/sys/fs/aio-nr", Text(|_| Ok(alloc::format!("{}\n", aio::EVENTS.load()).into()))),
    ("proc/sys/fs/file-max", Fixed("9223372036854775807\n")),
    ("proc/sys/fs/inotify", Folder),
    ("proc/sys/fs/inotify/max_queued_events", Fixed("16384\n")),
    ("proc/sys/fs/lease-break-time", Number(&leases::BREAK_SECONDS)),
    ("proc/sys/fs/mqueue", Folder),
    ("proc/sys/fs/mqueue/msg_default", Number(&posix::DEFAULTS[0])),
    ("proc/sys/fs/mqueue/msg_max", Number(&posix::LIMITS[0])),
    ("proc/sys/fs/mqueue/msgsize_default", Number(&posix::DEFAULTS[1])),
    ("proc/sys/fs/mqueue/msgsize_max", Number(&posix::LIMITS[1])),
    ("proc/sys/fs/mqueue/queues_max", Number(&posix::MOST_QUEUES)),
    ("proc/sys/fs/nr_open", Fixed("1048576\n")),
    ("proc/sys/fs/pipe-max-size", Number(&pipe::CAPACITY_LIMIT)),
    ("proc/sys/kernel", Folder),
    ("proc/sys/kernel/cap_last_cap", Fixed("40\n")),
    ("proc/sys/kernel/core_pattern", Setting(settings::core_pattern, settings::set_core_pattern)),
    ("proc/sys/kernel/core_uses_pid", Number(&crash::CORE_USES_PID)),
    (
        "proc/sys/kernel/domainname",
        Setting(|_| settings::name(&DOMAIN_NAME), |_, text| settings::set_name(&DOMAIN_NAME, text)),
    ),
    (
        "proc/sys/kernel/hostname",
        Setting(|_| settings::name(&HOST_NAME), |_, text| settings::set_name(&HOST_NAME, text)),
    ),
    ("proc/sys/kernel/msg_next_id", Number(&message::SETTINGS.next_id)),
    ("proc/sys/kernel/msgmax", Number(&message::MESSAGE_BYTES)),
    ("proc/sys/kernel/msgmnb", Number(&message::QUEUE_BYTES)),
    ("proc/sys/kernel/msgmni", Number(&message::SETTINGS.most_objects)),
    ("proc/sys/kernel/ngroups_max", Fixed("65536\n")),
    ("proc/sys/kernel/osrelease", Fixed("6.1.0-unikiln\n")),
    ("proc/sys/kernel/ostype", Fixed("Linux\n")),
    ("proc/sys/kernel/pid_max", Fixed("4194304\n")),
    ("proc/sys/kernel/random", Folder),
    ("proc/sys/kernel/random/boot_id", Text(machine::boot_id)),
    ("proc/sys/kernel/random/entropy_avail", Fixed("256\n")),
    ("proc/sys/kernel/random/poolsize", Fixed("256\n")),
    ("proc/sys/kernel/random/uuid", Text(machine::uuid)),
    (
        "proc/sys/kernel/sched_rr_timeslice_ms",
        Text(|_| settings::line(crate::sched::ROUND_NANOSECONDS / 1_000_000)),
    ),
    ("proc/sys/kernel/sem", Setting(settings::semaphore_limits, settings::set_semaphore_limits)),
    ("proc/sys/kernel/sem_next_id", Number(&semaphore::SETTINGS.next_id)),
    ("proc/sys/kernel/shm_next_id", Number(&memory::SETTINGS.next_id)),
    ("proc/sys/kernel/shmall", Number(&memory::TOTAL_PAGES)),
    ("proc/sys/kernel/shmmax", Number(&memory::SEGMENT_BYTES)),
    ("proc/sys/kernel/shmmni", Number(&memory::SETTINGS.most_objects)),
    ("proc/sys/kernel/tainted", Fixed("0\n")),
    ("proc/sys/kernel/threads-max", Fixed("4194304\n")),
    ("proc/sys/kernel/version", Fixed(concat!("#1 Unikiln ", env!("CARGO_PKG_VERSION"), "\n"))),
    ("proc/sys/net", Folder),
    ("proc/sys/net/core", Folder),
    ("proc/sys/net/core/somaxconn", Fixed("65535\n")),
    ("proc/sys/vm", Folder),
    ("proc/sys/vm/drop_caches", Setting(|_| settings::line(0), settings::drop_caches)),
    ("proc/sys/vm/max_map_count", Fixed("262144\n")),
    ("proc/sys/vm/mmap_min_addr", Fixed("65536\n")),
    // `fork` never fails for the size of what it would copy, which is what programs ask this for.
    ("proc/sys/vm/overcommit_memory", Fixed("1\n")),
    ("proc/%", Each(process::first_process)),
    ("proc/%/auxv", Text(process::auxiliary)),
    ("proc/%/cgroup", Fixed("0::/\n")),
    ("proc/%/cmdline", Text(process::command_line)),
    ("proc/%/comm", Setting(process::name, settings::set_thread_name)),
    ("proc/%/coredump_filter", Setting(settings::dump_filter, settings::set_dump_filter)),
    ("proc/%/cwd", Place(links::workdir)),
    ("proc/%/environ", Text(process::environment)),
    ("proc/%/exe", Program),
    ("proc/%/fd", Folder),
    ("proc/%/fd/#", Descriptor),
    ("proc/%/fdinfo", Folder),
    ("proc/%/fdinfo/#", Details),
    ("proc/%/limits", Text(process::limits)),
    ("proc/%/maps", Text(memory_use::maps)),
    ("proc/%/mem", Memory),
    ("proc/%/mountinfo", Mounts(mounts::details)),
    ("proc/%/mounts", Mounts(mounts::table)),
    #[cfg(feature = "network")]
    ("proc/%/net", Folder),
    #[cfg(feature = "network")]
    ("proc/%/net/dev", Text(network::devices)),
    #[cfg(feature = "network")]
    ("proc/%/net/if_inet6", Text(network::ipv6_addresses)),
    #[cfg(feature = "network")]
    ("proc/%/net/ipv6_route", Text(network::ipv6_routes)),
    #[cfg(feature = "network")]
    ("proc/%/net/route", Text(network::ipv4_routes)),
    #[cfg(feature = "network")]
    ("proc/%/net/sockstat", Text(network::summary)),
    #[cfg(feature = "network")]
    ("proc/%/net/tcp", Text(|_| network::internet(Protocol::Tcp, SocketAddr::is_ipv4))),
    #[cfg(feature = "network")]
    ("proc/%/net/tcp6", Text(|_| network::internet(Protocol::Tcp, SocketAddr::is_ipv6))),
    #[cfg(feature = "network")]
    ("proc/%/net/udp", Text(|_| network::internet(Protocol::Udp, SocketAddr::is_ipv4))),
    #[cfg(feature = "network")]
    ("proc/%/net/udp6", Text(|_| network::internet(Protocol::Udp, SocketAddr::is_ipv6))),
    #[cfg(feature = "network")]
    ("proc/%/net/unix", Text(network::unix)),
    ("proc/%/oom_score_adj", Setting(settings::kill_bias, settings::set_kill_bias)),
    ("proc/%/personality", Text(settings::personality)),
    ("proc/%/root", Place(links::root)),
    ("proc/%/smaps", Text(memory_use::smaps)),
    ("proc/%/stat", Text(process::stat)),
    ("proc/%/statm", Text(memory_use::statm)),
    ("proc/%/status", Text(process::status)),
    ("proc/%/task", Folder),
    ("proc/%/task/#", Each(process::first_thread)),
    ("proc/%/task/#/children", Text(process::children)),
    ("proc/%/task/#/cmdline", Text(process::command_line)),
    ("proc/%/task/#/comm", Setting(process::name, settings::set_thread_name)),
    ("proc/%/task/#/maps", Text(memory_use::maps)),
    ("proc/%/task/#/mem", Memory),
    ("proc/%/task/#/stat", Text(process::stat)),
    ("proc/%/task/#/statm", Text(memory_use::statm)),
    ("proc/%/task/#/status", Text(process::status)),
    ("proc/%/timerslack_ns", Setting(settings::timer_slack, settings::set_timer_slack)),
    ("sys", Folder),
    ("sys/devices", Folder),
    ("sys/devices/system", Folder),
    ("sys/devices/system/cpu", Folder),
    ("sys/devices/system/cpu/online", Text(machine::cpu_list)),
    ("sys/devices/system/cpu/possible", Text(machine::cpu_list)),
    ("sys/devices/system/cpu/present", Text(machine::cpu_list)),
    ("sys/devices/system/cpu/cpu#", Each(machine::first_cpu)),
    ("sys/devices/system/node", Folder),
    ("sys/devices/system/node/has_cpu", Fixed("0\n")),
    ("sys/devices/system/node/has_memory", Fixed("0\n")),
    ("sys/devices/system/node/online", Fixed("0\n")),
    ("sys/devices/system/node/possible", Fixed("0\n")),
    ("sys/devices/system/node/node0", Folder),
    ("sys/devices/system/node/node0/cpulist", Text(machine::cpu_list)),
    ("sys/devices/system/node/node0/cpumap", Text(machine::cpu_map)),
    ("sys/devices/system/node/node0/distance", Fixed("10\n")),
    ("sys/devices/system/node/node0/meminfo", Text(machine::node_meminfo)),
    ("sys/kernel", Folder),
    ("sys/kernel/mm", Folder),
    ("sys/kernel/mm/transparent_hugepage", Folder),
    ("sys/kernel/mm/transparent_hugepage/enabled", Fixed("always madvise [never]\n")),
];
