//! The config file's keys. No command lists them, so each is tried: a key is known to a binary that
//! does not refuse it as it refuses a made-up one.

use std::path::Path;
use std::process::Command;

use grabd_lab::{API_KEY, Scratch};

use super::{Facts, Release, assert_none_gone, commands, quoted};
use crate::GRABD;
use crate::upgrade::releases;

const MADE_UP: &str = "made_up";

/// A key, and the lines of the file before it.
struct Key {
    table: String,
    name: String,
}

#[test]
fn no_key_of_the_config_file_has_gone() {
    for release in releases() {
        let keys: Vec<_> = node_keys(release).into_iter().chain(sink_keys(release)).collect();
        let released = facts(&release.binary, &keys);
        assert_none_gone(release, &released, &facts(GRABD.as_ref(), &keys));
        assert!(released.len() > 80, "{released:#?}");
    }
}

#[test]
fn a_key_that_a_binary_lacks_is_caught() {
    let key = |table: &str, name: &str| Key { table: table.into(), name: name.into() };
    let kafka = sink_table("kafka");
    let tried = [("", "listen"), ("[limits]\n", "grabs"), (&kafka, "key")];
    let lacked = tried.map(|(table, name)| key(table, &format!("{name}x")));
    for binary in [GRABD.as_ref(), releases()[0].binary.as_path()] {
        assert_eq!(facts(binary, &lacked), Facts::new());
        assert_eq!(facts(binary, &[key(&sink_table("pulsar"), "topic")]), Facts::new());
        let found = facts(binary, &tried.map(|(table, name)| key(table, name)));
        assert!(
            found.len() > 3 && found.iter().any(|fact| fact.ends_with("key = pool")),
            "{found:#?}"
        );
    }
}

/// Each flag of `serve` is a key too.
fn node_keys(release: &Release) -> Vec<Key> {
    let facts = commands::facts(&commands::help(&release.binary));
    let flags = facts.iter().filter_map(|fact| fact.strip_prefix("grabd serve --"));
    let key = |flag: &str| {
        let (table, name) =
            flag.strip_prefix("limits-").map_or(("", flag), |it| ("[limits]\n", it));
        Key { table: table.into(), name: name.replace('-', "_") }
    };
    flags.filter(|flag| !flag.contains(' ')).map(key).collect()
}

/// The manual's first table of keys is for every type of sink. Each later one is under its type's heading.
fn sink_keys(release: &Release) -> Vec<Key> {
    let manual = release.manual("sinks.md");
    let (mut tables, mut heading, mut in_table) = (Vec::new(), "", false);
    for line in manual.lines() {
        if line.starts_with('#') {
            heading = line.trim_start_matches(['#', ' ']);
        } else if line.starts_with("| Key |") {
            tables.push((heading.to_lowercase(), Vec::new()));
            in_table = true;
        } else if let Some(row) = line.strip_prefix('|').filter(|_| in_table) {
            tables.last_mut().unwrap().1.extend(quoted(row.split('|').next().unwrap()));
        } else {
            in_table = false;
        }
    }
    let ((_, common), types) = tables.split_first().unwrap();
    let mut keys = Vec::new();
    for (kind, own) in types {
        let table = sink_table(kind);
        let names = common.iter().chain(own).filter(|name| !table.contains(&format!("\n{name} =")));
        keys.extend(names.map(|name| Key { table: table.clone(), name: name.to_string() }));
    }
    keys
}

fn sink_table(kind: &str) -> String {
    format!("[[sinks]]\nname = 'a'\ntype = '{kind}'\nurl = '127.0.0.1:1'\n")
}

/// The keys that the binary knows, and the values that it says they take.
fn facts(binary: &Path, keys: &[Key]) -> Facts {
    let folder = Scratch::new("settings");
    // With a file in place of its data folder, a node that likes its settings stops all the same.
    let data = folder.write("data", "");
    let complaint = |table: &str, name: &str| {
        let config = folder.write("grabd.toml", format!("{table}{name} = '?'\n"));
        let mut command = Command::new(binary);
        command.args(["serve", "--config", &config, "--data", &data, "--listen", "127.0.0.1:0"]);
        let output = command.env_clear().env("GRABD_API_KEY", API_KEY).output().unwrap();
        assert!(!output.status.success());
        String::from_utf8(output.stderr).unwrap()
    };
    let mut facts = Facts::new();
    for keys in keys.chunk_by(|a, b| a.table == b.table) {
        let unknown = complaint(&keys[0].table, MADE_UP);
        for Key { table, name } in keys {
            let said = complaint(table, name);
            let lacks_the_type = said.contains("unknown variant") && !said.contains("`?`");
            if said != unknown.replace(MADE_UP, name) && !lacks_the_type {
                let key = format!("{table}{name}").replace('\n', "; ");
                let choices = ["unknown variant `?`", "` must be "];
                let values =
                    choices.iter().find_map(|it| said.split_once(it)).unwrap_or_default().1;
                facts.extend(quoted(values).map(|value| format!("{key} = {value}")));
                facts.insert(key);
            }
        }
    }
    facts
}
