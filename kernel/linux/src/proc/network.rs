//! `/proc/net`, in the formats of `proc_net(5)`.
//!
//! Sockets are found through the descriptors that hold them. So a connection is not listed before it is accepted, nor
//! between its `close` and TIME_WAIT.

use super::{Node, append};
use crate::file::{Kind, OpenFile};
use crate::network::{self, InternetSocket};
use crate::process::processes;
use crate::unix::UnixSocket;
use crate::{Result, budget, ids::Fd};
use alloc::{format, string::String, vec::Vec};
use core::fmt::Write;
use core::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use linux_raw_sys::net::{SOL_TCP, TCP_INFO};
use unikiln_hal::sync::Shared;
use unikiln_net::{Protocol, Stats};

/// Linux's states of a socket.
const ESTABLISHED: u8 = 1;
const TIME_WAIT: u8 = 6;
const CLOSE: u8 = 7;
const CLOSE_WAIT: u8 = 8;
const LISTEN: u8 = 10;

/// Each open socket once, with the user of a process that holds it.
fn sockets() -> Result<Vec<(Shared<OpenFile>, u32)>> {
    let mut all = Vec::new();
    for process in processes() {
        let (table, uid) = (&process.descriptors, process.credentials().effective().uid);
        let files = (0..table.end() as i32).flat_map(|fd| table.file(Fd(fd)));
        for file in files.filter(|file| file.object().kind() == Kind::Socket) {
            let (Ok(at) | Err(at)) =
                all.binary_search_by_key(&file.number(), |(it, _): &(Shared<OpenFile>, _)| it.number());
            if all.get(at).is_none_or(|(known, _)| !Shared::ptr_eq(known, &file)) {
                all.try_reserve(1)?;
                all.insert(at, (file, uid));
            }
        }
    }
    Ok(all)
}

fn octets(ip: IpAddr) -> Vec<u8> {
    match ip {
        IpAddr::V4(ip) => ip.octets().into(),
        IpAddr::V6(ip) => ip.octets().into(),
    }
}

/// Each four bytes are written as the number that they are in memory.
fn words(ip: IpAddr) -> String {
    octets(ip).as_chunks().0.iter().map(|&word| format!("{:08X}", u32::from_le_bytes(word))).collect()
}

struct Row {
    ends: [SocketAddr; 2],
    state: u8,
    /// The bytes that wait to be acknowledged, and to be read. A listener has its connections in the second.
    queued: [usize; 2],
    uid: u32,
    inode: u64,
}

/// `None` for a socket that Linux does not list: one with no port, or of TCP and neither listening nor connected.
fn describe(socket: &InternetSocket, uid: u32, inode: u64) -> Option<Row> {
    let is_tcp = socket.protocol() == Protocol::Tcp;
    let row = socket.ask(|stack, handle| {
        let (local, peer) = (stack.local_address(handle)?, stack.peer_address(handle));
        let nobody =
            if local.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
        let info = stack.structured_option(handle, SOL_TCP, TCP_INFO).unwrap_or_default();
        let state = info.first().copied().unwrap_or(if peer.is_ok() { ESTABLISHED } else { CLOSE });
        let queued = match state {
            LISTEN => [0, u16::from_le_bytes([info[24], info[25]]).into()],
            _ => [stack.unacknowledged_bytes(handle)?, stack.unread_bytes(handle)?],
        };
        Ok(Row { ends: [local, peer.unwrap_or(SocketAddr::new(nobody, 0))], state, queued, uid, inode })
    });
    row.ok().filter(|row| row.ends[0].port() != 0 && !(is_tcp && row.state == CLOSE))
}

