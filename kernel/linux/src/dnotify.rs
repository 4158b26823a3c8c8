//! `F_NOTIFY` of `fcntl(2)`: a signal when something in a folder changes. It hears the same reports as inotify.

use crate::file::{Attachment, Object, OpenFile};
use crate::process::SignalOwner;
use crate::sched::{IN, cpu};
use crate::{Result, budget};
use alloc::{boxed::Box, vec::Vec};
use core::any::Any;
use linux_raw_sys::general::*;
use unikiln_fs::{Inode, Key};
use unikiln_hal::sync::{Rank, Shared, SpinLock};

static REQUESTS: SpinLock<Vec<Request>> = SpinLock::new(Rank::Regions, Vec::new());

struct Request {
    folder: Key,
    /// It stands for the open file, too.
    owner: Shared<SignalOwner>,
    /// `DN_*`.
    mask: u32,
    /// That of the last name to leave the folder. If it arrives here too, it was only renamed.
    last_cookie: u32,
}

/// Keeps the folder watched, and ends its request, when the open file is closed.
struct Holder(Shared<SignalOwner>, Shared<Inode>);

impl Attachment for Holder {
    fn detach(&self, _: &dyn Object) {
        REQUESTS.lock().retain(|request| !Shared::ptr_eq(&request.owner, &self.0));
        self.1.unwatch();
    }
}

/// Adds `mask` to what the open file has asked for. With no event in it, it asks for nothing more.
pub fn request(
    file: &OpenFile,
    folder: &Shared<Inode>,
    owner: &Shared<SignalOwner>,
    mask: u32,
) -> Result<()> {
    budget::ensure_room()?;
    file.with_attachments(|all| {
        if all.iter().any(|it| (&**it as &dyn Any).is::<Holder>()) {
            return Ok(());
        }
        budget::push(all, Box::new(Holder(owner.clone(), folder.clone()))).map(|()| folder.watch())
    })?;
    let mut requests = REQUESTS.lock();
    let own = requests.iter().position(|request| Shared::ptr_eq(&request.owner, owner));
    match (own, mask & !DN_MULTISHOT) {
        (Some(at), 0) => drop(requests.swap_remove(at)),
        (Some(at), _) => requests[at].mask |= mask,
        (None, 0) => {}
        (None, _) => budget::push(
            &mut requests,
            Request { folder: folder.key(), owner: owner.clone(), mask, last_cookie: 0 },
        )?,
    }
    Ok(())
}

/// `event` is `IN_*`.
pub fn notify(folder: &Inode, event: u32, cookie: u32) {
    REQUESTS.lock().retain_mut(|request| {
        let happened = match event & IN_ALL_EVENTS {
            _ if request.folder != folder.key() => 0,
            IN_ACCESS => DN_ACCESS,
            IN_MODIFY => DN_MODIFY,
            IN_ATTRIB => DN_ATTRIB,
            IN_MOVED_TO if cookie == request.last_cookie => DN_CREATE | DN_RENAME,
            IN_CREATE | IN_MOVED_TO => DN_CREATE,
            IN_DELETE | IN_MOVED_FROM => {
                request.last_cookie = cookie;
                DN_DELETE
            }
            _ => 0,
        };
        if happened & request.mask == 0 {
            return true;
        }
        let owner = request.owner.clone();
        cpu::defer(move || owner.raise(POLL_MSG, IN | POLLMSG));
        request.mask & DN_MULTISHOT != 0
    });
}
