//! Samples the whole machine's stacks for a profile, and sends the reports that the unikernel would.
//!
//! Only dist/linux-init-sampler has this module, so no measured boot pays for it. The samples come from perf's
//! `cpu-clock`, a timer that needs no hardware counters. Those that fall in the sampler's own thread are dropped.

mod kernel;
mod objects;

use std::{
    os::fd::{AsRawFd, BorrowedFd},
    sync::mpsc::{self, RecvTimeoutError, Sender},
    thread::{self, JoinHandle},
    time::Duration,
};

use anyhow::{Context, Result};
use perf_event::{
    Builder, SampleFlag,
    data::{Record, Sample},
    events::Software,
};
use rustix::ioctl::{Opcode, Setter, ioctl, opcode};
use serde_json::{Value, json};
use unikiln_abi::record::{self, Kind};

use self::{kernel::Symbols, objects::Objects};
use crate::console::Console;

const HIGHEST_PRIORITY: i32 = -20;
const RING_BYTES: usize = 2 << 20;
/// The rings are emptied after so many samples, or that long. The runner takes a report's arrival for its time.
const SAMPLES_PER_SEND: u32 = 100;
const LONGEST_WAIT: Duration = Duration::from_millis(100);
/// In a call chain, the kernel's addresses come first, and the program's follow this marker.
const PERF_CONTEXT_USER: u64 = -512_i64 as u64;
/// No address is as high as a marker.
const PERF_CONTEXT_MAX: u64 = -4095_i64 as u64;
const PERF_REG_X86_CX: u32 = 2;

pub struct Sampler {
    stop: Sender<()>,
    thread: JoinHandle<()>,
}

impl Sampler {
    /// Must come before the program starts, to see the files that it maps.
    pub fn start(period: Duration, console: &'static Console) -> Result<Self> {
        let symbols = Symbols::read()?;
        let cpus = thread::available_parallelism()?.get();
        let mut rings = (0..cpus).map(|cpu| open(cpu, period)).collect::<Result<Vec<_>>>()?;
        let (stop, stopped) = mpsc::channel();
        let thread = thread::spawn(move || {
            let tid = rustix::thread::gettid();
            // With an equal share among many busy threads, it would fall behind its samples.
            let _ = rustix::process::setpriority_process(Some(tid), HIGHEST_PRIORITY);
            let own_tid = tid.as_raw_nonzero().get() as u32;
            let mut reader = Reader { symbols, objects: Objects::default(), own_tid };
            let wait = LONGEST_WAIT.min(period * SAMPLES_PER_SEND);
            for round in 0.. {
                let is_last = stopped.recv_timeout(wait) != Err(RecvTimeoutError::Timeout);
                send(console, reader.drain(&mut rings));
                if is_last {
                    break;
                }
                rings.iter().for_each(|ring| set_period(ring, varied(period, round)));
            }
        });
        Ok(Self { stop, thread })
    }

    /// Returns once the last samples are sent.
    pub fn finish(self) {
        drop(self.stop);
        let _ = self.thread.join();
    }
}

/// From two thirds of `period` to four thirds. With one fixed period, samples lock on to a request of about that
/// length, and miss most of it.
fn varied(period: Duration, round: u32) -> Duration {
    let spread = (f64::from(round) * std::f64::consts::GOLDEN_RATIO).fract();
    period.mul_f64((1.0 + spread) * 2.0 / 3.0)
}

#[expect(unsafe_code)]
fn set_period(ring: &perf_event::Sampler, period: Duration) {
    const PERF_EVENT_IOC_PERIOD: Opcode = opcode::write::<u64>(b'$', 4);
    // SAFETY: the ring keeps its descriptor open, and this request reads one u64. It fails only for a period of 0.
    let _ = unsafe {
        let request = Setter::<PERF_EVENT_IOC_PERIOD, u64>::new(period.as_nanos() as u64);
        ioctl(BorrowedFd::borrow_raw(ring.as_raw_fd()), request)
    };
}

fn open(cpu: usize, period: Duration) -> Result<perf_event::Sampler> {
    let mut event = Builder::new(Software::CPU_CLOCK);
    event.any_pid().one_cpu(cpu).include_kernel().mmap(true).task(true).enabled(true);
    // Not REGS_USER: the idle task has none, and the parser then rejects the whole sample.
    event.sample_period(period.as_nanos() as u64);
    event.sample(SampleFlag::TID | SampleFlag::CALLCHAIN | SampleFlag::REGS_INTR);
    // The method of this name sets another field, as of perf-event2 0.7.4.
    event.attrs_mut().sample_regs_intr = 1 << PERF_REG_X86_CX;
    event.build().and_then(|counter| counter.sampled(RING_BYTES)).context("cannot sample with perf")
}

/// In one write, since each costs an interrupt that later samples might meet.
fn send(console: &Console, reports: Vec<Value>) {
    let mut bytes = Vec::new();
    for body in reports.iter().map(Value::to_string) {
        bytes.extend(record::header(Kind::Report, body.len()));
        bytes.extend(body.as_bytes());
    }
    console.send_records(&bytes);
}

struct Reader {
    symbols: Symbols,
    objects: Objects,
    own_tid: u32,
}

impl Reader {
    fn drain(&mut self, rings: &mut [perf_event::Sampler]) -> Vec<Value> {
        let mut samples = Vec::new();
        for ring in rings {
            while let Some(record) = ring.next_record() {
                match record.parse_record() {
                    Ok(Record::Mmap(map)) => {
                        self.objects.map(map.pid, map.addr..map.addr + map.len, map.pgoff, &map.filename);
                    }
                    Ok(Record::Fork(task)) => self.objects.fork(task.ppid, task.pid),
                    Ok(Record::Sample(sample)) if sample.tid() != Some(self.own_tid) => {
                        samples.push(self.describe(&sample));
                    }
                    _ => {}
                }
            }
        }
        self.objects.take_reports().into_iter().chain(samples).collect()
    }

    fn describe(&mut self, sample: &Sample) -> Value {
        let (pid, chain) = (sample.pid().unwrap_or_default(), sample.callchain().unwrap_or_default());
        let (kernel, user) =
            chain.split_at(chain.iter().position(|&it| it == PERF_CONTEXT_USER).unwrap_or(chain.len()));
        let is_address = |it: &u64| *it < PERF_CONTEXT_MAX;
        let functions: Vec<&str> =
            kernel.iter().copied().filter(is_address).map(|address| self.symbols.name(address)).collect();
        // A sample that falls due as a system call ends, with interrupts masked, is taken at the program's next
        // instruction. SYSRET leaves that address in RCX.
        let rcx = sample.regs_intr().and_then(|it| it.regs.first());
        let is_late = functions.is_empty() && rcx.is_some() && rcx == user.get(1);
        let (work, function) =
            if is_late { (kernel::ENTRY_AND_EXIT, None) } else { kernel::work_of(&functions) };
        let stack = self.objects.frames(pid, user.iter().copied().filter(is_address));
        json!({ "event": "sample", "count": 1, "kernel": work, "function": function, "stack": stack })
    }
}
