//! The few facts that the kernel takes from ACPI. It runs no AML: it looks for the plain objects that hypervisors emit.

use super::field;
use crate::metal::memory::{self, kernel_map};

const HEADER_BYTES: usize = 36;

/// A table that is absent is empty.
#[derive(Default)]
pub struct Tables {
    fadt: &'static [u8],
    #[cfg(any(feature = "network", feature = "smp"))]
    madt: &'static [u8],
    dsdt: &'static [u8],
    /// The table that QEMU adds for its VM generation id.
    #[cfg(feature = "network")]
    generation: &'static [u8],
}

/// The write that powers the machine off.
#[derive(Clone, Copy)]
pub enum PowerSwitch {
    Memory { address: usize, value: u8 },
    Port { number: u16, value: u16 },
}

/// Where a PC reports its fixed events.
#[cfg(feature = "network")]
pub struct FixedEvents {
    /// The command port, then the status and enable registers.
    pub ports: [u16; 3],
    pub enter_acpi_mode: u8,
    pub line: usize,
}

impl Tables {
    pub fn find(rsdp: usize) -> Self {
        let mut tables = Self::default();
        let candidates = [rsdp].into_iter().chain((0xe_0000..0x10_0000).step_by(16));
        let Some(rsdp) = candidates.map(|at| firmware(at, 36)).find(|bytes| bytes.starts_with(b"RSD PTR "))
        else {
            return tables;
        };
        let (root, width) = if rsdp[15] >= 2 { (field(rsdp, 24, 8), 8) } else { (field(rsdp, 16, 4), 4) };
        for entry in table(root).get(HEADER_BYTES..).unwrap_or_default().chunks(width) {
            match table(field(entry, 0, width)) {
                bytes @ [b'F', b'A', b'C', b'P', ..] => tables.fadt = bytes,
                #[cfg(any(feature = "network", feature = "smp"))]
                bytes @ [b'A', b'P', b'I', b'C', ..] => tables.madt = bytes,
                #[cfg(feature = "network")]
                bytes if bytes.get(16..23) == Some(b"VMGENID") => tables.generation = bytes,
                _ => {}
            }
        }
        tables.dsdt = table(match field(tables.fadt, 140, 8) {
            0 => field(tables.fadt, 40, 4),
            address => address,
        });
        tables
    }

    /// Each I/O APIC's address and first interrupt line.
    #[cfg(feature = "network")]
    pub fn io_apics(&self) -> impl Iterator<Item = (usize, usize)> {
        self.controllers(1).map(|entry| (field(entry, 4, 4), field(entry, 8, 4)))
    }

    /// The local APIC id of each processor that is enabled.
    #[cfg(feature = "smp")]
    pub fn processors(&self) -> impl Iterator<Item = u32> {
        self.controllers(0).filter(|entry| field(entry, 4, 4) & 1 != 0).map(|entry| field(entry, 3, 1) as u32)
    }

    #[cfg(any(feature = "network", feature = "smp"))]
    fn controllers(&self, kind: u8) -> impl Iterator<Item = &'static [u8]> + use<> {
        core::iter::successors(self.madt.get(44..), |rest| rest.get(field(rest, 1, 1).max(2)..))
            .filter(move |entry| entry.first() == Some(&kind))
    }

    /// Each virtio-mmio device's address and interrupt line: the first such resources after its hardware id.
    pub fn virtio_devices(&self) -> impl Iterator<Item = (usize, usize)> {
        let devices = core::iter::successors(after(self.dsdt, b"LNRO0005"), |rest| after(rest, b"LNRO0005"));
        devices.filter_map(|device| {
            Some((field(after(device, &[0x86, 9, 0])?, 1, 4), field(after(device, &[0x89, 6, 0])?, 2, 4)))
        })
    }

    /// The address of the VM generation id.
    #[cfg(feature = "network")]
    pub fn generation_id(&self) -> Option<usize> {
        const DWORD: u8 = 0x0c;
        if self.is_firecracker() {
            // `ADDR` is a package of two halves. The high one is 0.
            let package = after(after(self.dsdt, b"VM_Gen_Counter")?, b"ADDR\x12")?;
            return (package.get(2) == Some(&DWORD)).then(|| field(package, 3, 4));
        }
        // QEMU's firmware puts the address of a page in `VGIA`, or else leaves it 0.
        let page = field(after(self.generation, &[b'V', b'G', b'I', b'A', DWORD])?, 0, 4);
        (page != 0).then_some(page + 40)
    }

    #[cfg(feature = "network")]
    pub fn fixed_events(&self) -> Option<FixedEvents> {
        let [command, status] = [48, 56].map(|at| field(self.fadt, at, 4) as u16);
        (status != 0).then(|| FixedEvents {
            ports: [command, status, status + field(self.fadt, 88, 1) as u16 / 2],
            enter_acpi_mode: field(self.fadt, 52, 1) as u8,
            line: field(self.fadt, 46, 2),
        })
    }

    /// The address of the event register that QEMU gives its generic event device, and its interrupt line.
    #[cfg(feature = "network")]
    pub fn event_device(&self) -> Option<(usize, usize)> {
        let device = after(self.dsdt, b"ACPI0013")?;
        Some((field(after(device, b"EREG\0\x0c")?, 0, 4), field(after(device, &[0x89, 6, 0])?, 2, 4)))
    }

    #[cfg(feature = "network")]
    pub fn is_firecracker(&self) -> bool {
        self.fadt.get(10..16) == Some(b"FIRECK")
    }

    /// The sleep types are those of QEMU and Cloud Hypervisor, which saves searching for `_S5_`.
    pub fn power_switch(&self) -> Option<PowerSwitch> {
        match (field(self.fadt, 244, 1), field(self.fadt, 248, 8), field(self.fadt, 64, 4)) {
            (_, 0, 0) => None,
            (_, 0, control) => Some(PowerSwitch::Port { number: control as u16, value: 1 << 13 }),
            (0, address, _) => Some(PowerSwitch::Memory { address, value: 5 << 2 | 1 << 5 }),
            (_, number, _) => Some(PowerSwitch::Port { number: number as u16, value: 5 << 2 | 1 << 5 }),
        }
    }
}

fn after(bytes: &'static [u8], pattern: &[u8]) -> Option<&'static [u8]> {
    let at = (0..bytes.len()).find(|&at| bytes[at] == pattern[0] && bytes[at..].starts_with(pattern))?;
    Some(&bytes[at + pattern.len()..])
}

fn table(address: usize) -> &'static [u8] {
    if address == 0 { &[] } else { firmware(address, field(firmware(address, HEADER_BYTES), 4, 4)) }
}

fn firmware(address: usize, bytes: usize) -> &'static [u8] {
    kernel_map::map_direct(address..address + bytes);
    // SAFETY: firmware keeps its tables out of the RAM in the memory map, so nothing writes to them.
    unsafe { memory::bytes(address..address + bytes) }
}
