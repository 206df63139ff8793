//! Option defaults from the config file. Every long option is a key, so commands need no code for them.

use std::error::Error;
use std::ffi::OsString;
use std::path::Path;

use clap::{Arg, ArgAction, Command, ValueHint};
use toml::de::DeTable;

use super::value::{self, ConfigError, SpannedValue};

/// Options that run commands or overwrite files. An auto-discovered config file may not set them, since it can come
/// from an untrusted checkout or a shared parent directory.
const RESTRICTED_OPTIONS: [&str; 7] =
    ["filter", "force", "keep", "output", "output-dir", "write-baseline", "write-probes"];

pub struct OptionDefaults<'a> {
    /// The base directory of relative paths.
    pub base_directory: &'a Path,
    /// Whether the user chose the file with `--config`.
    pub is_explicit: bool,
}

impl OptionDefaults<'_> {
    /// Applies top-level keys to every command that has the option, then each command's own table.
    pub fn apply_to_commands(
        &self,
        document: &DeTable,
        other_sections: &[&str],
        cli: &mut Command,
    ) -> Result<(), ConfigError> {
        let options: Vec<String> = cli.get_subcommands().flat_map(list_option_names).collect();
        let commands = cli.get_subcommands().map(Command::get_name).chain(other_sections.iter().copied());
        let keys: Vec<String> = commands.map(str::to_owned).chain(options.iter().cloned()).collect();
        for (key, value) in document {
            let name = key.get_ref().as_ref();
            value::check_known_name("key", name, key.span(), &keys)?;
            if !other_sections.contains(&name) && !value.get_ref().is_table() && options.iter().any(|it| it == name) {
                self.set_global_default(name, value, cli)?;
            } else if !other_sections.contains(&name) && cli.find_subcommand(name).is_none() {
                return Err(ConfigError::new(key.span(), format!("`{name}` is an option, not a table")));
            }
        }
        for command in cli.get_subcommands_mut() {
            let Some(section) = document.get(command.get_name()) else { continue };
            let kind = format!("option of {}:", command.get_name());
            for (key, value) in value::expect_table(section, &kind, &list_option_names(command))? {
                self.set_default(key.get_ref(), value, command)?;
            }
        }
        Ok(())
    }

    /// Sets option `name` in every command that accepts `value`. Fails only if none does: `cdxj`, for example, is a
    /// format of `list` alone.
    fn set_global_default(&self, name: &str, value: &SpannedValue, cli: &mut Command) -> Result<(), ConfigError> {
        let commands = cli.get_subcommands_mut().filter(|command| find_option(command, name).is_some());
        let results = commands.map(|command| self.set_default(name, value, command));
        results.reduce(|first, next| if next.is_ok() { next } else { first }).unwrap_or(Ok(()))
    }

    fn set_default(&self, name: &str, value: &SpannedValue, command: &mut Command) -> Result<(), ConfigError> {
        let Some(arg) = find_option(command, name) else { return Ok(()) };
        if RESTRICTED_OPTIONS.contains(&name) && !self.is_explicit {
            let message =
                format!("`{name}` runs commands or overwrites files, so this file must be specified with --config");
            return Err(ConfigError::new(value.span(), message));
        }
        let items = value::list_items(value);
        if items.len() != 1 && !matches!(arg.get_action(), ArgAction::Append) {
            return Err(ConfigError::new(value.span(), format!("`{name}` takes one value, not a list")));
        }
        let arguments = items.iter().map(|item| self.validate_value(arg, name, item)).collect::<Result<Vec<_>, _>>()?;
        let id = arg.get_id().clone();
        // Unlike `mut_arg`, this keeps the arguments in their order.
        *command = std::mem::take(command)
            .mut_args(|arg| if *arg.get_id() == id { arg.required(false).default_values(&arguments) } else { arg });
        Ok(())
    }

    /// Validates `item` with the value parser of `arg` while its line number is known. Returns it as an argument.
    fn validate_value(&self, arg: &Arg, name: &str, item: &SpannedValue) -> Result<OsString, ConfigError> {
        let text = value::to_argument(item)?;
        let is_path = matches!(arg.get_value_hint(), ValueHint::AnyPath | ValueHint::FilePath) && text != "-";
        let argument = if is_path { self.base_directory.join(&text).into_os_string() } else { OsString::from(&text) };
        let probe_arg =
            Arg::new("value").value_parser(arg.get_value_parser().clone()).ignore_case(arg.is_ignore_case_set());
        let probe_arg = probe_arg.value_delimiter(arg.get_value_delimiter());
        let Err(error) =
            Command::new("").arg(probe_arg).try_get_matches_from(["".into(), "--".into(), argument.clone()])
        else {
            return Ok(argument);
        };
        let message = match (error.source(), arg.get_value_parser().possible_values()) {
            (None, Some(values)) => value::format_unknown_name(
                &format!("value of {name}:"),
                &text,
                values.map(|it| it.get_name().to_owned()),
            ),
            (cause, _) => {
                format!("`{name}` cannot be `{text}`: {}", cause.map_or(error.kind().to_string(), ToString::to_string))
            }
        };
        Err(ConfigError::new(item.span(), message))
    }
}

fn find_option<'c>(command: &'c Command, name: &str) -> Option<&'c Arg> {
    command.get_arguments().find(|arg| arg.get_long() == Some(name))
}

fn list_option_names(command: &Command) -> Vec<String> {
    command.get_arguments().filter_map(Arg::get_long).map(str::to_owned).collect()
}
