//! Every entry of `/proc` and `/sys`. In a path, `%` stands for a process's id and `#` for any other number.

use super::{Node, ipc, links, machine, memory_use, mounts, process, settings};
#[cfg(feature = "network")]
use super::{interfaces, network};
use crate::ipc::{memory, message, posix, semaphore};
use crate::process::{DOMAIN_NAME, HOST_NAME, Thread, aio, crash};
use crate::tunable::Tunable;
use crate::{Result, file::pipe, inotify, keys, leases, memory::regions};
use alloc::vec::Vec;
use linux_raw_sys::general::{
    CLONE_NEWCGROUP, CLONE_NEWIPC, CLONE_NEWNET, CLONE_NEWNS, CLONE_NEWPID, CLONE_NEWUSER, CLONE_NEWUTS,
};
use unikiln_fs::Location;
#[cfg(feature = "network")]
use {core::net::SocketAddr, interfaces::ETHERNET, interfaces::LOOPBACK, unikiln_net::Protocol};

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
    /// A link to the namespace with this flag of `clone`.
    Namespace(u32),
    /// A word for each page of the process's memory.
    PageMap,
    Fixed(&'static str),
    Text(fn(Node) -> Result<Vec<u8>>),
    /// A text that `poll` reports on when the mounts change.
    Mounts(fn(Node) -> Result<Vec<u8>>),
    Number(&'static Tunable),
    /// A text, and what a write to it does.
    Setting(fn(Node) -> Result<Vec<u8>>, fn(Node, &[u8]) -> Result<()>),
}

use Content::*;

pub const FILESYSTEMS: &str = "nodev\toverlay\nnodev\tproc\nnodev\tsysfs\nnodev\ttmpfs\n";

pub(super) static ENTRIES: &[(&str, Content)] = &[
    ("proc", Folder),
    // The real one carries the program's environment, which is not for every user to read.
    ("proc/cmdline", Fixed("\n")),
    ("proc/cpuinfo", Text(machine::cpuinfo)),
    ("proc/filesystems", Fixed(FILESYSTEMS)),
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
    ("proc/sys/fs/inotify/max_queued_events", Number(&inotify::MOST_EVENTS)),
    ("proc/sys/fs/inotify/max_user_instances", Number(&inotify::MOST_INSTANCES)),
    ("proc/sys/fs/inotify/max_user_watches", Number(&inotify::MOST_WATCHES)),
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
    ("proc/sys/kernel/keys", Folder),
    ("proc/sys/kernel/keys/maxbytes", Number(&keys::MOST_BYTES[0])),
    ("proc/sys/kernel/keys/maxkeys", Number(&keys::MOST_KEYS[0])),
    ("proc/sys/kernel/keys/root_maxbytes", Number(&keys::MOST_BYTES[1])),
    ("proc/sys/kernel/keys/root_maxkeys", Number(&keys::MOST_KEYS[1])),
    ("proc/sys/kernel/msg_next_id", Number(&message::SETTINGS.next_id)),
    ("proc/sys/kernel/msgmax", Number(&message::MESSAGE_BYTES)),
    ("proc/sys/kernel/msgmnb", Number(&message::QUEUE_BYTES)),
    ("proc/sys/kernel/msgmni", Number(&message::SETTINGS.most_objects)),
    ("proc/sys/kernel/ngroups_max", Fixed("65536\n")),
    ("proc/sys/kernel/osrelease", Fixed("6.1.0-unikiln\n")),
    ("proc/sys/kernel/ostype", Fixed("Linux\n")),
    ("proc/sys/kernel/pid_max", Number(&crate::process::ID_LIMIT)),
    ("proc/sys/kernel/printk", Setting(settings::log_levels, settings::set_log_levels)),
    ("proc/sys/kernel/randomize_va_space", Fixed("2\n")),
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
    ("proc/sys/net/core/somaxconn", Fixed("4096\n")),
    ("proc/sys/net/core/rmem_default", Fixed("212992\n")),
    ("proc/sys/net/core/rmem_max", Fixed("4194304\n")),
    ("proc/sys/net/core/wmem_default", Fixed("212992\n")),
    ("proc/sys/net/core/wmem_max", Fixed("4194304\n")),
    ("proc/sys/net/ipv4", Folder),
    ("proc/sys/net/ipv4/ip_forward", Fixed("0\n")),
    ("proc/sys/net/ipv4/ip_local_port_range", Fixed("32768\t60999\n")),
    ("proc/sys/net/ipv4/ip_unprivileged_port_start", Fixed("0\n")),
    ("proc/sys/net/ipv4/tcp_fastopen", Fixed("0\n")),
    ("proc/sys/net/ipv4/tcp_keepalive_intvl", Fixed("75\n")),
    ("proc/sys/net/ipv4/tcp_keepalive_probes", Fixed("9\n")),
    ("proc/sys/net/ipv4/tcp_keepalive_time", Fixed("7200\n")),
    ("proc/sys/net/ipv4/tcp_syncookies", Fixed("1\n")),
    ("proc/sys/net/ipv6", Folder),
    ("proc/sys/net/ipv6/bindv6only", Fixed("0\n")),
    ("proc/sys/vm", Folder),
    ("proc/sys/vm/drop_caches", Setting(|_| settings::line(0), settings::drop_caches)),
    ("proc/sys/vm/max_map_count", Number(&regions::MOST_REGIONS)),
    ("proc/sys/vm/mmap_min_addr", Fixed("65536\n")),
    // `fork` never fails for the size of what it would copy, which is what programs ask this for.
    ("proc/sys/vm/overcommit_memory", Fixed("1\n")),
    // The kernel stands in for process 1, and shows as one of Linux's own threads would.
    ("proc/1", Folder),
    ("proc/1/cgroup", Fixed("0::/\n")),
    ("proc/1/cmdline", Fixed("")),
    ("proc/1/comm", Fixed("unikiln\n")),
    ("proc/1/environ", Fixed("")),
    ("proc/1/mountinfo", Mounts(mounts::details)),
    ("proc/1/mounts", Mounts(mounts::table)),
    ("proc/1/ns", Folder),
    ("proc/1/ns/cgroup", Namespace(CLONE_NEWCGROUP)),
    ("proc/1/ns/ipc", Namespace(CLONE_NEWIPC)),
    ("proc/1/ns/mnt", Namespace(CLONE_NEWNS)),
    ("proc/1/ns/net", Namespace(CLONE_NEWNET)),
    ("proc/1/ns/pid", Namespace(CLONE_NEWPID)),
    ("proc/1/ns/user", Namespace(CLONE_NEWUSER)),
    ("proc/1/ns/uts", Namespace(CLONE_NEWUTS)),
    ("proc/1/stat", Text(process::stat_of_init)),
    ("proc/1/statm", Fixed("0 0 0 0 0 0 0\n")),
    ("proc/1/status", Fixed(process::STATUS_OF_INIT)),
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
    ("proc/%/net/raw", Text(|_| network::internet(Protocol::RawIcmp, SocketAddr::is_ipv4))),
    #[cfg(feature = "network")]
    ("proc/%/net/raw6", Text(|_| network::internet(Protocol::RawIcmp, SocketAddr::is_ipv6))),
    #[cfg(feature = "network")]
    ("proc/%/net/snmp", Text(network::counters)),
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
    ("proc/%/ns", Folder),
    ("proc/%/ns/cgroup", Namespace(CLONE_NEWCGROUP)),
    ("proc/%/ns/ipc", Namespace(CLONE_NEWIPC)),
    ("proc/%/ns/mnt", Namespace(CLONE_NEWNS)),
    ("proc/%/ns/net", Namespace(CLONE_NEWNET)),
    ("proc/%/ns/pid", Namespace(CLONE_NEWPID)),
    ("proc/%/ns/user", Namespace(CLONE_NEWUSER)),
    ("proc/%/ns/uts", Namespace(CLONE_NEWUTS)),
    ("proc/%/oom_score_adj", Setting(settings::kill_bias, settings::set_kill_bias)),
    ("proc/%/pagemap", PageMap),
    ("proc/%/personality", Text(settings::personality)),
    ("proc/%/root", Place(links::root)),
    ("proc/%/smaps", Text(memory_use::smaps)),
    ("proc/%/smaps_rollup", Text(memory_use::rollup)),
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
    ("sys/class", Folder),
    #[cfg(feature = "network")]
    ("sys/class/net", Folder),
    #[cfg(feature = "network")]
    ("sys/class/net/lo", Folder),
    #[cfg(feature = "network")]
    ("sys/class/net/lo/address", Text(|_| interfaces::address(LOOPBACK))),
    #[cfg(feature = "network")]
    ("sys/class/net/lo/flags", Text(|_| interfaces::flags(LOOPBACK))),
    #[cfg(feature = "network")]
    ("sys/class/net/lo/ifindex", Text(|_| interfaces::index(LOOPBACK))),
    #[cfg(feature = "network")]
    ("sys/class/net/lo/mtu", Text(|_| interfaces::mtu(LOOPBACK))),
    #[cfg(feature = "network")]
    ("sys/class/net/lo/type", Text(|_| interfaces::hardware(LOOPBACK))),
    #[cfg(feature = "network")]
    ("sys/class/net/lo/operstate", Fixed("unknown\n")),
    #[cfg(feature = "network")]
    ("sys/class/net/eth#", Each(interfaces::first_ethernet)),
    #[cfg(feature = "network")]
    ("sys/class/net/eth#/address", Text(|_| interfaces::address(ETHERNET))),
    #[cfg(feature = "network")]
    ("sys/class/net/eth#/flags", Text(|_| interfaces::flags(ETHERNET))),
    #[cfg(feature = "network")]
    ("sys/class/net/eth#/ifindex", Text(|_| interfaces::index(ETHERNET))),
    #[cfg(feature = "network")]
    ("sys/class/net/eth#/mtu", Text(|_| interfaces::mtu(ETHERNET))),
    #[cfg(feature = "network")]
    ("sys/class/net/eth#/type", Text(|_| interfaces::hardware(ETHERNET))),
    #[cfg(feature = "network")]
    ("sys/class/net/eth#/operstate", Fixed("up\n")),
    ("sys/devices", Folder),
    ("sys/devices/system", Folder),
    ("sys/devices/system/cpu", Folder),
    ("sys/devices/system/cpu/kernel_max", Text(|_| settings::line(unikiln_hal::MAX_CPUS as u64 - 1))),
    ("sys/devices/system/cpu/online", Text(machine::cpu_list)),
    ("sys/devices/system/cpu/possible", Text(machine::cpu_list)),
    ("sys/devices/system/cpu/present", Text(machine::cpu_list)),
    ("sys/devices/system/cpu/cpu#", Each(machine::first_cpu)),
    // Each CPU is a core of its own, in one package.
    ("sys/devices/system/cpu/cpu#/topology", Folder),
    ("sys/devices/system/cpu/cpu#/topology/core_id", Text(|node| settings::line(node.number))),
    ("sys/devices/system/cpu/cpu#/topology/core_siblings", Text(machine::cpu_map)),
    ("sys/devices/system/cpu/cpu#/topology/core_siblings_list", Text(machine::cpu_list)),
    ("sys/devices/system/cpu/cpu#/topology/physical_package_id", Fixed("0\n")),
    ("sys/devices/system/cpu/cpu#/topology/thread_siblings", Text(machine::own_cpu_map)),
    ("sys/devices/system/cpu/cpu#/topology/thread_siblings_list", Text(|node| settings::line(node.number))),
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
