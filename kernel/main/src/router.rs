//! The router: devices, rules and routes, with no program.

use unikiln_abi::{manifest::Manifest, record::Kind};
use unikiln_firewall::{Filter, Offload, Program, Router};
use unikiln_hal::{self as hal, Boot, PAGE_BYTES, Ports, console, time};

/// Frames from one device before the others have their turn.
const BATCH: usize = 64;
const COUNTER_INTERVAL: u64 = 10_000_000_000;

pub fn run(boot: Boot) -> ! {
    let Some(program) = Manifest::parse(boot.manifest).and_then(Manifest::firewall).and_then(Program::decode)
    else {
        hal::start_failed(format_args!("The image has no rules. Build it with unikiln build."))
    };
    let table_bytes = hal::memory_use().free_pages * PAGE_BYTES / 8;
    let filter = Filter::new(program, &hal::random::bytes(), table_bytes, console::log);
    let mut ports = Ports::open();
    let macs = ports.macs();
    let mut router = Router::new(filter, &macs).unwrap_or_else(|index| {
        hal::start_failed(format_args!(
            "Interface {} of the router has no device. The machine has {}: give it a virtio-net or vmxnet3 device for each.",
            index + 1,
            macs.len()
        ))
    });
    console::send(Kind::Started, &time::now().to_le_bytes());
    console::log(format_args!("Forwarding."));

    let (mut timer_at, mut count_at) = (0, time::now() + COUNTER_INTERVAL);
    loop {
        let (interrupts, now) = (hal::take_interrupts(), time::now());
        if interrupts.power_button {
            router.filter.log_counters();
            hal::exit(0, 0);
        }
        if interrupts.timer {
            timer_at = 0;
        }
        router.advance(now);
        let is_busy = forward(&mut router, &mut ports, macs.len());
        let deadline = router.advance(now).min(count_at);
        while !router.outbox.is_empty()
            && let Some(mut buffer) = ports.allocate()
            && let Some((device, frame, offload)) = router.outbox.pop_front()
        {
            buffer.set_len(frame.len());
            buffer.frame().copy_from_slice(&frame);
            buffer.offload = offload.0;
            ports.transmit(device, buffer);
        }
        ports.kick();
        if router.filter.take_has_logged() {
            // The console may have used the timer.
            timer_at = 0;
        }
        if count_at <= now {
            count_at = now + COUNTER_INTERVAL;
            router.filter.log_counters();
            timer_at = 0;
        } else if !is_busy && ports.prepare_to_sleep() {
            // What is left in the outbox waits for a buffer. The timer reaches a second at most.
            let wake_at = deadline.min(now + if router.outbox.is_empty() { 900_000_000 } else { 200_000 });
            if timer_at <= now || wake_at < timer_at {
                timer_at = wake_at;
                time::set_timer(wake_at);
            }
            hal::idle();
        }
    }
}

/// Returns whether a device may have more.
fn forward(router: &mut Router, ports: &mut Ports, devices: usize) -> bool {
    let mut is_busy = false;
    for device in 0..devices {
        for taken in 1..=BATCH {
            let Some(mut buffer) = ports.receive(device) else { break };
            let (mut offload, len) = (Offload(buffer.offload), buffer.frame().len());
            match router.receive(device, buffer.room(), len, &mut offload) {
                Some((output, len)) => {
                    buffer.set_len(len);
                    buffer.offload = offload.0;
                    ports.transmit(output, buffer);
                }
                None => ports.release(buffer),
            }
            is_busy |= taken == BATCH;
        }
    }
    is_busy
}
