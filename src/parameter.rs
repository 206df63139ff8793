//! The library parameters that error messages refer to.

use std::fmt;

use crate::archive::Problem;

/// Declares `Parameter`, its names and `Parameter::ALL` from one list.
macro_rules! parameters {
    ($($(#[$doc:meta])* $variant:ident = $name:literal,)*) => {
        /// A limit or option that caused an error, or that resolves it.
        ///
        /// Messages contain its `Display` form, the field name as in ``(`max_block`)``. An application can replace that
        /// with its own name for the setting.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Parameter { $($(#[$doc])* $variant,)* }

        impl Parameter {
            /// Every parameter.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// Returns the name of the field that sets the parameter.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }
        }
    };
}

parameters! {
    /// Maximum size of a record header.
    MaxHeader = "max_header",
    /// Maximum size of a buffered block or a decoded payload.
    MaxBlock = "max_block",
    /// Maximum size of a record.
    MaxRecord = "max_record",
    /// Maximum decompression ratio.
    MaxZipRatio = "max_zip_ratio",
    /// Maximum window and dictionary size of zstd and xz.
    MaxZstdWindow = "max_zstd_window",
    /// Maximum number of content codings on one HTTP body.
    MaxCodings = "max_codings",
    /// Maximum number of segments in one record.
    MaxSegments = "max_segments",
    /// Maximum number of bytes read while searching for a segment.
    MaxSegmentSearchBytes = "patience",
    /// Maximum number of HTTP redirects.
    MaxRedirects = "max_redirects",
    /// Number of retries of an HTTP request.
    Retries = "retries",
    /// Timeout of an HTTP request.
    FetchTimeout = "remote.timeout",
    /// The PEM file of trusted certificate authorities.
    CaFile = "ca_file",
    /// Timeout of a traced filter.
    FilterTimeout = "timeout",
    /// Maximum output size of a traced filter.
    MaxOutput = "max_output",
    /// The patterns of URLs to skip.
    Exclude = "exclude",
    /// Whether an existing output file is overwritten.
    Force = "force",
    /// Whether extracted records keep their credentials.
    KeepCredentials = "keep_credentials",
    /// The path at which a new baseline is saved.
    WriteBaseline = "write_baseline",
}

impl fmt::Display for Parameter {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "(`{}`)", self.name())
    }
}

impl Problem {
    /// Returns the first parameter that the message refers to, such as the limit that was exceeded.
    pub fn find_parameter(&self) -> Option<Parameter> {
        let locate = |&parameter: &Parameter| Some((self.message.find(&parameter.to_string())?, parameter));
        Parameter::ALL.iter().filter_map(locate).min_by_key(|&(offset, _)| offset).map(|(_, parameter)| parameter)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_each_parameter_in_a_problem() {
        for &parameter in Parameter::ALL {
            let problem = Problem::new("a.warc", 0, format!("over the limit {parameter}; see {}", Parameter::Force));
            assert_eq!(problem.find_parameter(), Some(parameter));
        }
        assert_eq!(Problem::new("a.warc", 0, "timeout").find_parameter(), None);
    }
}
