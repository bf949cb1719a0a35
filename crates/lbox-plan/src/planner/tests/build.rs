use super::*;
use crate::{BuildBase, BuildPlan, NetMode, Secret};

impl World {
    fn with_options(&self, options: &[&str]) -> Project {
        self.write("home/project/Dockerfile", "FROM scratch");
        self.project(&json!({ "build": { "dockerfile": "Dockerfile", "options": options } }).to_string())
    }

    fn build_plan(&self, project: &Project) -> Result<BuildPlan> {
        build_plan(project, None, &self.host, &self.decisions()).map(Option::unwrap)
    }

    fn build_survey(&self, project: &Project) -> Survey {
        let mut survey = self.survey(project);
        survey.include_build(project, &self.host, &self.decisions()).unwrap();
        survey
    }
}

#[test]
fn options_give_nothing_of_the_host_until_it_is_granted() {
    let mut world = World::new();
    world.set("ARG", "canary");
    world.set("token", "canary");
    world.write("home/key", "canary");
    let project = world.with_options(&[
        "--build-arg=ARG",
        "--secret=id=token",
        "--secret=id=key,src=~/key",
        "--network=host",
    ]);
    let given = || {
        let BuildPlan { base: BuildBase::Dockerfile(file), steps, .. } = world.build_plan(&project).unwrap()
        else {
            panic!("there is no Dockerfile")
        };
        let secrets = steps.secrets.values().filter(|secret| **secret == Secret("canary".into())).count();
        (file.args.len(), secrets, steps.network.host_loopback)
    };
    assert_eq!(given(), (0, 0, false));

    let requests = world.build_survey(&project).requests;
    assert_eq!(requests.len(), 4);
    world.decisions().approve(&requests).unwrap();
    assert_eq!(given(), (1, 2, true));
    assert!(!world.plan(&project).holds("canary") && !world.plan(&project).plan.network.host_loopback);

    world.decisions().forget_unasked(&world.survey(&project)).unwrap();
    assert_eq!(world.decisions().list().len(), 4);
    world.decisions().forget_unasked(&world.build_survey(&world.with_options(&[]))).unwrap();
    assert_eq!(world.decisions().list(), []);
}

#[test]
fn settings_and_the_old_image_close_the_network_of_a_build() {
    let mut world = World::new();
    let project = world.with_options(&["--network=host"]);
    let closed = labelled(&json!([{ "customizations": { "lbox": { "network": { "mode": "none" } } } }]));
    let mode = |world: &World, image| {
        build_plan(&project, image, &world.host, &world.decisions()).unwrap().unwrap().steps.network.mode
    };
    assert_eq!((mode(&world, None), mode(&world, Some(&closed))), (NetMode::Open, NetMode::None));
    world.use_settings("network.mode = 'none'");
    assert_eq!(mode(&world, None), NetMode::None);
}

#[test]
fn a_faulty_option_is_an_error_and_an_unknown_one_is_named() {
    let world = World::new();
    for (option, words) in [
        ("--secret=src=key", "invalid secret"),
        ("--build-context=extra", "invalid context"),
        ("--build-context=extra=https://example.org/a.git", "invalid context"),
        ("--build-context=extra=absent", "does not exist"),
        ("--build-context=extra=Dockerfile", "is not a folder"),
        ("--shm-size=lots", "--shm-size"),
    ] {
        let refusal = world.build_plan(&world.with_options(&[option])).unwrap_err();
        assert!(refusal.message.contains(words), "{option}: {refusal}");
    }
    let options = ["--pull", "-t", "name", "--cache-from=type=gha", "--cache-from", "type=registry,ref=a/b"];
    let plan = world.build_plan(&world.with_options(&options)).unwrap();
    assert_eq!((plan.pull, plan.cache_from, plan.notices.len()), (true, vec!["a/b".into()], 2));
}
