//! What stands for the network in the variant that has none.

use crate::Kernel;
use unikiln_abi::command_line::CommandLine;

#[derive(Default)]
pub struct Network {}

impl Network {
    pub fn deadline(&self) -> u64 {
        crate::task::scheduler::NEVER
    }
}

impl Kernel {
    pub fn start_network(&mut self, _: CommandLine, _: Option<&[u8]>) {}

    pub fn network_interrupt(&mut self, _: bool, _: u64) {}

    pub fn pass_on_network_events(&mut self) {}

    pub fn poll_network(&mut self) {}

    pub fn flush_network(&mut self) {}

    pub fn lend(&mut self, _: crate::file::FileId, _: &'static [u8]) -> usize {
        0
    }

    pub fn quiet_network(&mut self) -> bool {
        true
    }

    pub fn close_network(&mut self) {}
}
