//! Commits and tags.

use super::*;

#[test]
fn p14_each_commit_and_tag_takes_one_prompt_that_says_what_it_is() {
    let host = Host::allowing();
    let project = host.repository("app");
    let (name, fingerprint) = (box_name(&project), host.fingerprint("laptop"));
    project.sh("ssh-add -l").ok().prints(&fingerprint);
    assert_eq!(host.prompts(), [""; 0]);

    commit(&project, "Round totals").ok();
    host.asked_once(&[&name, "git commit", "\"Round totals\"", "dev@example.com", "laptop", &fingerprint]);
    host.verify(&project, "laptop.pub");

    project.sh("git tag -s -m 'First release' v1").ok();
    host.asked_once(&[&name, "git tag", "\"v1\"", "\"First release\"", "dev@example.com", &fingerprint]);
    host.sh("git -C app -c gpg.ssh.allowedSignersFile=~/signers verify-tag v1");

    project.sh("ssh-add -L >/tmp/key; echo x | ssh-keygen -Y sign -n git -f /tmp/key").ok();
    host.asked_once(&["content unknown"]);
    project.sh("ssh-add -T /tmp/key").ok();
    host.asked_once(&["unrecognised data"]);

    host.answer("false");
    commit(&project, "Refused \x1b[2J\"").fails().says("denied");
    assert!(!host.asked_once(&["Refused"]).contains('\x1b'));
    assert_eq!(project.sh("git rev-list --count HEAD").ok().stdout, "1\n");

    assert_eq!(answers(&project), ["once", "once", "once", "once", "denied"]);
    let record = project.lbox(["audit"]).ok().prints("Round totals").prints("Refused");
    assert!(!record.stdout.contains('\x1b'));
    host.world.lbox(["audit", &name]).ok().prints("Round totals");
}

#[test]
fn p14_a_box_has_no_private_key_no_record_and_no_say_over_the_hosts_agent() {
    let host = Host::allowing();
    host.sh("cp laptop laptop.pub .ssh; git config --global gpg.format ssh");
    host.sh("git config --global user.signingKey ~/.ssh/laptop");
    let project = host.repository("app");
    commit(&project, "Signed").ok();

    let secret = host.sh("sed -n 5p laptop");
    let folders = "/.lbox /etc /home /root /run /tmp /var/tmp /workspaces";
    let search = || project.root_sh(&format!("grep -rlsF -D skip -f - {folders}")).stdin(&*secret).output();
    assert_eq!(search().stdout, "");
    let records = || project.root_sh("find / -path /proc -prune -o -name 'audit.jsonl*' -print").output();
    assert_eq!(records().stdout, "");
    host.sh("cp laptop app; cp $(find .local/share/lbox -maxdepth 3 -name audit.jsonl) app");
    search().prints("/laptop");
    records().prints("/audit.jsonl");

    project.sh("ssh-keygen -q -t ed25519 -N '' -f /tmp/own").ok();
    project.sh("ssh-add /tmp/own").fails();
    project.sh("ssh-add -D").fails();
    assert_eq!(host.sh("ssh-add -L"), host.sh("cat laptop.pub"));
    host.sh("ssh-add -D");
}

#[test]
fn u11_u12_the_hosts_paths_and_programs_do_not_break_signing_or_verifying() {
    let host = Host::allowing();
    host.sh("ssh-keygen -q -t ecdsa -N '' -C signing -f .ssh/signing
        echo \"dev@example.com $(cat .ssh/signing.pub)\" >.ssh/signers
        put() { git config --global \"$@\"; }
        put gpg.format ssh; put commit.gpgSign true; put user.signingKey ~/.ssh/signing.pub
        put gpg.ssh.program /opt/vault/sign; put gpg.ssh.allowedSignersFile ~/.ssh/signers
        put credential.helper /opt/vault/credentials");
    let project = host.repository("app");
    project.sh("git commit -q --allow-empty -m Unasked").ok();
    host.asked_once(&[&host.fingerprint(".ssh/signing")]);
    project.sh("git verify-commit HEAD").ok().says("Good \"git\" signature for dev@example.com");
    let settings = project.sh("git config --list").ok().prints("user.name=Dev").stdout;
    assert!(!settings.contains("/opt/vault") && !settings.contains(&*host.sh("pwd")), "{settings}");

    let literal = format!("user.signingKey=key::{}", host.sh("cat laptop.pub"));
    project.sh(&format!("git -c '{literal}' commit -q --allow-empty -m Literal")).ok();
    host.asked_once(&["\"Literal\"", &host.fingerprint("laptop")]);
    host.verify(&project, "laptop.pub");
    project.sh("git verify-commit HEAD").fails();

    project.lbox(["keys", "forget", "~/.ssh/signing"]).ok();
    project.sh("git commit -q --allow-empty -m Forgotten").fails();
    project.lbox(["keys", "forget", "~/.ssh/signing"]).fails().says("not a remembered key file");
}

#[test]
fn u13_a_demand_for_gpg_is_said_at_the_start_and_at_each_commit() {
    let host = Host::allowing();
    host.sh("git config --global commit.gpgSign true; git config --global user.signingKey 0123456789ABCDEF");
    let project = host.world.project("app", json!({ "image": DEBIAN, "remoteUser": "vscode" }));
    project.lbox(["up"]).ok().says("GPG").says("gpg.format ssh");
    project.sh("git init -q; git commit --allow-empty -m x").fails().says("gpg.format ssh");

    project.sh("git config --global gpg.format ssh; git commit -q --allow-empty -m x").ok();
    host.verify(&project, "laptop.pub");
}

#[test]
fn u16_one_timed_approval_covers_a_rebase_and_nothing_else() {
    let host = Host::allowing();
    let (project, other) = (host.repository("app"), host.repository("other"));
    project.sh("for n in $(seq 0 30); do echo $n >file; git add file; git commit -qm \"Step $n\"; done").ok();
    host.answer("echo remember");
    project.sh("git rebase -q --force-rebase -S HEAD~30").ok();
    host.asked_once(&["\"Step 1\""]);
    assert_eq!(project.sh("git log --format=raw | grep -c ^gpgsig").ok().stdout, "30\n");
    host.verify(&project, "laptop.pub");
    assert_eq!(answers(&project).iter().filter(|answer| *answer == "covered").count(), 29);

    host.answer("false");
    project.sh("git tag -s -m x v1").fails().says("denied");
    assert_eq!(project.sh("git tag").ok().stdout, "", "an unsigned tag was made");
    host.asked_once(&["git tag"]);
    commit(&other, "Elsewhere").fails();
    host.asked_once(&[&box_name(&other)]);
}
