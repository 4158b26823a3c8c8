//! Whom a command runs as: the image's user, or the `USER[:GROUP]` of `exec --user`.

use std::{fs, io};

use anyhow::{Context, Result};
use rustix::thread::{Gid, Uid, set_thread_gid, set_thread_groups, set_thread_uid};
use serde_json::Value;

#[derive(Debug, PartialEq, Eq)]
pub struct User {
    pub uid: u32,
    pub gid: u32,
    groups: Vec<Gid>,
}

impl User {
    pub fn of(request: &Value) -> Result<Self> {
        if let Some(text) = request["user"].as_str() {
            let [users, groups] =
                ["/etc/passwd", "/etc/group"].map(|it| fs::read_to_string(it).unwrap_or_default());
            return Self::named(text, &users, &groups);
        }
        let id = |value: &Value| value.as_u64().unwrap_or(0) as u32;
        let groups = request["groups"].as_array().into_iter().flatten().map(id).map(Gid::from_raw).collect();
        Ok(Self { uid: id(&request["uid"]), gid: id(&request["gid"]), groups })
    }

    /// As in Docker, a number needs no entry, and then has the group 0. Naming a group drops the others.
    fn named(text: &str, users: &str, groups: &str) -> Result<Self> {
        let (user, group) = text.split_once(':').map_or((text, None), |(user, group)| (user, Some(group)));
        let id = |name: &str, table| {
            let known = find(table, name).and_then(|entry| entry[2].parse().ok());
            let root = (name == "root").then_some(0);
            known.or(name.parse().ok()).or(root).filter(|&id: &u32| id != u32::MAX)
        };
        let uid = id(user, users).with_context(|| format!("/etc/passwd has no user {user}"))?;
        if let Some(group) = group {
            let gid = id(group, groups).with_context(|| format!("/etc/group has no group {group}"))?;
            return Ok(Self { uid, gid, groups: Vec::new() });
        }
        let Some(entry) = find(users, user) else { return Ok(Self { uid, gid: 0, groups: Vec::new() }) };
        let joined = entries(groups).filter(|group| group[3].split(',').any(|member| member == entry[0]));
        let groups = joined.filter_map(|group| group[2].parse().ok()).map(Gid::from_raw).collect();
        Ok(Self { uid, gid: entry[3].parse()?, groups })
    }

    /// For a process with one thread.
    pub fn assume(&self) -> io::Result<()> {
        set_thread_groups(&self.groups)?;
        set_thread_gid(Gid::from_raw(self.gid))?;
        Ok(set_thread_uid(Uid::from_raw(self.uid))?)
    }
}

fn entries(table: &str) -> impl Iterator<Item = Vec<&str>> {
    table.lines().map(|line| line.split(':').collect::<Vec<_>>()).filter(|fields| fields.len() >= 4)
}

/// By its name or its number.
fn find<'a>(table: &'a str, name: &str) -> Option<Vec<&'a str>> {
    entries(table).find(|entry| entry[0] == name || entry[2] == name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_user_is_a_name_or_a_number_with_a_group_or_without() {
        let named =
            |text| User::named(text, "app:x:1000:100::/:/bin/sh\n", "users:x:100:\nlog:x:4:ann,app\n");
        let user = |uid, gid, groups: &[u32]| User {
            uid,
            gid,
            groups: groups.iter().map(|&it| Gid::from_raw(it)).collect(),
        };
        assert_eq!(named("app").unwrap(), user(1000, 100, &[4]));
        assert_eq!(named("1000").unwrap(), user(1000, 100, &[4]));
        assert_eq!(named("app:log").unwrap(), user(1000, 4, &[]));
        assert_eq!(named("7").unwrap(), user(7, 0, &[]));
        assert_eq!(named("root").unwrap(), user(0, 0, &[]));
        assert_eq!(named("bob").unwrap_err().to_string(), "/etc/passwd has no user bob");
    }
}
