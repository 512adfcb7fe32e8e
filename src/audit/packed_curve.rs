//! An answer's curve in about a fifth of the bytes of its JSON, and back again to the bit.
//!
//! Everything is an LEB128 number: the count of times, a bit for each list that is there, and the decimals of the times.
//! Then come the lists, each value as the zigzag difference of its bits from those of a guess. The risk and the hazard
//! are guessed from the survival, and the rest from the value before. Times with few decimals are instead stored as whole
//! numbers, by their second differences.

use crate::predict::Prediction;

/// In the order of the JSON. They are packed in that order too, after the times.
const LISTS: [&str; 6] = ["survival", "cumulative_hazard", "risk", "competing_risk", "risk_low", "risk_high"];
/// This many decimals stands for times that are stored by their bits.
const ANY_DECIMALS: u64 = 7;
/// The member of an answer that holds the lists. Inside a JSON string, its quotes would be escaped.
const CURVE: &str = r#""curve":{"#;

fn push(bytes: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
}

fn take(bytes: &mut impl Iterator<Item = u8>) -> Option<u64> {
    let mut number = 0;
    for shift in (0..64).step_by(7) {
        let byte = bytes.next()?;
        number |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(number);
        }
    }
    None
}

fn zigzag(value: u64, guess: u64) -> u64 {
    let difference = value.wrapping_sub(guess) as i64;
    ((difference << 1) ^ (difference >> 63)) as u64
}

fn unzigzag(stored: u64, guess: u64) -> u64 {
    guess.wrapping_add((stored >> 1) ^ (stored & 1).wrapping_neg())
}

/// The bits to expect next in list number `list`, given its `earlier` values.
fn guess(list: usize, earlier: &[f64], survival: &[f64]) -> u64 {
    let value = match (LISTS[list], survival.get(earlier.len())) {
        ("cumulative_hazard", Some(&own)) => 0.0 - libm::log(own),
        ("risk", Some(&own)) => 1.0 - own,
        _ => earlier.last().copied().unwrap_or(1.0),
    };
    value.to_bits()
}

/// The next of some evenly spaced whole numbers.
fn next_in_line(earlier: &[u64]) -> u64 {
    let [before, last] = earlier.last_chunk().copied().unwrap_or_default();
    last.wrapping_add(last.wrapping_sub(before))
}

fn time_of(whole: u64, decimals: u64) -> f64 {
    if decimals < ANY_DECIMALS { whole as f64 / f64::from(10u32.pow(decimals as u32)) } else { f64::from_bits(whole) }
}

/// An answer's JSON without the lists of its curve, and those lists packed.
pub fn pack(json: &str, times: &[f64], prediction: &Prediction<'_>) -> Option<(String, Vec<u8>)> {
    let (before, rest) = json.split_once(CURVE)?;
    let (interval, survival) = (prediction.interval.as_ref(), &prediction.survival);
    let lists = [
        Some(survival),
        Some(&prediction.cumulative_hazard),
        Some(&prediction.risk),
        prediction.competing_risk.as_ref(),
        interval.map(|own| &own.risk_low),
        interval.map(|own| &own.risk_high),
    ];
    let whole = |time: f64, decimals: u64| {
        if decimals < ANY_DECIMALS {
            (time * f64::from(10u32.pow(decimals as u32))).round() as u64
        } else {
            time.to_bits()
        }
    };
    let fits = |&decimals: &u64| {
        times.iter().all(|&time| time_of(whole(time, decimals), decimals).to_bits() == time.to_bits())
    };
    let (decimals, mut bytes) = ((0..=ANY_DECIMALS).find(fits)?, Vec::with_capacity(16 * times.len()));
    let present = lists.iter().enumerate().map(|(list, own)| u64::from(own.is_some()) << list).sum();
    [times.len() as u64, present, decimals].into_iter().for_each(|number| push(&mut bytes, number));
    let wholes: Vec<u64> = times.iter().map(|&time| whole(time, decimals)).collect();
    (0..times.len()).for_each(|at| push(&mut bytes, zigzag(wholes[at], next_in_line(&wholes[..at]))));
    for (list, values) in lists.into_iter().enumerate().filter_map(|(list, own)| Some((list, own?))) {
        (0..times.len())
            .for_each(|at| push(&mut bytes, zigzag(values[at].to_bits(), guess(list, &values[..at], survival))));
    }
    Some(([before, CURVE, &rest[rest.find('}')?..]].concat(), bytes))
}

/// The JSON that [`pack`] was given. `None` if either part is damaged.
pub fn unpack(json: &str, packed: &[u8]) -> Option<String> {
    let ((before, after), mut bytes) = (json.split_once(CURVE)?, packed.iter().copied());
    let [count, present, decimals] = [take(&mut bytes)?, take(&mut bytes)?, take(&mut bytes)?];
    let (mut wholes, mut survival) = (Vec::new(), Vec::new());
    for _ in 0..count {
        wholes.push(unzigzag(take(&mut bytes)?, next_in_line(&wholes)));
    }
    let times: Vec<f64> = wholes.iter().map(|&whole| time_of(whole, decimals)).collect();
    let mut json = format!(r#"{before}{CURVE}"time":{}"#, serde_json::to_string(&times).ok()?);
    for list in (0..LISTS.len()).filter(|list| present >> list & 1 == 1) {
        let mut values = Vec::new();
        for _ in 0..count {
            values.push(f64::from_bits(unzigzag(take(&mut bytes)?, guess(list, &values, &survival))));
        }
        json += &format!(r#","{}":{}"#, LISTS[list], serde_json::to_string(&values).ok()?);
        survival = if list == 0 { values } else { survival };
    }
    bytes.next().is_none().then(|| json + after)
}
