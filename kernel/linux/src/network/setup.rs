//! Bringing the network up before the program starts, and closing its connections after it ends.

use super::{NETWORK, device::Device, name_service};
use crate::process::power_button;
use crate::sched::cpu;
use alloc::vec::Vec;
use core::net::Ipv4Addr;
use unikiln_abi::command_line::CommandLine;
use unikiln_fs::Location;
use unikiln_hal::{self as hal, Nic, PAGE_BYTES, console, smp, time};
use unikiln_net::{Addressing, Config, Ipv4Config};
use unikiln_shards::Network;

const DHCP_WAIT_NANOSECONDS: u64 = 5_000_000_000;
/// How long peers may take to acknowledge more of what the program wrote once it has ended, and then to close.
const DATA_WAIT_NANOSECONDS: u64 = 2_000_000_000;
const CLOSE_WAIT_NANOSECONDS: u64 = 20_000_000;
/// The device's interrupts may go to another CPU, which then does not wake this one.
const CLOSE_POLL_NANOSECONDS: u64 = 1_000_000;

pub fn start(command_line: CommandLine, rules: Option<&[u8]>, root: &Location) {
    let setting = command_line.settings(b"ip=").last().unwrap_or(b"dhcp");
    let is_off = matches!(setting, b"off" | b"none");
    let Some(addressing) = addressing(setting).or(is_off.then_some(Addressing::Dhcp)) else {
        hal::start_failed(format_args!(
            "The ip= setting is not valid. Write ip=ADDRESS::GATEWAY:MASK or ip=dhcp."
        ))
    };
    let nic = if is_off { None } else { Nic::open() };
    let device = nic.map(|nic| Device::new(nic, rules, matches!(addressing, Addressing::Dhcp)));
    let has_device = device.is_some();
    let mut config = Config {
        memory_budget_bytes: hal::memory_use().total_pages * PAGE_BYTES / 4,
        seed: [0; 32],
        addressing,
        machine_has_room: hal::has_room_for,
    };
    hal::random::fill(&mut config.seed);
    let network = NETWORK.set(Network::new(config, device, smp::cpu_count()));
    if !has_device {
        return;
    }
    name_service::start(root);
    network.start();
    let has_address = || network.with_interface(|stack| stack.ipv4()).is_some();
    let limit = time::now() + DHCP_WAIT_NANOSECONDS;
    while !has_address() && halt(limit) < limit {}
    name_service::update();
    if !has_address() {
        console::log(format_args!("No DHCP server has answered. The program starts without an address."));
    }
}

/// Linux would go on sending after the program's end. Here the machine ends with it, so it waits while that gets on.
pub fn shut_down() {
    let Some(network) = NETWORK.get() else { return };
    network.for_each_stack(|stack| stack.close_all());
    network.with_device(Device::log_counters);
    let (mut unsent, mut limit) = (usize::MAX, 0);
    loop {
        network.run_all();
        let (mut bytes, mut connections) = (0, 0);
        network.for_each_stack(|stack| {
            bytes += stack.stats().buffer_bytes;
            connections += stack.stats().connections;
        });
        let left = bytes + connections;
        if left < unsent {
            let wait = if bytes > 0 { DATA_WAIT_NANOSECONDS } else { CLOSE_WAIT_NANOSECONDS };
            (unsent, limit) = (left, time::now() + wait);
        }
        if left == 0 || halt(limit.min(time::now() + CLOSE_POLL_NANOSECONDS)) >= limit {
            return;
        }
    }
}

/// Waits for the network, or until `limit`, while no thread runs on this CPU. Returns the time.
fn halt(limit: u64) -> u64 {
    if NETWORK.prepare_to_sleep() {
        cpu::interrupt_by(limit.min(NETWORK.deadline()));
        hal::idle();
    }
    let (interrupts, now) = (cpu::take_interrupts(), time::now());
    power_button::handle(interrupts);
    NETWORK.on_interrupt(interrupts.network, now);
    now
}

/// Linux's `ip=ADDRESS:SERVER:GATEWAY:MASK:HOST:DEVICE:METHOD:DNS:DNS`, or a method alone.
fn addressing(setting: &[u8]) -> Option<Addressing> {
    let fields: Vec<&str> = core::str::from_utf8(setting).ok()?.split(':').collect();
    let field = |at: usize| fields.get(at).copied().unwrap_or_default();
    if matches!(field(0), "dhcp" | "on" | "any") || field(0).is_empty() {
        return Some(Addressing::Dhcp);
    }
    let optional =
        |at| if field(at).is_empty() { Some(None) } else { field(at).parse::<Ipv4Addr>().ok().map(Some) };
    let address = optional(0)??;
    // Without a mask, Linux goes by the address's class.
    let class_bytes = 1 + address.octets()[0].leading_ones().min(2);
    Some(Addressing::Static(Ipv4Config {
        address,
        netmask: optional(3)?.unwrap_or(Ipv4Addr::from_bits(!(u32::MAX >> (8 * class_bytes)))),
        gateway: optional(2)?,
        dns_servers: [optional(7)?, optional(8)?, None],
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fixed(setting: &str) -> Ipv4Config {
        let Some(Addressing::Static(config)) = addressing(setting.as_bytes()) else { panic!("{setting}") };
        config
    }

    #[test]
    fn reads_the_fields_that_linux_does() {
        let config = fixed("10.0.2.15::10.0.2.2:255.255.255.0:host:eth0:off:10.0.2.3");
        assert_eq!(config.address, Ipv4Addr::new(10, 0, 2, 15));
        assert_eq!(config.gateway, Some(Ipv4Addr::new(10, 0, 2, 2)));
        assert_eq!(config.netmask, Ipv4Addr::new(255, 255, 255, 0));
        assert_eq!(config.dns_servers, [Some(Ipv4Addr::new(10, 0, 2, 3)), None, None]);
        assert_eq!(fixed("172.16.0.2").netmask, Ipv4Addr::new(255, 255, 0, 0));
        assert!(matches!(addressing(b"::::::dhcp"), Some(Addressing::Dhcp)));
    }

    #[test]
    fn refuses_what_is_not_an_address() {
        for setting in ["10.0.2", "10.0.2.15::gateway", "10.0.2.15:::24", "dchp"] {
            assert!(addressing(setting.as_bytes()).is_none(), "{setting}");
        }
    }
}
