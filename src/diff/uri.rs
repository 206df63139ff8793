//! Removes session parameters, which differ between crawls, from URIs.

use std::borrow::Cow;

/// Lower-case parameter names that always denote a session ID.
const SESSION_NAMES: [&str; 14] = [
    "jsessionid",
    "phpsessid",
    "sessionid",
    "session_id",
    "sessid",
    "sess_id",
    "cfid",
    "cftoken",
    "oscsid",
    "zenid",
    "bv_sessionid",
    "cakephp",
    "ci_session",
    "fe_typo_user",
];

/// Names that also have other uses (`s` is often a search), so they match only if the value has the form of a session
/// ID.
const AMBIGUOUS_NAMES: [&str; 6] = ["s", "sid", "sess", "session", "sessionhash", "ssid"];

/// The length of an MD5 digest in hex, which forum software uses as a session ID.
const HEX_ID_DIGITS: usize = 32;

/// Returns `uri` without the well-known session parameters and those in `ignored`. Names are case-insensitive.
pub fn strip_session_parameters<'a>(uri: &'a str, ignored: &[String]) -> Cow<'a, str> {
    if memchr::memchr2(b'?', b';', uri.as_bytes()).is_none() && !uri.contains("/(S(") {
        return uri.into();
    }
    let is_kept = |parameter: &&str| {
        let (name, value) = parameter.split_once('=').unwrap_or((parameter, ""));
        !parameter.is_empty()
            && !is_session_parameter(name, value)
            && !ignored.iter().any(|ignored_name| ignored_name.eq_ignore_ascii_case(name))
    };
    let (base, fragment) = uri.split_at(uri.find('#').unwrap_or(uri.len()));
    let (path, query) = base.split_once('?').unwrap_or((base, ""));
    let segments = path.split('/').filter(|segment| !is_asp_net_session(segment)).map(|segment| {
        let mut parts = segment.split(';');
        parts.next().into_iter().chain(parts.filter(is_kept)).collect::<Vec<_>>().join(";")
    });
    let path = segments.collect::<Vec<_>>().join("/");
    let query = query.split(['&', ';']).filter(is_kept).collect::<Vec<_>>().join("&");
    format!("{path}{}{query}{fragment}", if query.is_empty() { "" } else { "?" }).into()
}

fn is_session_parameter(name: &str, value: &str) -> bool {
    let is_listed = |names: &[&str]| names.iter().any(|listed_name| listed_name.eq_ignore_ascii_case(name));
    let is_id = value.len() == HEX_ID_DIGITS && value.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_listed(&SESSION_NAMES)
        || (is_id && is_listed(&AMBIGUOUS_NAMES))
        || name.get(.."aspsessionid".len()).is_some_and(|start| start.eq_ignore_ascii_case("aspsessionid"))
}

/// Returns true if `segment` is the session ID of cookieless ASP.NET, such as `(S(lit3py55t21z5v55vlm25s55))`.
fn is_asp_net_session(segment: &str) -> bool {
    segment.starts_with("(S(") && segment.ends_with("))")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_session_parameters_are_removed() {
        let id = "0123456789abcdef0123456789ABCDEF";
        for (uri, expected) in [
            (format!("http://a/i.php?s={id}&topic=4"), "http://a/i.php?topic=4"),
            (format!("http://a/x;jsessionid={id}.node1?q=1#top"), "http://a/x?q=1#top"),
            ("http://a/?PHPSESSID=abc".into(), "http://a/"),
            ("http://a/(S(lit3py55t21z5v55vlm25s55))/x.aspx".into(), "http://a/x.aspx"),
            ("http://a/?s=coffee&sid=7&Visit=9".into(), "http://a/?s=coffee&sid=7"),
        ] {
            assert_eq!(strip_session_parameters(&uri, &["visit".into()]), expected);
        }
        let digest = format!("http://a/?file={id}");
        assert_eq!(strip_session_parameters(&digest, &[]), digest);
    }
}
