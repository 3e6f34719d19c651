//! Numbers as text, and whether a 64-bit type holds them.
//!
//! A float holds a number when printing it to as many digits gives those digits back. So `0.1`
//! and whatever a program printed from a float are held, and two numbers that differ in a digit
//! never become one.

use super::options::Basis;
use super::syntax::Flaw;

/// Every decimal number of this many digits survives a trip through a float.
pub const SAFE_DIGITS: usize = 15;
/// Each of these is exactly a float, so dividing by one rounds only once.
pub const POWERS_OF_TEN: [f64; 19] = [
    1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16,
    1e17, 1e18,
];
const UNITS: [char; 9] = ['$', '€', '£', '¥', '₹', '₩', '₽', '¢', '%'];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Notation {
    /// `1234.5`
    Plain,
    /// `1,234.5`
    Grouped,
    /// `1234,5` or `1.234,5`, or with a space between thousands.
    Comma,
}

impl Notation {
    /// The same number in plain notation, in `plain` if it must be rewritten.
    #[inline]
    pub fn to_plain<'a>(self, text: &'a str, plain: &'a mut String) -> Result<&'a str, Flaw> {
        let (mark, separators): (char, &[char]) = match self {
            Self::Plain => return Ok(text),
            Self::Grouped => ('.', &[',']),
            Self::Comma if text.contains(',') => (',', &['.', ' ', '\u{a0}', '\u{202f}']),
            // No program marks thousands before an exponent.
            Self::Comma if text.contains(['e', 'E']) => return Ok(text),
            // Without decimals, digits between plain spaces may be a phone number.
            Self::Comma => (',', &['.', '\u{a0}', '\u{202f}']),
        };
        // Some locales write a true minus sign.
        let (sign, text) =
            text.strip_prefix(['-', '\u{2212}']).map_or(("", text), |rest| ("-", rest));
        let (whole, fraction) = text.split_once(mark).map_or((text, None), |(w, f)| (w, Some(f)));
        let mut groups = whole.split(separators);
        let first = groups.next().unwrap_or_default();
        let leads = matches!(first.as_bytes(), [b'1'..=b'9', rest @ ..] if rest.len() < 3);
        plain.clear();
        plain.extend([sign, first]);
        for group in groups {
            if !leads || group.len() != 3 || !is_digits(group) {
                return Err(Flaw::Unlike);
            }
            plain.push_str(group);
        }
        if let Some(fraction) = fraction {
            plain.push('.');
            plain.push_str(fraction);
        }
        Ok(plain)
    }
}

/// Most numbers: at most [`SAFE_DIGITS`] digits, with perhaps a minus sign and a point.
#[derive(Clone, Copy)]
pub struct Short {
    digits: i64,
    negative: bool,
    pub decimals: usize,
}

impl Short {
    #[inline]
    pub fn parse(text: &str) -> Option<Self> {
        let (negative, bytes) = match text.as_bytes() {
            [b'-', rest @ ..] => (true, rest),
            all => (false, all),
        };
        if bytes.len() > SAFE_DIGITS || matches!(bytes, [] | [b'.', ..] | [b'0', b'0'..=b'9', ..]) {
            return None;
        }
        let (mut digits, mut decimals) = (0, 0);
        for (at, &byte) in bytes.iter().enumerate() {
            match byte {
                b'0'..=b'9' => digits = digits * 10 + i64::from(byte - b'0'),
                b'.' if decimals == 0 && at + 1 < bytes.len() => decimals = bytes.len() - at - 1,
                _ => return None,
            }
        }
        Some(Self { digits, negative, decimals })
    }

    /// How many of its decimals are left without the zeros that end them.
    #[inline]
    pub fn needed_decimals(self) -> usize {
        let (mut digits, mut decimals) = (self.digits, self.decimals);
        while decimals > 0 && digits % 10 == 0 {
            (digits, decimals) = (digits / 10, decimals - 1);
        }
        decimals
    }
}

