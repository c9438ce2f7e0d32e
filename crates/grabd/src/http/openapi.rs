//! The OpenAPI document: what the handlers declare, and then what all routes have in common.

use serde_json::{Map, Value, json};
use utoipa::OpenApi;

use super::handlers::grab;
use super::problem::{Code, Document, Language};

/// An example of each schema that is a whole body. A test sends the requests among them.
const EXAMPLES: &str = include_str!("examples.json");

#[derive(OpenApi)]
#[openapi(
    info(
        title = "grabd",
        license(name = "MIT OR Apache-2.0", identifier = "MIT OR Apache-2.0"),
        description = "An order-grabbing service that never grants twice.\n\n\
            Every request can be repeated: after a 5xx or no answer, send it again. `null` means absent, and an \
            unknown field is refused. Every refusal is a problem document with a stable `code`."
    ),
    servers((url = ".")),
    tags((name = "pools"), (name = "orders"), (name = "claims"), (name = "workers"), (name = "events"), (name = "operations")),
    paths(grab::grab),
    components(schemas(Document, crate::admission::captcha::Challenge))
)]
struct Base;

pub fn base() -> utoipa::openapi::OpenApi {
    Base::openapi()
}

pub fn finish(declared: &utoipa::openapi::OpenApi) -> Value {
    let mut document = json!(declared);
    let examples: Value = serde_json::from_str(EXAMPLES).expect("the examples are JSON");
    let bearer =
        |description| json!({"type": "http", "scheme": "bearer", "description": description});
    document["components"]["securitySchemes"] = json!({
        "api_key": bearer("The platform's API key, which may do everything."),
        "read_key": bearer("A key that may only read."),
        "worker_token": bearer("A worker's JWT, signed by the platform, with `sub`, `exp` and `pools`."),
    });
    document["components"]["responses"] = refusals().into();
    let schemas = document["components"]["schemas"].clone();
    for (path, item) in entries(&mut document["paths"]) {
        let patch = item["patch"]["operationId"].clone();
        for (method, operation) in entries(item) {
            if method == "post" && operation["operationId"] == patch {
                operation["operationId"] =
                    format!("{}_by_post", patch.as_str().unwrap_or_default()).into();
                operation["description"] =
                    "The same as PATCH, for clients that cannot send that.".into();
            }
            complete(path, method, operation);
            illustrate(operation, &examples);
            // An empty or `null` body is `{}`, so a body is required only if one of its fields is.
            if let Some(body) = operation.get_mut("requestBody") {
                let content = &mut body["content"]["application/json"];
                let required = schemas[schema_name(content)].get("required").is_some();
                if !required {
                    content["schema"] = json!({"oneOf": [content["schema"], {"type": "null"}]});
                }
                body["required"] = required.into();
            }
        }
    }
    for (name, schema) in entries(&mut document["components"]["schemas"]) {
        if !name.ends_with("Input")
            && !name.ends_with("Patch")
            && !["Location", "Draw", "Wave"].contains(&name.as_str())
        {
            omit_nulls(schema);
        }
    }
    document
}

fn entries(object: &mut Value) -> impl Iterator<Item = (&String, &mut Value)> {
    object.as_object_mut().into_iter().flatten()
}

fn complete(path: &str, method: &str, operation: &mut Value) {
    if operation.get("security").is_none() {
        let keys = if method == "get" { &["api_key", "read_key"][..] } else { &["api_key"] };
        operation["security"] = keys.iter().map(|&key| json!({key: []})).collect();
    }
    let mut parameters = operation["parameters"].as_array().cloned().unwrap_or_default();
    let names = path.split('/').filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}'));
    let undeclared: Vec<_> = names
        .filter(|name| {
            !parameters.iter().any(|given| given["name"] == *name && given["in"] == "path")
        })
        .collect();
    parameters.splice(0..0, undeclared.into_iter().map(path_parameter));
    for parameter in &mut parameters {
        not_null(&mut parameter["schema"]);
        // Every route reads an empty value as an absent one.
        if parameter["in"] == "query" {
            parameter["allowEmptyValue"] = true.into();
        }
    }
    operation["parameters"] = parameters.into();

    let mut statuses = Vec::new();
    if operation["security"] != json!([{}]) {
        statuses.extend(["401", "403", "429"]);
    }
    if path.starts_with("/v1/") {
        statuses.extend(["400", "422", "500", "503"]);
    }
    statuses.extend(path.contains('{').then_some("404"));
    statuses.extend(operation.get("requestBody").map(|_| "413"));
    for status in statuses {
        if operation["responses"].get(status).is_none() {
            operation["responses"][status] =
                json!({"$ref": format!("#/components/responses/Problem{status}")});
        }
    }
    // A handler declares its own refusals by their codes alone.
    for (status, response) in entries(&mut operation["responses"]) {
        if status.as_str() >= "400" && response.get("$ref").or(response.get("content")).is_none() {
            let named = |code: &&Code| {
                response["description"]
                    .as_str()
                    .is_some_and(|text| text.starts_with(&format!("`{}`", code.name())))
            };
            response["content"] = problem(Code::ALL.iter().find(named).copied());
        }
    }
}

