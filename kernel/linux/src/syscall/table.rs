//! Every call that the kernel has. An entry names the call's arguments, and each is decoded to the type that its handler
//! takes. `t` is the task. The minimal variant lacks the calls marked `if PROCESSES`, and the socket calls.

use super::arguments::{Argument, Reply};
use super::{stat, *};
use crate::Errno;
use crate::PROCESSES;
use crate::ids::{Fd, Pid};
use crate::process::{DOMAIN_NAME, HOST_NAME};
use crate::time::Unit::{Microseconds, Nanoseconds};
use credentials::Kind::{Group, User};
use linux_raw_sys::general::*;
use unikiln_fs::Durability;
use unikiln_hal::{Access, Registers};
#[cfg(feature = "processes")]
use xattr::Subject::{Descriptor, Link, Path};

type Handler = fn(&mut Task) -> Outcome;

macro_rules! calls {
    ($task:ident; $($(#[$variant:meta])? $($name:ident)|+ ($($argument:tt),*) $(if $feature:ident)? => $call:expr,)*) => {
        static HANDLERS: [Handler; __NR_fchmodat2 as usize + 1] = {
            let mut handlers: [Handler; _] = [absent; _];
            $($(#[$variant])? if true $(&& $feature)? {
                let handler: Handler = |$task| {
                    let Registers { rdi, rsi, rdx, r10, r8, r9, .. } = $task.registers;
                    let [$($argument,)* ..] = [rdi, rsi, rdx, r10, r8, r9];
                    $(decode!($argument);)*
                    Reply::encode($call)
                };
                $(handlers[$name as usize] = handler;)+
            })*
            handlers
        };
    };
}

macro_rules! decode {
    (_) => {};
    ($argument:ident) => {
        let $argument = Argument::decode($argument);
    };
}

fn absent(task: &mut Task) -> Outcome {
    Err(report::not_implemented(name(task.registers.rax)).into())
}

#[inline(always)]
pub fn dispatch(task: &mut Task) -> Outcome {
    HANDLERS.get(u32::decode(task.registers.rax) as usize).map_or(absent as Handler, |&handler| handler)(task)
}

calls! { t;
    __NR_read(fd, at, len) => io::read(t, fd, &[[at, len]], None),
    __NR_write(fd, at, len) => io::write(t, fd, &[[at, len]], None),
    __NR_pread64(fd, at, len, offset) => io::read(t, fd, &[[at, len]], Some(offset)),
    __NR_pwrite64(fd, at, len, offset) => io::write(t, fd, &[[at, len]], Some(offset)),
    __NR_readv(fd, spans, count) => io::vectored(t, io::read, fd, [spans, count], None, 0),
    __NR_writev(fd, spans, count) => io::vectored(t, io::write, fd, [spans, count], None, 0),
    __NR_preadv(fd, spans, count, offset) => io::vectored(t, io::read, fd, [spans, count], Some(offset), 0),
    __NR_pwritev(fd, spans, count, offset) => io::vectored(t, io::write, fd, [spans, count], Some(offset), 0),
    __NR_preadv2(fd, spans, count, offset, _, flags) => io::vectored(t, io::read, fd, [spans, count], io::unless_current(offset), flags),
    __NR_pwritev2(fd, spans, count, offset, _, flags) => sync::pwritev2(t, fd, [spans, count], offset, flags),
    __NR_lseek(fd, offset, whence) => io::lseek(t, fd, offset, whence),
    __NR_sendfile(to, from, offset_at, count) => splice::sendfile(t, to, from, offset_at, count),
    __NR_copy_file_range(from, from_at, to, to_at, count, flags) if PROCESSES => splice::copy_file_range(t, (from, from_at), (to, to_at), count, flags),
    __NR_splice(from, from_at, to, to_at, count, flags) if PROCESSES => splice::splice(t, (from, from_at), (to, to_at), count, flags),
    __NR_tee(from, to, count, flags) if PROCESSES => splice::tee(t, from, to, count, flags),
    __NR_vmsplice(fd, spans, count, flags) if PROCESSES => splice::vmsplice(t, fd, spans, count, flags),
    __NR_fsync(fd) => sync::fsync(t, fd, Durability::All),
    __NR_fdatasync(fd) => sync::fsync(t, fd, Durability::Data),
    __NR_sync_file_range(fd, offset, len, flags) => sync::sync_file_range(t, fd, offset, len, flags),
    __NR_syncfs(fd) => sync::syncfs(t, fd),
    __NR_fadvise64(fd, offset, len, advice) => sync::fadvise(t, fd, offset, len, advice),
    __NR_readahead(fd) => sync::readahead(t, fd),
    __NR_sync() => sync::sync(),

    __NR_close(fd) => t.close(fd),
    __NR_close_range(first, last, flags) => descriptor::close_range(t, first, last, flags),
    __NR_dup(fd) => descriptor::dup(t, fd, 0, 0),
    __NR_dup2(old, new) => descriptor::dup2(t, old, new),
    __NR_dup3(old, new, flags) => descriptor::dup3(t, old, new, flags),
    // Partial: `SIGIO` tells of room to write only for a pipe.
    __NR_fcntl(fd, command, argument) => descriptor::fcntl(t, fd, command, argument),
    // Partial: a terminal has no flow control or packet mode, and takes any `VMIN` above 0 as 1.
    __NR_ioctl(fd, request, argument) => descriptor::ioctl(t, fd, request, argument),
    __NR_flock(fd, operation) => lock::flock(t, fd, operation),

    __NR_open(path, flags, mode) => open::openat(t, Fd::CWD, path, flags, mode),
    __NR_openat(folder, path, flags, mode) => open::openat(t, folder, path, flags, mode),
    // Partial: `RESOLVE_CACHED` always gives `EAGAIN` on a volume.
    __NR_openat2(folder, path, how_at, len) if PROCESSES => open::openat2(t, folder, path, how_at, len),
    __NR_creat(path, mode) => open::openat(t, Fd::CWD, path, O_CREAT | O_WRONLY | O_TRUNC, mode),
    // Partial: only for files in memory and in the image.
    #[cfg(feature = "processes")] __NR_name_to_handle_at(folder, path, at, mount_at, flags) => handle::of_name(t, folder, path, at, mount_at, flags),
    // Partial: as `name_to_handle_at`.
    #[cfg(feature = "processes")] __NR_open_by_handle_at(fd, at, flags) => handle::open(t, fd, at, flags),
    __NR_memfd_create(name, flags) => open::memfd_create(t, name, flags),
    __NR_pipe(fds_at) => open::pipe2(t, fds_at, 0),
    __NR_pipe2(fds_at, flags) => open::pipe2(t, fds_at, flags),

    __NR_stat(path, at) => stat::fstatat(t, Fd::CWD, path, at, 0),
    __NR_lstat(path, at) => stat::fstatat(t, Fd::CWD, path, at, AT_SYMLINK_NOFOLLOW),
    __NR_fstat(fd, at) => stat::fstat(t, fd, at),
    __NR_newfstatat(folder, path, at, flags) => stat::fstatat(t, folder, path, at, flags),
    __NR_statx(folder, path, flags, mask, at) => stat::statx(t, folder, path, flags, mask, at),
    __NR_statfs(path, at) => stat::statfs(t, path, at),
    __NR_fstatfs(fd, at) => stat::fstatfs(t, fd, at),
    __NR_access(path, mode) => stat::faccessat(t, Fd::CWD, path, mode, 0),
    __NR_faccessat(folder, path, mode) => stat::faccessat(t, folder, path, mode, 0),
    __NR_faccessat2(folder, path, mode, flags) => stat::faccessat(t, folder, path, mode, flags),
    __NR_readlink(path, at, len) => stat::readlinkat(t, Fd::CWD, path, at, len),
    __NR_readlinkat(folder, path, at, len) => stat::readlinkat(t, folder, path, at, len),

    __NR_getdents64(fd, at, len) => folder::getdents(t, fd, at, len, folder::Layout::New),
    __NR_getdents(fd, at, len) if PROCESSES => folder::getdents(t, fd, at, len, folder::Layout::Old),
    __NR_getcwd(at, len) => folder::getcwd(t, at, len),
    __NR_chdir(path) => folder::chdir(t, path),
    __NR_fchdir(fd) => folder::fchdir(t, fd),
    __NR_chroot(path) if PROCESSES => folder::chroot(t, path),
    __NR_mkdir(path, mode) => folder::mkdirat(t, Fd::CWD, path, mode),
    __NR_mkdirat(folder, path, mode) => folder::mkdirat(t, folder, path, mode),
    __NR_mknod(path, mode, device) => folder::mknodat(t, Fd::CWD, path, mode, device),
    __NR_mknodat(folder, path, mode, device) => folder::mknodat(t, folder, path, mode, device),
    __NR_rmdir(path) => folder::unlinkat(t, Fd::CWD, path, AT_REMOVEDIR),
    __NR_unlink(path) => folder::unlinkat(t, Fd::CWD, path, 0),
    __NR_unlinkat(folder, path, flags) => folder::unlinkat(t, folder, path, flags),
    __NR_rename(old, new) => folder::renameat(t, Fd::CWD, old, Fd::CWD, new, 0),
    __NR_renameat(from, old, to, new) => folder::renameat(t, from, old, to, new, 0),
    __NR_renameat2(from, old, to, new, flags) => folder::renameat(t, from, old, to, new, flags),
    __NR_link(old, new) => folder::linkat(t, Fd::CWD, old, Fd::CWD, new, 0),
    __NR_linkat(from, old, to, new, flags) => folder::linkat(t, from, old, to, new, flags),
    __NR_symlink(target, path) => folder::symlinkat(t, target, Fd::CWD, path),
    __NR_symlinkat(target, folder, path) => folder::symlinkat(t, target, folder, path),
    // Partial: only tmpfs, proc, sysfs and bind mounts. None can be moved or shared, and a remount changes only flags.
    #[cfg(feature = "processes")] __NR_mount(source, target, kind, flags, data) => mount::mount(t, source, target, kind, flags, data).map(|()| crate::proc::note_mount_change()),
    #[cfg(feature = "processes")] __NR_umount2(target, flags) => mount::umount2(t, target, flags).map(|()| crate::proc::note_mount_change()),

    __NR_umask(mask) => folder::umask(t, mask),
    __NR_chmod(path, mode) => attributes::chmod(t, Fd::CWD, Some(path), mode, 0),
    __NR_fchmod(fd, mode) => attributes::chmod(t, fd, None, mode, 0),
    __NR_fchmodat(folder, path, mode) => attributes::chmod(t, folder, Some(path), mode, 0),
    __NR_fchmodat2(folder, path, mode, flags) => attributes::chmod(t, folder, Some(path), mode, flags),
    __NR_chown(path, uid, gid) => attributes::chown(t, Fd::CWD, Some(path), uid, gid, 0),
    __NR_lchown(path, uid, gid) => attributes::chown(t, Fd::CWD, Some(path), uid, gid, AT_SYMLINK_NOFOLLOW),
    __NR_fchown(fd, uid, gid) => attributes::chown(t, fd, None, uid, gid, 0),
    __NR_fchownat(folder, path, uid, gid, flags) => attributes::chown(t, folder, Some(path), uid, gid, flags),
    __NR_utimensat(folder, path, times, flags) => attributes::utimensat(t, folder, path, times, flags, Nanoseconds),
    __NR_utime(path, times) if PROCESSES => attributes::utime(t, path, times),
    __NR_utimes(path, times) => attributes::utimensat(t, Fd::CWD, path, times, 0, Microseconds),
    __NR_futimesat(folder, path, times) => attributes::utimensat(t, folder, path, times, 0, Microseconds),
    __NR_truncate(path, size) => attributes::truncate(t, path, size),
    __NR_ftruncate(fd, size) => attributes::ftruncate(t, fd, size),
    __NR_fallocate(fd, mode, offset, len) => attributes::fallocate(t, fd, mode, offset, len),
    #[cfg(feature = "processes")] __NR_getxattr(path, name, at, len) => xattr::get(t, Path(path), name, at, len),
    #[cfg(feature = "processes")] __NR_lgetxattr(path, name, at, len) => xattr::get(t, Link(path), name, at, len),
    #[cfg(feature = "processes")] __NR_fgetxattr(fd, name, at, len) => xattr::get(t, Descriptor(fd), name, at, len),
    // Partial: access control lists are refused.
    #[cfg(feature = "processes")] __NR_setxattr(path, name, at, len, flags) => xattr::set(t, Path(path), name, at, len, flags),
    // Partial: as `setxattr`.
    #[cfg(feature = "processes")] __NR_lsetxattr(path, name, at, len, flags) => xattr::set(t, Link(path), name, at, len, flags),
    // Partial: as `setxattr`.
    #[cfg(feature = "processes")] __NR_fsetxattr(fd, name, at, len, flags) => xattr::set(t, Descriptor(fd), name, at, len, flags),
    #[cfg(feature = "processes")] __NR_removexattr(path, name) => xattr::remove(t, Path(path), name),
    #[cfg(feature = "processes")] __NR_lremovexattr(path, name) => xattr::remove(t, Link(path), name),
    #[cfg(feature = "processes")] __NR_fremovexattr(fd, name) => xattr::remove(t, Descriptor(fd), name),
    #[cfg(feature = "processes")] __NR_listxattr(path, at, len) => xattr::list(t, Path(path), at, len),
    #[cfg(feature = "processes")] __NR_llistxattr(path, at, len) => xattr::list(t, Link(path), at, len),
    #[cfg(feature = "processes")] __NR_flistxattr(fd, at, len) => xattr::list(t, Descriptor(fd), at, len),
    __NR_inotify_init() if PROCESSES => inotify::init(t, 0),
    __NR_inotify_init1(flags) if PROCESSES => inotify::init(t, flags),
    // Partial: no `IN_UNMOUNT`. A file with several links is reported under the name that it was last looked up by.
    __NR_inotify_add_watch(fd, path, mask) if PROCESSES => inotify::add_watch(t, fd, path, mask),
    __NR_inotify_rm_watch(fd, watch) if PROCESSES => inotify::remove_watch(t, fd, watch),

    __NR_poll(at, count, timeout) => poll::poll(t, at, count, poll::milliseconds(timeout)),
    __NR_ppoll(at, count, timeout_at, mask, mask_bytes) => poll::ppoll(t, at, count, timeout_at, [mask, mask_bytes]),
    __NR_select(count, reads, writes, errors, timeout_at) => poll::select(t, count, [reads, writes, errors], (timeout_at, Microseconds), 0),
    __NR_pselect6(count, reads, writes, errors, timeout_at, mask) => poll::select(t, count, [reads, writes, errors], (timeout_at, Nanoseconds), mask),
    __NR_epoll_create(size) => epoll::create_sized(t, size),
    __NR_epoll_create1(flags) => epoll::create(t, flags),
    __NR_epoll_ctl(epoll, operation, fd, event_at) => epoll::control(t, epoll, operation, fd, event_at),
    __NR_epoll_wait(epoll, at, most, timeout) => epoll::wait(t, epoll, at, most, poll::milliseconds(timeout), [0, 0]),
    __NR_epoll_pwait(epoll, at, most, timeout, mask, mask_bytes) => epoll::wait(t, epoll, at, most, poll::milliseconds(timeout), [mask, mask_bytes]),
    __NR_epoll_pwait2(epoll, at, most, timeout_at, mask, mask_bytes) => t.read_timeout(timeout_at, Nanoseconds).map(|timeout| epoll::wait(t, epoll, at, most, timeout, [mask, mask_bytes])),
    __NR_eventfd(value) => notifier::eventfd(t, value, 0),
    __NR_eventfd2(value, flags) => notifier::eventfd(t, value, flags),
    __NR_signalfd(fd, set_at, set_bytes) => notifier::signalfd(t, fd, set_at, set_bytes, 0),
    __NR_signalfd4(fd, set_at, set_bytes, flags) => notifier::signalfd(t, fd, set_at, set_bytes, flags),
    __NR_timerfd_create(clock, flags) => notifier::timerfd_create(t, clock, flags),
    __NR_timerfd_settime(fd, flags, new_at, old_at) => timer::set(t, notifier::timer_to_set(t, fd, flags), flags, [new_at, old_at], Nanoseconds),
    __NR_timerfd_gettime(fd, at) => timer::get(t, notifier::timer_of(t, fd), at, Nanoseconds),

    // Partial: see [io_uring and AIO](rings.md#departures-from-linux).
    #[cfg(all(feature = "network", feature = "processes"))] __NR_io_uring_setup(entries, at) => ring::uring::setup(t, entries, at),
    // Partial: as `io_uring_setup`.
    #[cfg(all(feature = "network", feature = "processes"))] __NR_io_uring_enter(fd, count, wanted, flags, at, len) => ring::uring::enter(t, fd, count, wanted, flags, [at, len]),
    // Partial: no personalities, and no settings for worker threads.
    #[cfg(all(feature = "network", feature = "processes"))] __NR_io_uring_register(fd, opcode, at, count) => ring::uring::register(t, fd, opcode, at, count),
    #[cfg(all(feature = "network", feature = "processes"))] __NR_io_setup(count, id_at) => ring::aio::setup(t, count, id_at),
    #[cfg(all(feature = "network", feature = "processes"))] __NR_io_destroy(id) => ring::aio::destroy(t, id),
    // Partial: a request that waits for a pipe or a socket is cancelled if its thread has exited.
    #[cfg(all(feature = "network", feature = "processes"))] __NR_io_submit(id, count, list) => ring::aio::submit(t, id, count, list),
    #[cfg(all(feature = "network", feature = "processes"))] __NR_io_cancel(id, at) => ring::aio::cancel(t, id, at),
    #[cfg(all(feature = "network", feature = "processes"))] __NR_io_getevents(id, least, most, at, timeout_at) => ring::aio::get_events(t, id, [least, most], at, timeout_at, 0),
    #[cfg(all(feature = "network", feature = "processes"))] __NR_io_pgetevents(id, least, most, at, timeout_at, mask_at) => ring::aio::get_events(t, id, [least, most], at, timeout_at, mask_at),

    __NR_mmap(at, len, protection, flags, fd, offset) => mmap::mmap(t, at, len, protection, flags, fd, offset),
    __NR_munmap(at, len) => mmap::munmap(t, at, len),
    __NR_mprotect(at, len, protection) => mmap::mprotect(t, at, len, protection),
    __NR_brk(end) => mmap::brk(t, end),
    __NR_mremap(at, old_len, new_len, flags, target) => mremap::mremap(t, at, old_len, new_len, flags, target),
    __NR_madvise(at, len, advice) => pages::madvise(t, at, len, advice),
    __NR_mincore(at, len, answers) => pages::mincore(t, at, len, answers),
    __NR_msync(at, len, flags) => pages::msync(t, at, len, flags),
    __NR_remap_file_pages(at, len, protection, page) if PROCESSES => mmap::remap_file_pages(t, at, len, protection, page),
    __NR_mlock(at, len) => mlock::mlock(t, at, len, 0),
    __NR_mlock2(at, len, flags) => mlock::mlock(t, at, len, flags),
    __NR_munlock(at, len) => mlock::munlock(t, at, len),
    __NR_mlockall(flags) => mlock::mlockall(t, flags),
    __NR_munlockall() => mlock::munlockall(t),
    __NR_set_mempolicy(mode, nodes, bits) if PROCESSES => numa::set_policy(t, mode, nodes, bits),
    __NR_get_mempolicy(mode_at, nodes, bits, at, flags) if PROCESSES => numa::get_policy(t, mode_at, nodes, bits, at, flags),
    __NR_mbind(at, len, mode, nodes, bits, flags) if PROCESSES => numa::bind(t, [at, len], mode, nodes, bits, flags),
    __NR_migrate_pages(pid, bits, from, to) if PROCESSES => numa::migrate_pages(t, pid, bits, from, to),
    __NR_move_pages(pid, count, pages, nodes, statuses, flags) if PROCESSES => numa::move_pages(t, pid, count, [pages, nodes, statuses], flags),
    // Partial: the minimal kernel gives `ENOSYS`, and does not report it. C libraries try it at every start.
    __NR_rseq(at, len, flags, signature) => if PROCESSES { t.register_sequences(at, len, flags, signature) } else { Err(Errno::ENOSYS) },
    // Partial: no `MEMBARRIER_CMD_PRIVATE_EXPEDITED_RSEQ`.
    __NR_membarrier(command, flags) => pages::membarrier(t, command, flags),

    // Partial: no namespaces, and a new process can share only its memory.
    __NR_clone(flags, stack, parent_tid_at, child_tid_at, tls) => clone::clone(t, flags, stack, parent_tid_at, child_tid_at, tls),
    // Partial: as `clone`.
    __NR_clone3(at, len) => clone::clone3(t, at, len),
    // Partial: no namespaces, and a thread cannot part from the others of its process.
    __NR_unshare(flags) if PROCESSES => namespace::unshare(t, flags),
    __NR_setns(fd, kinds) if PROCESSES => namespace::setns(t, fd, kinds),
    __NR_exit(code) => t.thread.exit(code),
    __NR_exit_group(code) => clone::exit_group(t, code),
    __NR_fork() if PROCESSES => clone::clone(t, SIGCHLD, 0, 0, 0, 0),
    __NR_vfork() if PROCESSES => clone::clone(t, CLONE_VM | CLONE_VFORK | SIGCHLD, 0, 0, 0, 0),
    __NR_execve(path, args, env) if PROCESSES => exec::execveat(t, Fd::CWD, path, [args, env], 0),
    __NR_execveat(folder, path, args, env, flags) if PROCESSES => exec::execveat(t, folder, path, [args, env], flags),
    __NR_wait4(pid, status_at, options, usage_at) if PROCESSES => wait::wait4(t, pid, status_at, options, usage_at),
    __NR_waitid(kind, id, info_at, options, usage_at) if PROCESSES => wait::waitid(t, kind, id, info_at, options, usage_at),
    __NR_pidfd_open(pid, flags) if PROCESSES => wait::pidfd_open(t, pid, flags),
    __NR_pidfd_send_signal(fd, signal, info_at, flags) if PROCESSES => signal::pidfd_send_signal(t, fd, signal, info_at, flags),
    __NR_pidfd_getfd(pidfd, fd, flags) if PROCESSES => wait::pidfd_getfd(t, pidfd, fd, flags),
    // Partial: no `KCMP_EPOLL_TFD`.
    __NR_kcmp(first, second, kind, first_fd, second_fd) if PROCESSES => wait::kcmp(t, [first, second], kind, [first_fd, second_fd]),
    // Partial: no `PTRACE_SYSEMU`, `PTRACE_SINGLEBLOCK` or `PTRACE_PEEKSIGINFO`, and filters can be neither read nor suspended.
    __NR_ptrace(operation, tid, at, data) if PROCESSES => ptrace::ptrace(t, operation, tid, at, data),
    __NR_process_vm_readv(pid, near, nears, far, fars, flags) if PROCESSES => process_vm::transfer(t, Access::Read, pid, [near, nears], [far, fars], flags),
    __NR_process_vm_writev(pid, near, nears, far, fars, flags) if PROCESSES => process_vm::transfer(t, Access::Write, pid, [near, nears], [far, fars], flags),
    // Partial: no notification of a supervisor (`SECCOMP_FILTER_FLAG_NEW_LISTENER`).
    __NR_seccomp(operation, flags, at) if PROCESSES => seccomp::seccomp(t, operation, flags, at),
    __NR_set_tid_address(at) => clone::set_tid_address(t, at),
    __NR_set_robust_list(head, len) => futex::set_robust_list(t, head, len),
    __NR_get_robust_list(tid, head_at, len_at) => futex::get_robust_list(t, tid, head_at, len_at),
    // Partial: no `FUTEX_WAIT_REQUEUE_PI`, and a lock's owner does not inherit its waiters' priority.
    __NR_futex(at, operation, value, argument, other, third) => futex::futex(t, at, operation, value, argument, other, third),
    __NR_futex_waitv(at, count, flags, timeout_at, clock) if PROCESSES => futex_vector::wait(t, at, count, flags, timeout_at, clock),
    // Partial: acts only on `ADDR_NO_RANDOMIZE`, `STICKY_TIMEOUTS`, `UNAME26` and `PER_LINUX32`.
    __NR_personality(new) if PROCESSES => control::personality(t, new),
    __NR_arch_prctl(operation, at) => control::arch_prctl(t, operation, at),
    __NR_prctl(operation, first, second) => control::prctl(t, operation, first, second),
    __NR_getpid() => t.process.pid,
    __NR_gettid() => t.thread.tid(),
    __NR_getppid() => t.process.parent.get(),
    __NR_getpgrp() => t.process.group.get(),
    __NR_getpgid(pid) => session::getpgid(pid),
    __NR_getsid(pid) => session::getsid(pid),
    __NR_setpgid(pid, group) if PROCESSES => session::setpgid(t, pid, group),
    __NR_setsid() if PROCESSES => session::setsid(t),
    // Partial: the session loses its terminal, but descriptors that are open on it still work.
    __NR_vhangup() if PROCESSES => session::vhangup(t),

    __NR_shmget(key, len, flags) if PROCESSES => shared_memory::shmget(t, key, len, flags),
    __NR_shmat(id, at, flags) if PROCESSES => shared_memory::shmat(t, id, at, flags),
    __NR_shmdt(at) if PROCESSES => shared_memory::shmdt(t, at),
    __NR_shmctl(id, command, at) if PROCESSES => shared_memory::shmctl(t, id, command, at),
    __NR_semget(key, count, flags) if PROCESSES => semaphore::semget(t, key, count, flags),
    __NR_semop(id, at, count) if PROCESSES => semaphore::semtimedop(t, id, at, count, 0),
    __NR_semtimedop(id, at, count, timeout_at) if PROCESSES => semaphore::semtimedop(t, id, at, count, timeout_at),
    __NR_semctl(id, number, command, argument) if PROCESSES => semaphore::semctl(t, id, number, command, argument),
    __NR_msgget(key, flags) if PROCESSES => message_queue::msgget(t, key, flags),
    __NR_msgsnd(id, at, len, flags) if PROCESSES => message_queue::msgsnd(t, id, at, len, flags),
    __NR_msgrcv(id, at, len, kind, flags) if PROCESSES => message_queue::msgrcv(t, id, at, len, kind, flags),
    __NR_msgctl(id, command, at) if PROCESSES => message_queue::msgctl(t, id, command, at),
    // Partial: queues cannot be mounted as a filesystem.
    __NR_mq_open(name, flags, mode, at) if PROCESSES => posix_queue::open(t, name, flags, mode, at),
    __NR_mq_unlink(name) if PROCESSES => posix_queue::unlink(t, name),
    __NR_mq_timedsend(fd, at, len, priority, timeout_at) if PROCESSES => posix_queue::send(t, fd, at, len, priority, timeout_at),
    __NR_mq_timedreceive(fd, at, len, priority_at, timeout_at) if PROCESSES => posix_queue::receive(t, fd, at, len, priority_at, timeout_at),
    __NR_mq_notify(fd, event_at) if PROCESSES => posix_queue::notify(t, fd, event_at),
    __NR_mq_getsetattr(fd, new_at, old_at) if PROCESSES => posix_queue::exchange_attributes(t, fd, new_at, old_at),

    __NR_sched_yield() => sched::sched_yield(t),
    __NR_sched_getaffinity(tid, len, at) => sched::get_affinity(t, tid, len, at),
    __NR_sched_setaffinity(tid, len, at) => sched::set_affinity(t, tid, len, at),
    __NR_sched_getscheduler(tid) => priority::get_policy(tid),
    // Partial: no `SCHED_DEADLINE`. Priorities order the threads of each CPU, and not those of the whole machine.
    __NR_sched_setscheduler(tid, policy, at) => priority::set_policy(t, tid, Some(policy), at),
    // Partial: as `sched_setscheduler`.
    __NR_sched_setattr(tid, at, flags) if PROCESSES => priority::set_attributes(t, tid, at, flags),
    __NR_sched_getattr(tid, at, len, flags) if PROCESSES => priority::get_attributes(t, tid, at, len, flags),
    __NR_sched_getparam(tid, at) => priority::get_parameters(t, tid, at),
    __NR_sched_setparam(tid, at) => priority::set_policy(t, tid, None, at),
    __NR_sched_get_priority_min(policy) => priority::priority_limit(policy, 1),
    __NR_sched_get_priority_max(policy) => priority::priority_limit(policy, 99),
    __NR_sched_rr_get_interval(tid, at) if PROCESSES => priority::get_interval(t, tid, at),
    __NR_getpriority(kind, id) => priority::getpriority(t, kind, id),
    __NR_setpriority(kind, id, value) => priority::setpriority(t, kind, id, value),
    __NR_ioprio_get(kind, id) if PROCESSES => priority::ioprio_get(t, kind, id),
    // Partial: the value reads back, but does not change the order of requests.
    __NR_ioprio_set(kind, id, value) if PROCESSES => priority::ioprio_set(t, kind, id, value),
    __NR_getcpu(cpu_at, node_at) => sched::getcpu(t, cpu_at, node_at),

    __NR_rt_sigaction(signal, new_at, old_at, set_bytes) => signal::sigaction(t, signal, new_at, old_at, set_bytes),
    __NR_rt_sigprocmask(how, new_at, old_at, set_bytes) => signal::sigprocmask(t, how, new_at, old_at, set_bytes),
    __NR_rt_sigpending(at, set_bytes) => signal::sigpending(t, at, set_bytes),
    __NR_rt_sigreturn() => signal::sigreturn(t),
    __NR_rt_sigsuspend(at, set_bytes) => t.use_mask_for_call(at, set_bytes).map(|()| signal::pause(t)),
    __NR_rt_sigtimedwait(set_at, info_at, timeout_at, set_bytes) => signal::sigtimedwait(t, set_at, info_at, timeout_at, set_bytes),
    __NR_pause() => signal::pause(t),
    __NR_sigaltstack(new_at, old_at) => signal::sigaltstack(t, new_at, old_at),
    __NR_kill(pid, signal) => signal::kill(t, pid, signal, None),
    __NR_rt_sigqueueinfo(pid, signal, info_at) => signal::queue(t, pid, signal, info_at),
    __NR_tkill(tid, signal) => signal::tgkill(t, None, tid, signal, None),
    __NR_tgkill(pid, tid, signal) => signal::tgkill(t, Some(pid), tid, signal, None),
    __NR_rt_tgsigqueueinfo(pid, tid, signal, info_at) => signal::tgkill(t, Some(pid), tid, signal, Some(info_at)),

    __NR_clock_gettime(clock, at) => clock::clock_gettime(t, clock, at),
    __NR_clock_getres(clock, at) => clock::clock_getres(t, clock, at),
    __NR_gettimeofday(at, zone_at) => clock::gettimeofday(t, at, zone_at),
    __NR_time(at) => clock::time(t, at),
    __NR_clock_settime(clock, at) if PROCESSES => wall_clock::clock_settime(t, clock, at),
    __NR_settimeofday(at, zone_at) if PROCESSES => wall_clock::settimeofday(t, at, zone_at),
    // Partial: `ADJ_OFFSET` is slewed at a fixed rate. Leap seconds are not applied, and `CLOCK_MONOTONIC` is never slewed.
    __NR_clock_adjtime(clock, at) if PROCESSES => wall_clock::clock_adjtime(t, clock, at),
    // Partial: as `clock_adjtime`.
    __NR_adjtimex(at) if PROCESSES => wall_clock::clock_adjtime(t, CLOCK_REALTIME, at),
    __NR_nanosleep(at, left_at) => clock::clock_nanosleep(t, CLOCK_MONOTONIC.cast_signed(), 0, at, left_at),
    __NR_clock_nanosleep(clock, flags, at, left_at) => clock::clock_nanosleep(t, clock, flags, at, left_at),
    __NR_times(at) => usage::times(t, at),
    // Partial: every fault counts as minor, and the counts of blocks are 0.
    __NR_getrusage(whose, at) => usage::getrusage(t, whose, at),
    __NR_alarm(seconds) => timer::alarm(t, seconds),
    __NR_setitimer(which, new_at, old_at) => timer::set(t, timer::interval(t, which), 0, [new_at, old_at], Microseconds),
    __NR_getitimer(which, at) => timer::get(t, timer::interval(t, which), at, Microseconds),
    __NR_timer_create(clock, event_at, id_at) => timer::create(t, clock, event_at, id_at),
    __NR_timer_settime(id, flags, new_at, old_at) => timer::set(t, timer::posix_to_set(t, id, new_at), flags, [new_at, old_at], Nanoseconds),
    __NR_timer_gettime(id, at) => timer::get(t, timer::posix(t, id), at, Nanoseconds),
    __NR_timer_getoverrun(id) => timer::posix(t, id).map(|timer| timer.overruns.load()),
    __NR_timer_delete(id) => timer::delete(t, id),

    __NR_getuid() => credentials::get(t, User)[0],
    __NR_getgid() => credentials::get(t, Group)[0],
    __NR_geteuid() => credentials::get(t, User)[1],
    __NR_getegid() => credentials::get(t, Group)[1],
    __NR_getresuid(real, effective, saved) => credentials::get_all(t, User, [real, effective, saved]),
    __NR_getresgid(real, effective, saved) => credentials::get_all(t, Group, [real, effective, saved]),
    __NR_setuid(id) => credentials::set(t, User, id),
    __NR_setgid(id) => credentials::set(t, Group, id),
    __NR_setreuid(real, effective) => credentials::set_two(t, User, real, effective),
    __NR_setregid(real, effective) => credentials::set_two(t, Group, real, effective),
    __NR_setresuid(real, effective, saved) => credentials::set_all(t, User, [real, effective, saved]),
    __NR_setresgid(real, effective, saved) => credentials::set_all(t, Group, [real, effective, saved]),
    __NR_setfsuid(id) if PROCESSES => credentials::set_for_files(t, User, id),
    __NR_setfsgid(id) if PROCESSES => credentials::set_for_files(t, Group, id),
    __NR_getgroups(room, at) => credentials::getgroups(t, room, at),
    __NR_setgroups(count, at) => credentials::setgroups(t, count, at),
    __NR_capget(header, sets_at) if PROCESSES => capabilities::capget(t, header, sets_at),
    // Partial: capabilities belong to the process, and the filesystem goes by the user's id alone.
    __NR_capset(header, sets_at) if PROCESSES => capabilities::capset(t, header, sets_at),
    // Partial: the types are `user`, `logon` and `keyring`.
    __NR_add_key(kind, description, at, len, keyring) if PROCESSES => keys::add_key(t, kind, description, [at, len], keyring),
    // Partial: no program is run to make a key that is not found.
    __NR_request_key(kind, description, callout, keyring) if PROCESSES => keys::request_key(t, kind, description, callout, keyring),
    // Partial: no operations for a key's maker, for public keys, or for moving, restricting or watching a keyring.
    __NR_keyctl(operation, first, second, third, fourth) if PROCESSES => keys::keyctl(t, operation, [first, second, third, fourth]),
    __NR_getrlimit(resource, at) => limits::prlimit(t, Pid::ZERO, resource, 0, at),
    __NR_setrlimit(resource, at) => limits::prlimit(t, Pid::ZERO, resource, at, 0),
    // Partial: `RLIMIT_RTTIME` is not enforced.
    __NR_prlimit64(pid, resource, new_at, old_at) => limits::prlimit(t, pid, resource, new_at, old_at),
    __NR_uname(at) => system::uname(t, at),
    __NR_sethostname(at, len) => system::set_name(t, &HOST_NAME, at, len),
    __NR_setdomainname(at, len) if PROCESSES => system::set_name(t, &DOMAIN_NAME, at, len),
    #[cfg(feature = "processes")] __NR_syslog(action, at, len) => machine::syslog(t, action, at, len),
    // Partial: a restart only ends the guest.
    #[cfg(feature = "processes")] __NR_reboot(first, second, command) => machine::reboot(t, [first, second], command),
    // Partial: a record has no terminal or flags, and no counts of input and output.
    #[cfg(feature = "processes")] __NR_acct(path) => machine::acct(t, path),
    #[cfg(feature = "processes")] __NR_sysfs(option, argument, at) => machine::sysfs(t, option, argument, at),
    #[cfg(feature = "processes")] __NR_ustat(device, at) => machine::ustat(t, device, at),
    __NR_sysinfo(at) => system::sysinfo(t, at),
    __NR_getrandom(at, len, flags) => system::getrandom(t, at, len, flags),

    #[cfg(feature = "network")] __NR_socket(family, kind, protocol) => socket::socket(t, family, kind, protocol),
    #[cfg(feature = "network")] __NR_socketpair(family, kind, protocol, fds_at) => socket::socketpair(t, family, kind, protocol, fds_at),
    #[cfg(feature = "network")] __NR_bind(fd, at, len) => socket::bind(t, fd, at, len),
    #[cfg(feature = "network")] __NR_listen(fd, backlog) => socket::listen(t, fd, backlog),
    #[cfg(feature = "network")] __NR_accept(fd, at, len_at) => socket::accept4(t, fd, at, len_at, 0),
    #[cfg(feature = "network")] __NR_accept4(fd, at, len_at, flags) => socket::accept4(t, fd, at, len_at, flags),
    #[cfg(feature = "network")] __NR_connect(fd, at, len) => socket::connect(t, fd, at, len),
    #[cfg(feature = "network")] __NR_shutdown(fd, how) => socket::shutdown(t, fd, how),
    #[cfg(feature = "network")] __NR_getsockname(fd, at, len_at) => socket::address::getsockname(t, fd, at, len_at),
    #[cfg(feature = "network")] __NR_getpeername(fd, at, len_at) => socket::address::getpeername(t, fd, at, len_at),
    #[cfg(feature = "network")] __NR_setsockopt(fd, level, name, at, len) => socket::options::set(t, fd, level, name, at, len),
    #[cfg(feature = "network")] __NR_getsockopt(fd, level, name, at, len_at) => socket::options::get(t, fd, level, name, at, len_at),
    #[cfg(feature = "network")] __NR_sendto(fd, at, len, flags, to, to_len) => socket::message::send(t, fd, &[[at, len]], flags, [to, to_len], socket::message::NO_CONTROL),
    #[cfg(feature = "network")] __NR_recvfrom(fd, at, len, flags, from, from_len_at) => socket::message::recvfrom(t, fd, [at, len], flags, [from, from_len_at]),
    #[cfg(feature = "network")] __NR_sendmsg(fd, at, flags) => socket::message::sendmsg(t, fd, at, flags),
    #[cfg(feature = "network")] __NR_recvmsg(fd, at, flags) => socket::message::recvmsg(t, fd, at, flags),
    #[cfg(feature = "network")] __NR_sendmmsg(fd, at, count, flags) => socket::batch::sendmmsg(t, fd, at, count, flags),
    #[cfg(feature = "network")] __NR_recvmmsg(fd, at, count, flags, timeout_at) => socket::batch::recvmmsg(t, fd, at, count, flags, timeout_at),
}
