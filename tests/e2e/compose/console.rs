//! `tty` and `stdin_open`.

use super::{in_service, project};
use crate::rig::World;

const SHELLS: &str = "
x-shell: &shell { image: BUSYBOX, command: sh, stop_grace_period: 0s }
services:
  app:
    <<: *shell
    tty: true
    stdin_open: true
    volumes: ['..:/workspace']
    depends_on:
      plain: { condition: service_completed_successfully }
      job: { condition: service_completed_successfully }
  plain: *shell
  piped: { <<: *shell, stdin_open: true }
  terminal: { <<: *shell, tty: true, user: dev }
  job: { <<: *shell, tty: true, user: dev, command: [sh, -c, 'seq 30000; echo $$TERM on $$(tty) > /dev/stdout'] }
";

#[test]
fn a_shell_stays_alive_only_with_a_terminal_or_an_open_input() {
    let world = World::new();
    let project = project(&world, SHELLS);
    let up = project.lbox(["up"]).ok();
    assert!(!up.stderr.contains("is ignored"), "{}", up.stderr);

    project.lbox(["logs", "--service", "job"]).ok().prints("xterm on /dev/pts/0\n");
    let inputs = |service| in_service(&project, service, "ls -l /proc/*/fd/0; true");
    inputs("terminal").ok().prints("/dev/pts/0");
    inputs("piped").ok();
    inputs("plain").fails().says("is not running");
    project.lbox(["exec", "--", "ls", "/dev/pts/0"]).ok();
}
