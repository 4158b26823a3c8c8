//! The requests of netdevice(7) that read. Any socket takes them.

use crate::task::Task;
use crate::{Errno, Result};
use alloc::vec::Vec;
use core::net::IpAddr;
use linux_raw_sys::ioctl::*;
use linux_raw_sys::net::AF_INET;
use unikiln_net::DeviceInfo;

const NAME_BYTES: usize = 16;
/// A `struct ifreq`: a name, then a value.
type Request = [u8; 40];

fn named(device: &DeviceInfo) -> Request {
    core::array::from_fn(|at| device.name.as_bytes().get(at).copied().unwrap_or(0))
}

/// The address and its mask.
fn ipv4(device: &DeviceInfo) -> Option<(u32, u32)> {
    match *device.addresses.first()? {
        (IpAddr::V4(ip), bits) => Some((ip.to_bits(), !u32::MAX.unbounded_shr(bits.into()))),
        _ => None,
    }
}

fn put_address(entry: &mut Request, ip: u32) {
    entry[NAME_BYTES] = AF_INET as u8;
    entry[NAME_BYTES + 4..][..4].copy_from_slice(&ip.to_be_bytes());
}

#[cold]
pub fn ioctl(task: &mut Task, request: u32, argument: usize) -> Result<()> {
    let devices = crate::network::devices();
    if request == SIOCGIFCONF {
        return list(task, &devices, argument);
    }
    let given: Request = task.read(argument)?;
    let name = given[..NAME_BYTES].split(|&byte| byte == 0).next();
    let is_meant = |it: &&DeviceInfo| match request {
        SIOCGIFNAME => given[NAME_BYTES..].starts_with(&it.index.to_le_bytes()),
        _ => name == Some(it.name.as_bytes()),
    };
    let device = devices.iter().find(is_meant).ok_or(Errno::ENODEV)?;
    let mut entry = named(device);
    let number = match request {
        SIOCGIFNAME | SIOCGIFINDEX => device.index,
        SIOCGIFFLAGS => device.flags & 0xffff,
        SIOCGIFMTU => device.mtu,
        SIOCGIFTXQLEN => 1000,
        SIOCGIFHWADDR => device.hardware.into(),
        SIOCGIFMETRIC | SIOCGIFADDR | SIOCGIFDSTADDR | SIOCGIFNETMASK | SIOCGIFBRDADDR => 0,
        _ => return Err(Errno::EOPNOTSUPP),
    };
    entry[NAME_BYTES..][..4].copy_from_slice(&number.to_le_bytes());
    let address = ipv4(device).ok_or(unikiln_net::Error::AddressNotAvailable);
    match request {
        SIOCGIFHWADDR => entry[NAME_BYTES + 2..][..6].copy_from_slice(&device.mac),
        SIOCGIFADDR | SIOCGIFDSTADDR => put_address(&mut entry, address?.0),
        SIOCGIFNETMASK => put_address(&mut entry, address?.1),
        SIOCGIFBRDADDR if device.mac == [0; 6] => put_address(&mut entry, 0),
        SIOCGIFBRDADDR => put_address(&mut entry, address?.0 | !address?.1),
        _ => {}
    }
    task.write(argument, entry)
}

/// With no buffer, it gives only the length that one needs.
fn list(task: &mut Task, devices: &[DeviceInfo], argument: usize) -> Result<()> {
    let [room, buffer]: [usize; 2] = task.read(argument)?;
    let mut bytes = Vec::new();
    for device in devices {
        if let Some((ip, _)) = ipv4(device)
            && (buffer == 0 || (bytes.len() + size_of::<Request>()) as i32 <= room as i32)
        {
            let mut entry = named(device);
            put_address(&mut entry, ip);
            bytes.extend_from_slice(&entry);
        }
    }
    if buffer != 0 {
        task.write_bytes(buffer, &bytes)?;
    }
    task.write(argument, bytes.len() as u32)
}
