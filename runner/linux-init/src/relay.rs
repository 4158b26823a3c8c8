//! Passes one of the program's outputs from its pipe to the console.
//!
//! In a container, a write of output costs the program a copy into a pipe, whose reader runs elsewhere. Here the
//! reader shares the program's processor. If it waited on the pipe, each line would also cost two switches of process,
//! a notification of the device and an interrupt. So once a program writes often, the relay pauses between reads, and
//! takes many lines at once. A write during a pause wakes nobody.

use std::{
    io::{self, PipeReader, PipeWriter, Read},
    os::unix::fs::fchown,
    sync::mpsc::{Receiver, Sender, channel},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use anyhow::Result;
use rustix::pipe::fcntl_setpipe_size;
use unikiln_abi::{manifest::Manifest, record::Kind};

use crate::console::Console;

const PIPE_BYTES: usize = 1 << 20;
const BUFFER_BYTES: usize = 1 << 16;
const LONGEST_PAUSE: Duration = Duration::from_millis(100);
/// This many reads need no pause, and each `LONGEST_PAUSE` earns one back. So occasional lines, and short bursts such
/// as a stack trace, leave at once, and keep their order with those of the other output.
const BURST_READS: u32 = 100;

pub struct Relay {
    thread: JoinHandle<()>,
    /// Dropping this ends the present pause, and all later ones.
    pauses: Sender<()>,
}

impl Relay {
    /// Returns the pipe's end for the program, too.
    pub fn start(kind: Kind, owner: Manifest, console: &'static Console) -> Result<(Self, PipeWriter)> {
        let (reader, writer) = io::pipe()?;
        fcntl_setpipe_size(&writer, PIPE_BYTES)?;
        // Opening `/dev/stdout` checks the pipe's owner.
        fchown(&writer, Some(owner.uid()), Some(owner.gid()))?;
        let (pauses, ended) = channel();
        let thread = thread::spawn(move || pass_on(reader, &ended, |bytes| console.send(kind, bytes)));
        Ok((Self { thread, pauses }, writer))
    }

    /// With no pauses, for what someone is waiting to see: a terminal, or the agent's answers.
    pub fn at_once(mut source: impl Read + Send + 'static, kind: Kind, console: &'static Console) -> Self {
        let thread = thread::spawn(move || {
            let mut buffer = vec![0; BUFFER_BYTES];
            while let Ok(count @ 1..) = source.read(&mut buffer) {
                console.send(kind, &buffer[..count]);
            }
        });
        Self { thread, pauses: channel().0 }
    }

    /// Returns once the pipe's last writer has gone, and all its bytes have been sent.
    pub fn finish(self) {
        drop(self.pauses);
        let _ = self.thread.join();
    }
}

fn pass_on(mut reader: PipeReader, ended: &Receiver<()>, send: impl Fn(&[u8])) {
    let mut buffer = vec![0; BUFFER_BYTES];
    let mut pace = Pace::new();
    let (mut batch_bytes, mut batch_start) = (0, Instant::now());
    while let Ok(count @ 1..) = reader.read(&mut buffer) {
        send(&buffer[..count]);
        batch_bytes += count;
        // After a full buffer, the pipe probably holds more.
        if count < BUFFER_BYTES {
            let now = Instant::now();
            let pause = pace.pause_after(batch_bytes, now - batch_start);
            (batch_bytes, batch_start) = (0, now);
            if !pause.is_zero() {
                let _ = ended.recv_timeout(pause);
            }
        }
    }
}

/// Chooses the pauses.
struct Pace {
    /// A token bucket, in which a read that needs no pause costs `LONGEST_PAUSE`.
    credit: Duration,
    last_pause: Duration,
}

impl Pace {
    const MOST_CREDIT: Duration = LONGEST_PAUSE.saturating_mul(BURST_READS);
    const SHORTEST_PAUSE: Duration = Duration::from_micros(100);

    fn new() -> Self {
        Self { credit: Self::MOST_CREDIT, last_pause: Duration::ZERO }
    }

    /// The program has written `bytes` in `elapsed`, which includes the last pause.
    fn pause_after(&mut self, bytes: usize, elapsed: Duration) -> Duration {
        self.credit = (self.credit + elapsed.saturating_sub(self.last_pause)).min(Self::MOST_CREDIT);
        self.last_pause = if let Some(left) = self.credit.checked_sub(LONGEST_PAUSE) {
            self.credit = left;
            Duration::ZERO
        } else {
            // The program must not wait for a full pipe. So a pause lasts only until the pipe would be a quarter
            // full, and at most twice as long as the last, since a few bytes say little about the rate.
            let until_quarter_full = elapsed.mul_f64((PIPE_BYTES / 4) as f64 / bytes as f64);
            until_quarter_full.min(Self::SHORTEST_PAUSE.max(2 * self.last_pause)).min(LONGEST_PAUSE)
        };
        self.last_pause
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The size of each batch, for a program that writes a line of 100 bytes at each `interval`.
    fn batches(interval: Duration, count: usize) -> Vec<usize> {
        let (mut pace, mut pause) = (Pace::new(), Duration::ZERO);
        let next = |_| {
            let elapsed = pause.max(interval);
            let bytes = 100 * elapsed.div_duration_f64(interval) as usize;
            pause = pace.pause_after(bytes, elapsed);
            bytes
        };
        (0..count).map(next).collect()
    }

    #[test]
    fn occasional_lines_and_short_bursts_leave_one_by_one() {
        assert_eq!(batches(Duration::from_millis(200), 1000), [100; 1000]);
        assert_eq!(batches(Duration::from_micros(1), 100), [100; 100]);
    }

    #[test]
    fn a_steady_log_leaves_in_batches() {
        assert_eq!(batches(Duration::from_millis(1), 300)[200..], [10_000; 100]);
    }

    #[test]
    fn a_flood_does_not_fill_the_pipe() {
        let largest = batches(Duration::from_nanos(100), 1000).into_iter().max().unwrap();
        assert!((PIPE_BYTES / 8..PIPE_BYTES / 2).contains(&largest), "{largest}");
    }
}
