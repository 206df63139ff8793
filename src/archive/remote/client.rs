//! GET requests for one URL. Redirects are followed here, because each target needs its own proxy and credentials.

use std::io;
use std::path::Path;
use std::sync::Arc;

use percent_encoding::{CONTROLS, percent_decode_str, percent_encode};
use ureq::http::{HeaderMap, Response, header};
use ureq::tls::{PemItem, RootCerts, TlsConfig};
use ureq::{Agent, Body, ProxyProtocol};
use url::Url;

use super::proxy::select_proxy;
use super::retry::parse_retry_after;
use super::{Options, RequestError, is_http_url};
use crate::Parameter;
use crate::uri;

pub(super) struct HttpClient {
    agent: Agent,
    url: Url,
    /// Reported at the first TLS connection: plain HTTP does not depend on `SSL_CERT_FILE`.
    ca_file_error: Option<String>,
    pub options: Options,
}

impl HttpClient {
    pub fn new(url: &str, options: &Options) -> io::Result<Self> {
        let url = Url::parse(url).map_err(|error| {
            let hint = if url.contains('@') { "; in a password, write / as %2F, ? as %3F and # as %23" } else { "" };
            io::Error::new(io::ErrorKind::InvalidInput, format!("not a valid URL: {error}{hint}"))
        })?;
        let (roots, ca_file_error) =
            match options.ca_file.as_deref().map_or(Ok(RootCerts::WebPki), load_root_certificates) {
                Ok(roots) => (roots, None),
                Err(message) => (RootCerts::new_with_certs(&[]), Some(message)),
            };
        Ok(Self { agent: build_agent(options, roots), url, ca_file_error, options: options.clone() })
    }

    /// Returns the successful response at the end of any redirects. Its URI has no userinfo.
    pub fn fetch_response(&self, headers: &HeaderMap) -> Result<Response<Body>, RequestError> {
        let mut url = self.url.clone();
        for _ in 0..=self.options.max_redirects {
            let response = self.send_request(&url, headers)?;
            let status = response.status();
            let create_error = |detail: &str| io::Error::other(format!("the server answered {status}{detail}"));
            match status.as_u16() {
                // The body of another 2xx status, such as 202, is not the resource.
                200 | 203 | 206 => return Ok(response),
                301..=303 | 307 | 308 => {
                    url = resolve_redirect_location(&url, response.headers()).ok_or_else(|| {
                        RequestError::Permanent(create_error(" without a valid http(s) URL in Location"))
                    })?;
                }
                408 | 429 | 500 | 502..=504 => {
                    let wait = parse_retry_after(response.headers(), jiff::Timestamp::now());
                    return Err(RequestError::Transient { error: create_error(""), retry_after: wait });
                }
                _ => return Err(RequestError::Permanent(create_error(""))),
            }
        }
        let message =
            format!("the server redirected more than {} times {}", self.options.max_redirects, Parameter::MaxRedirects);
        Err(RequestError::Permanent(io::Error::other(message)))
    }

    fn send_request(&self, url: &Url, headers: &HeaderMap) -> Result<Response<Body>, RequestError> {
        let get_variable = |name: &str| {
            std::env::var_os(name)
                .filter(|_| self.options.use_proxy_variables)
                .map(|value| value.to_string_lossy().into())
        };
        let proxy = select_proxy(url, get_variable).map_err(RequestError::Permanent)?;
        let uses_tls =
            url.scheme() == "https" || proxy.as_ref().is_some_and(|proxy| proxy.protocol() == ProxyProtocol::Https);
        if let Some(message) = self.ca_file_error.as_deref().filter(|_| uses_tls) {
            return Err(RequestError::Permanent(io::Error::other(message)));
        }
        let proxy_suffix =
            proxy.as_ref().map(|proxy| format!(" (through the proxy {}:{})", proxy.host(), proxy.port()));

        let target = format!("{}://{}", url.scheme(), &url[url::Position::BeforeHost..url::Position::AfterQuery]);
        let mut request = self.agent.get(target).config().proxy(proxy).build();
        let credentials_url = if url.origin() == self.url.origin() && !has_userinfo(url) { &self.url } else { url };
        if has_userinfo(credentials_url) {
            request = request.header(header::AUTHORIZATION, encode_basic_credentials(credentials_url));
        }
        for (name, value) in headers {
            request = request.header(name, value);
        }
        request.call().map_err(|error| {
            // A certificate that fails the handshake arrives as invalid data, and will fail again.
            let is_transient = match &error {
                ureq::Error::Io(error) => error.kind() != io::ErrorKind::InvalidData,
                other => matches!(other, ureq::Error::Timeout(_) | ureq::Error::ConnectionFailed),
            };
            let error = io::Error::other(self.describe_error(error) + &proxy_suffix.unwrap_or_default());
            if is_transient {
                RequestError::Transient { error, retry_after: None }
            } else {
                RequestError::Permanent(error)
            }
        })
    }

    pub fn describe_error(&self, error: ureq::Error) -> String {
        match error {
            ureq::Error::Timeout(_) => {
                format!("the server stalled for {:?} {}", self.options.timeout, Parameter::FetchTimeout)
            }
            ureq::Error::Io(error) if error.to_string().contains("UnknownIssuer") => {
                format!(
                    "the server's certificate is from an unknown authority; specify a CA file {}",
                    Parameter::CaFile
                )
            }
            ureq::Error::Io(error) => error.to_string(),
            other => uri::redact_urls(&other.to_string()).into_owned(),
        }
    }
}

fn build_agent(options: &Options, roots: RootCerts) -> Agent {
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds with nothing but a C compiler")]
    let crypto_provider = Arc::new(rustls::crypto::ring::default_provider());
    let timeout = Some(options.timeout);
    let config = Agent::config_builder()
        .tls_config(TlsConfig::builder().root_certs(roots).unversioned_rustls_crypto_provider(crypto_provider).build())
        .proxy(None)
        .user_agent(concat!("mojiscope/", env!("CARGO_PKG_VERSION")))
        .accept_encoding("identity")
        .http_status_as_error(false)
        .max_redirects(0)
        .timeout_resolve(timeout)
        .timeout_connect(timeout)
        .timeout_send_request(timeout)
        .timeout_recv_response(timeout)
        .timeout_per_read(timeout);
    config.build().new_agent()
}

fn load_root_certificates(path: &Path) -> Result<RootCerts, String> {
    let format_error =
        |cause: &str| format!("cannot use {} as the CA file {}: {cause}", path.display(), Parameter::CaFile);
    let pem = std::fs::read(path).map_err(|error| format_error(&error.to_string()))?;
    let certificates: Vec<_> = ureq::tls::parse_pem(&pem)
        .filter_map(|item| if let Ok(PemItem::Certificate(certificate)) = item { Some(certificate) } else { None })
        .collect();
    if certificates.is_empty() { Err(format_error("it contains no PEM certificate")) } else { Ok(certificates.into()) }
}

fn resolve_redirect_location(base: &Url, headers: &HeaderMap) -> Option<Url> {
    // Servers send unescaped bytes in any charset.
    let location = percent_encode(headers.get(header::LOCATION)?.as_bytes(), CONTROLS).to_string();
    base.join(&location).ok().filter(|url| is_http_url(url.as_str()))
}

fn has_userinfo(url: &Url) -> bool {
    !url.username().is_empty() || url.password().is_some()
}

fn encode_basic_credentials(url: &Url) -> String {
    let userinfo = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    format!("Basic {}", data_encoding::BASE64.encode(&percent_decode_str(&userinfo).collect::<Vec<_>>()))
}
