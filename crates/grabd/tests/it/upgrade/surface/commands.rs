//! Commands, flags, their variables and their values, from each binary's help.

use std::path::Path;
use std::process::Command;

use grabd_lab::process::output_of;

use super::{Facts, assert_none_gone, assert_renaming_is_caught};
use crate::GRABD;
use crate::upgrade::releases;

#[test]
fn no_command_flag_or_variable_has_gone() {
    let today = facts(&help(GRABD.as_ref()));
    for release in releases() {
        assert_none_gone(release, &facts(&help(&release.binary)), &today);
    }
}

#[test]
fn a_loss_on_the_command_line_is_caught() {
    assert_renaming_is_caught(
        &help(&releases()[0].binary),
        facts,
        &[
            ("$ grabd backup\n", "grabd backup"),
            ("--respond-async", "grabd bench --respond-async"),
            ("-V,", "grabd -V"),
            ("GRABD_REDIS", "grabd serve --redis reads GRABD_REDIS"),
            ("text, json", "grabd serve --log-format takes json"),
            ("elvish", "grabd completions <SHELL> takes elvish"),
        ],
    );
}

/// Every command's short help, each after a line such as `$ grabd serve`.
pub fn help(binary: &Path) -> String {
    let (mut all, mut commands) = (String::new(), vec![String::from("grabd")]);
    while let Some(command) = commands.pop() {
        let text =
            output_of(Command::new(binary).args(command.split(' ').skip(1)).arg("-h")).unwrap();
        let listed = text.lines().skip_while(|line| *line != "Commands:").skip(1);
        let names = listed.map_while(|line| line.split_whitespace().next());
        commands
            .extend(names.filter(|name| *name != "help").map(|name| format!("{command} {name}")));
        all += &format!("$ {command}\n{text}\n");
    }
    all
}

pub fn facts(help: &str) -> Facts {
    let (mut facts, mut command, mut argument) = (Facts::new(), "", "");
    for line in help.lines() {
        if let Some(next) = line.strip_prefix("$ ") {
            command = next;
            facts.insert(command.into());
        }
        // A description starts on its flag's line, or else further in on the next.
        if line.starts_with("  ") && !line.starts_with("        ") {
            let words = line.split_whitespace().map(|word| word.trim_end_matches([',', '.']));
            let flags: Vec<_> = words.clone().take_while(|word| word.starts_with('-')).collect();
            facts.extend(flags.iter().map(|flag| format!("{command} {flag}")));
            argument = flags.last().copied().or(words.clone().next()).unwrap_or_default();
        }
        for (label, verb) in [("[env: ", "reads"), ("[possible values: ", "takes")] {
            let Some((_, rest)) = line.split_once(label) else { continue };
            let values = rest.split([']', '=']).next().unwrap().split(", ");
            facts.extend(values.map(|value| format!("{command} {argument} {verb} {value}")));
        }
    }
    facts
}
