//! A mistake in `[[sinks]]` stops start-up with a message that names it, and no secret.

use grabd_lab::Launch;

use super::receiver::SECRET;
use crate::GRABD;

#[test]
fn mistakes_are_named() {
    let sink = |kind: &str, url: &str, more: &str| {
        format!("[[sinks]]\nname = 'a'\ntype = '{kind}'\nurl = '{url}'\n{more}\n")
    };
    let hook = |more: &str| {
        sink("webhook", "http://127.0.0.1:1/", &format!("secret = '{SECRET}'\n{more}"))
    };
    for (config, words) in [
        (hook("") + &hook(""), "two sinks are named"),
        (hook("").replace("'a'", "'a b'"), "`name`"),
        (hook("").replace("'webhook'", "'pulsar'"), "`type` must be one of `webhook`, `rabbitmq`"),
        (hook("").replace("[[sinks]]", "[sinks]"), "sinks"),
        (hook("secrets = 'hush'"), "sink \"a\": `secrets` is not a key"),
        (hook("types = ['claim.won']"), "claim.confirmed"),
        (hook("pools = []"), "`pools` is empty"),
        (hook("max_attempts = 0"), "max_attempts"),
        (hook("ca_file = 'ca.pem'"), "TLS is not asked for"),
        (hook("ca_file = 'ca.pem'").replace("http:", "https:"), "cannot read `ca_file`"),
        (sink("webhook", "localhost:1/hush", ""), "`url`"),
        (sink("webhook", "http://127.0.0.1:1/", ""), "`secret` is missing"),
        (sink("webhook", "http://127.0.0.1:1/", "secret = 'hush'"), "openssl rand"),
        (hook("topic = 't'"), "`topic` is not a key of a webhook sink"),
        (sink("kafka", "127.0.0.1:1", ""), "`topic` is missing"),
        (sink("kafka", "kafka://me:hush@127.0.0.1:1", "topic = 't'"), "keys of their own"),
        (sink("kafka", "127.0.0.1:1", "topic = 't'\npassword = 'hush'"), "go together"),
        (sink("kafka", "127.0.0.1:1", "topic = 't'\npassword = 123456"), "must be text, in quotes"),
        (
            sink("kafka", "127.0.0.1:1", "topic = 't'\ntls = 'hush'"),
            "sink \"a\": `tls` must be true or",
        ),
        (sink("kafka", "127.0.0.1:1", "topic = 't'\nsasl = 'hush'"), "`sasl` must be one of `"),
        (hook("timeout_ms = 'hush'"), "sink \"a\": `timeout_ms` must be a whole number"),
        (hook("max_attempts = 4294967296"), "`max_attempts` must be a whole number"),
        (hook("timeout_ms = 9223372036854775807"), "timeout_ms"),
        (hook("pools = ['']"), "`pools`"),
        (hook(r#""two\nlines" = 1"#), "`two lines` is not a key"),
        (hook("") + &hook("").replace("name = 'a'", ""), "sink number 2: `name` is missing"),
        ("sinks = ['amqp://me:hush@127.0.0.1:1']".into(), "[[sinks]]"),
        (sink("rabbitmq", "amqp://127.0.0.1:1", "tls = true"), "`tls` is not a key of a rabbitmq"),
        (
            sink("rabbitmq", "amqp://127.0.0.1:1", &format!("queue = '{:256}'", "")),
            "`queue` may have",
        ),
        (sink("rocketmq", "127.0.0.1:1", "topic = 'a.b'"), "`topic` must be"),
        (sink("rabbitmq", "amqp://me:hush#1@127.0.0.1:1", ""), "`url` must be"),
    ] {
        let log = Launch::new(GRABD).config(&config).start_failing();
        assert!(log.contains(words) && !log.contains("hush"), "{config}gave {log}");
        assert_eq!(log.lines().count(), 1, "{log}");
    }
}
