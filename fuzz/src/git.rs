//! Git's files, which a box can write, and wildcards.

#[path = "../../crates/lbox-git/src/in_box/allowed_signers.rs"]
mod allowed_signers;
#[path = "../../crates/lbox-workspace/src/guard/seed/config.rs"]
mod copy;
#[path = "../../crates/lbox-workspace/src/masks/index/format.rs"]
mod index;
#[path = "../../crates/lbox-git/src/key.rs"]
pub mod key;
#[path = "../../crates/lbox-keys/src/pattern.rs"]
mod pattern;
#[path = "../../crates/lbox-git/src/wildcard.rs"]
pub mod wildcard;

use allowed_signers::AllowedSigner;
use key::PublicKey;
use lbox_git::syntax;

use crate::input::parts;

/// What lbox writes is read back as the same settings, so no text can become a setting of its own.
pub fn config(data: &[u8]) {
    let [text] = parts(data);
    // Git ends a value at a zero byte, and `setting` leaves them out.
    let text = text.replace('\0', "");
    let alone = syntax::parse(&syntax::setting("user.name", &text)).expect("one setting");
    assert_eq!(alone, [syntax::Entry { key: "user.name".into(), value: Some(text.clone()) }]);

    let Ok(mut entries) = syntax::parse(&text) else { return };
    // Those before any section are left out.
    entries.retain(|entry| entry.key.rfind('.') != Some(0));
    for entries in [copy::without_credentials(&entries), entries] {
        let written = copy::write(&entries);
        assert_eq!(syntax::parse(&written).ok(), Some(entries), "{written}");
    }
}

pub fn index(data: &[u8]) {
    for path in index::parse(data).unwrap_or_default().keys() {
        assert!(path.as_os_str().len() <= data.len());
    }
}

/// Parts: patterns, a name, and a line of allowed signers or a key's file.
pub fn wildcards(data: &[u8]) {
    let [patterns, name, line] = parts(data);
    // One counts bytes and the other characters.
    if name.is_ascii() {
        assert_eq!(pattern::list_matches(&patterns, &name), wildcard::matches_list(&patterns, &name));
    }
    let matches = wildcard::matches_path(&patterns, &name);
    if !patterns.contains(['*', '?', '[', '\\']) {
        assert_eq!(matches, patterns == name);
    }

    if let Some(signer) = AllowedSigner::parse(&line) {
        assert_eq!(signer.is_for(&name), wildcard::matches_list(signer.principals, &name));
    }
    if let Some(key) = PublicKey::from_file(line.as_bytes()).filter(|key| key.algorithm.starts_with("ssh-")) {
        assert_eq!(PublicKey::from_line(&key.to_string()), Some(key));
    }
}
