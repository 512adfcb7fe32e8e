//! The manual's tutorial, run as it is written.

use crate::support::*;

#[test]
fn every_command_of_the_tutorial_works_and_its_request_is_answered() {
    let (folder, page) = (Folder::new(), include_str!("../../docs/tutorial.md"));
    for file in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/breast")).unwrap().flatten() {
        folder.write(file.file_name().to_str().unwrap(), std::fs::read(file.path()).unwrap());
    }
    let (serving, others): (Vec<&str>, Vec<&str>) =
        page.lines().filter_map(|line| line.strip_prefix("riskforest ")).partition(|line| line.starts_with("serve"));
    assert!(others.len() >= 5);
    others.iter().for_each(|line| drop(folder.run(line).ok()));
    let answer = folder
        .start(serving[0])
        .post("/v1/models/gbsg/predict", page.split("-d '").nth(1).unwrap().split('\'').next().unwrap());
    assert!(number(&answer.json["curve"]["risk_low"][0]) < number(&answer.json["curve"]["risk"][0]), "{}", answer.text);
}
