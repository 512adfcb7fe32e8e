//! Finds numbers such as 999 and -9 that stand for a gap. A code has a customary spelling, and stands apart from the rest.

/// A code that is only some way from the other values has to be in this many rows, and this many times as many as its
/// neighbours. One that is far from them needs no such pile.
const MIN_PILE_ROWS: u32 = 5;
const PILE_FACTOR: u32 = 3;
const NEIGHBOURS: usize = 5;
/// These are in ranges of the other values.
const SOME_WAY: f64 = 0.15;
const FAR: f64 = 0.5;
const VERY_FAR: f64 = 2.0;

/// Such as 9, 99, 999.9, 998, 888 and 77, with either sign, and -1.
pub fn is_customary(value: f64) -> bool {
    let digits: Vec<u8> = value.abs().to_string().bytes().filter(u8::is_ascii_digit).collect();
    let all = |digits: &[u8], wanted: u8| digits.iter().all(|&digit| digit == wanted);
    let Some((&last, before)) = digits.split_last().filter(|_| !(0.0..1.0).contains(&value.abs())) else {
        return false;
    };
    value == -1.0
        || ((b'7'..=b'9').contains(&last) && (all(before, b'9') || (value.fract() == 0.0 && all(before, last))))
}

/// The codes among some distinct values in rising order, each with its rows.
pub fn find(counted: &[(f64, u32)]) -> Vec<(f64, u32)> {
    let low = counted.iter().take_while(|own| own.0 < 0.0 && is_customary(own.0)).count();
    let high = counted[low..].iter().rev().take_while(|own| own.0 > 0.0 && is_customary(own.0)).count();
    // Real values may look like codes too, as 97 does beside 999, so each place to part them is tried.
    let highs =
        (counted.len() - high..counted.len()).find(|&first| stands_above(&counted[low..first], &counted[first..]));
    let end = highs.unwrap_or(counted.len());
    let lows = (1..=low).rev().find(|&first| stands_below(&counted[..first], &counted[first..end]));
    [&counted[..lows.unwrap_or(0)], &counted[end..]].concat()
}

fn rows(counted: &[(f64, u32)]) -> u32 {
    counted.iter().map(|own| own.1).sum()
}

fn stands_above(others: &[(f64, u32)], codes: &[(f64, u32)]) -> bool {
    let [(least, _), .., (most, rows_at_most)] = *others else { return false };
    let (distance, top) = ((codes[0].0 - most) / (most - least), &others[others.len().saturating_sub(NEIGHBOURS)..]);
    if codes[0].0 < 10.0 {
        // A single digit is a code only beside a short scale, and not in the thin tail of a count.
        let is_scale = others.windows(2).all(|pair| pair[1].0 == pair[0].0 + 1.0) && rows_at_most >= MIN_PILE_ROWS;
        return is_scale && distance >= FAR && codes[0].0 >= most + 3.0 && codes[codes.len() - 1].0 >= 8.0;
    }
    // Values that carry on the scale, as 97 to 99 do after 96, are no pile apart from it.
    let is_apart = top.windows(2).any(|pair| pair[1].0 - pair[0].0 < codes[0].0 - most);
    let is_pile = is_apart && rows(codes) >= MIN_PILE_ROWS && rows(codes) * top.len() as u32 >= PILE_FACTOR * rows(top);
    distance >= VERY_FAR || (distance >= FAR && rows(codes) > codes.len() as u32) || (distance >= SOME_WAY && is_pile)
}

fn stands_below(codes: &[(f64, u32)], others: &[(f64, u32)]) -> bool {
    let ([(least, _), .., (most, _)], &[.., (code, _)]) = (others, codes) else { return false };
    let distance = (least - code) / (most - least);
    if *least < 0.0 {
        return distance >= VERY_FAR || (distance >= FAR && rows(codes) > codes.len() as u32);
    }
    // -1 may be the first step of a scale or a score.
    let step = others[1].0 - least;
    code < -1.0 || least - code > 2.0 * step
}

#[cfg(test)]
mod tests {
    fn codes(others: impl IntoIterator<Item = i32>, more: &[(f64, u32)]) -> Vec<f64> {
        let mut counted: Vec<(f64, u32)> =
            others.into_iter().map(|value| (value.into(), 8)).chain(more.iter().copied()).collect();
        counted.sort_by(|a, b| a.0.total_cmp(&b.0));
        super::find(&counted).into_iter().map(|(code, _)| code).collect()
    }

    #[test]
    fn a_code_stands_apart_and_a_real_value_does_not() {
        assert_eq!(codes(90..=99, &[(998.0, 1), (999.0, 1)]), [998.0, 999.0]);
        assert_eq!(codes(1..=2, &[(9.0, 12), (-9.0, 1)]), [-9.0, 9.0]);
        assert_eq!(codes(30..=85, &[(99.0, 40), (-1.0, 3)]), [-1.0, 99.0]);
        assert_eq!(codes(-3..=3, &[(-999.0, 1)]), [-999.0]);
        for real in [
            codes(30..=95, &[(99.0, 2)]),
            codes(-1..=4, &[]),
            codes(0..=9, &[]),
            codes(-9..=9, &[]),
            codes(1..=3, &[(500.0, 9)]),
        ] {
            assert_eq!(real, [0.0; 0]);
        }
    }
}
