//! `/proc/PID/mem`, through which debuggers read and patch a program.

use super::Node;
use crate::file::{Kind, Message, Object, OpenFile, buffers::Buffers};
use crate::memory::{AddressSpace, bytes_in_page};
use crate::process::current_thread;
use crate::{Errno, Outcome, Result};
use unikiln_hal::PAGE_BYTES;
use unikiln_hal::sync::{Shared, Weak};

/// It keeps to the address space that it was opened on, so it is empty after an `execve`.
pub(super) struct Memory(Weak<AddressSpace>);

impl Memory {
    pub fn open(node: Node) -> Result<Self> {
        let memory = node.process()?.inspect_memory(&current_thread().process).or(Err(Errno::EACCES))?;
        Ok(Self(memory.as_ref().map_or_else(Weak::new, Shared::downgrade)))
    }

    /// Shows `step` each piece of `len` bytes that lies in one page: its address, its place among them, and room for it.
    fn each_piece(
        &self,
        file: &OpenFile,
        message: &Message,
        len: usize,
        mut step: impl FnMut(&AddressSpace, usize, usize, &mut [u8]) -> Result<()>,
    ) -> Outcome {
        let Some(memory) = self.0.upgrade() else { return Ok(0) };
        let start =
            message.position.map_or_else(|| *file.position.lock(), |given| given + message.done as u64);
        let (mut done, mut room) = (0, [0; PAGE_BYTES]);
        while done < len {
            let address = start as usize + done;
            let piece = &mut room[..bytes_in_page(address, len - done)];
            match step(&memory, address, done, piece) {
                Ok(()) => done += piece.len(),
                Err(error) if done == 0 => return Err(error.into()),
                Err(_) => break,
            }
        }
        if message.position.is_none() {
            *file.position.lock() = start + done as u64;
        }
        Ok(done)
    }
}

impl Object for Memory {
    fn kind(&self) -> Kind {
        Kind::Regular
    }

    fn read(&self, file: &OpenFile, to: &mut Buffers, message: &mut Message) -> Outcome {
        self.each_piece(file, message, to.len(), |memory, address, done, piece| {
            memory.read(address, piece).or(Err(Errno::EIO))?;
            to.store(done, piece)
        })
    }

    fn write(&self, file: &OpenFile, from: &mut Buffers, message: &Message) -> Outcome {
        self.each_piece(file, message, from.len(), |memory, address, done, piece| {
            from.fetch(done, piece)?;
            memory.patch(address, piece).or(Err(Errno::EIO))
        })
    }
}
