//! The settings that init takes from the kernel's command line.

use std::{fs, net::Ipv4Addr};

use anyhow::Result;

pub struct CommandLine(pub String);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ip {
    pub address: Ipv4Addr,
    pub gateway: Ipv4Addr,
    pub prefix_bits: u8,
    pub name_servers: [Option<Ipv4Addr>; 2],
}

/// What the program's standard input is, in a boot that has an agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Input {
    None,
    Pipe,
    /// Its outputs are this terminal too.
    Terminal {
        rows: u16,
        columns: u16,
    },
}

impl CommandLine {
    pub fn read() -> Result<Self> {
        Ok(Self(fs::read_to_string("/proc/cmdline")?))
    }

    /// `ip=ADDR::GATEWAY:MASK::::DNS:DNS`. Debian's kernel is built without its own reader of this.
    pub fn ip(&self) -> Option<Ip> {
        let fields: Vec<_> = self.value("ip=")?.split(':').collect();
        let field = |index: usize| fields.get(index)?.parse::<Ipv4Addr>().ok();
        let prefix_bits = field(3)?.to_bits().leading_ones() as u8;
        Some(Ip { address: field(0)?, gateway: field(2)?, prefix_bits, name_servers: [field(7), field(8)] })
    }

    pub fn tsc_khz(&self) -> Option<u64> {
        self.value("tsc_early_khz=")?.parse().ok()
    }

    /// The terminal for the records, on a machine with no virtio-serial.
    pub fn records_terminal(&self) -> Option<&str> {
        self.value("unikiln.records=")
    }

    /// Watching takes time from the program, so the runner asks for it only when it measures nothing.
    pub fn reports_listeners(&self) -> bool {
        self.value("unikiln.report_listeners=") == Some("1")
    }

    /// Whether the program runs under a container's seccomp filter.
    pub fn filters_calls(&self) -> bool {
        self.value("unikiln.seccomp=") == Some("1")
    }

    /// Whether to wait for the runner before starting the program, while it reads its count of instructions.
    pub fn holds(&self) -> bool {
        self.value("unikiln.hold=") == Some("1")
    }

    pub fn input(&self) -> Input {
        let size = |name| self.value(name).and_then(|text| text.parse().ok()).unwrap_or(0);
        match self.value("unikiln.input=") {
            Some("pipe") => Input::Pipe,
            Some("terminal") => {
                Input::Terminal { rows: size("unikiln.rows="), columns: size("unikiln.columns=") }
            }
            _ => Input::None,
        }
    }

    /// The time between a profile's samples.
    #[cfg(feature = "sampler")]
    pub fn sample_period(&self) -> Result<std::time::Duration> {
        Ok(std::time::Duration::from_nanos(self.value("unikiln.sample_ns=").unwrap_or_default().parse()?))
    }

    /// Each `MODULE.NAME=VALUE` for that module, as modprobe would pass them on.
    pub fn module_parameters(&self, module: &str) -> String {
        let words = self.0.split_whitespace();
        words.filter_map(|word| word.strip_prefix(module)?.strip_prefix('.')).collect::<Vec<_>>().join(" ")
    }

    fn value(&self, prefix: &str) -> Option<&str> {
        self.0.split_whitespace().find_map(|word| word.strip_prefix(prefix))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_runners_settings() {
        let line = CommandLine(
            "quiet ip=10.0.2.15::10.0.2.2:255.255.255.0::::10.0.2.3 tsc_early_khz=2400000\n".into(),
        );
        let ip = Ip {
            address: [10, 0, 2, 15].into(),
            gateway: [10, 0, 2, 2].into(),
            prefix_bits: 24,
            name_servers: [Some([10, 0, 2, 3].into()), None],
        };
        assert_eq!((line.ip(), line.tsc_khz(), line.reports_listeners()), (Some(ip), Some(2_400_000), false));
    }
}
