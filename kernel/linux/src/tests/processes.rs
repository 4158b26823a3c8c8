use super::*;

#[test]
fn a_process_that_is_killed_while_it_waits_leaves_nothing_behind() {
    let k = boot();
    let counts = |k: &Kernel| {
        [
            k.threads.len(),
            k.processes.len(),
            k.spaces.len(),
            k.files.len(),
            k.pipes.len(),
            k.timers.len(),
            k.interests.len(),
        ]
    };
    let (parent, before) = (k.settle(), counts(k));
    let child = k.call(__NR_fork, &[]).unwrap();
    k.switch_to(child);
    let ([reader, _], epoll) = (k.pipe(), k.call(__NR_epoll_create1, &[]).unwrap());
    k.call(__NR_epoll_ctl, &[epoll, EPOLL_CTL_ADD as usize, reader, SCRATCH]).unwrap();
    k.call(__NR_alarm, &[100]).unwrap();
    assert_eq!(k.call(__NR_read, &[reader, SCRATCH, 1]), Err(Errno::BLOCKED));

    k.switch_to(parent);
    k.call(__NR_kill, &[child, SIGKILL as usize]).unwrap();
    assert_eq!(k.call(__NR_wait4, &[child, SCRATCH]), Err(Errno::BLOCKED));
    assert_eq!((k.settle(), k.outcome(), k.read(SCRATCH)), (parent, Ok(child), Ok(SIGKILL)));
    assert_eq!(counts(k), before);
    assert!(k.alarms.is_empty());
}

#[test]
fn an_orphan_is_removed_as_it_ends() {
    let k = boot();
    let (first, child) = (k.settle(), k.call(__NR_fork, &[]).unwrap());
    k.switch_to(child);
    let grandchild = k.call(__NR_fork, &[]).unwrap();
    k.call(__NR_exit_group, &[0]).unwrap();
    k.switch_to(grandchild);
    assert_eq!(k.call(__NR_getppid, &[]), Ok(1));
    k.call(__NR_exit_group, &[0]).unwrap();
    k.switch_to(first);
    assert_eq!((k.call(__NR_wait4, &[usize::MAX]), k.processes.len()), (Ok(child), 1));
}

#[test]
fn sockets_nested_in_each_other_are_freed_without_recursion() {
    use linux_raw_sys::net::{AF_UNIX, SCM_RIGHTS, SOCK_STREAM, SOL_SOCKET};
    let k = boot();
    let (files, mut inner) = (k.files.len(), k.call(__NR_eventfd, &[]).unwrap());
    for _ in 0..50_000 {
        k.call(__NR_socketpair, &[AF_UNIX as usize, SOCK_STREAM as usize, 0, SCRATCH]).unwrap();
        let [sender, receiver] = k.read::<[u32; 2]>(SCRATCH).unwrap().map(|descriptor| descriptor as usize);
        k.write(SCRATCH, [0, 0, SCRATCH + 64, 1, SCRATCH + 80, 20, 0, 0, SCRATCH, 1]).unwrap();
        k.write(SCRATCH + 80, [20, 0, SOL_SOCKET, SCM_RIGHTS, inner as u32]).unwrap();
        assert_eq!(k.call(__NR_sendmsg, &[sender, SCRATCH]), Ok(1));
        for descriptor in [sender, core::mem::replace(&mut inner, receiver)] {
            k.call(__NR_close, &[descriptor]).unwrap();
        }
    }
    k.call(__NR_close, &[inner]).unwrap();
    k.settle();
    assert_eq!(k.files.len(), files);
}
