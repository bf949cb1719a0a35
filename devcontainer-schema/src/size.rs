//! Sizes as `hostRequirements` and Docker's flags write them.

use crate::InvalidValue;

/// Bytes from `512`, `64m`, `8gb` or `1.5 GiB`. Every unit is a power of 1024.
pub fn parse_size(text: &str) -> Result<u64, InvalidValue> {
    bytes(&text.trim().to_ascii_lowercase()).ok_or_else(|| {
        InvalidValue::new(text, "a size", "write a number and a unit, such as `512mb` or `8gb`")
    })
}

fn bytes(text: &str) -> Option<u64> {
    let unit_at = text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len());
    let (number, unit) = text.split_at(unit_at);
    let shift = match unit.trim_start() {
        "" | "b" => 0,
        "k" | "kb" | "kib" => 10,
        "m" | "mb" | "mib" => 20,
        "g" | "gb" | "gib" => 30,
        "t" | "tb" | "tib" => 40,
        _ => return None,
    };
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits: u64 = format!("{whole}{fraction}").parse().ok()?;
    let scale = 10_u128.checked_pow(fraction.len().try_into().ok()?)?;
    ((u128::from(digits) << shift) / scale).try_into().ok()
}
