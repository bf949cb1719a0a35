//! `COPY` and `ADD` of local files.

use std::os::unix::net::UnixListener;

use super::{build, in_result, on_busybox, with_dockerfile};
use crate::rig::{BUSYBOX, DEBIAN, Project, World, json, wait_until};

fn on_host(project: &Project, script: &str) {
    project.command("sh").args(["-ec", &format!("umask 022; {script}")]).ok();
}

fn rewrite(project: &Project, instructions: &str) {
    project.write("Dockerfile", format!("FROM {BUSYBOX}\n{instructions}\n"));
}

/// Compares all that is in `/out`, but for its folders, with a list of paths.
#[track_caller]
fn assert_files(project: &Project, expected: &str) {
    let found = in_result(project, "cd /out; find . ! -type d | cut -c3- | sort");
    assert_eq!(Vec::from_iter(found.lines()), Vec::from_iter(expected.split_whitespace()));
}

#[test]
fn sources_and_destinations_are_read_as_docker_reads_them() {
    let world = World::new();
    let project = on_busybox(
        &world,
        "app",
        "WORKDIR /out
         COPY a.txt renamed
         COPY a.txt ../b.md slash/
         COPY b.md slash
         COPY a.txt dot/.
         COPY src content
         COPY *.txt nothing* s*/deep/*.rs glob/
         COPY shortcut/deep/c.rs alias followed/
         COPY sa*/main shortcut/e.m? glob/
         COPY --parents src/deep/c.rs src/./**/*.md parents/
         COPY --exclude=*.md --exclude=deep src b.md exclude/
         COPY <<one.sh <<two.sh text/\n1\none.sh\n2\ntwo.sh",
    );
    on_host(
        &project,
        "mkdir -p src/deep; touch a.txt b.md src/main src/e.md src/deep/c.rs src/deep/d.md
         ln -s /src shortcut; ln -s src same; ln -s a.txt alias",
    );
    assert_files(
        &project,
        "content/deep/c.rs content/deep/d.md content/e.md content/main dot/a.txt exclude/main
         followed/alias followed/c.rs glob/a.txt glob/c.rs glob/e.md
         parents/deep/d.md parents/e.md parents/src/deep/c.rs renamed slash/a.txt slash/b.md
         text/one.sh text/two.sh",
    );
}

#[test]
fn the_ignore_file_hides_files_and_says_so() {
    let world = World::new();
    let project = on_busybox(&world, "app", "COPY . /out");
    project.write(".dockerignore", ".*\r\nDockerfile\r\nvendor\r\n!vendor/kept\r\n**/*.key\r\n");
    on_host(
        &project,
        "mkdir -p vendor/kept vendor/lost; touch main vendor/kept/a vendor/kept/b.key vendor/lost/c",
    );
    on_host(&project, "ln -s vendor/lost/c alias; mkfifo fifo");
    let _socket = UnixListener::bind(project.path.join("socket")).unwrap();
    assert_files(&project, "alias fifo main vendor/kept/a");

    for (instruction, complaint) in [
        ("COPY vendor/lost /out", "hidden from the build by \"vendor\""),
        ("COPY alias /out", "hidden from the build by \"vendor\""),
        ("COPY --parents vendor/kept/b.key /out", "hidden from the build by \"**/*.key\""),
        ("COPY mian /out", "there is no \"mian\" in the build context"),
        ("COPY socket /out", "is a socket or a device"),
        ("COPY --chown=nobody-here main /out", "no user \"nobody-here\""),
        ("COPY --chown=70000 main /out", "use ids below 65536"),
        ("COPY main /etc/passwd/", "/etc/passwd is there, and is not a folder"),
    ] {
        rewrite(&project, instruction);
        build(&project).fails().says(complaint);
    }
}

#[test]
fn owners_and_modes_come_from_the_flags() {
    let world = World::new();
    let project = on_busybox(
        &world,
        "app",
        "RUN echo 'late:x:700:701::/:' >> /etc/passwd; echo 'crew:x:702:' >> /etc/group; mkdir -m 711 /out
         COPY folder /out
         COPY --chown=late --chmod=4750 folder/file /out/named/
         COPY --chown=5 --chmod=go+rX folder /out/number
         COPY --parents --chown=6 out/deep/file /
         COPY --chown=late:crew --chmod=755 <<EOF /out/text\nEOF
         USER late
         WORKDIR /out/work",
    );
    on_host(&project, "umask 077; mkdir -p folder/inner out/deep; touch folder/file out/deep/file");
    assert_eq!(
        in_result(&project, "cd /out; find . | sort | xargs stat -c '%n %u:%g %a'"),
        ". 0:0 711\n./deep 6:6 700\n./deep/file 6:6 600\n\
         ./file 0:0 600\n./inner 0:0 700\n./named 700:701 755\n./named/file 700:701 4750\n\
         ./number 5:5 755\n./number/file 5:5 644\n./number/inner 5:5 755\n./text 700:702 755\n./work 700:701 755\n"
    );
}

