//! Bringing the network up before the program starts, and closing its connections after it ends.

use super::{Stack, device};
use crate::Kernel;
use crate::file::Object;
use alloc::{boxed::Box, vec::Vec};
use core::net::Ipv4Addr;
use unikiln_abi::command_line::CommandLine;
use unikiln_hal::{self as hal, Nic, PAGE_BYTES, console, time};
use unikiln_net::{Addressing, Config, Ipv4Config};

const DHCP_WAIT_NANOSECONDS: u64 = 5_000_000_000;
/// How long peers may take to acknowledge more of what the program wrote once it has ended, and then to close.
const DATA_WAIT_NANOSECONDS: u64 = 2_000_000_000;
const CLOSE_WAIT_NANOSECONDS: u64 = 20_000_000;
/// The device's interrupts may go to another processor, which cannot enter the kernel meanwhile.
const CLOSE_POLL_NANOSECONDS: u64 = 1_000_000;

impl Kernel {
    pub fn start_network(&mut self, command_line: CommandLine, rules: Option<&[u8]>) {
        let setting = command_line.settings(b"ip=").last().unwrap_or(b"dhcp");
        let is_off = matches!(setting, b"off" | b"none");
        let Some(addressing) = addressing(setting).or(is_off.then_some(Addressing::Dhcp)) else {
            hal::start_failed(format_args!(
                "The ip= setting is not valid. Write ip=ADDRESS::GATEWAY:MASK or ip=dhcp."
            ))
        };
        let nic = if is_off { None } else { Nic::open() };
        let nic = nic.map(|nic| device::guard(nic, rules, matches!(addressing, Addressing::Dhcp)));
        let has_device = nic.is_some();
        let config = Config {
            memory_budget_bytes: hal::memory_use().total_pages * PAGE_BYTES / 4,
            seed: self.random_bytes(),
            addressing,
        };
        self.network.stack = Some(Box::new(Stack::new(config, nic)));
        self.network.poll_at = 0;
        if !has_device {
            return;
        }
        self.create_resolver_file();
        self.network.stack().start_ipv6();
        let limit = time::now() + DHCP_WAIT_NANOSECONDS;
        if matches!(addressing, Addressing::Dhcp) {
            self.run_stack(time::now());
            while self.network.stack().ipv4().is_none() && self.idle(limit) < limit {}
        }
        self.update_name_service();
        if self.network.stack().ipv4().is_none() {
            console::log(format_args!("No DHCP server has answered. The program starts without an address."));
        }
    }

    /// Linux would go on sending after the program's end. Here the machine ends with it, so it waits while that gets on.
    pub fn close_network(&mut self) {
        let sockets = self.files.iter().filter_map(|(_, file)| {
            if let Object::Socket(socket) = file.object { Some(socket) } else { None }
        });
        for socket in sockets.collect::<Vec<_>>() {
            self.network.stack().close(socket);
        }
        self.network.stack().device_mut().into_iter().for_each(device::log_counters);
        self.alarms = Default::default();
        let (mut unsent, mut limit) = (usize::MAX, 0);
        loop {
            self.flush_network();
            let stats = self.network.stack().stats();
            let left = stats.buffer_bytes + stats.connections;
            if left < unsent {
                let wait =
                    if stats.buffer_bytes > 0 { DATA_WAIT_NANOSECONDS } else { CLOSE_WAIT_NANOSECONDS };
                (unsent, limit) = (left, time::now() + wait);
            }
            if left == 0 || self.idle(limit.min(time::now() + CLOSE_POLL_NANOSECONDS)) >= limit {
                return;
            }
        }
    }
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
