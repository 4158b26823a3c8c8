//! Joins the hardware layer to the Linux personality, or to the router.
#![no_std]
#![no_main]

#[cfg(feature = "router")]
mod router;

#[cfg(feature = "router")]
unikiln_hal::entry!(router::run);
#[cfg(not(feature = "router"))]
unikiln_hal::entry!(unikiln_linux::start);
