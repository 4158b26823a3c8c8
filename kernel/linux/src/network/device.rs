//! The stack's device: the driver, behind the image's input rules in the variant that can run them.

pub use chosen::*;

#[cfg(feature = "firewall")]
mod chosen {
    use unikiln_firewall::{Filter, Guard, Program};
    use unikiln_hal::{self as hal, Nic, PAGE_BYTES, console, time};

    pub type Device = Guard<Nic>;

    pub fn guard(nic: Nic, rules: Option<&[u8]>, uses_dhcp: bool) -> Device {
        let filter = rules.map(|rules| {
            let Some(program) = Program::decode(rules) else {
                hal::start_failed(format_args!("The image's rules are damaged. Build it again."))
            };
            let table_bytes = hal::memory_use().total_pages * PAGE_BYTES / 32;
            Filter::new(program, &hal::entropy().as_chunks().0[0], table_bytes)
        });
        Guard::new(nic, filter, uses_dhcp, time::now)
    }

    pub fn log_counters(device: &mut Device) {
        if let Some(filter) = &mut device.filter {
            filter.program.take_counts(&mut console::log);
        }
    }
}

#[cfg(not(feature = "firewall"))]
mod chosen {
    use unikiln_hal::{self as hal, Nic};

    pub type Device = Nic;

    pub fn guard(nic: Nic, rules: Option<&[u8]>, _: bool) -> Device {
        if rules.is_some() {
            hal::start_failed(format_args!("This kernel cannot run rules. Build the image with them."))
        }
        nic
    }

    pub fn log_counters(_: &mut Device) {}
}
