//! Finds and loads `mojiscope.toml`, and applies it to every command.

mod defaults;
mod rules;
mod value;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use toml::de::DeTable;

use crate::rules::Settings;
use defaults::OptionDefaults;
use value::ConfigError;
pub use value::format_unknown_name;

const FILE_NAME: &str = "mojiscope.toml";

#[derive(clap::Args)]
#[command(next_help_heading = "Configuration")]
pub struct ConfigArgs {
    /// Read settings from this file [default: the nearest mojiscope.toml]
    ///
    /// The search starts in the working directory and continues in its ancestors.
    #[arg(long, global = true, value_name = "FILE", display_order = 1000)]
    config: Option<PathBuf>,

    /// Do not read a config file
    #[arg(long, global = true, overrides_with = "config", display_order = 1001, hide_short_help = true)]
    no_config: bool,
}

/// The rule settings of the config file. Its option defaults are already applied to each command's arguments.
#[derive(Default)]
pub struct Config {
    /// Severities, ignores and patterns.
    pub settings: Settings,
}

/// The selected config file.
pub struct ConfigFile {
    path: PathBuf,
    is_explicit: bool,
}

impl ConfigArgs {
    pub fn find_file(self) -> Option<ConfigFile> {
        match self.config {
            _ if self.no_config => None,
            Some(path) => Some(ConfigFile { path, is_explicit: true }),
            None => find_nearest_config_file().map(|path| ConfigFile { path, is_explicit: false }),
        }
    }
}

impl ConfigFile {
    /// Reads the file, and sets its defaults for options in `cli`.
    pub fn load_config(self, cli: &mut clap::Command) -> Result<Config> {
        let Self { path, is_explicit } = self;
        let text = std::fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))?;
        let defaults = OptionDefaults { base_directory: path.parent().unwrap_or(Path::new("")), is_explicit };
        let settings = parse_config(&text, &defaults, cli).map_err(|ConfigError { offset, message }| {
            let line = 1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count();
            anyhow!("{}, line {line}: {message}", path.display())
        })?;
        super::output::CONFIG_FILE.get_or_init(|| path);
        Ok(Config { settings })
    }
}

/// Returns the path of the loaded file, for the summary.
pub fn get_loaded_config_path() -> Option<String> {
    super::output::CONFIG_FILE.get().map(|path| path.display().to_string())
}

fn find_nearest_config_file() -> Option<PathBuf> {
    let working_directory = std::env::current_dir().ok()?;
    working_directory.ancestors().map(|directory| directory.join(FILE_NAME)).find(|path| path.is_file())
}

fn parse_config(text: &str, defaults: &OptionDefaults, cli: &mut clap::Command) -> Result<Settings, ConfigError> {
    let document =
        DeTable::parse(text).map_err(|error| ConfigError::new(error.span().unwrap_or(0..0), error.message()))?;
    defaults.apply_to_commands(document.get_ref(), &rules::SECTIONS, cli)?;
    rules::parse_settings(document.get_ref())
}
