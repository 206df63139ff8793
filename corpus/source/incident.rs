//! One forum page before and after a filter that rewrites its character references.

use super::capture::Capture;

const URI: &str = "http://forum.example.org/t/1";
const CONTENT_TYPE: &str = "text/html; charset=ISO-8859-1";

/// The original page: pure ASCII, so it decodes correctly in any ASCII-compatible charset.
const PAGE: &str = r#"<!DOCTYPE html>
<html lang="en">
<head>
<meta http-equiv="Content-Type" content="text/html; charset=ISO-8859-1">
<title>Tomatoes won&#39;t ripen - Allotment Forum</title>
</head>
<body>
<h1>Tomatoes won&#39;t ripen</h1>
<p>Posted by&#160;plot14</p>
<p>It&#39;s September and I still have 4&#160;kg of green fruit on the vines. Is there anything left to try?</p>
<p>&#160;</p>
<p>Pick the lot and put them in a drawer with a banana. They&#39;ll turn in a week or two.</p>
</body>
</html>
"#;

pub fn build_before() -> Vec<Capture> {
    vec![Capture::page(URI, CONTENT_TYPE, PAGE)]
}

/// The filter parses the page and writes it as UTF-8, but leaves both declarations as they were.
pub fn build_after() -> Vec<Capture> {
    vec![Capture::page(URI, CONTENT_TYPE, PAGE.replace("&#39;", "&apos;").replace("&#160;", "\u{a0}"))]
}
