//! `mojiscope rules`: lists the rules, or prints the documentation of one.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, bail};

use super::config::format_unknown_name;
use super::{Config, Output, Status};
use crate::rules::{self, Rule};

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  mojiscope rules\n  mojiscope rules utf8-in-legacy-page\n  mojiscope rules double-encoding"
)]
pub struct RulesArgs {
    /// A rule's name or common name, or part of one; several matches are listed [default: list all rules]
    name: Option<String>,

    /// Write to this file [default: stdout]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub fn run(args: RulesArgs, _: &Config) -> Result<Status> {
    let text = match &args.name {
        Some(name) => match rules::search_rules(name)[..] {
            [] => bail!(format_unknown_name("rule", name, rules::list_rules().iter().map(|rule| rule.name))),
            [rule] => rule.page.into(),
            ref matches => format_rule_table(matches),
        },
        None => format_rule_table(&rules::list_rules().iter().collect::<Vec<_>>()),
    };
    let mut output = Output::create(args.output.as_deref(), None::<PathBuf>)?;
    output.write_all(text.as_bytes())?;
    output.finish()?;
    Ok(Status::Passed)
}

fn format_rule_table(rules: &[&Rule]) -> String {
    let width = rules.iter().map(|rule| rule.name.len()).max().unwrap_or(0);
    rules.iter().map(|rule| format!("{:width$}  {:7}  {}\n", rule.name, rule.severity, rule.title())).collect()
}
