//! Translates the parameter names in library error messages to command-line flags.

use crate::Parameter;

/// Replaces each reference to a [`Parameter`] in `message` with the flag that sets it.
pub fn insert_flag_hints(message: &mut String) {
    if !message.contains("(`") {
        return;
    }
    for &parameter in Parameter::ALL {
        let variable = if parameter == Parameter::CaFile { " or SSL_CERT_FILE" } else { "" };
        *message = message.replace(&parameter.to_string(), &format!("(--{}{variable})", get_flag_name(parameter)));
    }
}

fn get_flag_name(parameter: Parameter) -> String {
    match parameter {
        Parameter::MaxHeader => "max-header-size".into(),
        Parameter::MaxBlock => "max-page-size".into(),
        Parameter::MaxRecord => "max-record-size".into(),
        Parameter::FetchTimeout => "fetch-timeout".into(),
        _ => parameter.name().replace('_', "-"),
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn every_parameter_maps_to_an_existing_flag() {
        let cli = crate::cli::Cli::command();
        let flags: Vec<_> =
            cli.get_subcommands().flat_map(clap::Command::get_arguments).filter_map(clap::Arg::get_long).collect();
        for &parameter in Parameter::ALL {
            let flag = get_flag_name(parameter);
            assert!(flags.contains(&flag.as_str()), "{flag}");
            let mut message = format!("over the limit {parameter}");
            insert_flag_hints(&mut message);
            assert!(message.starts_with(&format!("over the limit (--{flag}")), "{message}");
        }
    }
}
