use std::fs;

use devcontainer_schema::discover;

#[test]
fn finds_the_three_locations_in_order() {
    let folder = tempfile::tempdir().unwrap();
    let expected = [
        ".devcontainer/devcontainer.json",
        ".devcontainer.json",
        ".devcontainer/a/devcontainer.json",
        ".devcontainer/b/devcontainer.json",
    ];
    let others = ["devcontainer.json", ".devcontainer/Dockerfile", ".devcontainer/c/deep/devcontainer.json"];
    for name in others.iter().chain(expected.iter().rev()) {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, "").unwrap();
    }
    assert_eq!(discover(folder.path()).unwrap(), expected.map(|name| folder.path().join(name)));
}

#[test]
fn finds_nothing_where_there_is_no_folder_to_look_in() {
    let folder = tempfile::tempdir().unwrap();
    assert!(discover(folder.path()).unwrap().is_empty());
    fs::write(folder.path().join(".devcontainer"), "").unwrap();
    assert!(discover(folder.path()).unwrap().is_empty());
}

#[test]
fn a_dangling_link_is_not_passed_over() {
    let folder = tempfile::tempdir().unwrap();
    let link = folder.path().join(".devcontainer.json");
    std::os::unix::fs::symlink("missing", &link).unwrap();
    assert_eq!(discover(folder.path()).unwrap(), [link]);
}
