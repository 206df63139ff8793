//! The text media types that file extensions suggest.

/// Returns the media type for `extension`, in any letter case.
pub(crate) fn find_by_extension(extension: &str) -> Option<&'static str> {
    Some(match extension.to_ascii_lowercase().as_str() {
        "html" | "htm" | "shtml" => "text/html",
        "xhtml" | "xml" | "rss" | "atom" | "rdf" => "application/xml",
        "svg" | "svgz" => "image/svg+xml",
        "json" => "application/json",
        "txt" => "text/plain",
        "csv" => "text/csv",
        "tsv" => "text/tab-separated-values",
        "md" | "markdown" => "text/markdown",
        "vtt" => "text/vtt",
        "ics" => "text/calendar",
        "vcf" => "text/vcard",
        "js" | "mjs" => "text/javascript",
        "css" => "text/css",
        _ => return None,
    })
}
