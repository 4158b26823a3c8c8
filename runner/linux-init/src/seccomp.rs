//! The `container` target's seccomp filter. For x86-64, it decides as Docker's default profile does for a container with
//! the default capabilities. That profile lists what is allowed, and this lists the rest.

use anyhow::{Result, ensure};
use libc::{
    BPF_ABS, BPF_JEQ, BPF_JGT, BPF_JMP, BPF_JSET, BPF_LD, BPF_RET, BPF_W, SECCOMP_RET_ALLOW,
    SECCOMP_RET_ERRNO, sock_filter,
};

/// Where `struct seccomp_data` has the call's number, the architecture, and the low half of the first argument.
const NUMBER: u32 = 0;
const ARCHITECTURE: u32 = 4;
const FIRST_ARGUMENT: u32 = 16;
const X86_64: u32 = 0xc000_003e;

const REFUSE: u32 = SECCOMP_RET_ERRNO | libc::EPERM as u32;
/// As runc answers a call that is newer than the profile, so that a C library falls back on an older one.
const LACK: u32 = SECCOMP_RET_ERRNO | libc::ENOSYS as u32;
/// `removexattrat`.
const NEWEST: u32 = 466;

/// The first and last number of each run of calls that are refused.
const REFUSED: [(u32, u32); 28] = [
    (103, 103), // syslog
    (134, 134), // uselib
    (136, 136), // ustat
    (139, 139), // sysfs
    (153, 153), // vhangup
    (155, 156), // pivot_root, _sysctl
    (163, 185), // acct to security: the clock, mounts, swap, host names, ports, modules and quotas
    (212, 212), // lookup_dcookie
    (227, 227), // clock_settime
    (236, 239), // vserver, and memory policies
    (246, 246), // kexec_load
    (248, 250), // keys
    (256, 256), // migrate_pages
    (272, 272), // unshare
    (279, 279), // move_pages
    (298, 298), // perf_event_open
    (300, 300), // fanotify_init
    (304, 304), // open_by_handle_at
    (308, 308), // setns
    (312, 313), // kcmp, finit_module
    (320, 321), // kexec_file_load, bpf
    (323, 323), // userfaultfd
    (425, 433), // io_uring, and the new calls for mounts
    (438, 438), // pidfd_getfd
    (440, 440), // process_madvise
    (442, 443), // mount_setattr, quotactl_fd
    (450, 450), // set_mempolicy_home_node
    (459, 461), // security modules
];
/// Every `CLONE_NEW*` that `clone` has.
const NAMESPACES: u32 = 0x7e02_0000;
/// Linux's own, with a 32-bit or a 2.6 `uname`, and the question of which is in use.
const PERSONALITIES: [u32; 5] = [0, 8, 0x2_0000, 0x2_0008, u32::MAX];

fn load(offset: u32) -> sock_filter {
    sock_filter { code: (BPF_LD | BPF_W | BPF_ABS) as u16, jt: 0, jf: 0, k: offset }
}

fn answer(action: u32) -> sock_filter {
    sock_filter { code: BPF_RET as u16, jt: 0, jf: 0, k: action }
}

/// Skips `if_true` or `if_false` instructions.
fn jump(test: u32, value: u32, if_true: u8, if_false: u8) -> sock_filter {
    sock_filter { code: (BPF_JMP | test) as u16, jt: if_true, jf: if_false, k: value }
}

/// The call gets `action` if its first argument passes the test with one of the values, and `otherwise` if not.
fn by_argument(call: i64, test: u32, values: &[u32], action: u32, otherwise: u32) -> Vec<sock_filter> {
    let mut steps = vec![jump(BPF_JEQ, call as u32, 0, 2 + 2 * values.len() as u8), load(FIRST_ARGUMENT)];
    steps.extend(values.iter().flat_map(|&value| [jump(test, value, 0, 1), answer(action)]));
    steps.push(answer(otherwise));
    steps
}

fn program() -> Vec<sock_filter> {
    let mut steps = vec![load(ARCHITECTURE), jump(BPF_JEQ, X86_64, 1, 0), answer(LACK), load(NUMBER)];
    steps.extend([jump(BPF_JGT, NEWEST, 0, 1), answer(LACK)]);
    // A filter cannot read the flags of `clone3`.
    steps.extend([jump(BPF_JEQ, libc::SYS_clone3 as u32, 0, 1), answer(LACK)]);
    for (first, last) in REFUSED {
        steps.extend([jump(BPF_JGT, first - 1, 0, 2), jump(BPF_JGT, last, 1, 0), answer(REFUSE)]);
    }
    let families = [libc::AF_ALG as u32, libc::AF_VSOCK as u32];
    steps.extend(by_argument(libc::SYS_socket, BPF_JEQ, &families, REFUSE, SECCOMP_RET_ALLOW));
    steps.extend(by_argument(libc::SYS_clone, BPF_JSET, &[NAMESPACES], REFUSE, SECCOMP_RET_ALLOW));
    steps.extend(by_argument(libc::SYS_personality, BPF_JEQ, &PERSONALITIES, SECCOMP_RET_ALLOW, REFUSE));
    steps.push(answer(SECCOMP_RET_ALLOW));
    steps
}

/// Call it before any thread is started. It holds for all that this process starts.
#[expect(unsafe_code)]
pub fn install() -> Result<()> {
    let mut steps = program();
    let filter = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    // SAFETY: `filter` describes `steps`, and Linux copies both before the call returns.
    let result = unsafe { libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &raw const filter) };
    ensure!(result == 0, "cannot install the seccomp filter: {}", std::io::Error::last_os_error());
    Ok(())
}
