//! `/etc/passwd` and `/etc/group`, which a static program must read for itself.

use lbox_base::{Report, Result};
use serde::{Deserialize, Serialize};

/// The accounts of a host or an image. Lines that make no sense are passed over.
#[derive(Debug)]
pub struct Accounts<'a> {
    users: Vec<User<'a>>,
    groups: Vec<Group<'a>>,
}

#[derive(Debug)]
struct User<'a> {
    name: &'a str,
    uid: u32,
    gid: u32,
    home: &'a str,
    shell: &'a str,
}

#[derive(Debug)]
struct Group<'a> {
    name: &'a str,
    gid: u32,
    members: &'a str,
}

/// Everything needed to run a process as someone.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Account {
    /// `None` for a bare number that no entry has.
    pub name: Option<String>,
    pub uid: u32,
    pub gid: u32,
    pub groups: Vec<u32>,
    pub home: String,
    pub shell: String,
}

impl<'a> Accounts<'a> {
    pub fn parse(passwd: &'a str, group: &'a str) -> Self {
        let user = |line: &'a str| match line.split(':').collect::<Vec<_>>()[..] {
            [name, _, uid, gid, _, home, shell] => {
                Some(User { name, uid: uid.parse().ok()?, gid: gid.parse().ok()?, home, shell })
            }
            _ => None,
        };
        let group_of = |line: &'a str| match line.split(':').collect::<Vec<_>>()[..] {
            [name, _, gid, members] => Some(Group { name, gid: gid.parse().ok()?, members }),
            _ => None,
        };
        Self {
            users: passwd.lines().filter_map(user).collect(),
            groups: group.lines().filter_map(group_of).collect(),
        }
    }

    /// Looks up `name`, `uid`, `name:group` or `uid:gid`, as Docker's `--user` does.
    pub fn resolve(&self, spec: &str, extra_groups: &[String]) -> Result<Account> {
        let (who, group) = spec.split_once(':').unwrap_or((spec, ""));
        // Images made from scratch have no passwd file, and still have a root.
        let number = who.parse().ok().or((who == "root").then_some(0));
        let by_name = self.users.iter().find(|user| user.name == who);
        let user = by_name.or_else(|| self.users.iter().find(|user| Some(user.uid) == number));
        let uid = user.map(|user| user.uid).or(number).ok_or_else(|| self.no_such_user(who))?;
        let gid = if group.is_empty() { user.map_or(0, |user| user.gid) } else { self.gid(group)? };

        let mut groups = vec![gid];
        let is_member =
            |group: &&Group| user.is_some_and(|user| group.members.split(',').any(|m| m == user.name));
        groups.extend(self.groups.iter().filter(is_member).map(|group| group.gid));
        for group in extra_groups {
            groups.push(self.gid(group)?);
        }
        groups.sort_unstable();
        groups.dedup();

        let path_or =
            |path: Option<&'a str>, default| path.filter(|p| p.starts_with('/')).unwrap_or(default).into();
        Ok(Account {
            name: user.map(|user| user.name.into()),
            uid,
            gid,
            groups,
            home: path_or(user.map(|user| user.home), "/"),
            shell: path_or(user.map(|user| user.shell), "/bin/sh"),
        })
    }

    fn gid(&self, group: &str) -> Result<u32> {
        let named = self.groups.iter().find(|known| known.name == group).map(|known| known.gid);
        named.or(group.parse().ok()).ok_or_else(|| {
            Report::new(format!("the image has no group {group:?}"))
                .or_hint("name a group from the image's /etc/group, or give a number")
        })
    }

    fn no_such_user(&self, who: &str) -> Report {
        let people = self.users.iter().filter(|user| (1000..60000).contains(&user.uid)).take(8);
        let names: Vec<_> = people.map(|user| user.name).chain(["root"]).collect();
        Report::new(format!("the image has no user {who:?}"))
            .or_hint(format!("use one that it has: {}", lbox_base::text::one_line(&names.join(", "))))
    }
}

impl Account {
    /// The name, or the number where there is none.
    pub fn label(&self) -> String {
        self.name.clone().unwrap_or_else(|| self.uid.to_string())
    }

    /// The shell for a person. Service accounts name a program that only refuses.
    pub fn usable_shell(&self) -> &str {
        if self.shell.ends_with("/nologin") || self.shell.ends_with("/false") {
            "/bin/sh"
        } else {
            &self.shell
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PASSWD: &str = "root:x:0:0::/root:/bin/bash\nbroken\ndev:x:1000:100::/home/dev:\r\n";
    const GROUP: &str = "users:x:100:\nsudo:x:27:other,dev\nvideo:x:44:developer\n";

    #[test]
    fn users_resolve_as_docker_writes_them() {
        let accounts = Accounts::parse(PASSWD, GROUP);
        for (spec, uid, gid, groups, home) in [
            ("dev", 1000, 100, vec![27, 100], "/home/dev"),
            ("1000", 1000, 100, vec![27, 100], "/home/dev"),
            ("dev:video", 1000, 44, vec![27, 44], "/home/dev"),
            ("4242:7", 4242, 7, vec![7], "/"),
        ] {
            let account = accounts.resolve(spec, &[]).unwrap();
            assert_eq!((account.uid, account.gid, account.groups, &*account.home), (uid, gid, groups, home));
            assert_eq!(account.shell, "/bin/sh");
        }
        assert_eq!(accounts.resolve("root", &["video".into()]).unwrap().groups, [0, 44]);
        assert_eq!(Accounts::parse("", "").resolve("root", &[]).unwrap().uid, 0);
    }

    #[test]
    fn a_missing_user_lists_those_that_exist() {
        let report = Accounts::parse(PASSWD, GROUP).resolve("vscode", &[]).unwrap_err();
        assert_eq!(report.hint.unwrap(), "use one that it has: dev, root");
    }
}
