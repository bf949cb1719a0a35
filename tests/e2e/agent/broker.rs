//! The broker's life, and its socket on the host.

use nix::sys::signal::Signal;

use super::*;

#[test]
fn u14_signing_follows_an_agent_that_restarts_at_a_new_path() {
    let host = Host::allowing();
    let project = host.repository("app");
    commit(&project, "Before").ok();

    host.agent.signal(Signal::SIGTERM);
    wait_until("the agent to end", || !host.world.user.home.join("agent.sock").exists());
    commit(&project, "Between").fails();

    let _agent = start_agent(&host.world, "new.sock");
    host.use_agent("new.sock");
    commit(&project, "After").ok();

    // All that a reboot does to lbox.
    project.lbox(["stop"]).ok();
    host.brokers().iter().for_each(|broker| broker.signal(Signal::SIGKILL));
    commit(&project, "Rebooted").ok();
    host.verify(&project, "laptop.pub");
}

#[test]
fn a_killed_broker_signs_nothing_closes_its_dialog_and_is_replaced() {
    let host = Host::allowing();
    let project = host.repository("app");
    host.answer("sleep 4321; true");
    let git = commit(&project, "Interrupted").spawn();
    let is_open = || !host.world.processes_with("sleep 4321").is_empty();
    wait_until("the dialog to open", is_open);
    let [broker] = &host.brokers()[..] else { panic!("expected one broker") };
    broker.signal(Signal::SIGKILL);
    assert_ne!(git.wait().code, 0);
    wait_until("the dialog to close", || !is_open());

    host.answer("true");
    commit(&project, "Again").ok();

    let [broker] = &host.brokers()[..] else { panic!("expected one broker") };
    let command_line = format!("/proc/{}/cmdline", broker.pid);
    drop(project);
    drop(host);
    assert_eq!(fs::read(command_line).unwrap_or_default(), b"", "the broker outlived its world");
}

#[test]
fn the_daemon_puts_host_programs_behind_the_same_prompts() {
    let host = Host::allowing();
    let project = host.repository("app");
    commit(&project, "On demand").ok();
    host.prompts();

    let daemon = host.world.lbox(["ssh-agent", "--daemon"]).spawn();
    wait_until("the first broker to give way", || host.brokers().is_empty());
    let behind = "export SSH_AUTH_SOCK=$(lbox ssh-agent --socket)";
    let sign = format!(
        "{behind}; mkdir -p public; cp laptop.pub public; ssh-keygen -Y sign -n file -f public/laptop.pub"
    );
    let sign = || host.world.command("sh").args(["-c", &sign]).stdin("text");
    let list = format!("{behind}; ssh-add -l");
    wait_until("the socket", || host.world.command("sh").args(["-c", &list]).output().code == 0);
    sign().ok().prints("BEGIN SSH SIGNATURE");
    host.asked_once(&["host program", "Namespace: \"file\""]);
    host.world.lbox(["audit", "--host-socket"]).ok().prints("namespace \"file\"");

    host.answer("false");
    sign().fails();
    commit(&project, "Through the daemon").fails().says("denied");
    assert_eq!(host.brokers(), []);
    host.world.lbox(["ssh-agent", "--stop"]).ok();
    assert_eq!(daemon.wait().code, 0);
}

#[test]
fn asking_for_the_socket_starts_the_broker() {
    let host = Host::new();
    assert_eq!(host.brokers(), []);
    assert_has(&host.sh("SSH_AUTH_SOCK=$(lbox ssh-agent --socket) ssh-add -l"), &["laptop"]);
}

#[test]
fn a_timed_approval_does_not_pass_to_the_next_box_at_that_path() {
    let host = Host::new();
    host.answer("echo remember");
    let project = host.repository("app");
    commit(&project, "Approved").ok();
    host.answer("false");
    commit(&project, "Covered").ok();
    project.lbox(["rm", "--force"]).ok();
    project.lbox(["up"]).ok();
    commit(&project, "Next").fails().says("denied");
}
