#![no_std]
pub fn run(b: unikiln_hal::Boot) -> ! { unikiln_hal::console::log(format_args!("hi {} {} {}", b.root.len(), unikiln_hal::time::now(), unikiln_hal::time::epoch_offset())); unikiln_hal::exit(0,0) }
