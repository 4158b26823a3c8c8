use super::*;
use crate::ids::Fd;
use crate::process::processes;
use crate::sched::{NEVER, alarms};
use unikiln_hal::sync::Shared;

rusty_fork_test! {
    #[test]
    fn a_process_that_is_killed_while_it_waits_leaves_nothing_behind() {
        let mut machine = boot();
        let (parent, child) = (machine.settle(), machine.call(__NR_fork, &[]).unwrap());
        machine.switch_to(child);
        let ([reader, _], epoll) = (machine.pipe(), machine.call(__NR_epoll_create1, &[]).unwrap());
        machine.call(__NR_epoll_ctl, &[epoll, EPOLL_CTL_ADD as usize, reader, SCRATCH]).unwrap();
        machine.call(__NR_alarm, &[100]).unwrap();
        let files = [reader, epoll].map(|fd| Shared::downgrade(&machine.file(Fd(fd as i32)).unwrap()));
        let (process, memory) = (Shared::downgrade(&machine.process), Shared::downgrade(&machine.memory));
        let waker = Shared::downgrade(&machine.thread.waker);
        assert_eq!(machine.call(__NR_read, &[reader, SCRATCH, 1]), Err(Stop::BLOCKED));

        machine.switch_to(parent);
        machine.call(__NR_kill, &[child, SIGKILL as usize]).unwrap();
        assert_eq!(machine.call(__NR_wait4, &[child, SCRATCH]), Err(Stop::BLOCKED));
        assert_eq!((machine.settle(), machine.outcome(), machine.read(SCRATCH)), (parent, Ok(child), Ok(SIGKILL)));
        let holders = [files[0].strong_count(), files[1].strong_count(), process.strong_count(), memory.strong_count()];
        assert_eq!((holders, waker.strong_count(), alarms::next()), ([0; 4], 0, NEVER));
    }

    #[test]
    fn an_orphan_is_removed_as_it_ends() {
        let mut machine = boot();
        let (first, child) = (machine.settle(), machine.call(__NR_fork, &[]).unwrap());
        machine.switch_to(child);
        let grandchild = machine.call(__NR_fork, &[]).unwrap();
        machine.call(__NR_exit_group, &[0]).unwrap();
        machine.switch_to(grandchild);
        assert_eq!(machine.call(__NR_getppid, &[]), Ok(1));
        machine.call(__NR_exit_group, &[0]).unwrap();
        machine.switch_to(first);
        assert_eq!((machine.call(__NR_wait4, &[usize::MAX]), processes().count()), (Ok(child), 1));
    }

    #[test]
    fn sockets_nested_in_each_other_are_freed_without_recursion() {
        use linux_raw_sys::net::{AF_UNIX, SCM_RIGHTS, SOCK_STREAM, SOL_SOCKET};
        let mut machine = boot();
        let mut inner = machine.call(__NR_eventfd, &[]).unwrap();
        let innermost = Shared::downgrade(&machine.file(Fd(inner as i32)).unwrap());
        for _ in 0..50_000 {
            machine.call(__NR_socketpair, &[AF_UNIX as usize, SOCK_STREAM as usize, 0, SCRATCH]).unwrap();
            let [sender, receiver] = machine.read::<[u32; 2]>(SCRATCH).unwrap().map(|fd| fd as usize);
            machine.write(SCRATCH, [0, 0, SCRATCH + 64, 1, SCRATCH + 80, 20, 0, 0, SCRATCH, 1]).unwrap();
            machine.write(SCRATCH + 80, [20, 0, SOL_SOCKET, SCM_RIGHTS, inner as u32]).unwrap();
            assert_eq!(machine.call(__NR_sendmsg, &[sender, SCRATCH]), Ok(1));
            for fd in [sender, core::mem::replace(&mut inner, receiver)] {
                machine.call(__NR_close, &[fd]).unwrap();
            }
        }
        assert_eq!(innermost.strong_count(), 1);
        machine.call(__NR_close, &[inner]).unwrap();
        machine.settle();
        assert_eq!(innermost.strong_count(), 0);
    }
}
