//! The `epoll` calls.

use crate::file::{FileId, Object, epoll::Event, watch::IN};
use crate::task::wait::has_passed;
use crate::{Errno, Kernel, Result, errno::ensure};
use linux_raw_sys::general::*;

pub fn create(k: &mut Kernel, flags: u32) -> Result {
    ensure(flags & !O_CLOEXEC == 0, Errno::EINVAL)?;
    k.open_object(Object::Epoll(Default::default()), O_RDWR | flags)
}

fn is_epoll(k: &Kernel, file: FileId) -> bool {
    matches!(k.files[file].object, Object::Epoll(_))
}

pub fn control(k: &mut Kernel, epoll: i32, operation: u32, descriptor: i32, event_at: usize) -> Result {
    let event: Option<Event> = if operation == EPOLL_CTL_DEL { None } else { Some(k.read(event_at)?) };
    let (epoll, file) = (k.file(epoll)?, k.file(descriptor)?);
    let can_wait = match k.files[file].object {
        Object::Regular | Object::Generated(_) => false,
        Object::Device(device) => device.is_stream(),
        _ => true,
    };
    ensure(can_wait, Errno::EPERM)?;
    ensure(is_epoll(k, epoll) && epoll != file, Errno::EINVAL)?;
    match (operation, k.find_interest(epoll, file, descriptor), event) {
        (EPOLL_CTL_ADD, None, Some(event)) => k.add_interest(epoll, file, descriptor, event)?,
        (EPOLL_CTL_ADD, ..) => return Err(Errno::EEXIST),
        (EPOLL_CTL_MOD, Some(id), Some(event)) if event.events & EPOLLEXCLUSIVE == 0 => {
            k.change_interest(id, event)
        }
        (EPOLL_CTL_DEL, Some(id), _) => k.remove_interest(id),
        (EPOLL_CTL_MOD | EPOLL_CTL_DEL, None, _) => return Err(Errno::ENOENT),
        _ => return Err(Errno::EINVAL),
    }
    Ok(0)
}

pub fn wait(
    k: &mut Kernel,
    descriptor: i32,
    address: usize,
    most: i32,
    timeout: Option<u64>,
    [mask, mask_bytes]: [usize; 2],
) -> Result {
    let epoll = k.file_to_wait_on(descriptor)?;
    ensure(most > 0 && is_epoll(k, epoll), Errno::EINVAL)?;
    k.use_mask_for_call(mask, mask_bytes)?;
    k.flush_network();
    let count = k.collect_events(epoll, address, most as usize)?;
    if count > 0 {
        return Ok(count);
    }
    let deadline = k.deadline_after(timeout);
    if has_passed(deadline) { Ok(0) } else { Err(k.wait_on_file(epoll, IN, deadline, Errno::EINTR)) }
}
