//! A unit as people read it. Models often state theirs in UCUM, which is made for programs.

fn superscript(digits: &str) -> String {
    digits.chars().filter_map(|digit| "⁰¹²³⁴⁵⁶⁷⁸⁹".chars().nth(digit.to_digit(10)? as usize)).collect()
}

/// One of the parts between slashes.
fn part_label(part: &str, is_divisor: bool) -> String {
    let power = part.strip_prefix("10*").or(part.strip_prefix("10^")).filter(|power| power.parse::<u8>().is_ok());
    match (power, part.strip_prefix('u'), part.strip_suffix(['2', '3'])) {
        (Some(power), ..) => format!("10{}", superscript(power)),
        (_, Some(base @ ("g" | "L" | "l" | "mol" | "m" | "U")), _) => format!("µ{base}"),
        (.., Some(length)) if length.ends_with('m') => format!("{length}{}", superscript(&part[length.len()..])),
        _ if part == "d" && is_divisor => "day".into(),
        _ if part == "Cel" => "°C".into(),
        _ => part.to_owned(),
    }
}

pub fn label(unit: &str) -> String {
    let bare = unit.replace(['[', ']', '{', '}'], "");
    bare.split('/').enumerate().map(|(at, part)| part_label(part, at > 0)).collect::<Vec<_>>().join("/")
}

#[cfg(test)]
mod tests {
    #[test]
    fn ucum_is_spelled_for_people() {
        let labels = ["10*3/uL", "ug/d", "mm[Hg]", "mL/min/{1.73_m2}", "Cel", "d", "units"].map(super::label);
        assert_eq!(labels, ["10³/µL", "µg/day", "mmHg", "mL/min/1.73_m²", "°C", "d", "units"]);
    }
}
