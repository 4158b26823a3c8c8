//! Sending and receiving with flags, addresses and control messages.

use super::{Kind, address, control, find, unix};
use crate::buffers::{Buffers, Span};
use crate::file::io::Message;
use crate::unix::Envelope;
use crate::{Errno, Kernel, Result, errno::ensure};
use alloc::boxed::Box;
use core::mem::offset_of;
use linux_raw_sys::net::{
    MSG_CMSG_CLOEXEC, MSG_CTRUNC, MSG_DONTWAIT, MSG_ERRQUEUE, MSG_OOB, MSG_TRUNC, mmsghdr, msghdr,
};

const MAX_MESSAGES: u32 = 1024;
pub const NO_CONTROL: Span = [0; 2];

pub fn send(
    k: &mut Kernel,
    descriptor: i32,
    spans: &[Span],
    flags: u32,
    [to, to_bytes]: Span,
    control: Span,
) -> Result {
    let ((file, kind), to_bytes) = (find(k, descriptor)?, if to == 0 { 0 } else { to_bytes as u32 });
    ensure(flags & MSG_OOB == 0, Errno::EOPNOTSUPP)?;
    let mut message = Message { flags, ..Message::default() };
    match kind {
        Kind::Internet(socket) => {
            if to_bytes != 0 {
                message.address = address::read(k, socket, to, to_bytes)?;
            }
            if control[1] != 0 {
                let (overrides, mut buffers) = (control::read_overrides(k, control)?, Buffers::user(spans)?);
                k.network.stack().override_next_send(socket, overrides);
                let result = k.write_file(file, &mut buffers, &message);
                k.network.stack().override_next_send(socket, Default::default());
                return result;
            }
        }
        Kind::Unix => {
            let name = if to_bytes == 0 { None } else { unix::read_name(k, to, to_bytes)? };
            let envelope = message
                .envelope
                .insert(Box::new(Envelope { name: name.unwrap_or_default(), ..Envelope::default() }));
            unix::read_control(k, control[0], control[1], envelope)?;
        }
    }
    k.write_file(file, &mut Buffers::user(spans)?, &message)
}

/// Returns the call's result, the length of the control messages, and `msg_flags`.
fn receive(
    k: &mut Kernel,
    descriptor: i32,
    spans: &[Span],
    flags: u32,
    [from, from_bytes_at]: [usize; 2],
    control: Span,
) -> Result<(usize, usize, u32)> {
    let (file, kind) = find(k, descriptor)?;
    ensure(flags & MSG_OOB == 0, Errno::EINVAL)?;
    ensure(flags & MSG_ERRQUEUE == 0, Errno::EAGAIN)?;
    let mut message =
        Message { flags, envelope: matches!(kind, Kind::Unix).then(Box::default), ..Message::default() };
    let result = k.read_file(file, &mut Buffers::user(spans)?, &mut message);
    let (mut name, mut control_bytes, mut outcome) = (None, 0, 0);
    if let Some(mut envelope) = message.envelope {
        name = Some(core::mem::take(&mut envelope.name)).filter(|name| !name.is_empty());
        let (messages, was_cut) =
            unix::deliver_control(k, *envelope, if result.is_ok() { control[1] } else { 0 }, flags);
        k.write_bytes(control[0], &messages)?;
        (control_bytes, outcome) = (messages.len(), u32::from(was_cut) * MSG_CTRUNC);
    }
    let bytes = result?;
    if let (Kind::Internet(socket), Some(_)) = (kind, message.address) {
        let (messages, was_cut) = control::of_datagram(k, socket, control[1]);
        k.write_bytes(control[0], &messages)?;
        (control_bytes, outcome) = (messages.len(), u32::from(was_cut) * MSG_CTRUNC);
    }
    match (from, kind, message.address, name) {
        (0, ..) => {}
        (_, Kind::Internet(socket), Some(sender), _) => {
            _ = address::write_for(k, socket, sender, from, from_bytes_at)?
        }
        (.., Some(name)) => _ = unix::write_name(k, &name, from, from_bytes_at)?,
        _ => k.write(from_bytes_at, 0_u32)?,
    }
    let whole = message.datagram_bytes.unwrap_or(bytes);
    Ok((
        if flags & MSG_TRUNC == 0 { bytes } else { whole },
        control_bytes,
        outcome | (u32::from(whole > bytes) * MSG_TRUNC),
    ))
}

pub fn recvfrom(k: &mut Kernel, descriptor: i32, span: Span, flags: u32, from: [usize; 2]) -> Result {
    receive(k, descriptor, &[span], flags, from, NO_CONTROL).map(|(bytes, ..)| bytes)
}

pub fn sendmsg(k: &mut Kernel, descriptor: i32, header: usize, flags: u32) -> Result {
    let [to, [spans, count], control]: [Span; 3] = k.read(header)?;
    let spans = k.read_spans(spans, count)?;
    send(k, descriptor, &spans, flags, to, control)
}

pub fn recvmsg(k: &mut Kernel, descriptor: i32, header: usize, flags: u32) -> Result {
    let [[from, _], [spans, count], control]: [Span; 3] = k.read(header)?;
    let (spans, from) = (k.read_spans(spans, count)?, [from, header + offset_of!(msghdr, msg_namelen)]);
    let (bytes, control_bytes, outcome) = receive(k, descriptor, &spans, flags, from, control)?;
    k.write(
        header + offset_of!(msghdr, msg_controllen),
        [control_bytes as u32, 0, outcome | flags & MSG_CMSG_CLOEXEC],
    )
    .map(|()| bytes)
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
