//! Sending and receiving with flags and addresses. Control messages and urgent data are not implemented.

use super::{address, find};
use crate::buffers::{Buffers, Span};
use crate::file::io::Message;
use crate::{Errno, Kernel, Result, errno::ensure};
use core::mem::offset_of;
use linux_raw_sys::net::{MSG_DONTWAIT, MSG_ERRQUEUE, MSG_OOB, MSG_TRUNC, mmsghdr, msghdr};

const MAX_MESSAGES: u32 = 1024;

pub fn sendto(
    k: &mut Kernel,
    descriptor: i32,
    spans: &[Span],
    flags: u32,
    to: usize,
    to_bytes: u32,
) -> Result {
    let (file, _) = find(k, descriptor)?;
    ensure(flags & MSG_OOB == 0, Errno::EOPNOTSUPP)?;
    let address = if to == 0 || to_bytes == 0 { None } else { address::read(k, to, to_bytes)? };
    k.write_file(file, &mut Buffers::user(spans)?, &Message { flags, address, ..Message::default() })
}

/// Returns the call's result, and whether a datagram was cut short.
fn receive(
    k: &mut Kernel,
    descriptor: i32,
    spans: &[Span],
    flags: u32,
    from: usize,
    from_bytes_at: usize,
) -> Result<(usize, bool)> {
    let (file, _) = find(k, descriptor)?;
    ensure(flags & MSG_OOB == 0, Errno::EINVAL)?;
    ensure(flags & MSG_ERRQUEUE == 0, Errno::EAGAIN)?;
    let mut message = Message { flags, ..Message::default() };
    let bytes = k.read_file(file, &mut Buffers::user(spans)?, &mut message)?;
    match (from, message.address) {
        (0, _) => {}
        (_, None) => k.write(from_bytes_at, 0_u32)?,
        (_, sender) => drop(address::write(k, sender, from, from_bytes_at)?),
    }
    let whole = message.datagram_bytes.unwrap_or(bytes);
    Ok((if flags & MSG_TRUNC == 0 { bytes } else { whole }, whole > bytes))
}

pub fn recvfrom(
    k: &mut Kernel,
    descriptor: i32,
    span: Span,
    flags: u32,
    from: usize,
    from_bytes_at: usize,
) -> Result {
    receive(k, descriptor, &[span], flags, from, from_bytes_at).map(|(bytes, _)| bytes)
}

pub fn sendmsg(k: &mut Kernel, descriptor: i32, header: usize, flags: u32) -> Result {
    let [to, to_bytes, spans, count, _, control_bytes, _]: [usize; 7] = k.read(header)?;
    if control_bytes != 0 {
        return k.not_implemented("sendmsg(control data)").or(Err(Errno::EINVAL));
    }
    let spans = k.read_spans(spans, count)?;
    sendto(k, descriptor, &spans, flags, to, to_bytes as u32)
}

pub fn recvmsg(k: &mut Kernel, descriptor: i32, header: usize, flags: u32) -> Result {
    let [from, _, spans, count, ..]: [usize; 7] = k.read(header)?;
    let spans = k.read_spans(spans, count)?;
    let (bytes, was_cut) =
        receive(k, descriptor, &spans, flags, from, header + offset_of!(msghdr, msg_namelen))?;
    k.write(header + offset_of!(msghdr, msg_controllen), [0, 0, u32::from(was_cut) * MSG_TRUNC])?;
    Ok(bytes)
}

/// Only the first message is waited for, as with `MSG_WAITFORONE`.
pub fn many(
    k: &mut Kernel,
    one: fn(&mut Kernel, i32, usize, u32) -> Result,
    descriptor: i32,
    headers: usize,
    count: u32,
    flags: u32,
) -> Result {
    let count = count.min(MAX_MESSAGES) as usize;
    for index in 0..count {
        let header = headers.wrapping_add(index * size_of::<mmsghdr>());
        match one(k, descriptor, header, if index == 0 { flags } else { flags | MSG_DONTWAIT }) {
            Ok(bytes) => k.write(header + offset_of!(mmsghdr, msg_len), bytes as u32)?,
            Err(error) => return if index == 0 { Err(error) } else { Ok(index) },
        }
        k.thread().call.progress = 0;
    }
    Ok(count)
}
