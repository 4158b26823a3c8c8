//! Brings up the interfaces, by the three requests of rtnetlink(7) that this takes.

use std::{fs, os::fd::OwnedFd};

use anyhow::{Context, Result};
use rustix::{
    io::{Errno, read, write},
    net::{AddressFamily, SocketType, netdevice::name_to_index, socket},
};

use crate::{command_line::Ip, system::wait_for};

const RTM_NEWLINK: u16 = 16;
const RTM_NEWADDR: u16 = 20;
const RTM_NEWROUTE: u16 = 24;
/// `NLM_F_REQUEST | NLM_F_ACK | NLM_F_CREATE`
const FLAGS: u16 = 0x405;
const HEADER_BYTES: usize = 16;
const AF_INET: u8 = 2;
const IFF_UP: u32 = 1;
const IFA_LOCAL: u8 = 2;
const RTA_GATEWAY: u8 = 5;
const RT_TABLE_MAIN: u8 = 254;
const RTPROT_BOOT: u8 = 3;
const RTN_UNICAST: u8 = 1;

pub fn configure(ip: Option<Ip>) -> Result<()> {
    let netlink = socket(AddressFamily::NETLINK, SocketType::RAW, None)?;
    bring_up(&netlink, "lo")?;
    let Some(Ip { address, gateway, prefix_bits, .. }) = ip else { return Ok(()) };

    // The link has no IPv6 peer, so its solicitations would only be noise. Dual-stack sockets still work.
    let disable_ipv6 = || fs::write("/proc/sys/net/ipv6/conf/eth0/disable_ipv6", "1").ok();
    wait_for(disable_ipv6).context("there is no network device")?;
    let index = bring_up(&netlink, "eth0")?.to_le_bytes();
    let ifaddrmsg = [AF_INET, prefix_bits, 0, 0];
    request(&netlink, RTM_NEWADDR, &[&ifaddrmsg, &index, &[8, 0, IFA_LOCAL, 0], &address.octets()])?;
    let rtmsg = [AF_INET, 0, 0, 0, RT_TABLE_MAIN, RTPROT_BOOT, 0, RTN_UNICAST, 0, 0, 0, 0];
    request(&netlink, RTM_NEWROUTE, &[&rtmsg, &[8, 0, RTA_GATEWAY, 0], &gateway.octets()])
}

fn bring_up(netlink: &OwnedFd, name: &str) -> Result<u32> {
    let index = name_to_index(netlink, name)?;
    let up = IFF_UP.to_le_bytes();
    request(netlink, RTM_NEWLINK, &[&[0; 4], &index.to_le_bytes(), &up, &up])?;
    Ok(index)
}

fn request(netlink: &OwnedFd, kind: u16, parts: &[&[u8]]) -> Result<()> {
    let body = parts.concat();
    let length = ((HEADER_BYTES + body.len()) as u32).to_le_bytes();
    write(netlink, &[&length[..], &kind.to_le_bytes(), &FLAGS.to_le_bytes(), &[0; 8], &body].concat())?;

    let mut reply = [0; HEADER_BYTES + 4];
    read(netlink, &mut reply)?;
    let [.., a, b, c, d] = reply;
    match i32::from_le_bytes([a, b, c, d]) {
        0 => Ok(()),
        error => Err(Errno::from_raw_os_error(-error)).with_context(|| format!("netlink request {kind}")),
    }
}