#[test]
fn a_stage_hands_on_owners_links_attributes_and_times() {
    let world = World::new();
    let dockerfile = format!(
        "FROM {DEBIAN} AS maker
         RUN mkdir -p /made/in && cd /made/in && echo x > a && ln a b && ln -s a c && chown -h 7:8 . a c \
          && chmod 2755 a && setcap cap_net_raw=ep a && python3 -c 'import os; os.setxattr(\".\", \"user.k\", b\"v\")' \
          && touch -hd @1000 a c .
         FROM {DEBIAN}
         COPY --from=maker /made /out
         COPY --from={BUSYBOX} /etc/passwd /out/
         RUN cd /out/in && (stat -c '%n %u:%g %a %Y' . a c; stat -c %h b; getcap b; \
          python3 -c 'import os; print(os.getxattr(\".\", \"user.k\"))') > /seen"
    );
    assert_eq!(
        in_result(&with_dockerfile(&world, "app", &dockerfile), "test -s /out/passwd && cat /seen"),
        ". 7:8 755 1000\na 7:8 2755 1000\nc 7:8 777 1000\n2\nb cap_net_raw=ep\nb'v'\n"
    );
}

#[test]
fn add_knows_an_archive_by_its_content() {
    let world = World::new();
    let project = on_busybox(
        &world,
        "app",
        "COPY fake.tar /out/kept\nADD packed-* fake.tar note.gz /out/\nCOPY packed-xz /out/",
    );
    on_host(
        &project,
        "for tool in cat gzip bzip2 xz zstd; do touch $tool .wh.kept; tar c $tool .wh.kept | $tool > packed-$tool; done
         seq 1000 > fake.tar; seq 1000 | gzip > note.gz",
    );
    assert_files(&project, ".wh.kept bzip2 cat fake.tar gzip kept note.gz packed-xz xz zstd");

    on_host(&project, "head -c 3000000 /dev/urandom > big; tar cj --owner=7 --group=8 big > big.tbz");
    rewrite(&project, "ADD big.tbz /a\nADD --chown=9 big.tbz /b\nADD big /c");
    assert_eq!(in_result(&project, "cmp /a/big /c && stat -c %u:%g /a/big /b/big"), "7:8\n9:9\n");
    on_host(&project, "truncate -s 2000000 big.tbz");
    build(&project).fails().says("cannot add \"big.tbz\"");
}

#[test]
fn a_copy_is_made_again_only_when_its_files_change() {
    let world = World::new();
    let project =
        on_busybox(&world, "app", "ADD data packed /out/\nRUN cat /proc/sys/kernel/random/uuid > /run-id");
    on_host(
        &project,
        "mkdir data; echo one > data/a; ln data/a data/b; ln -s a data/c; tar cz data > packed",
    );
    let result = || in_result(&project, "cat /out/b /run-id");
    let first = result();
    on_host(&project, "touch -d @1000 data/a");
    wait_until("the hashes to be remembered", || {
        build(&project).ok();
        // Two records and their checksum.
        project.command("sh").args(["-c", "cat ~/.cache/lbox/context-hashes-v1/* | wc -c"]).ok().stdout
            == "208\n"
    });
    assert_eq!(result(), first);
    on_host(&project, "echo two > data/a; touch -d @1000 data/a");
    assert!(result().starts_with("two\n"));
}

#[test]
fn no_source_is_read_outside_the_context() {
    let world = World::new();
    let (project, outside) = (on_busybox(&world, "app", ""), world.folder("outside"));
    outside.write("secret", "of the host");
    on_host(&project, &format!("ln -s ../outside relative; ln -s {} absolute", outside.path.display()));
    for link in ["relative", "absolute"] {
        assert_eq!(project.read(format!("{link}/secret")), "of the host", "the control");
        rewrite(&project, &format!("COPY {link}/secret /out"));
        build(&project).fails().says("which is not in the build context");
    }
    for instruction in ["COPY ../outside/secret /out", "RUN --mount=source=absolute,target=/in true"] {
        rewrite(&project, instruction);
        build(&project).fails().says("in the build context");
    }
    rewrite(&project, "COPY . /all\nCOPY */secret /all/\nCOPY --parents **/secret /all/");
    assert_eq!(in_result(&project, "find /all -name secret; readlink /all/relative"), "../outside\n");
}

