//! Finding virtio devices: in ACPI, on the command line, and on the PCI bus.

use super::{Transport, mmio::MmioTransport, pci::PciTransport};
use crate::metal::lock::Lock;
use crate::metal::platform::{acpi::Tables, pci};
use alloc::{boxed::Box, vec::Vec};
use unikiln_abi::command_line::CommandLine;

/// Each unclaimed device, with its virtio device id.
static DEVICES: Lock<Vec<(u32, Location)>> = Lock::new(Vec::new());

enum Location {
    Mmio(MmioTransport),
    Pci(pci::Function),
    #[cfg(feature = "paging")]
    GivenBack(Box<dyn Transport>),
}

pub fn init(tables: &Tables, command_line: CommandLine) {
    let mut devices = Vec::new();
    // Firecracker lists each device in both places.
    let is_new = |&(address, _): &(usize, usize)| tables.virtio_devices().all(|listed| listed.0 != address);
    for (address, line) in tables.virtio_devices().chain(command_line.virtio_devices().filter(is_new)) {
        // SAFETY: the hypervisor says that a virtio device is there.
        let found = unsafe { MmioTransport::probe(address, line) };
        devices.extend(found.map(|(kind, transport)| (kind, Location::Mmio(transport))));
    }
    if pci::is_present() {
        let mut functions = Vec::new();
        pci::scan(0, &mut functions);
        for function in functions {
            devices.extend(PciTransport::kind(function).map(|kind| (kind, Location::Pci(function))));
        }
    }
    DEVICES.with(|slot| *slot = devices);
}

/// For a device that has been reset. It is the next of its kind to be taken.
#[cfg(feature = "paging")]
pub(super) fn give_back(kind: u32, transport: Box<dyn Transport>) {
    DEVICES.with(|all| all.insert(0, (kind, Location::GivenBack(transport))));
}

pub(super) fn take(kind: u32) -> Option<Box<dyn Transport>> {
    let (_, location) =
        DEVICES.with(|all| all.iter().position(|device| device.0 == kind).map(|at| all.remove(at)))?;
    Some(match location {
        Location::Mmio(transport) => Box::new(transport),
        #[cfg(feature = "paging")]
        Location::GivenBack(transport) => transport,
        Location::Pci(function) => match PciTransport::open(function) {
            Some(transport) => Box::new(transport),
            #[cfg(feature = "network")]
            None => Box::new(super::legacy_pci::LegacyPciTransport::open(function)?),
            #[cfg(not(feature = "network"))]
            None => return None,
        },
    })
}
