//! The three calls of io_uring, and its queues.
//!
//! There is no polling thread. With `IORING_SETUP_SQPOLL` a ring always says that the thread is asleep, and the call that
//! would wake it submits the entries itself.

mod enter;
mod queues;
mod register;
mod setup;

use super::request::Sqe;
use crate::task::Task;
use crate::{Errno, Result, errno::ensure, ids::Pid};
pub use enter::enter;
pub(super) use queues::Queues;
pub(super) use register::eventfd;
pub use register::register;
pub use setup::{mapping, setup};

/// Who may submit what.
#[derive(Default)]
pub(super) struct Admission {
    /// `IORING_SETUP_IOPOLL`.
    pub is_polled: bool,
    /// The only thread that may use a ring with `IORING_SETUP_SINGLE_ISSUER`, once that is enabled.
    issuer: Option<Pid>,
    restrictions: Option<Restrictions>,
    /// The next entry of the submission queue.
    head: u32,
}

/// Those of `IORING_REGISTER_RESTRICTIONS`, with a bit for each opcode that is allowed.
#[derive(Clone, Copy, Default)]
struct Restrictions {
    register_opcodes: u64,
    opcodes: u64,
    allowed_flags: u8,
    required_flags: u8,
}

impl Admission {
    #[inline]
    fn check_thread(&self, task: &Task) -> Result<()> {
        ensure(self.issuer.is_none_or(|issuer| issuer == task.thread.tid()), Errno::EEXIST)
    }

    #[inline]
    fn check_entry(&self, sqe: &Sqe) -> Result<()> {
        let Some(rules) = &self.restrictions else { return Ok(()) };
        let has_flags = !sqe.has(!(rules.allowed_flags | rules.required_flags))
            && sqe.flags & rules.required_flags == rules.required_flags;
        ensure(has_flags && rules.opcodes.unbounded_shr(sqe.opcode.into()) & 1 != 0, Errno::EACCES)
    }
}
