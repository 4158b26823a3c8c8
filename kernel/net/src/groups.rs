//! Multicast memberships. As on Linux, a datagram for a group that any socket has joined goes to every socket
//! that is bound to its port.
//!
//! Routers, and switches that snoop, are told when a group gets its first member or loses its last, and whenever
//! they ask. An answer goes at once, with none of the random delay that spreads the answers on a shared wire.

use alloc::vec::Vec;

use smoltcp::wire::checksum;

use crate::{
    Device, Error, FlushNeed, Result, Stack,
    address::Ip,
    input::Envelope,
    interface::{IGMP_QUERY, Membership},
    time::SECOND,
};

const MAX_MEMBERSHIPS: usize = 1024;
/// One query for all groups draws many frames, so such queries are answered only this often.
const GENERAL_ANSWER_INTERVAL: u64 = SECOND;

#[derive(Default)]
pub struct Groups {
    /// Each group, with the index of a socket that has joined it.
    members: Vec<(Ip, u32)>,
    /// For IPv6 and for IPv4: when a query for all groups may next be answered.
    quiet_until: [u64; 2],
}

impl Groups {
    #[inline(never)]
    pub fn has(&self, group: Ip) -> bool {
        self.members.iter().any(|&(joined, _)| joined == group)
    }

    pub fn has_member(&self, group: Ip, index: u32) -> bool {
        self.members.contains(&(group, index))
    }
}

impl<D: Device> Stack<D> {
    pub(crate) fn join_group(&mut self, group: Ip, index: u32) -> Result<()> {
        let (is_first, members) = (!self.groups.has(group), &mut self.groups.members);
        match () {
            () if !group.is_multicast() => return Err(Error::Invalid),
            () if members.contains(&(group, index)) => return Err(Error::AddressInUse),
            () if members.len() == MAX_MEMBERSHIPS || members.try_reserve(1).is_err() => {
                return Err(Error::NoBuffers);
            }
            () => members.push((group, index)),
        }
        if is_first {
            self.report_membership(group, Membership::Joined);
        }
        Ok(())
    }

    pub(crate) fn leave_group(&mut self, group: Ip, index: u32) -> Result<()> {
        let position = self.groups.members.iter().position(|&it| it == (group, index));
        self.groups.members.swap_remove(position.ok_or(Error::AddressNotAvailable)?);
        if !self.groups.has(group) {
            self.report_membership(group, Membership::Left);
        }
        Ok(())
    }

    #[inline(never)]
    pub(crate) fn leave_groups(&mut self, index: u32) {
        while let Some(&(group, _)) = self.groups.members.iter().find(|&&(_, member)| member == index) {
            let _ = self.leave_group(group, index);
        }
    }

    /// The queries of versions 1 to 3 all begin alike.
    #[cold]
    pub(crate) fn receive_igmp(&mut self, message: &[u8]) {
        if let &[IGMP_QUERY, _, _, _, a, b, c, d, ..] = message
            && checksum::data(message) == !0
        {
            self.answer_query(Ip::from_v4([a, b, c, d].into()));
        }
    }

    /// `message` is ICMPv6, and its checksum is good.
    #[cold]
    pub(crate) fn receive_mld_query(&mut self, envelope: &Envelope, message: &[u8]) {
        let asked = message.get(8..).and_then(<[u8]>::first_chunk).copied().map(Ip::from_octets);
        if let Some(asked) = asked.filter(|it| !it.is_v4() && envelope.source.is_link_local()) {
            self.answer_query(asked);
        }
    }

    /// `asked` is a group, or the unspecified address for all of its family.
    fn answer_query(&mut self, asked: Ip) {
        if !asked.is_any() {
            if self.groups.has(asked) || self.link.interface.ipv6.is_in(asked) {
                self.report_membership(asked, Membership::Joined);
            }
            return;
        }
        let quiet_until = &mut self.groups.quiet_until[usize::from(asked.is_v4())];
        if self.now < *quiet_until {
            return;
        }
        *quiet_until = self.now + GENERAL_ANSWER_INTERVAL;
        let for_discovery = self.link.interface.ipv6.addresses.iter().map(|it| it.ip.solicited_node());
        let all = self.groups.members.iter().map(|&(group, _)| group).chain(for_discovery);
        let mut groups = crate::memory::try_collect(all.filter(|group| group.is_v4() == asked.is_v4()));
        while let Some(group) = groups.pop() {
            if !groups.contains(&group) {
                self.report_membership(group, Membership::Joined);
            }
        }
    }

    fn report_membership(&mut self, group: Ip, membership: Membership) {
        self.link.interface.report_membership(group, membership);
        self.need_flush(FlushNeed::Soon);
    }
}
