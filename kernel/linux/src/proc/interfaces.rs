//! `/sys/class/net`: a folder for each network device.

use super::{Node, settings::line};
use crate::{Errno, Result, network};
use alloc::{format, vec::Vec};
use unikiln_net::DeviceInfo;

/// Their places in the network's list.
pub(super) const LOOPBACK: usize = 0;
pub(super) const ETHERNET: usize = 1;

fn device(place: usize) -> Result<DeviceInfo> {
    network::devices().into_iter().nth(place).ok_or(Errno::ENODEV)
}

pub(super) fn first_ethernet(_: Node, from: u32) -> Option<u32> {
    (from == 0 && device(ETHERNET).is_ok()).then_some(0)
}

pub(super) fn address(place: usize) -> Result<Vec<u8>> {
    Ok((device(place)?.mac.map(|byte| format!("{byte:02x}")).join(":") + "\n").into())
}

/// Linux leaves out the flags that tell of the link's state.
pub(super) fn flags(place: usize) -> Result<Vec<u8>> {
    const RUNNING_AND_LOWER_UP: u32 = 0x1_0040;
    Ok(format!("{:#x}\n", device(place)?.flags & !RUNNING_AND_LOWER_UP).into())
}

pub(super) fn index(place: usize) -> Result<Vec<u8>> {
    line(device(place)?.index)
}

pub(super) fn mtu(place: usize) -> Result<Vec<u8>> {
    line(device(place)?.mtu)
}

pub(super) fn hardware(place: usize) -> Result<Vec<u8>> {
    line(device(place)?.hardware)
}
