//! Proxy selection from environment variables.
//!
//! `ureq::Proxy::try_from_env` ignores the scheme of the request, and connects directly if a value is invalid.

use std::io;
use std::net::IpAddr;

use ureq::Proxy;
use url::Url;

/// Returns the proxy for `url`, or `None` for a direct connection. `get_variable` reads one environment variable.
pub(super) fn select_proxy(url: &Url, get_variable: impl Fn(&str) -> Option<String>) -> io::Result<Option<Proxy>> {
    let find_variable = |prefix: &str| {
        let name = format!("{prefix}_proxy");
        [name.clone(), name.to_ascii_uppercase()].into_iter().find_map(|name| {
            let value = get_variable(&name)?.trim().to_owned();
            (!value.is_empty()).then_some((name, value))
        })
    };
    let is_excluded = find_variable("no").is_some_and(|(_, entries)| {
        entries.split([',', ' ']).any(|entry| !entry.is_empty() && matches_no_proxy_entry(url, entry))
    });
    match find_variable(url.scheme()).or_else(|| find_variable("all")) {
        // The message omits the value, which may contain a password.
        Some((name, value)) if !is_excluded => parse_proxy(&value).map(Some).ok_or_else(|| {
            io::Error::other(format!(
                "{name} is not a valid proxy URL; expected SCHEME://[USER:PASSWORD@]HOST[:PORT] with the scheme http, \
                 https, socks4, socks4a, socks5 or socks5h, and a percent-encoded password"
            ))
        }),
        _ => Ok(None),
    }
}

fn parse_proxy(value: &str) -> Option<Proxy> {
    let (scheme, authority) = value.split_once("://").unwrap_or(("http", value));
    let proxy_url = format!("{scheme}://{authority}");
    // ureq would take the user name for the host after an unescaped delimiter, and the default for an invalid port.
    if authority.trim_end_matches('/').contains(['/', '?', '#']) || Url::parse(&proxy_url).is_err() {
        return None;
    }
    Proxy::new(&proxy_url).ok()
}

/// `entry` is `*`, a CIDR range, or an IP address or domain with an optional port. A domain includes its subdomains.
fn matches_no_proxy_entry(url: &Url, entry: &str) -> bool {
    let (pattern, port) = match entry.rsplit_once(':') {
        Some((pattern, port)) if pattern.ends_with(']') || !pattern.contains(':') => (pattern, Some(port)),
        _ => (entry, None),
    };
    if port.is_some_and(|port| port.parse().ok() != url.port_or_known_default()) {
        return false;
    }
    let host = url.host_str().unwrap_or_default().trim_end_matches('.');
    match parse_ip_address(host) {
        _ if pattern == "*" => true,
        Some(address) => is_in_cidr_range(address, pattern) == Some(true),
        None => {
            let domain = pattern.trim_start_matches('*').trim_matches('.').to_ascii_lowercase();
            host.strip_suffix(&domain).is_some_and(|subdomain| subdomain.is_empty() || subdomain.ends_with('.'))
        }
    }
}

fn parse_ip_address(text: &str) -> Option<IpAddr> {
    text.trim_matches(['[', ']']).parse().ok()
}

/// Returns `None` unless `range` is an address or CIDR range of the same family as `address`.
fn is_in_cidr_range(address: IpAddr, range: &str) -> Option<bool> {
    let (network, prefix_length) =
        range.split_once('/').map_or((range, None), |(network, length)| (network, Some(length)));
    let (common_bits, address_bits) = match (address, parse_ip_address(network)?) {
        (IpAddr::V4(address), IpAddr::V4(network)) => ((address.to_bits() ^ network.to_bits()).leading_zeros(), 32),
        (IpAddr::V6(address), IpAddr::V6(network)) => ((address.to_bits() ^ network.to_bits()).leading_zeros(), 128),
        _ => return None,
    };
    Some(common_bits >= prefix_length.map_or(Ok(address_bits), str::parse).ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn select_host(url: &str, variables: &[(&str, &str)]) -> io::Result<Option<String>> {
        let get_variable =
            |name: &str| variables.iter().find(|(key, _)| *key == name).map(|(_, value)| value.to_string());
        Ok(select_proxy(&Url::parse(url).unwrap(), get_variable)?.map(|proxy| proxy.host().to_owned()))
    }

    #[test]
    fn the_variable_for_the_scheme_overrides_all_proxy() {
        let variables =
            [("ALL_PROXY", "socks5://all"), ("HTTPS_PROXY", "upper:1"), ("https_proxy", "lower:1"), ("http_proxy", "")];
        assert_eq!(select_host("https://a.example", &variables).unwrap().unwrap(), "lower");
        assert_eq!(select_host("http://a.example", &variables).unwrap().unwrap(), "all");
        assert_eq!(select_host("http://a.example", &variables[1..]).unwrap(), None);
    }

    #[test]
    fn an_invalid_proxy_is_an_error_that_omits_the_value() {
        for value in ["ftp://u:SECRET@proxy", "http://u:1/SECRET@proxy", "u:SECRET#@proxy", "http://u:SECRET@proxy:x"] {
            let message = select_host("http://a.example", &[("ALL_PROXY", value)]).unwrap_err().to_string();
            assert!(message.starts_with("ALL_PROXY") && !message.contains("SECRET"), "{message}");
        }
    }

    #[test]
    fn no_proxy_matches_domains_ports_and_ranges() {
        for (entries, host, is_direct) in [
            ("*", "a.example", true),
            ("b.example, A.example", "www.a.example", true),
            (".a.example", "a.example", true),
            ("*.a.example", "www.a.example", true),
            ("a.example,", "data.example", false),
            ("a.example:80", "a.example", true),
            ("a.example:81", "a.example", false),
            ("192.0.2.0/25", "192.0.2.127", true),
            ("192.0.2.0/25", "192.0.2.128", false),
            ("2.1", "192.0.2.1", false),
            ("::1", "[::1]", true),
            ("[::1]:81", "[::1]:81", true),
            ("2001:db8::/32", "[2001:db8::5]", true),
        ] {
            let proxy = select_host(&format!("http://{host}"), &[("ALL_PROXY", "proxy:1"), ("NO_PROXY", entries)]);
            assert_eq!(proxy.unwrap().is_none(), is_direct, "{entries} for {host}");
        }
    }
}