#[inline]
pub fn integer(text: &str, basis: Basis) -> Result<i64, Flaw> {
    match Short::parse(text) {
        Some(Short { digits, negative, decimals: 0 }) => {
            Ok(if negative { -digits } else { digits })
        }
        _ => plain_integer(text).map_or_else(|| unusual_integer(text, basis), Ok),
    }
}

/// An integer with no plus sign, and no zero in front.
#[inline]
pub fn plain_integer(text: &str) -> Option<i64> {
    matches!(text.as_bytes(), [b'1'..=b'9', ..] | [b'-', b'1'..=b'9', ..])
        .then(|| text.parse().ok())?
}

fn unusual_integer(text: &str, basis: Basis) -> Result<i64, Flaw> {
    let parts = Parts::of(text, basis)?;
    if parts.is_integer {
        return text.parse().map_err(|_| Flaw::TooLarge);
    }
    if basis == Basis::Inferred {
        return Err(Flaw::Fraction);
    }
    let magnitude = match parts.scaled(0) {
        Some((magnitude, true)) => magnitude,
        Some((_, false)) => return Err(Flaw::Fraction),
        None => return Err(Flaw::TooLarge),
    };
    i64::try_from(if parts.negative { -magnitude } else { magnitude }).map_err(|_| Flaw::TooLarge)
}

#[inline]
pub fn float(text: &str, basis: Basis) -> Result<f64, Flaw> {
    match Short::parse(text) {
        Some(Short { digits, negative, decimals }) => {
            let magnitude = digits as f64 / POWERS_OF_TEN[decimals];
            Ok(if negative { -magnitude } else { magnitude })
        }
        None => unusual_float(text, basis),
    }
}

fn unusual_float(text: &str, basis: Basis) -> Result<f64, Flaw> {
    let value: f64 = text.parse().map_err(|_| Flaw::Unlike)?;
    if is_float_word(text) {
        return Ok(value);
    }
    let parts = Parts::of(text, basis)?;
    let significant = parts.significant().count();
    if value.is_infinite() || (value == 0.0 && significant > 0) {
        Err(Flaw::TooLarge)
    } else if basis == Basis::Named || significant == 0 || parts.is_held_by(value.abs()) {
        Ok(value)
    } else {
        Err(Flaw::Rounded)
    }
}

pub fn is_float_word(text: &str) -> bool {
    let word = text.strip_prefix(['-', '+']).unwrap_or(text);
    ["nan", "inf", "infinity"].iter().any(|known| known.eq_ignore_ascii_case(word))
}

/// The text without its sign of a currency or a percentage, if it has one.
pub fn without_unit(text: &str) -> Option<String> {
    let (minus, text) = text.strip_prefix('-').map_or(("", text), |rest| ("-", rest));
    let bare = text.strip_prefix(UNITS).or_else(|| text.strip_suffix(UNITS))?;
    Some(format!("{minus}{}", bare.trim()))
}

/// Whether a person would take the text for a number, such as `(1'234.50)` or `12 kg`.
pub fn is_like_number(text: &str) -> bool {
    let is_unit = |word: &str| word.len() <= 3 && word.bytes().all(|b| b.is_ascii_alphabetic());
    let text = match (text.rsplit_once(' '), text.split_once(' ')) {
        (Some((number, unit)), _) | (_, Some((unit, number))) if is_unit(unit) => number,
        _ => text,
    };
    let is_sign = |c: char| c.is_whitespace() || UNITS.contains(&c) || "+-\u{2212}()".contains(c);
    let digits = text.trim_matches(is_sign);
    let is_mark = |c: char| c.is_whitespace() || ".,'\u{2019}".contains(c);
    // Addresses and versions have several points, and lists have groups of any length.
    let is_marked = || {
        let inner = digits.trim_matches(|c: char| c.is_ascii_digit());
        digits.chars().all(|c| c.is_ascii_digit() || is_mark(c))
            && inner.split(is_mark).all(|group| matches!(group.len(), 0 | 2 | 3))
            && (digits.contains(',') || digits.matches('.').count() < 2)
    };
    digits.ends_with(|c: char| c.is_ascii_digit()) && (is_marked() || digits.parse::<f64>().is_ok())
}