#[test]
fn what_a_mount_hides_from_the_box_is_not_copied() {
    let world = World::new();
    let project = on_busybox(&world, "app", "COPY . /out");
    let configure = |context: &str, blank: &str| {
        project.configure(json!({
            "build": { "dockerfile": "../Dockerfile", "context": context },
            "mounts": [
                "type=volume,target=${containerWorkspaceFolder}/modules",
                format!("type=bind,source=/dev/null,target={blank}"),
            ],
        }));
    };
    project.write(".dockerignore", ".*\nDockerfile\n!keys[1]/a\n");
    on_host(
        &project,
        "mkdir 'keys[1]' modules seen; touch 'keys[1]/a' modules/b seen/c env; ln -s env alias",
    );
    configure("..", "/elsewhere");
    assert_files(&project, "alias env keys[1]/a modules/b seen/c");

    configure("..", "/workspaces/app/env");
    let seen = project.path.join("seen");
    world.settings(&format!(
        "mounts = ['type=tmpfs,target=/workspaces/app/keys[1]', '{}:/workspaces/app/seen:ro']",
        seen.display()
    ));
    assert_files(&project, "alias modules/b seen/c");
    for instruction in ["COPY alias /out", "RUN --mount=source=keys[1]/a,target=/in true"] {
        rewrite(&project, instruction);
        build(&project).fails().says("a mount hides");
    }
    configure("../keys[1]", "/elsewhere");
    rewrite(&project, "COPY a /out");
    build(&project).fails().says("a mount hides");
}

#[test]
fn no_destination_or_archive_leads_to_the_host() {
    let world = World::new();
    let (project, outside) = (on_busybox(&world, "app", ""), world.folder("outside"));
    let target = outside.path.display();
    on_host(
        &project,
        &format!(
            "touch file; ln -s {target} way; tar cf through.tar way file --transform 's,^file,way/unpacked,'
             tar cPf above.tar file --transform 's,^,../../outside/,'"
        ),
    );
    // The control: the link does lead there, and the user may write there.
    on_host(&project, "touch way/control; rm ../outside/control");
    rewrite(
        &project,
        &format!(
            "RUN ln -s {target} /way; ln -s {target} /replaced; ln -s ../../../../../..{target}/last /last
             COPY file /way/copied\nCOPY file /last\nCOPY --link file /replaced/\nADD through.tar /\nWORKDIR /way/made"
        ),
    );
    let script = format!("ls {target}; test ! -L /replaced && ls /replaced");
    assert_eq!(in_result(&project, &script), "copied\nlast\nmade\nunpacked\nfile\n");
    rewrite(&project, "ADD above.tar /out/");
    build(&project).fails().says("`..`");
    assert_eq!(outside.path.read_dir().unwrap().count(), 0);
}

#[test]
fn the_private_files_of_a_boxs_other_users_are_copied() {
    let world = World::new();
    let project = on_busybox(&world, "app", "");
    project.configure(
        json!({ "build": { "dockerfile": "../Dockerfile", "context": ".." }, "remoteUser": "dev" }),
    );
    in_result(&project, "umask 077; mkdir data; echo rows > data/table; chown -R 70:70 data");
    project.command("cat").arg("data/table").fails();
    rewrite(&project, "COPY . /out");
    assert_eq!(in_result(&project, "cat /out/data/table; stat -c %u /out/data"), "rows\n0\n");

    // A wildcard that leads through such a folder sees a change there.
    rewrite(&project, "COPY Dockerfile d*/inner/table /out/");
    let script = "ls /out; mkdir -p data/inner; touch data/inner/table";
    assert_eq!(in_result(&project, script), "Dockerfile\n");
    assert_eq!(in_result(&project, script), "Dockerfile\ntable\n");
}

#[test]
fn root_copies_its_own_private_files() {
    let world = World::new();
    let project =
        world.root_project("app", json!({ "build": { "dockerfile": "../Dockerfile", "context": ".." } }));
    rewrite(&project, "COPY data /out");
    on_host(&project, "umask 077; mkdir data; echo rows > data/table");
    assert_eq!(in_result(&project, "cat /out/table; stat -c '%u %a' /out/table"), "rows\n0 600\n");
}