fn path_parameter(name: &str) -> Value {
    let id = json!({"type": "string", "minLength": 1, "maxLength": 128});
    let (schema, example) = match name {
        "pool" => (id, "campus"),
        "order" => (id, "1001"),
        "worker" => (id, "w1"),
        "claim" => {
            (json!({"type": "string", "format": "uuid"}), "01a3185c-5000-7000-8f3a-52c1d09be771")
        }
        _ => (id, "1"),
    };
    json!({"name": name, "in": "path", "required": true, "description": format!("The {name}'s id."), "schema": schema, "example": example})
}

fn refusals() -> Map<String, Value> {
    let described = [400, 401, 403, 404, 413, 422, 429, 500, 503].map(|status| {
        let codes: Vec<_> = Code::ALL.iter().copied().filter(|code| code.status() == status).collect();
        let names: Vec<_> = codes.iter().map(|code| format!("`{}`", code.name())).collect();
        let mut response = json!({"description": names.join(", "), "content": problem(codes.first().copied())});
        if matches!(status, 429 | 503) {
            response["headers"] = json!({"Retry-After": {"description": "Seconds to wait.", "schema": {"type": "integer"}}});
        }
        (format!("Problem{status}"), response)
    });
    described.into_iter().collect()
}

fn problem(example: Option<Code>) -> Value {
    let mut content = json!({"schema": {"$ref": "#/components/schemas/Problem"}});
    if let Some(code) = example {
        content["example"] = json!({"code": code, "status": code.status().as_u16(), "title": code.title(Language::English)});
    }
    json!({"application/problem+json": content})
}

fn schema_name(content: &Value) -> &str {
    content["schema"]["$ref"]
        .as_str()
        .unwrap_or_default()
        .trim_start_matches("#/components/schemas/")
}

/// Gives each JSON body under `value` the example of its schema, unless it has its own.
fn illustrate(value: &mut Value, examples: &Value) {
    for (key, child) in entries(value) {
        if key != "application/json" {
            illustrate(child, examples);
            continue;
        }
        let name = schema_name(child);
        let listed = name.strip_suffix("List").and_then(|item| examples.get(item));
        let example = examples
            .get(name)
            .cloned()
            .or(listed.map(|item| json!({"items": [item], "next": null})));
        if let (None, Some(example)) = (child.get("example"), example) {
            child["example"] = example;
        }
    }
}

/// A reply leaves an optional field out, where utoipa would say that it may also be `null`.
fn omit_nulls(schema: &mut Value) {
    let required = schema["required"].as_array().cloned().unwrap_or_default();
    for (key, child) in entries(schema) {
        match (key.as_str(), child) {
            ("allOf", Value::Array(parts)) => parts.iter_mut().for_each(omit_nulls),
            ("properties", fields) => {
                entries(fields)
                    .filter(|(name, _)| !required.contains(&json!(name)))
                    .for_each(|(_, field)| not_null(field));
            }
            _ => {}
        }
    }
}

fn not_null(schema: &mut Value) {
    if let Some([kind, null]) = schema["type"].as_array().map(Vec::as_slice)
        && null == "null"
    {
        schema["type"] = kind.clone();
    } else if let Some(choices) = schema["oneOf"].as_array()
        && let [other] =
            choices.iter().filter(|choice| choice["type"] != "null").collect::<Vec<_>>()[..]
    {
        *schema = other.clone();
    }
}