fn rows(protocol: Protocol) -> Result<Vec<Row>> {
    let (mut rows, mut result) = (Vec::new(), Ok(()));
    for (file, uid) in sockets()? {
        let socket = file.as_a::<InternetSocket>().filter(|socket| socket.protocol() == protocol);
        socket
            .and_then(|it| describe(it, uid, file.number()))
            .map_or(Ok(()), |row| budget::push(&mut rows, row))?;
    }
    if protocol == Protocol::Tcp {
        let row = |ends| Row { ends, state: TIME_WAIT, queued: [0; 2], uid: 0, inode: 0 };
        network::for_each_stack(&mut |stack| {
            stack.each_time_wait(&mut |ends| {
                result = result.and_then(|()| budget::push(&mut rows, row(ends)))
            });
        });
    }
    result.map(|()| rows)
}

/// `has_family` chooses IPv4 or IPv6.
pub(super) fn internet(protocol: Protocol, has_family: fn(&SocketAddr) -> bool) -> Result<Vec<u8>> {
    let mut text = Vec::from(
        "  sl  local_address rem_address   st tx_queue rx_queue tr tm->when retrnsmt   uid  timeout inode\n",
    );
    for (index, row) in rows(protocol)?.into_iter().filter(|row| has_family(&row.ends[0])).enumerate() {
        let Row { ends, state, queued: [sent, received], uid, inode } = row;
        let [local, peer] = ends.map(|end| format!("{}:{:04X}", words(end.ip()), end.port()));
        let line = format!(
            "{index:4}: {local} {peer} {state:02X} {sent:08X}:{received:08X} 00:00000000 00000000 {uid:5}        0 {inode} \
             1 0000000000000000 0\n"
        );
        append(&mut text, &[line.as_bytes()])?;
    }
    Ok(text)
}

pub(super) fn unix(_: Node) -> Result<Vec<u8>> {
    let mut text = Vec::from("Num       RefCount Protocol Flags    Type St Inode Path\n");
    for (file, _) in sockets()? {
        let Some(socket) = file.as_a::<UnixSocket>() else { continue };
        let (flags, state) =
            (u32::from(socket.is_listening()) << 16, if socket.peer_name().is_ok() { 3 } else { 1 });
        let (kind, inode) = (socket.socket_type(), file.number());
        let line = format!("0000000000000000: 00000002 00000000 {flags:08X} {kind:04X} {state:02X} {inode}");
        let name = socket.name().into_iter().flat_map(|name| [b" ", &name[..]].concat());
        let name: Vec<u8> = name.map(|byte| if byte == 0 { b'@' } else { byte }).collect();
        append(&mut text, &[line.as_bytes(), &name, b"\n"])?;
    }
    Ok(text)
}

fn total(of: fn(&Stats) -> u64) -> u64 {
    let mut sum = 0;
    network::for_each_stack(&mut |stack| sum += of(&stack.stats()));
    sum
}

pub(super) fn summary(_: Node) -> Result<Vec<u8>> {
    let (all, waiting) = (sockets()?.len(), total(|stats| stats.time_wait as u64));
    let [tcp, udp] =
        [rows(Protocol::Tcp)?, rows(Protocol::Udp)?].map(|it| it.iter().filter(|row| row.inode != 0).count());
    let pages = total(|stats| stats.buffer_bytes as u64) / unikiln_hal::PAGE_BYTES as u64;
    let tcp = format!("TCP: inuse {tcp} orphan 0 tw {waiting} alloc {tcp} mem {pages}");
    Ok(format!("sockets: used {all}\n{tcp}\nUDP: inuse {udp} mem 0\n").into())
}

/// Readers find a counter by its name, so those that the stack does not keep are left out.
pub(super) fn counters(_: Node) -> Result<Vec<u8>> {
    let is_open = |row: &&Row| matches!(row.state, ESTABLISHED | CLOSE_WAIT);
    let (open, resent) =
        (rows(Protocol::Tcp)?.iter().filter(is_open).count(), total(|stats| stats.retransmissions));
    let ip = "Ip: Forwarding DefaultTTL\nIp: 2 64";
    Ok(format!("{ip}\nTcp: MaxConn CurrEstab RetransSegs\nTcp: -1 {open} {resent}\n").into())
}

