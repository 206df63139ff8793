//! Parses the rule sections: `[severity]`, `[[ignore]]` and `[[pattern]]`.

use toml::de::DeTable;

use super::value::{self, ConfigError, SpannedValue};
use crate::rules::{self, Ignore, Matcher, Pattern, Settings, Severity};

pub const SECTIONS: [&str; 3] = ["severity", "ignore", "pattern"];

const SEVERITIES: [(&str, Option<Severity>); 4] = [
    ("error", Some(Severity::Error)),
    ("warning", Some(Severity::Warning)),
    ("notice", Some(Severity::Notice)),
    ("off", None),
];

/// The keys that define the matcher of a `[[pattern]]`.
const MATCHERS: [&str; 4] = ["text", "regex", "bytes", "byte-regex"];

pub fn parse_settings(document: &DeTable) -> Result<Settings, ConfigError> {
    let entries = |section: &str| document.get(section).map_or(&[][..], value::list_items);
    let mut names: Vec<String> = rules::list_rules().iter().map(|rule| rule.name.to_owned()).collect();
    let mut settings = Settings::default();
    for entry in entries("pattern") {
        let pattern = parse_pattern(entry, &names)?;
        names.push(pattern.name.to_string());
        settings.patterns.push(pattern);
    }
    let ignore_lists =
        entries("ignore").iter().map(|entry| parse_ignores(entry, &names)).collect::<Result<Vec<_>, _>>()?;
    settings.ignores = ignore_lists.into_iter().flatten().collect();
    for entry in entries("severity") {
        for (rule, level) in value::expect_table(entry, "rule", &names)? {
            settings.severities.push((rule.get_ref().to_string(), parse_severity(level)?));
        }
    }
    Ok(settings)
}

fn parse_severity(value: &SpannedValue) -> Result<Option<Severity>, ConfigError> {
    let text = value::expect_string(value)?;
    let severity_entry = SEVERITIES.iter().find(|(name, _)| name.eq_ignore_ascii_case(text));
    let unknown_severity = || {
        ConfigError::new(value.span(), value::format_unknown_name("severity", text, SEVERITIES.map(|(name, _)| name)))
    };
    Ok(severity_entry.ok_or_else(unknown_severity)?.1)
}

/// Parses an `[[ignore]]` entry into one `Ignore` for each rule that it names.
fn parse_ignores(entry: &SpannedValue, names: &[String]) -> Result<Vec<Ignore>, ConfigError> {
    let table = value::expect_table(entry, "key of [[ignore]]:", &["rule", "uri", "reason"])?;
    let uri = table.get("uri").map(|uri| compile_regex(uri, regex::Regex::new)).transpose()?;
    let ignore_rule = |rule: &SpannedValue| {
        let name = value::expect_string(rule)?;
        value::check_known_name("rule", name, rule.span(), names)?;
        Ok(Ignore { rule: Some(name.to_owned()), uri: uri.clone() })
    };
    match table.get("rule") {
        Some(rules) => value::list_items(rules).iter().map(ignore_rule).collect(),
        None if uri.is_some() => Ok(vec![Ignore { rule: None, uri }]),
        None => Err(ConfigError::new(
            entry.span(),
            "an [[ignore]] needs `rule` or `uri`; this one would suppress every finding",
        )),
    }
}

fn parse_pattern(entry: &SpannedValue, existing_names: &[String]) -> Result<Pattern, ConfigError> {
    let table =
        value::expect_table(entry, "key of [[pattern]]:", &[&["name", "severity", "message"], &MATCHERS[..]].concat())?;
    let name = parse_pattern_name(
        table.get("name").ok_or_else(|| ConfigError::new(entry.span(), "a [[pattern]] needs a `name`"))?,
        existing_names,
    )?;
    let mut matcher_entries = MATCHERS.iter().filter_map(|&kind| Some((kind, table.get(kind)?)));
    let (Some((kind, source)), None) = (matcher_entries.next(), matcher_entries.next()) else {
        return Err(ConfigError::new(
            entry.span(),
            format!("a [[pattern]] needs exactly one of {}", MATCHERS.join(", ")),
        ));
    };
    let severity = match table.get("severity") {
        Some(level) => parse_severity(level)?.ok_or_else(|| {
            ConfigError::new(
                level.span(),
                "`severity` of a [[pattern]] cannot be `off`; disable the rule under [severity]",
            )
        })?,
        None => Severity::Error,
    };
    let message = match table.get("message") {
        Some(message) => value::expect_string(message)?.to_owned(),
        None => format!("the page holds {}", value::expect_string(source)?),
    };
    Ok(Pattern { name, severity, message, matcher: parse_matcher(kind, source)? })
}

/// Validates a custom rule name, which appears with the built-in names in SARIF, JUnit and annotations.
fn parse_pattern_name(value: &SpannedValue, existing_names: &[String]) -> Result<String, ConfigError> {
    let name = value::expect_string(value)?.to_owned();
    if existing_names.contains(&name) {
        return Err(ConfigError::new(value.span(), format!("there is a rule called `{name}` already")));
    }
    if !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-') {
        return Err(ConfigError::new(
            value.span(),
            format!("rule name `{name}` may contain only letters, digits and hyphens, as in `old-footer`"),
        ));
    }
    Ok(name)
}

fn parse_matcher(kind: &str, source: &SpannedValue) -> Result<Matcher, ConfigError> {
    let build_bytes_regex = |pattern: &str| regex::bytes::RegexBuilder::new(pattern).unicode(false).build();
    let matcher = match kind {
        "text" => Matcher::Text(compile_regex(source, |text| regex::Regex::new(&regex::escape(text)))?),
        "regex" => Matcher::Text(compile_regex(source, regex::Regex::new)?),
        "bytes" => {
            let escapes: String = parse_hex_bytes(source)?.iter().map(|byte| format!("\\x{byte:02x}")).collect();
            Matcher::Bytes(compile_regex(source, |_| build_bytes_regex(&escapes))?)
        }
        _ => Matcher::Bytes(compile_regex(source, build_bytes_regex)?),
    };
    let matches_empty = match &matcher {
        Matcher::Text(regex) => regex.is_match(""),
        Matcher::Bytes(regex) => regex.is_match(b""),
    };
    if matches_empty {
        return Err(ConfigError::new(source.span(), "this pattern matches empty text, so it would match every page"));
    }
    Ok(matcher)
}

fn parse_hex_bytes(source: &SpannedValue) -> Result<Vec<u8>, ConfigError> {
    let digits: String = value::expect_string(source)?.split_whitespace().collect();
    let bytes = data_encoding::HEXLOWER_PERMISSIVE.decode(digits.as_bytes());
    bytes.map_err(|_| ConfigError::new(source.span(), "expected pairs of hex digits, as in \"c2 a0\""))
}

fn compile_regex<R>(
    source: &SpannedValue,
    build: impl FnOnce(&str) -> Result<R, regex::Error>,
) -> Result<R, ConfigError> {
    build(value::expect_string(source)?).map_err(|error| ConfigError::new(source.span(), error))
}
