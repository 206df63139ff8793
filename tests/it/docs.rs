//! The `console` blocks of the manual run as tests. `TRYCMD=overwrite cargo test docs` updates their output.

#[test]
fn console_examples_match_actual_output() {
    let cases = trycmd::TestCases::new();
    cases.register_bin("mojiscope", std::path::Path::new(env!("CARGO_BIN_EXE_mojiscope")));
    cases.env("NO_COLOR", "1").case("README.md").case("docs/*.md").case("corpus/README.md");
}
