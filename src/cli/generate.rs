//! `canonry generate`

use std::io::{self, Write};

use anyhow::Context;
use clap::{Command, ValueEnum};
use clap_complete::Shell;
use clap_mangen::Man;

use super::args::{self, ConfigArg};
use super::exit::Exit;
use crate::config::Purpose;
use crate::monitor::blame;

#[derive(clap::Args)]
pub(super) struct Args {
    /// What to print
    #[arg(value_enum, ignore_case = true)]
    what: Artifact,
    #[command(flatten)]
    file: ConfigArg,
}

#[derive(Clone, Copy, ValueEnum)]
enum Artifact {
    /// The man page
    Man,
    /// Completions for bash
    Bash,
    /// Completions for zsh
    Zsh,
    /// Completions for fish
    Fish,
    /// The JSON Schema of the policy file
    Schema,
    /// A must-use plugin that tells canonry which plugin printed what; needs --config
    WordpressPlugin,
}

pub(super) fn run(args: Args, mut cli: Command) -> anyhow::Result<Exit> {
    // The output is buffered, because the completion writers panic on a closed pipe.
    let mut out = Vec::new();
    let mut complete = |shell| clap_complete::generate(shell, &mut cli, "canonry", &mut out);
    match args.what {
        Artifact::Bash => complete(Shell::Bash),
        Artifact::Zsh => complete(Shell::Zsh),
        Artifact::Fish => complete(Shell::Fish),
        Artifact::WordpressPlugin => {
            let token = args::load(&args.file.config, Purpose::Plugin)?.blame_token;
            let remedy = "add [blame] with a `token` such as `openssl rand -hex 24` prints";
            let token = token.with_context(|| format!("blame.token is not set; {remedy}"))?;
            out.extend(blame::plugin(&token).bytes());
        }
        Artifact::Man => man_page(cli, &mut out)?,
        Artifact::Schema => writeln!(out, "{:#}", crate::config::json_schema().to_value())?,
    }
    io::stdout().write_all(&out)?;
    Ok(Exit::Clean)
}

/// One page, with a section for each command.
fn man_page(cli: Command, out: &mut Vec<u8>) -> io::Result<()> {
    let mut cli = cli.disable_help_subcommand(true);
    cli.build();
    let man = Man::new(cli.clone());
    man.render_title(out)?;
    man.render_name_section(out)?;
    man.render_synopsis_section(out)?;
    for command in cli.get_subcommands() {
        let mut part = Vec::new();
        let man = Man::new(command.clone());
        man.render_synopsis_section(&mut part)?;
        man.render_description_section(&mut part)?;
        man.render_options_section(&mut part)?;
        writeln!(out, ".SH {}", command.get_name().to_uppercase())?;
        for line in String::from_utf8_lossy(&part).lines() {
            writeln!(out, "{}", if line.starts_with(".SH") { ".PP" } else { line })?;
        }
    }
    let statuses = cli.get_after_help().map(ToString::to_string).unwrap_or_default();
    writeln!(out, ".SH EXIT STATUS\n{statuses}")
}
