//! The stored JSON of settings and orders, which other releases read and an order's digest is made of.

use grabd_core::{Content, Settings};
use serde::Serialize;
use serde::de::DeserializeOwned;

const SETTINGS: &str = r#"{"max_active":0,"worker_may":["grab","release"],"hold_ms":5,"regrab":true,"waitlist":2,"draw":{"window_ms":9,"by":"lottery"},"waves":[{"after_ms":0},{"after_ms":7,"radius_m":50.0,"min_tier":0}],"challenge":"always","paused":true}"#;
const CONTENT: &str = r#"{"slots":2,"terms":{"opens_at":1,"expires_at":2,"location":{"lat":0.0,"lng":0.0},"tags":["van"],"workers":[],"hold_ms":5,"draw":{"window_ms":9,"by":"score"},"waves":[{"after_ms":0}]},"payload":{"data":1.50,"private":"x"}}"#;

fn rewrite<T: Serialize + DeserializeOwned>(stored: &str) -> serde_json::Result<String> {
    serde_json::to_string(&serde_json::from_str::<T>(stored)?)
}

#[test]
fn what_the_first_release_stored_is_written_again_byte_for_byte() {
    for stored in ["{}", r#"{"worker_may":[]}"#, SETTINGS] {
        assert_eq!(rewrite::<Settings>(stored).unwrap(), stored);
    }
    let (plain, no_waves) = (
        r#"{"slots":1,"terms":{},"payload":{}}"#,
        r#"{"slots":1,"terms":{"waves":[]},"payload":{}}"#,
    );
    for stored in [plain, no_waves, CONTENT] {
        assert_eq!(rewrite::<Content>(stored).unwrap(), stored);
    }
}

/// Or this node would erase the field when it next wrote the row.
#[test]
fn a_field_from_a_newer_release_is_refused_at_every_depth() {
    fn check<T: Serialize + DeserializeOwned>(stored: &str) {
        for (at, _) in stored.match_indices('{') {
            let newer = format!(r#"{}{{"newer":1,{}"#, &stored[..at], &stored[at + 1..]);
            let error = rewrite::<T>(&newer).expect_err(&newer);
            assert!(error.to_string().contains("unknown field `newer`"), "{newer}: {error}");
        }
    }
    check::<Settings>(SETTINGS);
    check::<Content>(CONTENT);
}
