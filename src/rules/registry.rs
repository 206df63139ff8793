//! The list of built-in rules.

use super::Severity;

/// Declares `RuleId` and `RULES` from one list, so that they cannot drift apart.
macro_rules! rules {
    ($($id:ident: $name:literal, $scope:ident, $severity:ident;)*) => {
        /// Identifies a built-in rule. Findings of equal severity are reported in this order.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[non_exhaustive]
        pub enum RuleId { $(#[doc = concat!("`", $name, "`")] $id,)* }

        static RULES: &[Rule] = &[$(Rule {
            id: RuleId::$id,
            name: $name,
            scope: Scope::$scope,
            severity: Severity::$severity,
            page: include_str!(concat!("../../rules/", $name, ".md")),
        },)*];
    };
}

rules! {
    Utf8InLegacyPage: "utf8-in-legacy-page", Page, Error;
    LegacyInUtf8Page: "legacy-in-utf8-page", Page, Error;
    WrongCharset: "wrong-charset", Page, Error;
    UndeclaredCharset: "undeclared-charset", Page, Error;
    ClientMisdecoding: "client-misdecoding", Page, Error;
    SavedMojibake: "saved-mojibake", Page, Error;
    MojibakeAsReferences: "mojibake-as-references", Page, Error;
    UnexplainedMojibake: "unexplained-mojibake", Page, Error;
    InvalidBytes: "invalid-bytes", Page, Error;
    ControlCharacters: "control-characters", Page, Error;
    ReplacementCharacters: "replacement-characters", Page, Error;
    QuestionMarks: "question-marks", Page, Error;
    CutCharacter: "cut-character", Page, Error;
    SurrogateHalves: "surrogate-halves", Page, Error;
    EscapedTwice: "escaped-twice", Page, Error;
    VisibleEscapes: "visible-escapes", Page, Error;
    BadReference: "bad-reference", Page, Error;
    ConflictingDeclarations: "conflicting-declarations", Page, Warning;
    LateDeclaration: "late-declaration", Page, Warning;
    MissingMeta: "missing-meta", Page, Warning;
    UnknownLabel: "unknown-label", Page, Warning;
    NarrowLabel: "narrow-label", Page, Warning;
    StrayBom: "stray-bom", Page, Notice;
    ShownText: "shown-text", Page, Notice;
    TextGarbled: "text-garbled", Comparison, Error;
    CharactersLost: "characters-lost", Comparison, Error;
    PageEmptied: "page-emptied", Comparison, Error;
    PageBrokenOff: "page-broken-off", Comparison, Error;
    DeclarationWentStale: "declaration-went-stale", Comparison, Error;
    TooManyLost: "too-many-lost", Run, Error;
}

/// The input that a rule checks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// One page.
    Page,
    /// Two versions of one page.
    Comparison,
    /// The totals of a run.
    Run,
}

/// One kind of finding.
#[derive(Debug)]
pub struct Rule {
    /// The typed identifier.
    pub id: RuleId,
    /// The name in findings, in the configuration and for `mojiscope rules`.
    pub name: &'static str,
    /// The input that the rule checks.
    pub scope: Scope,
    /// The default severity. A finding outside user-visible text gets a lower one.
    pub severity: Severity,
    /// The documentation, in Markdown.
    pub page: &'static str,
}

/// Returns every built-in rule.
pub fn list_rules() -> &'static [Rule] {
    RULES
}

/// Returns the built-in rule called `name`.
pub fn find_rule(name: &str) -> Option<&'static Rule> {
    RULES.iter().find(|rule| rule.name == name)
}

/// Returns the rule named `query`, or else the rules whose name or a common name contains `query`.
///
/// Case, spaces and punctuation are ignored.
pub fn search_rules(query: &str) -> Vec<&'static Rule> {
    let normalize = |name: &str| name.to_lowercase().replace(|character: char| !character.is_alphanumeric(), "");
    let query = normalize(query);
    if let Some(rule) = RULES.iter().find(|rule| normalize(rule.name) == query) {
        return vec![rule];
    }
    let is_match = |name: &str| !query.is_empty() && normalize(name).contains(&query);
    RULES.iter().filter(|rule| is_match(rule.name) || rule.list_common_names().any(is_match)).collect()
}

impl RuleId {
    /// Returns the registry entry.
    pub fn rule(self) -> &'static Rule {
        &RULES[self as usize]
    }

    /// Returns the name used in findings and in the configuration.
    pub fn name(self) -> &'static str {
        self.rule().name
    }
}

impl Rule {
    /// Returns a one-sentence summary of what the rule detects.
    pub fn title(&self) -> &'static str {
        self.find_paragraph_after("# ")
    }

    /// Returns the common names of the defect, from the `Also known as:` line of the rule's page.
    pub fn list_common_names(&self) -> impl Iterator<Item = &'static str> {
        let names = self.page.lines().find_map(|line| line.strip_prefix("Also known as: "));
        names.into_iter().flat_map(|names| names.trim_end_matches('.').split(", "))
    }

    /// Returns the usual cause.
    pub fn cause(&self) -> &'static str {
        self.find_paragraph_after("## Cause")
    }

    /// Returns the recommended fix.
    pub fn cure(&self) -> &'static str {
        self.find_paragraph_after("## Fix")
    }

    /// Returns the first non-empty line after `heading`. Rule pages keep each of these paragraphs on one line.
    fn find_paragraph_after(&self, heading: &str) -> &'static str {
        let mut lines = self.page.lines().skip_while(|line| !line.starts_with(heading)).skip(1);
        lines.find(|line| !line.is_empty()).unwrap_or_default()
    }
}
