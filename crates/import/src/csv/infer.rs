//! `--infer`: converts a cell only if its text can be had back from the value.

use std::fmt::Write;

use crate::Sink;

/// Longer integers are taken for identifiers: a spreadsheet or JavaScript would round them.
const MAX_DIGITS: usize = 15;
/// More than any float needs, even written without an exponent.
const MAX_FLOAT_CHARS: usize = 400;

pub(super) struct Inference {
    /// Also convert numbers whose value survives but whose spelling does not.
    respell_decimals: bool,
    /// Cells that only `--infer-decimals` would have converted.
    pub kept_decimal_count: u64,
    printed: String,
}

impl Inference {
    pub fn new(respell_decimals: bool) -> Self {
        Self { respell_decimals, kept_decimal_count: 0, printed: String::new() }
    }

    pub fn emit<S: Sink>(&mut self, text: &str, sink: &mut S) -> Result<(), S::Error> {
        match text {
            "" => sink.null(),
            "true" => sink.bool(true),
            "false" => sink.bool(false),
            _ => {
                if let Some(value) = integer(text) {
                    sink.int(value)
                } else if let Some(value) = self.float(text) {
                    sink.float(value)
                } else {
                    sink.string(text)
                }
            }
        }
    }

    fn float(&mut self, text: &str) -> Option<f64> {
        let unsigned = text.strip_prefix('-').unwrap_or(text);
        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, ""));
        let (whole, fraction) = match mantissa.split_once('.') {
            Some((whole, fraction)) if is_digits(fraction) => (whole, fraction),
            // `12e3` is as likely a code or a hash as a number; `2e-3` is not.
            None if exponent.starts_with(['+', '-']) => (mantissa, ""),
            _ => return None,
        };
        if !is_plain_integer(whole) || text.len() > MAX_FLOAT_CHARS {
            return None;
        }
        let value: f64 = text.parse().ok().filter(|value: &f64| value.is_finite())?;

        self.printed.clear();
        write!(self.printed, "{value}").ok()?;
        if self.printed == text
            || Some(self.printed.as_str()) == text.strip_suffix(".0") && !self.printed.contains('.')
        {
            return Some(value);
        }
        let digits = format!("{whole}{fraction}");
        let printed_digits = self.printed.replace(['-', '.'], "");
        if digits.trim_matches('0') != printed_digits.trim_matches('0') {
            return None;
        }
        self.kept_decimal_count += u64::from(!self.respell_decimals);
        self.respell_decimals.then_some(value)
    }
}

fn integer(text: &str) -> Option<i64> {
    let digits = text.strip_prefix('-').unwrap_or(text);
    let survives = digits.len() <= MAX_DIGITS && is_plain_integer(digits) && text != "-0";
    survives.then(|| text.parse().ok())?
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_plain_integer(digits: &str) -> bool {
    is_digits(digits) && (digits == "0" || !digits.starts_with('0'))
}
