use super::*;
use unikiln_hal::time::now;

const THREAD: usize = (CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD) as usize;

#[test]
fn a_sleep_ends_at_its_first_deadline_however_often_it_is_woken() {
    let k = boot();
    let (sleeper, id, start) = (k.settle(), k.current, now());
    k.write(SCRATCH, [5_u64, 0]).unwrap();
    assert_eq!(k.call(__NR_nanosleep, &[SCRATCH]), Err(Errno::BLOCKED));
    for second in 1..4 {
        assert!(!k.prepare_return());
        while k.idle(start + second * 1_000_000_000) < start + second * 1_000_000_000 {}
        k.wake(id);
    }
    assert_eq!((k.settle(), k.outcome(), now() - start), (sleeper, Ok(0), 5_000_000_000));
}

#[test]
fn a_thread_that_is_woken_before_it_has_left_the_processor_is_not_queued() {
    let k = boot();
    let [reader, _] = k.pipe();
    assert_eq!(k.call(__NR_read, &[reader, SCRATCH, 1]), Err(Errno::BLOCKED));
    k.wake(k.current);
    assert!(k.scheduler.queue.is_empty());
}

#[test]
fn a_write_wakes_one_of_many_readers() {
    let k = boot();
    let (writer_thread, [reader, writer]) = (k.settle(), k.pipe());
    for _ in 0..10 {
        let tid = k.call(__NR_clone, &[THREAD]).unwrap();
        k.switch_to(tid);
        assert_eq!(k.call(__NR_read, &[reader, SCRATCH, 1]), Err(Errno::BLOCKED));
        k.switch_to(writer_thread);
    }
    k.call(__NR_write, &[writer, SCRATCH, 1]).unwrap();
    assert_eq!(k.scheduler.queue.len(), 1);
}
