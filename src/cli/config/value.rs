//! Typed access to TOML values, with errors that keep the source offset.

use std::fmt::Display;
use std::ops::Range;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

/// The Jaro similarity above which a name is suggested for a misspelling. clap uses the same threshold.
const MIN_SIMILARITY: f64 = 0.7;

pub type SpannedValue<'a> = Spanned<DeValue<'a>>;

/// An error at a byte offset in the config file.
pub struct ConfigError {
    pub offset: usize,
    pub message: String,
}

impl ConfigError {
    pub fn new(span: Range<usize>, message: impl Display) -> Self {
        Self { offset: span.start, message: message.to_string() }
    }
}

/// Formats the error for an unknown `name` of the given `kind`, suggesting the closest of `names`.
pub fn format_unknown_name(kind: &str, name: &str, names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut names: Vec<String> = names.into_iter().map(|name| name.as_ref().to_owned()).collect();
    names.sort();
    names.dedup();
    let normalized = name.to_lowercase().replace('_', "-");
    let similar = names.iter().filter(|candidate| strsim::jaro(&normalized, candidate) > MIN_SIMILARITY);
    match similar.min_by_key(|candidate| strsim::damerau_levenshtein(&normalized, candidate)) {
        Some(nearest) => format!("unknown {kind} `{name}`; did you mean `{nearest}`?"),
        None => format!("unknown {kind} `{name}`; use one of {}", names.join(", ")),
    }
}

/// Fails if `name` is not in `names`.
pub fn check_known_name(
    kind: &str,
    name: &str,
    span: Range<usize>,
    names: &[impl AsRef<str>],
) -> Result<(), ConfigError> {
    if names.iter().any(|candidate| candidate.as_ref() == name) {
        return Ok(());
    }
    Err(ConfigError::new(span, format_unknown_name(kind, name, names)))
}

/// Returns `value` as a table. Fails on a key that is not in `keys`; `kind` describes the keys in the error.
pub fn expect_table<'v, 'a>(
    value: &'v SpannedValue<'a>,
    kind: &str,
    keys: &[impl AsRef<str>],
) -> Result<&'v DeTable<'a>, ConfigError> {
    let table = value.get_ref().as_table().ok_or_else(|| build_type_error(value, "a [table]"))?;
    table.keys().try_for_each(|key| check_known_name(kind, key.get_ref(), key.span(), keys))?;
    Ok(table)
}

/// Returns `value` as a non-empty string.
pub fn expect_string<'v>(value: &'v SpannedValue) -> Result<&'v str, ConfigError> {
    match value.get_ref().as_str() {
        Some("") => Err(ConfigError::new(value.span(), "the value must not be an empty string")),
        Some(text) => Ok(text),
        None => Err(build_type_error(value, "text in quotes")),
    }
}

/// Returns the items of an array, or any other value as a single item.
pub fn list_items<'v, 'a>(value: &'v SpannedValue<'a>) -> &'v [SpannedValue<'a>] {
    value.get_ref().as_array().map_or(std::slice::from_ref(value), |items| items)
}

/// Formats a scalar `value` as a command-line argument.
pub fn to_argument(value: &SpannedValue) -> Result<String, ConfigError> {
    match value.get_ref() {
        DeValue::String(text) => Ok(text.to_string()),
        DeValue::Integer(number) => Ok(number.to_string()),
        DeValue::Float(number) => Ok(number.to_string()),
        DeValue::Boolean(flag) => Ok(flag.to_string()),
        DeValue::Datetime(time) => Ok(time.to_string()),
        _ => Err(build_type_error(value, "text, a number, true or false")),
    }
}

fn build_type_error(value: &SpannedValue, expected: &str) -> ConfigError {
    ConfigError::new(value.span(), format!("expected {expected}, not this {}", value.get_ref().type_str()))
}
