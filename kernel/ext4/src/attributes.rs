//! Extended attributes. They lie in the inode's spare bytes, and then in one block, which inodes may share.
//!
//! In both places entries grow from the start and values from the end. Access control lists that Linux stored are
//! kept, but neither shown nor enforced.

use crate::Claim;
use crate::blocks::Contents;
use crate::bytes::{copy_of, get, le16, le32, push, put, zeroed};
use crate::checksum::Kind;
use crate::error::{Error, Result, ensure, intact};
use crate::inode::Inode;
use crate::volume::Volume;
use alloc::vec::Vec;
use linux_raw_sys::errno::{EEXIST, EINVAL, ENODATA, ENOSPC, EOPNOTSUPP, ERANGE};
use linux_raw_sys::general::{XATTR_CREATE, XATTR_REPLACE};

const MAGIC: u32 = 0xea02_0000;
const BLOCK_HEADER_BYTES: usize = 32;
const REFERENCES: usize = 4;
const ENTRY_BYTES: usize = 16;
/// A name's prefix is stored as a number.
const PREFIXES: [(u8, &[u8]); 3] = [(1, b"user."), (4, b"trusted."), (6, b"security.")];

#[derive(Clone, Copy)]
struct Attribute<'a> {
    prefix: u8,
    name: &'a [u8],
    value: &'a [u8],
}

impl<'a> Attribute<'a> {
    fn named(name: &'a [u8]) -> Result<Self> {
        ensure((1..=255).contains(&name.len()), ERANGE)?;
        let known = PREFIXES.iter().find_map(|&(prefix, text)| Some((prefix, name.strip_prefix(text)?)));
        let (prefix, name) = known.ok_or(Error::Errno(EOPNOTSUPP))?;
        ensure(!name.is_empty(), EINVAL).map(|()| Self { prefix, name, value: &[] })
    }

    /// A block's entries are sorted by this.
    fn key(&self) -> (u8, usize, &'a [u8]) {
        (self.prefix, self.name.len(), self.name)
    }

    fn entry_bytes(&self) -> usize {
        ENTRY_BYTES + self.name.len().next_multiple_of(4)
    }
}

/// The attributes of an area whose entries start at `at`. Values' offsets count from the area's start.
fn parse(area: &[u8], mut at: usize) -> Result<Vec<Attribute<'_>>> {
    let read = |at: usize| {
        let entry = area.get(at..at + ENTRY_BYTES).filter(|entry| le32(entry, 4) == 0)?;
        let name = area[at + ENTRY_BYTES..].get(..entry[0].into())?;
        let value = area.get(le16(entry, 2)..)?.get(..le32(entry, 8) as usize)?;
        Some(Attribute { prefix: entry[1], name, value })
    };
    let mut attributes = Vec::new();
    while !area.is_empty() && area.get(at..at + 4) != Some(&[0; 4]) {
        let attribute = read(at).ok_or(Error::Damaged(Kind::Attributes.name()))?;
        push(&mut attributes, attribute)?;
        at += attribute.entry_bytes();
    }
    Ok(attributes)
}

fn fits(attributes: &[Attribute], room: usize) -> bool {
    let bytes = attributes.iter().map(|each| each.entry_bytes() + each.value.len().next_multiple_of(4));
    bytes.sum::<usize>() + 4 <= room
}

/// Writes attributes that fit into an area of zeros.
fn pack(area: &mut [u8], mut at: usize, attributes: &mut [Attribute]) {
    attributes.sort_unstable_by_key(Attribute::key);
    let mut value_at = area.len();
    for attribute @ &Attribute { prefix, name, value } in &*attributes {
        let value_end = value_at;
        value_at -= value.len().next_multiple_of(4);
        area[value_at..][..value.len()].copy_from_slice(value);
        let hash = name.iter().fold(0_u32, |hash, &byte| hash.rotate_left(5) ^ u32::from(byte));
        let hash =
            area[value_at..value_end].chunks(4).fold(hash, |hash, word| hash.rotate_left(16) ^ le32(word, 0));
        put(area, at, [name.len() as u8, prefix]);
        put(area, at + 2, if value.is_empty() { 0 } else { value_at as u16 });
        put(area, at + 8, [value.len() as u32, hash]);
        area[at + ENTRY_BYTES..][..name.len()].copy_from_slice(name);
        at += attribute.entry_bytes();
    }
}

pub fn is_sound_block(block: &[u8]) -> bool {
    matches!(get::<[u32; 3]>(block, 0), [MAGIC, 1..=u32::MAX, 1])
}

/// Copies of an inode's two areas. One that does not exist is empty.
struct Areas {
    in_inode: Vec<u8>,
    in_block: Vec<u8>,
}

impl Areas {
    fn parse(&self) -> Result<[Vec<Attribute<'_>>; 2]> {
        Ok([parse(&self.in_inode, 0)?, parse(&self.in_block, BLOCK_HEADER_BYTES)?])
    }
}

