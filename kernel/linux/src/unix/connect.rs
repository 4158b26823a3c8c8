//! Naming Unix sockets, and joining them.

use crate::file::{FileId, watch::IN};
use crate::{Errno, Kernel, Result, errno::ensure};
use alloc::{format, vec::Vec};
use linux_raw_sys::general::{S_IFSOCK, W_OK};
use linux_raw_sys::net::SOCK_DGRAM;

const MAX_BACKLOG: usize = 65_535;

impl Kernel {
    /// An empty name asks for an unused abstract one.
    pub fn bind_unix(&mut self, file: FileId, mut name: Vec<u8>) -> Result {
        ensure(self.unix(file).name.is_empty(), Errno::EINVAL)?;
        match name.first() {
            None => {
                while name.is_empty() || self.find_bound(&name).is_ok() {
                    name = format!("\0{:05x}", u32::from_le_bytes(self.random_bytes()) >> 12).into();
                }
            }
            Some(0) => ensure(self.find_bound(&name).is_err(), Errno::EADDRINUSE)?,
            Some(_) => {
                let (path, mode) =
                    (self.own_path(name.clone()), S_IFSOCK | 0o777 & !self.process().settings.umask);
                let made = self.fs.mknod(path.at(), mode, 0).map_err(Errno::from);
                let inode =
                    made.map_err(|error| if error == Errno::EEXIST { Errno::EADDRINUSE } else { error })?;
                self.fs.hold(inode)?;
                self.unix(file).inode = Some(inode);
            }
        }
        self.unix(file).name = name;
        self.bound_sockets.push(file);
        Ok(0)
    }

    pub(super) fn find_bound(&mut self, name: &[u8]) -> Result<FileId> {
        ensure(!name.is_empty(), Errno::EINVAL)?;
        let mut inode = None;
        if name[0] != 0 {
            let path = self.own_path(name.into());
            let found = self.resolve(&path, 0)?;
            self.access(path.user, found, W_OK)?;
            inode = Some(found);
        }
        let mut bound = self.bound_sockets.clone().into_iter();
        bound
            .find(|&file| self.unix(file).inode == inode && (inode.is_some() || self.unix(file).name == name))
            .ok_or(Errno::ECONNREFUSED)
    }

    pub fn listen_unix(&mut self, file: FileId, backlog: i32) -> Result {
        let (identity, socket) = (self.identity(), self.unix(file));
        ensure(socket.kind != SOCK_DGRAM, Errno::EOPNOTSUPP)?;
        ensure(!socket.name.is_empty() && socket.peer_name.is_none(), Errno::EINVAL)?;
        (socket.backlog, socket.peer_identity) = (Some((backlog as usize).min(MAX_BACKLOG)), Some(identity));
        self.wake_sleepers();
        Ok(0)
    }

    /// With no name, a datagram socket forgets its peer. `EAGAIN` while the listener has no room: sleepers are then woken.
    pub fn connect_unix(&mut self, file: FileId, name: Option<&[u8]>) -> Result {
        let kind = self.unix(file).kind;
        let target = name.map(|name| self.find_bound(name)).transpose()?;
        ensure(target.is_none_or(|target| self.unix(target).kind == kind), Errno::EPROTOTYPE)?;
        if kind == SOCK_DGRAM {
            self.point_at(file, target);
            return Ok(0);
        }
        let target = target.ok_or(Errno::EINVAL)?;
        let listener = self.unix(target);
        let backlog =
            listener.backlog.filter(|_| !listener.has_stopped_reading).ok_or(Errno::ECONNREFUSED)?;
        ensure(listener.waiting.len() <= backlog, Errno::EAGAIN)?;
        let (name, identity, passes_identity) =
            (listener.name.clone(), listener.peer_identity, listener.passes_identity);
        ensure(self.unix(file).peer_name.is_none(), Errno::EISCONN)?;
        ensure(self.unix(file).backlog.is_none(), Errno::EINVAL)?;

        let server = self.create_unix(kind, 0);
        (self.unix(server).name, self.unix(server).passes_identity) = (name, passes_identity);
        self.pair_unix([file, server]);
        self.unix(file).peer_identity = identity;
        self.unix(target).waiting.push_back(server);
        self.notify(target, IN);
        Ok(0)
    }

    pub fn pair_unix(&mut self, [one, other]: [FileId; 2]) {
        for (file, peer) in [(one, other), (other, one)] {
            self.point_at(file, Some(peer));
            self.unix(file).peer_identity = Some(self.identity());
        }
    }

    fn point_at(&mut self, file: FileId, peer: Option<FileId>) {
        if let Some(old) = core::mem::replace(&mut self.unix(file).peer, peer) {
            self.unix(old).senders.retain(|&sender| sender != file);
        }
        self.unix(file).peer_name = peer.map(|peer| self.unix(peer).name.clone());
        peer.into_iter().for_each(|peer| self.unix(peer).senders.push(file));
    }

    /// The caller holds the new file.
    pub fn accept_unix(&mut self, file: FileId) -> Result<FileId> {
        let listener = self.unix(file);
        ensure(listener.kind != SOCK_DGRAM, Errno::EOPNOTSUPP)?;
        ensure(
            listener.backlog.is_some() && !(listener.has_stopped_reading && listener.waiting.is_empty()),
            Errno::EINVAL,
        )?;
        listener.waiting.pop_front().ok_or(Errno::EAGAIN).inspect(|_| self.wake_sleepers())
    }
}
