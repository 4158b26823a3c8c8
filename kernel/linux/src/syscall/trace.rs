//! Describing system calls as strace does: one line when a call ends, and one more if it has to wait first.

use super::{names::name, table::dispatch};
use crate::task::Task;
use crate::{Errno, Outcome, Stop, ids::Pid};
use alloc::{format, string::String, vec::Vec};
use core::fmt::Write;
use unikiln_abi::record::Kind;
use unikiln_hal::console;

const SHOWN_BYTES: usize = 32;
const SHOWN_PATH_BYTES: usize = 200;
const SHOWN_STRINGS: usize = 8;

/// The arguments of each call, and then the calls. A call that is not here shows three in hexadecimal.
/// `d` an `int`, `n` a size, `x` hexadecimal, `o` octal, `a` a folder, `s` a string, `v` a list of strings,
/// `i` data whose length follows, and `r` data whose length is the result.
const SIGNATURES: &str = "\
    :getpid gettid getppid getpgrp setsid getuid geteuid getgid getegid fork vfork sched_yield pause sync rt_sigreturn,\
    d:close dup fsync fdatasync fchdir exit exit_group alarm setuid setgid getpgid getsid epoll_create,\
    dd:dup2 kill tkill listen shutdown setpgid flock,ddd:tgkill socket setresuid setresgid,ddx:dup3 fcntl,dddx:epoll_ctl socketpair io_uring_enter,\
    drn:read recvfrom,din:write sendto,drnn:pread64,dinn:pwrite64,dn:ftruncate,dnd:lseek,ddxn:sendfile,dxx:ioctl getsockname getpeername accept,\
    dx:fstat fstatfs clock_gettime getrlimit setrlimit,dxn:readv writev getdents64 bind connect,dxxx:wait4 accept4 rt_sigaction rt_sigprocmask,\
    dxdd:epoll_wait epoll_pwait,dddxx:setsockopt getsockopt,x:brk set_tid_address uname sysinfo pipe epoll_create1,xn:munmap getcwd,\
    xx:pipe2 nanosleep arch_prctl sigaltstack clone3,xnx:mprotect madvise getrandom,xnxxdx:mmap,xnd:poll,xddx:futex,o:umask,\
    s:chdir unlink rmdir,sx:stat lstat statfs access,so:mkdir chmod creat,sxo:open,ss:rename link symlink,sdd:chown lchown,srn:readlink,\
    svx:execve,asvxx:execveat,asxo:openat,asxx:openat2 newfstatat statx faccessat2 utimensat,asx:unlinkat faccessat,aso:mkdirat fchmodat,asrn:readlinkat,\
    asas:renameat renameat2 linkat,sas:symlinkat";

/// From 1 on, without their `E`.
const ERRORS: &str = "\
    PERM NOENT SRCH INTR IO NXIO 2BIG NOEXEC BADF CHILD AGAIN NOMEM ACCES FAULT NOTBLK BUSY EXIST XDEV NODEV \
    NOTDIR ISDIR INVAL NFILE MFILE NOTTY TXTBSY FBIG NOSPC SPIPE ROFS MLINK PIPE DOM RANGE DEADLK \
    NAMETOOLONG NOLCK NOSYS NOTEMPTY LOOP ? NOMSG IDRM CHRNG L2NSYNC L3HLT L3RST LNRNG UNATCH NOCSI L2HLT \
    BADE BADR XFULL NOANO BADRQC BADSLT ? BFONT NOSTR NODATA TIME NOSR NONET NOPKG REMOTE NOLINK ADV SRMNT \
    COMM PROTO MULTIHOP DOTDOT BADMSG OVERFLOW NOTUNIQ BADFD REMCHG LIBACC LIBBAD LIBSCN LIBMAX LIBEXEC \
    ILSEQ RESTART STRPIPE USERS NOTSOCK DESTADDRREQ MSGSIZE PROTOTYPE NOPROTOOPT PROTONOSUPPORT \
    SOCKTNOSUPPORT OPNOTSUPP PFNOSUPPORT AFNOSUPPORT ADDRINUSE ADDRNOTAVAIL NETDOWN NETUNREACH NETRESET \
    CONNABORTED CONNRESET NOBUFS ISCONN NOTCONN SHUTDOWN TOOMANYREFS TIMEDOUT CONNREFUSED HOSTDOWN \
    HOSTUNREACH ALREADY INPROGRESS STALE UCLEAN NOTNAM NAVAIL ISNAM REMOTEIO DQUOT NOMEDIUM MEDIUMTYPE \
    CANCELED";

