//! What follows from a declaration, shown on one with every kind of default.

use serde_json::{Value as Json, json};

use super::*;
use crate::{Text, Wave};

declare! {
    /// A sample.
    #[serde(default)]
    pub struct Sample {
        /// How heavy it is.
        #[api(range(1..=9))]
        pub weight: u32 = 1,
        pub open: bool = true,
        #[api(max_items(1), keys_only)]
        pub labels: Vec<Text>,
        pub waves: Option<Vec<Wave>>,
    }
    patch SamplePatch;
}

fn given(request: Json) -> Given<Sample> {
    serde_json::from_value(request).unwrap()
}

#[test]
fn a_default_is_shown_and_never_stored() {
    for request in [json!({}), json!({"weight": null}), json!({"weight": "1", "open": true})] {
        let sample = given(request).values;
        assert_eq!(json!(sample), json!({}));
        let shown = |to_key| json!(Shown { fields: &sample, to_key });
        assert_eq!(shown(true), json!({"weight": 1, "open": true, "labels": []}));
        assert_eq!(shown(false), json!({"weight": 1, "open": true}));
    }
    assert_eq!(json!(given(json!({"open": false})).values), json!({"open": false}));
    assert_eq!(serde_json::from_str::<Sample>("{}").unwrap().weight, 1);
}

#[test]
fn a_patch_keeps_what_it_leaves_out_and_null_restores_the_default() {
    let old = given(json!({"weight": 5, "open": false})).values;
    let patch = SamplePatch::from(given(json!({"weight": null, "labels": [7]})));
    assert_eq!(json!(patch.apply(old)), json!({"open": false, "labels": ["7"]}));
}

#[test]
fn a_fault_is_named_by_its_path() {
    for (request, fault) in [
        (json!({"weight": 0}), "weight must be from 1 to 9, not 0"),
        (json!({"labels": ["a", "b"]}), "labels may have at most 1 items, not 2"),
        (
            json!({"waves": [{}, {"radius_m": 0.5}]}),
            "waves[1].radius_m must be from 1 to 20040000, not 0.5",
        ),
    ] {
        assert_eq!(given(request).values.check_fields(|_| true).unwrap_err().to_string(), fault);
    }
}

#[test]
fn the_schemas_have_its_limits_and_defaults() {
    let mut components = Vec::new();
    let [request, reply] = [Side::Request, Side::Reply]
        .map(|side| json!(object_schema::<Sample>(Object::new(), side, &mut components)));
    assert_eq!(
        request["properties"]["weight"],
        json!({"type": ["integer", "null"], "format": "int32", "minimum": 1, "maximum": 9,
            "description": "How heavy it is. Default: `1`."})
    );
    assert_eq!(request.get("required"), None);
    assert_eq!(reply["properties"]["weight"]["default"], 1);
    assert_eq!(reply["required"], json!(["weight", "open"]));
    assert!(components.iter().any(|(name, _)| name == "Wave"));
}
