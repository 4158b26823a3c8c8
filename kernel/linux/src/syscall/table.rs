//! Every call that the kernel has. `a` to `f` are the six argument registers, cast to what each handler takes.
//! The minimal variant lacks those marked `if EXTENDED`, and the socket calls.

use super::{stat, *};
use crate::time::Unit::{Microseconds, Nanoseconds};
use crate::{Result, ipc};
use credentials::Kind::{Group, User};
use linux_raw_sys::general::*;

type Handler = fn(&mut Kernel, usize, usize, usize, usize, usize, usize) -> Result;

macro_rules! calls {
    ($kernel:ident, $registers:tt; $($(#[$variant:meta])? $($name:ident)|+ $(if $condition:ident)? => $call:expr,)*) => {
        static HANDLERS: [Handler; __NR_fchmodat2 as usize + 1] = {
            let mut handlers: [Handler; _] = [absent; _];
            $($(#[$variant])? if true $(&& $condition)? {
                let handler: Handler = handler!($kernel, $registers, $call);
                $(handlers[$name as usize] = handler;)+
            })*
            handlers
        };
    };
}

macro_rules! handler {
    ($kernel:ident, [$($register:ident),*], $call:expr) => {
        |#[allow(unused_variables)] $kernel, $(#[allow(unused_variables)] $register),*| $call
    };
}

fn absent(k: &mut Kernel, _: usize, _: usize, _: usize, _: usize, _: usize, _: usize) -> Result {
    let number = k.thread().registers.rax;
    k.not_implemented(names::name(number))
}

#[inline(always)]
pub fn dispatch(k: &mut Kernel, Call { number, arguments: [a, b, c, d, e, f] }: Call) -> Result {
    HANDLERS.get(number as u32 as usize).map_or(absent as Handler, |&handler| handler)(k, a, b, c, d, e, f)
}

calls! { k, [a, b, c, d, e, f];
    __NR_read => io::read(k, a as _, &[[b, c]], None),
    __NR_write => io::write(k, a as _, &[[b, c]], None),
    __NR_pread64 => io::read(k, a as _, &[[b, c]], Some(d as _)),
    __NR_pwrite64 => io::write(k, a as _, &[[b, c]], Some(d as _)),
    __NR_readv => io::vectored(k, io::read, a as _, b, c, None, 0),
    __NR_writev => io::vectored(k, io::write, a as _, b, c, None, 0),
    __NR_preadv => io::vectored(k, io::read, a as _, b, c, Some(d as _), 0),
    __NR_pwritev => io::vectored(k, io::write, a as _, b, c, Some(d as _), 0),
    __NR_preadv2 => io::vectored(k, io::read, a as _, b, c, (d != usize::MAX).then_some(d as _), f as _),
    __NR_pwritev2 => io::vectored(k, io::write, a as _, b, c, (d != usize::MAX).then_some(d as _), f as _),
    __NR_lseek => io::lseek(k, a as _, b as _, c as _),
    __NR_sendfile => io::sendfile(k, a as _, b as _, c, d),
    __NR_copy_file_range if EXTENDED => splice::copy_file_range(k, (a as _, b), (c as _, d), e, f as _),
    __NR_splice if EXTENDED => splice::splice(k, (a as _, b), (c as _, d), e, f as _),
    __NR_fsync | __NR_fdatasync | __NR_syncfs | __NR_sync_file_range => io::fsync(k, a as _),
    __NR_fadvise64 | __NR_readahead => io::fadvise(k, a as _),
    __NR_sync => Ok(0),

    __NR_close => k.close(a as _),
    __NR_close_range => descriptor::close_range(k, a as _, b as _, c as _),
    __NR_dup => descriptor::dup(k, a as _, 0, 0),
    __NR_dup2 => descriptor::dup2(k, a as _, b as _),
    __NR_dup3 => descriptor::dup3(k, a as _, b as _, c as _),
    // Partial: no leases, seals or `F_NOTIFY`. `SIGIO` tells only of input, and no other signal can replace it.
    __NR_fcntl => descriptor::fcntl(k, a as _, b as _, c),
    // Partial: a terminal has no flow control or packet mode, and takes any `VMIN` above 0 as 1.
    __NR_ioctl => descriptor::ioctl(k, a as _, b as _, c),
    __NR_flock => lock::flock(k, a as _, b as _),

    __NR_open => open::openat(k, AT_FDCWD, a, b as _, c as _),
    __NR_openat => open::openat(k, a as _, b, c as _, d as _),
    __NR_creat => open::openat(k, AT_FDCWD, a, O_CREAT | O_WRONLY | O_TRUNC, b as _),
    __NR_memfd_create => open::memfd_create(k, a, b as _),
    __NR_pipe => open::pipe2(k, a, 0),
    __NR_pipe2 => open::pipe2(k, a, b as _),

    __NR_stat => stat::fstatat(k, AT_FDCWD, a, b, 0),
    __NR_lstat => stat::fstatat(k, AT_FDCWD, a, b, AT_SYMLINK_NOFOLLOW),
    __NR_fstat => stat::fstat(k, a as _, b),
    __NR_newfstatat => stat::fstatat(k, a as _, b, c, d as _),
    __NR_statx => stat::statx(k, a as _, b, c as _, e),
    __NR_statfs => k.lookup(AT_FDCWD, a, 0).and_then(|inode| stat::statfs(k, Some(inode), b)),
    __NR_fstatfs => k.file_or_path(a as _).and_then(|file| stat::statfs(k, k.files[file].inode, b)),
    __NR_access => stat::faccessat(k, AT_FDCWD, a, b as _, 0),
    __NR_faccessat => stat::faccessat(k, a as _, b, c as _, 0),
    __NR_faccessat2 => stat::faccessat(k, a as _, b, c as _, d as _),
    __NR_readlink => stat::readlinkat(k, AT_FDCWD, a, b, c as _),
    __NR_readlinkat => stat::readlinkat(k, a as _, b, c, d as _),

    __NR_getdents64 => folder::getdents64(k, a as _, b, c as _),
    __NR_getcwd => folder::getcwd(k, a, b),
    __NR_chdir => k.lookup(AT_FDCWD, a, 0).and_then(|inode| folder::chdir(k, inode)),
    __NR_fchdir => folder::fchdir(k, a as _),
    __NR_chroot if EXTENDED => folder::chroot(k, a),
    __NR_mkdir => folder::mkdirat(k, AT_FDCWD, a, b as _),
    __NR_mkdirat => folder::mkdirat(k, a as _, b, c as _),
    __NR_mknod => folder::mknodat(k, AT_FDCWD, a, b as _, c as _),
    __NR_mknodat => folder::mknodat(k, a as _, b, c as _, d as _),
    __NR_rmdir => folder::unlinkat(k, AT_FDCWD, a, AT_REMOVEDIR),
    __NR_unlink => folder::unlinkat(k, AT_FDCWD, a, 0),
    __NR_unlinkat => folder::unlinkat(k, a as _, b, c as _),
    __NR_rename => folder::renameat(k, AT_FDCWD, a, AT_FDCWD, b, 0),
    __NR_renameat => folder::renameat(k, a as _, b, c as _, d, 0),
    __NR_renameat2 => folder::renameat(k, a as _, b, c as _, d, e as _),
    __NR_link => folder::linkat(k, AT_FDCWD, a, AT_FDCWD, b, 0),
    __NR_linkat => folder::linkat(k, a as _, b, c as _, d, e as _),
    __NR_symlink => folder::symlinkat(k, a, AT_FDCWD, b),
    __NR_symlinkat => folder::symlinkat(k, a, b as _, c),

    __NR_umask => Ok(core::mem::replace(&mut k.process().settings.umask, a as u32 & 0o777) as usize),
    __NR_chmod => attributes::chmod(k, AT_FDCWD, Some(a), b as _, 0),
    __NR_fchmod => attributes::chmod(k, a as _, None, b as _, 0),
    __NR_fchmodat => attributes::chmod(k, a as _, Some(b), c as _, 0),
    __NR_fchmodat2 => attributes::chmod(k, a as _, Some(b), c as _, d as _),
    __NR_chown => attributes::chown(k, AT_FDCWD, Some(a), b as _, c as _, 0),
    __NR_lchown => attributes::chown(k, AT_FDCWD, Some(a), b as _, c as _, AT_SYMLINK_NOFOLLOW),
    __NR_fchown => attributes::chown(k, a as _, None, b as _, c as _, 0),
    __NR_fchownat => attributes::chown(k, a as _, Some(b), c as _, d as _, e as _),
    __NR_utimensat => attributes::utimensat(k, a as _, b, c, d as _, Nanoseconds),
    __NR_utime if EXTENDED => attributes::utime(k, a, b),
    __NR_utimes => attributes::utimensat(k, AT_FDCWD, a, b, 0, Microseconds),
    __NR_futimesat => attributes::utimensat(k, a as _, b, c, 0, Microseconds),
    __NR_truncate => attributes::truncate(k, a, b as _),
    __NR_ftruncate => attributes::ftruncate(k, a as _, b as _),
    __NR_fallocate => attributes::fallocate(k, a as _, b as _, c as _, d as _),
    // Partial: the filesystem keeps no extended attributes, and says so with `EOPNOTSUPP`.
    __NR_getxattr | __NR_setxattr | __NR_removexattr if EXTENDED => k.lookup(AT_FDCWD, a, 0).and(Err(Errno::EOPNOTSUPP)),
    // Partial: as `getxattr`.
    __NR_lgetxattr | __NR_lsetxattr | __NR_lremovexattr if EXTENDED => k.lookup(AT_FDCWD, a, AT_SYMLINK_NOFOLLOW).and(Err(Errno::EOPNOTSUPP)),
    // Partial: as `getxattr`.
    __NR_fgetxattr | __NR_fsetxattr | __NR_fremovexattr if EXTENDED => k.file(a as _).and(Err(Errno::EOPNOTSUPP)),
    __NR_listxattr if EXTENDED => k.lookup(AT_FDCWD, a, 0).map(|_| 0),
    __NR_llistxattr if EXTENDED => k.lookup(AT_FDCWD, a, AT_SYMLINK_NOFOLLOW).map(|_| 0),
    __NR_flistxattr if EXTENDED => k.file(a as _).map(|_| 0),
    __NR_inotify_init if EXTENDED => inotify::init(k, 0),
    __NR_inotify_init1 if EXTENDED => inotify::init(k, a as _),
    // Partial: a folder hears of an open file under the name that it was opened by, even after a rename.
    __NR_inotify_add_watch if EXTENDED => inotify::add_watch(k, a as _, b, c as _),
    __NR_inotify_rm_watch if EXTENDED => inotify::remove_watch(k, a as _, b as _),

    __NR_poll => poll::poll(k, a, b as _, poll::milliseconds(c as _)),
    __NR_ppoll => poll::ppoll(k, a, b as _, c, [d, e]),
    __NR_select => poll::select(k, a as _, [b, c, d], e, Microseconds, 0),
    __NR_pselect6 => poll::select(k, a as _, [b, c, d], e, Nanoseconds, f),
    __NR_epoll_create => if a as i32 > 0 { epoll::create(k, 0) } else { Err(Errno::EINVAL) },
    __NR_epoll_create1 => epoll::create(k, a as _),
    __NR_epoll_ctl => epoll::control(k, a as _, b as _, c as _, d),
    __NR_epoll_wait => epoll::wait(k, a as _, b, c as _, poll::milliseconds(d as _), [0, 0]),
    __NR_epoll_pwait => epoll::wait(k, a as _, b, c as _, poll::milliseconds(d as _), [e, f]),
    __NR_epoll_pwait2 => k.read_timeout(d, Nanoseconds).and_then(|time| epoll::wait(k, a as _, b, c as _, time, [e, f])),
    __NR_eventfd => notifier::eventfd(k, a as _, 0),
    __NR_eventfd2 => notifier::eventfd(k, a as _, b as _),
    __NR_signalfd => notifier::signalfd(k, a as _, b, c, 0),
    __NR_signalfd4 => notifier::signalfd(k, a as _, b, c, d as _),
    __NR_timerfd_create => notifier::timerfd_create(k, a as _, b as _),
    __NR_timerfd_settime => notifier::timer_of(k, a as _).and_then(|id| timer::set(k, id, b as _, c, d, Nanoseconds)),
    __NR_timerfd_gettime => notifier::timer_of(k, a as _).and_then(|id| timer::get(k, id, b, Nanoseconds)),

    __NR_mmap => mmap::mmap(k, a, b, c as _, d as _, e as _, f as _),
    __NR_munmap => mmap::munmap(k, a, b),
    __NR_mprotect => mmap::mprotect(k, a, b, c as _),
    __NR_brk => mmap::brk(k, a),
    __NR_mremap => mremap::mremap(k, a, b, c, d as _, e),
    __NR_madvise => pages::madvise(k, a, b, c as _),
    __NR_mincore => pages::mincore(k, a, b, c),
    __NR_msync => pages::msync(k, a, b, c as _),
    __NR_mlock | __NR_mlock2 | __NR_munlock => pages::mlock(k, a, b),
    // With no swap, every page is locked.
    __NR_mlockall | __NR_munlockall => Ok(0),
    // Partial: always `ENOSYS`, and never reported. C libraries try it at every start, and do without it.
    __NR_rseq => Err(Errno::ENOSYS),
    __NR_membarrier => pages::membarrier(k, a as _),

    // Partial: no namespaces, and a new process can share only its memory.
    __NR_clone => clone::clone(k, a as _, b, c, d, e),
    // Partial: as `clone`.
    __NR_clone3 => clone::clone3(k, a, b),
    __NR_exit => clone::exit(k, a as _),
    __NR_exit_group => clone::exit_group(k, a as _),
    __NR_fork if EXTENDED => clone::clone(k, SIGCHLD, 0, 0, 0, 0),
    __NR_vfork if EXTENDED => clone::clone(k, CLONE_VM | CLONE_VFORK | SIGCHLD, 0, 0, 0, 0),
    // Partial: a running program's file can still be written to, with no `ETXTBSY`.
    __NR_execve if EXTENDED => exec::execveat(k, AT_FDCWD, a, b, c, 0),
    __NR_execveat if EXTENDED => exec::execveat(k, a as _, b, c, d, e as _),
    __NR_wait4 if EXTENDED => wait::wait4(k, a as _, b, c as _, d),
    __NR_waitid if EXTENDED => wait::waitid(k, a as _, b as _, c, d as _, e),
    __NR_pidfd_open if EXTENDED => wait::pidfd_open(k, a as _, b as _),
    __NR_pidfd_send_signal if EXTENDED => wait::pid_of(k, a as _).and_then(|pid| signal::kill(k, pid, b as _, (c != 0).then_some(c))),
    __NR_set_tid_address => clone::set_tid_address(k, a),
    __NR_set_robust_list => futex::set_robust_list(k, a, b),
    __NR_get_robust_list => futex::get_robust_list(k, a as _, b, c),
    // Partial: no `FUTEX_WAIT_REQUEUE_PI`.
    __NR_futex => futex::futex(k, a, b as _, c as _, d, e, f as _),
    __NR_arch_prctl => control::arch_prctl(k, a as _, b),
    __NR_prctl => control::prctl(k, a as _, b, c),
    __NR_getpid => Ok(k.process().pid as usize),
    __NR_gettid => Ok(k.thread().tid as usize),
    __NR_getppid => Ok(k.parent_pid(k.current_process) as usize),
    __NR_getpgrp => session::getpgid(k, 0),
    __NR_getpgid => session::getpgid(k, a as _),
    __NR_getsid => session::getsid(k, a as _),
    __NR_setpgid if EXTENDED => session::setpgid(k, a as _, b as _),
    __NR_setsid if EXTENDED => session::setsid(k),

    __NR_shmget if EXTENDED => ipc::memory::shmget(k, a as _, b, c as _),
    __NR_shmat if EXTENDED => ipc::memory::shmat(k, a as _, b, c as _),
    __NR_shmdt if EXTENDED => ipc::memory::shmdt(k, a),
    // Partial: cannot list segments.
    __NR_shmctl if EXTENDED => ipc::memory::shmctl(k, a as _, b as _, c),
    __NR_semget if EXTENDED => ipc::semaphore::semget(k, a as _, b as _, c as _),
    __NR_semop if EXTENDED => ipc::semaphore::semtimedop(k, a as _, b, c, 0),
    __NR_semtimedop if EXTENDED => ipc::semaphore::semtimedop(k, a as _, b, c, d),
    // Partial: cannot list sets.
    __NR_semctl if EXTENDED => ipc::semaphore::semctl(k, a as _, b as _, c as _, d),

    __NR_sched_yield => sched::sched_yield(k),
    __NR_sched_getaffinity => sched::get_affinity(k, a as _, b, c),
    __NR_sched_setaffinity => sched::set_affinity(k, a as _, b, c),
    __NR_sched_getscheduler => sched::get_policy(k, a as _),
    // Partial: there is only `SCHED_OTHER`.
    __NR_sched_setscheduler => sched::set_policy(k, a as _, b as _, c),
    __NR_sched_getparam => k.find_thread(a as _).and_then(|_| k.write(b, 0_i32)).map(|()| 0),
    __NR_sched_setparam => sched::set_policy(k, a as _, SCHED_NORMAL, b),
    __NR_sched_get_priority_min => sched::priority_limit(a as _, 1),
    __NR_sched_get_priority_max => sched::priority_limit(a as _, 99),
    __NR_sched_rr_get_interval if EXTENDED => sched::get_interval(k, a as _, b),
    __NR_getpriority => sched::getpriority(k, a as _, b as _),
    // Partial: the value reads back, but does not change scheduling.
    __NR_setpriority => sched::setpriority(k, a as _, b as _, c as _),
    __NR_getcpu => k.write_optional(a, unikiln_hal::smp::current_cpu() as u32).and_then(|()| k.write_optional(b, 0_u32)).map(|()| 0),

    __NR_rt_sigaction => signal::sigaction(k, a as _, b, c, d),
    __NR_rt_sigprocmask => signal::sigprocmask(k, a as _, b, c, d),
    __NR_rt_sigpending => signal::sigpending(k, a, b),
    __NR_rt_sigreturn => signal::sigreturn(k),
    __NR_rt_sigsuspend => k.use_mask_for_call(a, b).and_then(|()| signal::pause(k)),
    __NR_rt_sigtimedwait => signal::sigtimedwait(k, a, b, c, d),
    __NR_pause => signal::pause(k),
    __NR_sigaltstack => signal::sigaltstack(k, a, b),
    __NR_kill => signal::kill(k, a as _, b as _, None),
    __NR_rt_sigqueueinfo => signal::kill(k, a as _, b as _, Some(c)),
    __NR_tkill => signal::tgkill(k, None, a as _, b as _, None),
    __NR_tgkill => signal::tgkill(k, Some(a as _), b as _, c as _, None),
    __NR_rt_tgsigqueueinfo => signal::tgkill(k, Some(a as _), b as _, c as _, Some(d)),

    __NR_clock_gettime => clock::clock_gettime(k, a as _, b),
    __NR_clock_getres => k.clock(a as _).and_then(|_| k.write_optional(b, [0_u64, 1])).map(|()| 0),
    __NR_gettimeofday => clock::gettimeofday(k, a, b),
    __NR_time => clock::time(k, a),
    __NR_nanosleep => clock::clock_nanosleep(k, CLOCK_MONOTONIC as _, 0, a, b),
    __NR_clock_nanosleep => clock::clock_nanosleep(k, a as _, b as _, c, d),
    __NR_times => clock::times(k, a),
    // Partial: all time counts as user time, the greatest size is all the memory in use, and the other counts are 0.
    __NR_getrusage => clock::getrusage(k, a as _, b),
    __NR_alarm => timer::alarm(k, a as _),
    __NR_setitimer => timer::interval(k, a as _).and_then(|id| timer::set(k, id, 0, b, c, Microseconds)),
    __NR_getitimer => timer::interval(k, a as _).and_then(|id| timer::get(k, id, b, Microseconds)),
    __NR_timer_create => timer::create(k, a as _, b, c),
    __NR_timer_settime => timer::posix(k, a as _).and_then(|id| timer::set(k, id, b as _, c, d, Nanoseconds)),
    __NR_timer_gettime => timer::posix(k, a as _).and_then(|id| timer::get(k, id, b, Nanoseconds)),
    __NR_timer_getoverrun => timer::posix(k, a as _).map(|id| k.timers[id].overruns as usize),
    __NR_timer_delete => timer::delete(k, a as _),

    __NR_getuid => Ok(k.process().credentials.real().uid as usize),
    __NR_getgid => Ok(k.process().credentials.real().gid as usize),
    __NR_geteuid => Ok(k.process().credentials.effective().uid as usize),
    __NR_getegid => Ok(k.process().credentials.effective().gid as usize),
    __NR_getresuid => credentials::get_all(k, User, [a, b, c]),
    __NR_getresgid => credentials::get_all(k, Group, [a, b, c]),
    __NR_setuid => credentials::set(k, User, a as _),
    __NR_setgid => credentials::set(k, Group, a as _),
    __NR_setreuid => credentials::set_two(k, User, a as _, b as _),
    __NR_setregid => credentials::set_two(k, Group, a as _, b as _),
    __NR_setresuid => credentials::set_all(k, User, [a as _, b as _, c as _]),
    __NR_setresgid => credentials::set_all(k, Group, [a as _, b as _, c as _]),
    __NR_getgroups => credentials::getgroups(k, a as _, b),
    __NR_setgroups => credentials::setgroups(k, a, b),
    __NR_capget if EXTENDED => capabilities::capget(k, a, b),
    // Partial: capabilities belong to the process, and the filesystem and System V objects go by the user's id alone.
    __NR_capset if EXTENDED => capabilities::capset(k, a, b),
    __NR_getrlimit => limits::prlimit(k, 0, a as _, 0, b),
    __NR_setrlimit => limits::prlimit(k, 0, a as _, b, 0),
    // Partial: enforces only the limits on descriptors, processes, address space, stack, file size and queued signals.
    __NR_prlimit64 => limits::prlimit(k, a as _, b as _, c, d),
    __NR_uname => system::uname(k, a),
    __NR_sethostname => system::sethostname(k, a, b),
    __NR_sysinfo => system::sysinfo(k, a),
    __NR_getrandom => system::getrandom(k, a, b, c as _),

    #[cfg(feature = "network")] __NR_socket => socket::socket(k, a as _, b as _, c as _),
    #[cfg(feature = "network")] __NR_socketpair => socket::socketpair(k, a as _, b as _, c as _, d),
    #[cfg(feature = "network")] __NR_bind => socket::bind(k, a as _, b, c as _),
    #[cfg(feature = "network")] __NR_listen => socket::listen(k, a as _, b as _),
    #[cfg(feature = "network")] __NR_accept => socket::accept4(k, a as _, b, c, 0),
    #[cfg(feature = "network")] __NR_accept4 => socket::accept4(k, a as _, b, c, d as _),
    #[cfg(feature = "network")] __NR_connect => socket::connect(k, a as _, b, c as _),
    #[cfg(feature = "network")] __NR_shutdown => socket::shutdown(k, a as _, b as _),
    #[cfg(feature = "network")] __NR_getsockname => socket::address::getsockname(k, a as _, b, c),
    #[cfg(feature = "network")] __NR_getpeername => socket::address::getpeername(k, a as _, b, c),
    #[cfg(feature = "network")] __NR_setsockopt => socket::options::set(k, a as _, b as _, c as _, d, e as _),
    #[cfg(feature = "network")] __NR_getsockopt => socket::options::get(k, a as _, b as _, c as _, d, e),
    #[cfg(feature = "network")] __NR_sendto => socket::message::send(k, a as _, &[[b, c]], d as _, [e, f], socket::message::NO_CONTROL),
    #[cfg(feature = "network")] __NR_recvfrom => socket::message::recvfrom(k, a as _, [b, c], d as _, [e, f]),
    #[cfg(feature = "network")] __NR_sendmsg => socket::message::sendmsg(k, a as _, b, c as _),
    #[cfg(feature = "network")] __NR_recvmsg => socket::message::recvmsg(k, a as _, b, c as _),
    #[cfg(feature = "network")] __NR_sendmmsg => socket::message::many(k, socket::message::sendmsg, a as _, b, c as _, d as _),
    #[cfg(feature = "network")] __NR_recvmmsg => socket::message::many(k, socket::message::recvmsg, a as _, b, c as _, d as _),
}