#[cold]
#[inline(never)]
pub(super) fn run(task: &mut Task) -> Outcome {
    let name = name(task.registers.rax);
    let mut signatures = SIGNATURES.split(',').filter_map(|group| group.split_once(':'));
    let kinds = signatures
        .find(|(_, calls)| calls.split(' ').any(|call| call == name))
        .map_or("xxx", |group| group.0);
    let registers = &task.registers;
    let values = [registers.rdi, registers.rsi, registers.rdx, registers.r10, registers.r8, registers.r9, 0];
    let mut words: Vec<String> = kinds
        .bytes()
        .enumerate()
        .map(|(at, kind)| describe(task, kind, values[at], values[at + 1]))
        .collect();
    let (tid, has_waited) = (task.thread.tid(), task.last_wait().is_some());
    let send = |words: &[String], end: &str| {
        let prefix = if tid == Pid::FIRST { String::new() } else { format!("[pid {tid}] ") };
        console::send(Kind::Trace, format!("{prefix}{name}({}{end}", words.join(", ")).as_bytes());
    };
    if name.starts_with("exit") {
        send(&words, ") = ?");
        return dispatch(task);
    }
    let result = dispatch(task);
    if let (Some(at), Ok(len)) = (kinds.find('r'), result) {
        words[at] = describe(task, b'i', values[at], len);
    }
    match result {
        Err(Stop::BLOCKED) if has_waited => {}
        Err(Stop::BLOCKED) => send(&words, " <unfinished ...>"),
        Err(Stop::RESTARTABLE) => send(&words, ") = ? ERESTARTSYS"),
        Err(stop) => {
            let error = stop.errno().and_then(|error| ERRORS.split(' ').nth(error.0 - 1));
            send(&words, &format!(") = -1 E{}", error.unwrap_or("?")))
        }
        Ok(value) if matches!(name, "mmap" | "mremap" | "brk" | "shmat") => {
            send(&words, &format!(") = {value:#x}"))
        }
        Ok(value) => send(&words, &format!(") = {}", value as isize)),
    }
    result
}

/// `next` is the following argument.
fn describe(task: &mut Task, kind: u8, value: usize, next: usize) -> String {
    let quoted = |bytes: Vec<u8>, is_cut: bool| {
        format!("\"{}\"{}", bytes.escape_ascii(), if is_cut { "..." } else { "" })
    };
    let text = match kind {
        b'a' if value as i32 == linux_raw_sys::general::AT_FDCWD => Ok("AT_FDCWD".into()),
        b'a' | b'd' => Ok(format!("{}", value as i32)),
        b'n' => Ok(format!("{}", value as isize)),
        b'o' => Ok(format!("0{:o}", value as u16)),
        b's' => task
            .read_string(value, SHOWN_PATH_BYTES)
            .map(|text| (text.len() == SHOWN_PATH_BYTES, text))
            .map(|(is_cut, text)| quoted(text, is_cut)),
        b'i' => task.read_array(value, next.min(SHOWN_BYTES)).map(|bytes| quoted(bytes, next > SHOWN_BYTES)),
        b'v' => Ok(describe_strings(task, value)),
        _ => Err(Errno::EINVAL),
    };
    text.unwrap_or_else(|_| if value == 0 { "0".into() } else { format!("{value:#x}") })
}

fn describe_strings(task: &mut Task, list: usize) -> String {
    let mut text = String::from("[");
    for index in 0..=SHOWN_STRINGS {
        let Ok(address @ 1..) = task.read(list.wrapping_add(8 * index)) else { break };
        let word = if index == SHOWN_STRINGS { "...".into() } else { describe(task, b's', address, 0) };
        let _ = write!(text, "{}{word}", if index == 0 { "" } else { ", " });
    }
    text + "]"
}
