//! The console, the desktop, and neither.

use super::*;

#[test]
fn with_nowhere_to_ask_the_box_is_sent_to_the_console_which_then_answers() {
    let host = Host::new();
    let project = host.repository("app");
    commit(&project, "Unasked").fails().says("lbox ssh-agent");

    let mut console = host.world.lbox(["ssh-agent"]).terminal();
    console.expect("appear here");
    let allowed = commit(&project, "Wanted").spawn();
    console.expect(&box_name(&project)).expect("\"Wanted\"").expect(&host.fingerprint("laptop"));
    console.expect("[y] allow once").send("y").expect("allowed once");
    assert_eq!(allowed.wait().code, 0);
    host.verify(&project, "laptop.pub");

    let denied = commit(&project, "Unwanted \x1b[2J").spawn();
    console.expect(r"Unwanted \u{1b}[2J").expect("[y] allow once").send("\r").expect("denied");
    assert_ne!(denied.wait().says("denied").code, 0);
    assert_eq!(console.send("\x03").wait(), 0);
    assert!(!console.is_raw());
    assert_eq!(answers(&project), ["nobody-to-ask", "once", "denied"]);
}

#[test]
fn silence_denies_and_a_flood_is_cut_short_or_muted() {
    let host = Host::allowing();
    let (flooder, muted) = (host.repository("flooder"), host.repository("muted"));
    let flood = format!("for n in $(seq 12); do {COMMIT} x; done");
    host.answer("false");
    flooder.sh(&flood).fails();
    assert!(answers(&flooder).contains(&"rate-limited".into()));
    assert!((1..12).contains(&host.prompts().len()));

    host.answer("echo mute");
    muted.sh(&flood).fails().says("muted");
    host.asked_once(&[&box_name(&muted)]);

    host.answer("sleep 4321");
    let _daemon = host.world.lbox(["ssh-agent", "--daemon", "--timeout", "1"]).spawn();
    wait_until("the first broker to give way", || host.brokers().is_empty());
    commit(&muted, "Unanswered").fails().says("not answered in time");
}

#[test]
fn pinentry_asks_on_the_desktop_where_enter_denies() {
    let host = Host::new();
    let screen =
        Run::new("Xvfb").args([":7", "-displayfd", "1", "-noreset", "-screen", "0", "900x500x24"]).spawn();
    screen.expect("7\n");
    let on_screen = |program: &str| host.world.command(program).env("DISPLAY", ":7");
    let xdotool = |words: &str| on_screen("xdotool").args(words.split(' '));
    let dialog = || {
        let found = xdotool("search --onlyvisible --name ^lbox$").output();
        found.stdout.lines().next().map(String::from)
    };
    let project = host.repository("app");
    let ask = |subject: &str, keys: &str| {
        wait_until("the last dialog to close", || dialog().is_none());
        let git =
            commit(&project, subject).env("DISPLAY", ":7").env("LBOX_PINENTRY", "pinentry-gtk-2").spawn();
        let window = wait_for("the dialog", dialog);
        xdotool(&format!("windowfocus --sync {window}")).ok();
        screenshot("pinentry");
        xdotool(&format!("key {keys}")).ok();
        git.wait()
    };

    assert_ne!(ask("Unwanted", "Return").says("denied").code, 0);
    assert_eq!(ask("Round <b>totals</b> once", "shift+Tab space").code, 0);
    assert_eq!(answers(&project), ["denied", "once"]);
}

/// Saves `target/screenshots/NAME.png`.
fn screenshot(name: &str) {
    let folder = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("screenshots");
    fs::create_dir_all(&folder).unwrap();
    Run::new("import")
        .args(["-display", ":7", "-window", "root"])
        .arg(folder.join(format!("{name}.png")))
        .ok();
}
