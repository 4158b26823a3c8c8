//! Joins the hardware layer to the Linux personality.
#![no_std]
#![no_main]

unikiln_hal::entry!(unikiln_linux::start);
