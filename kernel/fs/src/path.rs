//! Resolving paths, as `path_resolution(7)` describes. Nothing recurses, since kernel stacks are small.

use crate::node::{FileSystem, Node, Upper};
use crate::page::Page;
use crate::types::{At, Errno, Follow, Inode, PATH_MAX, Result, ensure};
use alloc::vec::Vec;
use linux_raw_sys::errno::{EINVAL, EIO, EISDIR, ELOOP, ENAMETOOLONG, ENOENT, ENOTDIR};
use linux_raw_sys::general::{S_IFLNK, X_OK};

const MAX_LINKS: usize = 40;

/// The last name of a path, and the folder that it is looked up in.
pub(crate) struct Place<'a> {
    pub folder: Inode,
    /// Empty if the path is `/`.
    pub name: &'a [u8],
    /// A slash follows the name, which must then be a folder's.
    pub slash: bool,
}

impl Place<'_> {
    /// Whether the name could be made or removed, unlike `.`, `..` and `/`.
    pub fn is_ordinary(&self) -> bool {
        !matches!(self.name, b"" | b"." | b"..")
    }
}

/// Is given a folder, the path from its missing name on, and the rests of the paths that links interrupted.
type NoteDeadEnd<'a> = dyn FnMut(Inode, &[u8], &[&[u8]]) + 'a;

/// What a walk is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Goal {
    Find,
    CreateFile,
}

pub(crate) fn check_length(path: &[u8]) -> Result<()> {
    ensure(!path.is_empty(), ENOENT)?;
    ensure(path.len() < PATH_MAX, ENAMETOOLONG)
}

/// A path's first name, and what follows the slashes after it.
fn split_first(path: &[u8]) -> (&[u8], &[u8]) {
    let (name, rest) = path.split_at(path.iter().position(|&byte| byte == b'/').unwrap_or(path.len()));
    (name, &rest[rest.iter().take_while(|&&byte| byte == b'/').count()..])
}

impl<P: Page> FileSystem<P> {
    pub fn lookup(&self, at: At<'_>, follow: Follow) -> Result<Inode> {
        self.walk(at, follow, Goal::Find)?.1.ok_or(Errno(ENOENT))
    }

    pub fn readlink(&self, inode: Inode) -> Result<&[u8]> {
        if let Some(Node { upper: Upper::Target(target), .. }) = self.loaded(inode) {
            return Ok(target);
        }
        let node = self.node(inode)?;
        ensure(node.stat.kind() == S_IFLNK, EINVAL)?;
        ensure((1..PATH_MAX as u64).contains(&node.stat.size), EIO)?;
        Ok(node.contents.lower.block(0))
    }

    /// The absolute path, free of links, of what `at` names.
    pub fn real_path(&self, at: At<'_>) -> Result<Vec<u8>> {
        let (place, found) = self.walk(at, Follow::Yes, Goal::Find)?;
        let inode = found.ok_or(Errno(ENOENT))?;
        if !place.is_ordinary() {
            return self.path_of(inode);
        }
        let folder = if place.folder == self.root() { Vec::new() } else { self.path_of(place.folder)? };
        Ok([&folder, &b"/"[..], place.name].concat())
    }

    /// For a path that names nothing: the last folder that it reaches, and what is left of it from there.
    /// That is how the kernel finds what lies under a mount point.
    pub fn dead_end(&self, at: At<'_>, follow: Follow) -> Option<(Inode, Vec<u8>)> {
        let mut end = None;
        let _ = self.walk_noting(at, follow, Goal::Find, &mut |folder, path, interrupted| {
            let parts: Vec<&[u8]> = [path].into_iter().chain(interrupted.iter().rev().copied()).collect();
            end = Some((folder, parts.join(&b'/')));
        });
        end
    }

    /// A path's last name, and the folder that it is looked up in.
    pub fn split<'a>(&self, at: At<'a>) -> Result<(Inode, &'a [u8])> {
        self.place(at).map(|place| (place.folder, place.name))
    }

    /// Walks all of a path but its last name.
    pub(crate) fn place<'a>(&self, at: At<'a>) -> Result<Place<'a>> {
        check_length(at.path)?;
        let Some(last) = at.path.iter().rposition(|&byte| byte != b'/') else {
            return Ok(Place { folder: at.root.unwrap_or(self.root()), name: b"", slash: true });
        };
        let start = at.path[..last].iter().rposition(|&byte| byte == b'/').map_or(0, |slash| slash + 1);
        let folder = match &at.path[..start] {
            [] => at.folder,
            path => self.lookup(At { path, ..at }, Follow::Yes)?,
        };
        self.may_search(at, folder)?;
        Ok(Place { folder, name: &at.path[start..=last], slash: last + 1 < at.path.len() })
    }

    /// Walks a whole path. Only its last name, once links are followed, may be missing.
    pub(crate) fn walk<'a>(
        &'a self,
        at: At<'a>,
        follow: Follow,
        goal: Goal,
    ) -> Result<(Place<'a>, Option<Inode>)> {
        self.walk_noting(at, follow, goal, &mut |_, _, _| {})
    }

    fn walk_noting<'a>(
        &'a self,
        at: At<'a>,
        follow: Follow,
        goal: Goal,
        note_dead_end: &mut NoteDeadEnd<'_>,
    ) -> Result<(Place<'a>, Option<Inode>)> {
        check_length(at.path)?;
        // What remains of each path that a link interrupted. None is empty.
        let mut interrupted: [&[u8]; MAX_LINKS] = [&[]; MAX_LINKS];
        let (mut depth, mut links) = (0, 0);
        let (mut folder, mut path, mut slash) = (at.folder, at.path, false);
        loop {
            let (name, mut rest) = split_first(path);
            let is_last = rest.is_empty() && depth == 0;
            slash |= is_last && name.len() < path.len();
            let place = Place { folder, name, slash };
            let mut found = at.root.or(Some(self.root()));
            if !name.is_empty() {
                self.may_search(at, folder)?;
                ensure(!(slash && is_last && goal == Goal::CreateFile && place.is_ordinary()), EISDIR)?;
                let is_at_top = at.root == Some(folder) && name == b"..";
                found = if is_at_top { Some(folder) } else { self.child(folder, name)? };
            }
            let Some(inode) = found else {
                note_dead_end(folder, path, &interrupted[..depth]);
                return if is_last { Ok((place, None)) } else { Err(Errno(ENOENT)) };
            };
            let stat = self.stat(inode)?;
            if stat.kind() == S_IFLNK && (!is_last || slash || follow == Follow::Yes) {
                ensure(links < MAX_LINKS, ELOOP)?;
                links += 1;
                if !rest.is_empty() {
                    interrupted[depth] = rest;
                    depth += 1;
                }
                path = self.readlink(inode)?;
                continue;
            }
            if is_last {
                ensure(!slash || stat.is_folder(), ENOTDIR)?;
                return Ok((place, found));
            }
            if rest.is_empty() {
                depth -= 1;
                rest = interrupted[depth];
            }
            (folder, path) = (inode, rest);
        }
    }

    fn may_search(&self, at: At<'_>, folder: Inode) -> Result<()> {
        let stat = self.stat(folder)?;
        ensure(stat.is_folder(), ENOTDIR)?;
        at.user.may(X_OK, &stat)
    }
}
