use super::*;

fn with_args(world: &World, args: &[&str]) -> Project {
    world.with(json!({ "runArgs": args }))
}

#[test]
fn the_users_caps_stay_whatever_a_project_asks_for() {
    let mut world = World::new();
    let project = with_args(&world, &["-m", "4g", "--cpus=1", "--pids-limit=-1"]);
    let planned = world.plan(&project);
    assert_eq!((planned.plan.caps.processes, planned.notices.len()), (Some(8192), 0));

    world.use_settings("[limits]\nmemory = '1g'\ncpus = 2.5\nprocesses = 100");
    let planned = world.plan(&project);
    let held = planned.plan.kernel.resources.within(&planned.plan.caps);
    assert_eq!((held.memory, held.millicpus, held.processes), (Some(1 << 30), Some(1000), Some(100)));
    assert!(planned.notices.len() == 1 && planned.says("memory is lowered"), "{:?}", planned.notices);

    world.use_settings(
        "limits = { memory = '1g', cpus = 2 }\n[projects.'~/project'.limits]\nmemory = 0\nprocesses = 0",
    );
    let caps = world.plan(&project).plan.caps;
    assert_eq!((caps.memory, caps.millicpus, caps.processes), (None, Some(2000), None));
}

#[test]
fn a_bad_cap_is_refused_with_its_line() {
    let world = World::new();
    for line in ["memory = 512", "memory = 'lots'", "cpus = -1", "processes = 1.5", "cpus = true", "disk = 1"]
    {
        world.write_settings(&format!("[limits]\n{line}"));
        let report = world.settings(None).unwrap_err();
        assert!(report.message.contains(line), "{report}");
    }
}

#[test]
fn a_higher_limit_counts_as_loosening() {
    let world = World::new();
    let limits = |args: &[&str]| world.survey(&with_args(&world, args)).limits;
    let old = limits(&["-m1g", "--cpus=2"]);
    assert_eq!(old.loosened_by(&limits(&["-m512m", "--cpus=2", "--pids-limit=-1"])), [""; 0]);
    assert_eq!(
        old.loosened_by(&limits(&["-m2g"])),
        ["the box may use more memory", "the box may use more cpus"]
    );
}
