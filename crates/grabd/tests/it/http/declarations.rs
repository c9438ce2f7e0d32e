//! Settings, terms and codes are each declared once. These hold the API and the manual to the document.

use grabd_lab::{Value, json};

use super::{city, launch};

const MANUAL: &str = include_str!("../../../../../docs/api.md");

fn fields<'a>(document: &'a Value, schema: &str) -> impl Iterator<Item = (&'a String, &'a Value)> {
    document["components"]["schemas"][schema]["properties"].as_object().unwrap().iter()
}

#[tokio::test]
async fn the_documents_limits_and_defaults_are_the_ones_that_apply() {
    let node = launch().start();
    let document = node.anonymous().get("/openapi.json").await.expect(200);
    let pool = city(&node).await;
    let fresh = node.platform().pool("fresh").create(json!({})).await;
    for (name, field) in fields(&document, "PoolSettings") {
        assert_eq!(fresh.get(name), field.get("default"), "{name}");
    }

    let mut checked = 0;
    for (schema, route) in [("PoolInput", ""), ("OrderPatch", "/orders/o1")] {
        for (name, field) in fields(&document, schema) {
            let Some((least, most)) = field["minimum"].as_i64().zip(field["maximum"].as_i64())
            else {
                continue;
            };
            let patch =
                async |value| pool.client.patch(&pool.path(route), json!({name: value})).await;
            for value in [least, most] {
                assert_eq!(patch(value).await.expect(200)[name], value, "{name}");
            }
            for value in [least - 1, most + 1] {
                assert_eq!(patch(value).await.refused(422, "invalid")["field"], *name);
            }
            checked += 1;
        }
    }
    assert!(checked >= 5);
}

#[tokio::test]
async fn the_manual_names_every_setting_term_and_code() {
    let document = launch().start().anonymous().get("/openapi.json").await.expect(200);
    for (name, _) in fields(&document, "PoolInput").chain(fields(&document, "OrderInput")) {
        assert!(MANUAL.contains(&format!("`{name}`")), "docs/api.md lacks `{name}`");
    }
    for code in grabd_core::Code::ALL {
        let (status, name) = (format!("| {} |", code.status()), format!("`{}`", code.name()));
        let listed = MANUAL.lines().any(|row| row.starts_with(&status) && row.contains(&name));
        assert!(listed, "docs/api.md lacks a row with {status} and {name}");
    }
}
