//! Moves the old top-level `extensions`, `settings` and `devPort` under `customizations.vscode`.

use std::collections::HashMap;

use crate::jsonc::{Json, Member, Node};

/// What cannot move because a type is wrong stays, for the reader to refuse.
pub(crate) fn fold(root: &mut Node) {
    let Json::Object(members) = &mut root.json else { return };
    for key in ["extensions", "settings", "devPort"] {
        let Some(index) = members.iter().position(|member| member.key == key) else { continue };
        let old = members[index].clone();
        if matches!(old.value.json, Json::Null) {
            continue;
        }
        let vscode =
            object(members, "customizations", old.key_at).and_then(|all| object(all, "vscode", old.key_at));
        if vscode.is_some_and(|vscode| absorb(vscode, old)) {
            members.remove(index);
        }
    }
}

/// The members of the object at `key`, which is made if it is absent.
fn object<'a>(members: &'a mut Vec<Member>, key: &str, at: usize) -> Option<&'a mut Vec<Member>> {
    let value = slot(members, key, at);
    if matches!(value.json, Json::Null) {
        value.json = Json::Object(Vec::new());
    }
    match &mut value.json {
        Json::Object(members) => Some(members),
        _ => None,
    }
}

fn slot<'a>(members: &'a mut Vec<Member>, key: &str, at: usize) -> &'a mut Node {
    let index = members.iter().position(|member| member.key == key).unwrap_or(members.len());
    if index == members.len() {
        members.push(Member { key: key.to_owned(), key_at: at, value: Node { at, json: Json::Null } });
    }
    &mut members[index].value
}

/// Old extensions come after the new ones, and old settings lose to new ones.
fn absorb(vscode: &mut Vec<Member>, old: Member) -> bool {
    let new = slot(vscode, &old.key, old.key_at);
    match (&mut new.json, old.value.json) {
        (Json::Null, json) => *new = Node { at: old.value.at, json },
        (Json::Array(new), Json::Array(old)) => new.extend(old),
        (Json::Object(new), Json::Object(old)) => *new = overlay(old, std::mem::take(new)),
        _ => return false,
    }
    true
}

fn overlay(mut under: Vec<Member>, over: Vec<Member>) -> Vec<Member> {
    let places: HashMap<_, _> =
        under.iter().enumerate().map(|(at, member)| (member.key.clone(), at)).collect();
    for member in over {
        match places.get(&member.key) {
            Some(&at) => under[at] = member,
            None => under.push(member),
        }
    }
    under
}
