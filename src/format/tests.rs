//! The rules for sections, and the conversion from format 1.

use super::sections::{Need, section};
use super::*;
use crate::TrainOptions;
use crate::test_support::{VETERAN, cohort, model};

fn small_model() -> Model {
    model(&cohort(VETERAN), TrainOptions { trees: Some(3), ..Default::default() })
}

fn reread(change: impl FnOnce(&mut Vec<Vec<u8>>)) -> Result<Model> {
    let mut sections = v2::write(&small_model());
    change(&mut sections);
    Model::from_bytes(&file_of(&sections).unwrap())
}

#[test]
fn an_unknown_section_is_passed_over_unless_it_is_required() {
    let with = |need| reread(|sections| sections.insert(2, section("from_a_later_release", need, &[1.5, 2.5])));
    assert_eq!(with(Need::Optional).unwrap(), small_model());
    let refusal = with(Need::Required).unwrap_err().to_string();
    assert!(refusal.contains("too new") && refusal.contains("from_a_later_release"), "{refusal}");
}

#[test]
fn a_missing_or_repeated_section_is_corruption() {
    for at in 0..9 {
        assert!(reread(|sections| drop(sections.remove(at))).unwrap_err().to_string().contains("corrupt"));
        assert!(reread(|sections| sections.push(sections[at].clone())).unwrap_err().to_string().contains("corrupt"));
    }
}

#[test]
fn a_format_1_model_is_the_same_after_saving_it_in_format_2() {
    let files: [&[u8]; 2] = [
        include_bytes!("../../tests/released/v1-survival.rf"),
        include_bytes!("../../tests/released/v1-relative-risk.rf"),
    ];
    for file in files {
        let old = ModelFile::from_bytes(file).unwrap();
        let new = ModelFile::from_bytes(&old.model.to_bytes().unwrap()).unwrap();
        assert_eq!([old.format_version, new.format_version], [1, 2]);
        assert!(old.model == new.model);
    }
}
