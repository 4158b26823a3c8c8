//! Resolving paths, as `path_resolution(7)` describes. Nothing recurses, since kernel stacks are small.
//!
//! A walk holds no lock from one name to the next. It holds the folder that it has reached, which may be renamed or
//! removed meanwhile, as on Linux.

#[cfg(not(feature = "mounts"))]
use crate::FileSystem;
use crate::types::{PATH_MAX, Result, User, copy_of, ensure};
use crate::{Inode, Link, Location, MOUNTS, Rules};
use alloc::borrow::Cow;
use core::ops::Range;
use linux_raw_sys::errno::{EISDIR, ELOOP, ENAMETOOLONG, ENOENT, ENOTDIR};
use linux_raw_sys::general::S_IFLNK;
use unikiln_hal::sync::Shared;

const MAX_LINKS: u32 = 40;

/// A path, who walks it, and where it starts.
#[derive(Clone, Copy)]
pub struct At<'a> {
    pub user: User<'a>,
    /// The id of the thread that asks, which decides where `/proc/self` leads.
    pub thread: u32,
    /// What `/` means. `..` stops there.
    pub root: &'a Location,
    /// Where a relative path starts.
    pub folder: &'a Location,
    pub path: &'a [u8],
    pub rules: Rules,
}

/// Whether to follow a symbolic link that ends a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Follow {
    Yes,
    No,
}

/// What a walk is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Goal {
    Find,
    CreateFile,
}

enum Step {
    Arrived,
    Missing,
    /// The name was a link, whose target has taken its place in the path.
    Redirected,
}

pub(crate) fn check_length(path: &[u8]) -> Result<()> {
    ensure(!path.is_empty(), ENOENT)?;
    ensure(path.len() < PATH_MAX, ENAMETOOLONG)
}

impl<'a> At<'a> {
    pub fn as_kernel(root: &'a Location, path: &'a [u8]) -> Self {
        Self { user: User::ROOT, thread: 0, root, folder: root, path, rules: Rules::NONE }
    }

    pub fn lookup(&self, follow: Follow) -> Result<Location> {
        let mut walk = Walk::new(self)?;
        ensure(walk.finish(follow, Goal::Find)?, ENOENT)?;
        Ok(walk.here)
    }

    /// Walks all of the path but its last name.
    pub(crate) fn place(&self) -> Result<Walk<'_>> {
        let mut walk = Walk::new(self)?;
        walk.reach_last()?;
        Ok(walk)
    }
}

pub(crate) struct Walk<'a> {
    at: &'a At<'a>,
    pub here: Location,
    path: Cow<'a, [u8]>,
    /// The name to look up `here`. It is empty if the path is `/`.
    name: Range<usize>,
    links: u32,
}

impl<'a> Walk<'a> {
    pub fn new(at: &'a At<'a>) -> Result<Self> {
        check_length(at.path)?;
        let here =
            if at.path.starts_with(b"/") { at.rules.check_absolute().and(Ok(at.root))? } else { at.folder }
                .clone();
        Ok(Self { at, here, path: Cow::Borrowed(at.path), name: 0..0, links: 0 })
    }

    #[inline(never)]
    pub fn name(&self) -> &[u8] {
        &self.path[self.name.clone()]
    }

    /// Whether a slash follows the name, which must then be a folder's.
    pub fn has_slash(&self) -> bool {
        self.name.end < self.path.len()
    }

    /// Whether the name could be made or removed, unlike `.`, `..` and `/`.
    pub fn is_ordinary(&self) -> bool {
        !matches!(self.name(), b"" | b"." | b"..")
    }

    /// Walks the rest of the path. If its last name is missing, the walk stays in the folder, and gives `false`.
    pub fn finish(&mut self, follow: Follow, goal: Goal) -> Result<bool> {
        loop {
            self.reach_last()?;
            let has_slash = self.has_slash();
            ensure(!(has_slash && goal == Goal::CreateFile && self.is_ordinary()), EISDIR)?;
            match self.step(if has_slash { Follow::Yes } else { follow })? {
                Step::Arrived => return ensure(!has_slash || self.here.is_folder(), ENOTDIR).map(|()| true),
                Step::Missing => return Ok(false),
                Step::Redirected => {}
            }
        }
    }

    /// Has the next `finish` look the missing name up again.
    pub fn retry(&mut self) {
        self.name.end = self.name.start;
    }

    fn reach_last(&mut self) -> Result<()> {
        loop {
            let path = &*self.path;
            let end_of_run = |mut at: usize, is_slash: bool| {
                while path.get(at).is_some_and(|&byte| (byte == b'/') == is_slash) {
                    at += 1;
                }
                at
            };
            let start = end_of_run(self.name.end, true);
            self.name = start..end_of_run(start, false);
            if self.name.is_empty() {
                return Ok(());
            }
            self.here.may_search(&self.at.user)?;
            if end_of_run(self.name.end, true) == path.len() {
                return Ok(());
            }
            ensure(!matches!(self.step(Follow::Yes)?, Step::Missing), ENOENT)?;
        }
    }

    #[inline(always)]
    fn step(&mut self, follow: Follow) -> Result<Step> {
        if self.at.rules.has_any() { self.step_by_rules(follow) } else { self.step_freely(follow) }
    }

    #[cold]
    fn step_by_rules(&mut self, follow: Follow) -> Result<Step> {
        let (At { rules, root, .. }, from, goes_up) = (*self.at, self.here.clone(), self.name() == b"..");
        rules.check_name(&from, self.name(), root)?;
        let step = self.step_freely(follow)?;
        rules.check_move(&from, &self.here)?;
        if goes_up {
            rules.check_inside(&self.here, root)?;
        }
        Ok(step)
    }

    fn step_freely(&mut self, follow: Follow) -> Result<Step> {
        match self.name() {
            b"" | b"." => {}
            b".." => self.here.go_up(self.at.root)?,
            name => {
                let Some(child) = self.here.inode.child(name)? else { return Ok(Step::Missing) };
                if child.kind() == S_IFLNK && follow == Follow::Yes {
                    return self.follow(child);
                }
                if MOUNTS && child.has_aliases.load() {
                    child.set_place(&self.here.inode, copy_of(name)?);
                }
                self.here.inode = child;
                self.here.enter_mounts();
            }
        }
        Ok(Step::Arrived)
    }

    fn follow(&mut self, link: Shared<Inode>) -> Result<Step> {
        ensure(self.links < MAX_LINKS, ELOOP)?;
        self.links += 1;
        let target = link.driver().follow(&link, self.at.thread)?;
        if self.at.rules.has_any() {
            self.at.rules.check_link(&target)?;
        }
        match target {
            Link::Path(mut target) => {
                let rest = &self.path[self.name.end..];
                target.try_reserve_exact(rest.len())?;
                target.extend_from_slice(rest);
                if target.starts_with(b"/") {
                    self.here = self.at.root.clone();
                }
                (self.path, self.name) = (Cow::Owned(target), 0..0);
                return Ok(Step::Redirected);
            }
            Link::Jump(location) => self.here = location,
            Link::Itself => self.here.inode = link,
        }
        Ok(Step::Arrived)
    }
}
