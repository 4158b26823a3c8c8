//! The stacks' device: the driver, behind the image's rules in the variant that can run them.

use alloc::boxed::Box;
use unikiln_hal::{self as hal, Nic};
use unikiln_net::{Capabilities, Incoming, Outgoing, RingFull};

#[cfg(feature = "firewall")]
pub struct Device(unikiln_firewall::Guard<Nic>);
#[cfg(not(feature = "firewall"))]
pub struct Device(Nic);

#[cfg(feature = "firewall")]
impl Device {
    pub fn new(nic: Nic, rules: Option<&[u8]>, uses_dhcp: bool) -> Self {
        use unikiln_firewall::{Filter, Guard, Program};
        let filter = rules.map(|rules| {
            let Some(program) = Program::decode(rules) else {
                hal::start_failed(format_args!("The image's rules are damaged. Build it again."))
            };
            let table_bytes = hal::memory_use().total_pages * hal::PAGE_BYTES / 32;
            Filter::new(program, &hal::random::bytes(), table_bytes, hal::console::log)
        });
        Self(Guard::new(nic, filter, uses_dhcp, hal::time::now))
    }

    pub fn log_counters(&mut self) {
        if let Some(rules) = &mut self.0.rules {
            rules.filter.log_counters();
        }
    }

    #[inline(always)]
    fn holds_frames(&self) -> bool {
        self.0.holds_frames()
    }
}

#[cfg(not(feature = "firewall"))]
impl Device {
    pub fn new(nic: Nic, rules: Option<&[u8]>, _uses_dhcp: bool) -> Self {
        if rules.is_some() {
            hal::start_failed(format_args!("This kernel cannot run rules. Build the image with them."))
        }
        Self(nic)
    }

    pub fn log_counters(&mut self) {}

    #[inline(always)]
    fn holds_frames(&self) -> bool {
        false
    }
}

impl unikiln_net::Device for Device {
    fn capabilities(&self) -> Capabilities {
        self.0.capabilities()
    }

    #[inline(always)]
    fn receive(&mut self) -> Option<Incoming> {
        self.0.receive()
    }

    #[inline(always)]
    fn recycle(&mut self, buffer: Box<[u8]>) {
        self.0.recycle(buffer);
    }

    #[inline(always)]
    fn transmit(&mut self, frame: Outgoing<'_>) -> Result<(), RingFull> {
        self.0.transmit(frame)
    }
}

impl unikiln_shards::Driver for Device {
    #[inline(always)]
    fn kick(&mut self) {
        self.0.kick();
    }

    #[inline(always)]
    fn has_frames(&self) -> bool {
        self.0.has_frames() || self.holds_frames()
    }

    fn request_interrupt(&mut self) {
        self.0.request_interrupt();
    }

    fn acknowledge_interrupt(&mut self) {
        self.0.acknowledge_interrupt();
    }
}
