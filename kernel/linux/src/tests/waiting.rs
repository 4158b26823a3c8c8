use super::*;
use crate::process::threads;
use crate::sched::{alarms::Alarm, run_queue};
use unikiln_hal::time::now;

const SECOND: u64 = crate::time::SECOND;

rusty_fork_test! {
    #[test]
    fn a_sleep_ends_at_its_first_deadline_however_often_it_is_woken() {
        let mut machine = boot();
        let (sleeper, start) = (machine.settle(), now());
        (1..4).for_each(|second| _ = Alarm::set(start + second * SECOND, machine.thread.waker.clone()));
        machine.write(SCRATCH, [5_u64, 0]).unwrap();
        assert_eq!(machine.call(__NR_nanosleep, &[SCRATCH]), Err(Stop::BLOCKED));
        assert_eq!((machine.settle(), machine.outcome(), now() - start), (sleeper, Ok(0), 5 * SECOND));
    }

    #[test]
    fn a_thread_that_is_woken_before_it_has_left_its_cpu_is_not_queued() {
        let mut machine = boot();
        let [reader, _] = machine.pipe();
        assert_eq!(machine.call(__NR_read, &[reader, SCRATCH, 1]), Err(Stop::BLOCKED));
        machine.thread.waker.wake();
        assert!(!run_queue::is_contended());
    }

    #[test]
    fn a_write_wakes_one_of_many_readers_and_that_one_passes_on_what_it_leaves() {
        let mut machine = boot();
        let (writer_thread, [reader, writer]) = (machine.settle(), machine.pipe());
        for _ in 0..10 {
            let tid = machine.call(__NR_clone, &[THREAD]).unwrap();
            machine.switch_to(tid);
            assert_eq!(machine.call(__NR_read, &[reader, SCRATCH, 1]), Err(Stop::BLOCKED));
            machine.switch_to(writer_thread);
        }
        machine.call(__NR_write, &[writer, SCRATCH, 3]).unwrap();
        assert_eq!(threads().filter(|thread| thread.waker.is_woken()).count(), 1);
        for _ in 0..10 {
            cpu::reschedule();
            machine.settle();
        }
        assert_eq!(threads().filter(|thread| thread.waker.is_waiting.load()).count(), 7);
    }
}
