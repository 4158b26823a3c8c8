//! TCP (RFC 9293). A [`Connection`] is a state machine that knows nothing of other sockets; `dispatch` and
//! `listener` tie connections to the stack's tables.

mod accept_queue;
mod acknowledge;
mod congestion;
mod connection;
mod cookie;
mod dispatch;
mod flows;
mod handshake;
mod info;
mod input;
mod listener;
mod output;
mod receive_queue;
mod recovery;
mod rtt;
mod segment;
pub mod send_queue;
mod seq;
mod stream;
mod time_wait;
mod timers;
mod tuning;
mod urgent;
mod window;

pub use accept_queue::{AcceptOrder, Listener};
pub use connection::{Connection, Context, State};
pub use flows::{Flows, Target};
pub use info::info;
pub use listener::SynQueue;
pub use segment::{Header, MAX_HEADER_LEN};
pub use seq::Seq;