/// The stack counts only the frames of its device.
pub(super) fn devices(_: Node) -> Result<Vec<u8>> {
    let mut text = String::from(
        "Inter-|   Receive                                                |  Transmit\n face |bytes    packets errs drop \
         fifo frame compressed multicast|bytes    packets errs drop fifo colls carrier compressed\n",
    );
    for device in network::devices() {
        let received = [total(|stats| stats.received.bytes), total(|stats| stats.received.frames)];
        let sent = [total(|stats| stats.sent.bytes), total(|stats| stats.sent.frames)];
        let _ = write!(text, "{:>6}:", device.name);
        for [bytes, frames] in if device.mac == [0; 6] { [[0; 2]; 2] } else { [received, sent] } {
            let _ = write!(text, " {bytes} {frames} 0 0 0 0 0 0");
        }
        text.push('\n');
    }
    Ok(text.into())
}

pub(super) fn ipv6_addresses(_: Node) -> Result<Vec<u8>> {
    let mut text = String::new();
    for device in network::devices() {
        for &(ip, bits) in &device.addresses {
            let IpAddr::V6(ip) = ip else { continue };
            let scope = if ip.is_loopback() { 0x10 } else { u8::from(ip.is_unicast_link_local()) * 0x20 };
            let _ = writeln!(
                text,
                "{:032x} {:02x} {bits:02x} {scope:02x} 80 {:>8}",
                ip.to_bits(),
                device.index,
                device.name
            );
        }
    }
    Ok(text.into())
}

/// Each route's device, its network with the length of the prefix, and its router. The last two are left-aligned.
fn routes(has_family: fn(&IpAddr) -> bool) -> Vec<(&'static str, u128, u8, u128)> {
    let bits_of = |ip: IpAddr| {
        octets(ip).iter().zip((0..16).rev()).map(|(&byte, at)| u128::from(byte) << (8 * at)).sum()
    };
    let mut all = Vec::new();
    for device in network::devices() {
        all.extend(
            device.routers.iter().copied().filter(has_family).map(|ip| (device.name, 0, 0, bits_of(ip))),
        );
        for &(ip, bits) in device.addresses.iter().filter(|(ip, _)| has_family(ip) && !ip.is_loopback()) {
            all.push((device.name, bits_of(ip) & !u128::MAX.unbounded_shr(bits.into()), bits, 0));
        }
    }
    all
}

/// `RTF_UP`, and perhaps `RTF_GATEWAY`.
fn route_flags(router: u128) -> u32 {
    if router == 0 { 1 } else { 3 }
}

pub(super) fn ipv4_routes(_: Node) -> Result<Vec<u8>> {
    let mut text =
        String::from("Iface\tDestination\tGateway \tFlags\tRefCnt\tUse\tMetric\tMask\t\tMTU\tWindow\tIRTT\n");
    for (device, network, bits, router) in routes(IpAddr::is_ipv4) {
        let (flags, mask) = (route_flags(router), !(u128::MAX >> bits));
        let [network, router, mask] = [network, router, mask].map(|it| ((it >> 96) as u32).swap_bytes());
        let _ = writeln!(
            text,
            "{device}\t{network:08X}\t{router:08X}\t{flags:04X}\t0\t0\t0\t{mask:08X}\t0\t0\t0"
        );
    }
    Ok(text.into())
}

pub(super) fn ipv6_routes(_: Node) -> Result<Vec<u8>> {
    let mut text = String::new();
    for (device, network, bits, router) in routes(IpAddr::is_ipv6) {
        let (source, flags) = (format!("{:032x} 00", 0), route_flags(router));
        let _ = writeln!(
            text,
            "{network:032x} {bits:02x} {source} {router:032x} 00000100 00000001 00000000 {flags:08x} {device:>8}"
        );
    }
    Ok(text.into())
}