pub fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

/// A decimal number of any length, taken apart.
pub struct Parts<'a> {
    pub negative: bool,
    whole: &'a str,
    fraction: &'a str,
    exponent: i32,
    /// Written with neither a point nor an exponent.
    is_integer: bool,
}

impl<'a> Parts<'a> {
    pub fn of(text: &'a str, basis: Basis) -> Result<Self, Flaw> {
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        let (digits, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        let exponent = exponent.parse::<i16>().map_err(|_| Flaw::Unlike)?.into();
        if !is_digits(whole) || !is_digits(fraction) || whole.len() + fraction.len() == 0 {
            return Err(Flaw::Unlike);
        }
        let is_integer = whole.len() == unsigned.len();
        // Codes and phone numbers: reading them as numbers would drop a character.
        if basis != Basis::Named && whole.len() > 1 && whole.starts_with('0') {
            return Err(Flaw::LeadingZero);
        }
        if basis == Basis::Inferred && is_integer && text.starts_with('+') {
            return Err(Flaw::Unlike);
        }
        Ok(Self { negative: text.starts_with('-'), whole, fraction, exponent, is_integer })
    }

    /// The whole part of the magnitude times `10^power`, and whether that is all of it.
    pub fn scaled(&self, power: i32) -> Option<(i128, bool)> {
        let mut places = self.whole.len() as i64 + i64::from(self.exponent + power);
        let (mut scaled, mut exact) = (0_i128, true);
        for digit in self.whole.bytes().chain(self.fraction.bytes()) {
            if places > 0 {
                scaled = scaled.checked_mul(10)?.checked_add(i128::from(digit - b'0'))?;
                places -= 1;
            } else {
                exact &= digit == b'0';
            }
        }
        if places > 0 && scaled > 0 {
            scaled = scaled.checked_mul(10_i128.checked_pow(u32::try_from(places).ok()?)?)?;
        }
        Some((scaled, exact))
    }

    /// The digits from the first that isn't 0. Zeros that end a fraction are only padding.
    fn significant(&self) -> impl Iterator<Item = u8> {
        let digits = self.whole.bytes().chain(self.fraction.trim_end_matches('0').bytes());
        digits.skip_while(|&digit| digit == b'0')
    }

    fn is_held_by(&self, magnitude: f64) -> bool {
        use std::io::Write;
        /// No float has more digits than this.
        const MAX_DIGITS: usize = 767;
        let count = self.significant().count();
        if count <= SAFE_DIGITS && magnitude.is_normal() {
            return true;
        }
        let prints_as = |format: std::fmt::Arguments<'_>| {
            let mut buffer = [0; MAX_DIGITS + 8];
            let fits = (&mut buffer[..]).write_fmt(format).is_ok();
            let digits = buffer.iter().copied().take_while(|&byte| byte != b'e');
            fits && digits.filter(u8::is_ascii_digit).eq(self.significant())
        };
        // An integer must be held to its last digit, zeros included.
        !self.is_integer && prints_as(format_args!("{magnitude:e}"))
            || count <= MAX_DIGITS && prints_as(format_args!("{magnitude:.*e}", count - 1))
    }
}

/// The float that is exactly `integer`, if there is one.
#[inline]
pub fn exact_float(integer: i64) -> Option<f64> {
    let float = integer as f64;
    (float as i128 == i128::from(integer)).then_some(float)
}

/// The integer that is exactly `float`, if there is one.
#[inline]
pub fn exact_integer(float: f64) -> Option<i64> {
    let integer = float as i64;
    (exact_float(integer) == Some(float)).then_some(integer)
}