impl Volume {
    fn areas(&mut self, inode: &Inode) -> Result<Areas> {
        let (block, range) = self.inode_place(inode.number)?;
        let spare = &self.cache.read(block, Kind::Inodes)?[range][inode.field_bytes()..];
        let in_inode = copy_of(spare.strip_prefix(&MAGIC.to_le_bytes()).unwrap_or_default())?;
        let in_block = match inode.attribute_block() {
            0 => Vec::new(),
            block => copy_of(self.cache.read(block, Kind::Attributes)?)?,
        };
        Ok(Areas { in_inode, in_block })
    }

    pub fn attribute(&mut self, inode: u32, name: &[u8]) -> Result<Vec<u8>> {
        let (key, inode) = (Attribute::named(name)?.key(), self.load(inode)?);
        let areas = self.areas(&inode)?;
        let found = areas.parse()?.into_iter().flatten().find(|attribute| attribute.key() == key);
        copy_of(found.ok_or(Error::Errno(ENODATA))?.value)
    }

    /// The names, each ended by a NUL.
    pub fn attribute_names(&mut self, inode: u32) -> Result<Vec<u8>> {
        let (inode, mut names) = (self.load(inode)?, Vec::new());
        for attribute in self.areas(&inode)?.parse()?.iter().flatten() {
            let Some((_, prefix)) = PREFIXES.iter().find(|known| known.0 == attribute.prefix) else {
                continue;
            };
            names.try_reserve(prefix.len() + attribute.name.len() + 1)?;
            names.extend(prefix.iter().chain(attribute.name).chain(&[0]));
        }
        Ok(names)
    }

    /// With no value, removes the attribute. The flags are those of `setxattr`.
    pub fn set_attribute(&mut self, inode: u32, name: &[u8], value: Option<&[u8]>, flags: u32) -> Result<()> {
        let named = Attribute::named(name)?;
        ensure(value.is_none_or(|value| value.len() <= self.layout.block_bytes), ERANGE)?;
        self.change_inode(inode, |volume, inode| {
            let areas = volume.areas(inode)?;
            let [mut in_inode, mut in_block] = areas.parse()?;
            let [was_in_inode, was_in_block] = [&mut in_inode, &mut in_block]
                .map(|list| list.extract_if(.., |old| old.key() == named.key()).count() > 0);
            let existed = was_in_inode || was_in_block;
            ensure(!existed || flags & XATTR_CREATE == 0, EEXIST)?;
            ensure(existed || value.is_some() && flags & XATTR_REPLACE == 0, ENODATA)?;
            let room = (volume.layout.inode_bytes - inode.field_bytes()).saturating_sub(4);
            let mut block_changes = was_in_block;
            if let Some(value) = value {
                push(&mut in_inode, Attribute { value, ..named })?;
                if !fits(&in_inode, room) {
                    in_block.try_reserve(1)?;
                    in_block.extend(in_inode.pop());
                    block_changes = true;
                }
            }
            intact(in_inode.is_empty() || fits(&in_inode, room), Kind::Attributes.name())?;
            volume.write_in_inode(inode, &mut in_inode)?;
            inode.changed(volume.now());
            if block_changes { volume.write_in_block(inode, &mut in_block) } else { Ok(()) }
        })
    }

    fn write_in_inode(&mut self, inode: &Inode, attributes: &mut [Attribute]) -> Result<()> {
        let (block, range) = self.inode_place(inode.number)?;
        let spare = &mut self.cache.edit(block, Kind::Inodes, range)?[inode.field_bytes()..];
        spare.fill(0);
        if !attributes.is_empty() {
            put(spare, 0, MAGIC);
            pack(&mut spare[4..], 0, attributes);
        }
        Ok(())
    }

    fn write_in_block(&mut self, inode: &mut Inode, attributes: &mut [Attribute]) -> Result<()> {
        if attributes.is_empty() {
            return self.drop_attribute_block(inode);
        }
        ensure(fits(attributes, self.layout.block_bytes - BLOCK_HEADER_BYTES), ENOSPC)?;
        let mut bytes = zeroed(self.layout.block_bytes)?;
        put(&mut bytes, 0, [MAGIC, 1, 1]);
        pack(&mut bytes, BLOCK_HEADER_BYTES, attributes);
        let old = inode.attribute_block();
        if old != 0 && le32(self.cache.read(old, Kind::Attributes)?, REFERENCES) == 1 {
            self.cache.edit_all(old, Kind::Attributes)?.copy_from_slice(&bytes);
            return Ok(());
        }
        self.drop_attribute_block(inode)?;
        let block = self.allocate_small(1, Claim::Unreserved)?.start;
        self.cache.create(block, Kind::Attributes)?.copy_from_slice(&bytes);
        inode.set_attribute_block(block);
        inode.count_blocks(&self.layout, 1);
        Ok(())
    }

    pub(crate) fn drop_attribute_block(&mut self, inode: &mut Inode) -> Result<()> {
        let block = inode.attribute_block();
        if block == 0 {
            return Ok(());
        }
        inode.set_attribute_block(0);
        inode.count_blocks(&self.layout, -1);
        match le32(self.cache.read(block, Kind::Attributes)?, REFERENCES) {
            1 => self.free_blocks(block, 1, Contents::Metadata),
            references => {
                put(self.cache.edit(block, Kind::Attributes, 0..8)?, REFERENCES, references - 1);
                Ok(())
            }
        }
    }
}
