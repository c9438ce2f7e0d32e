//! What every request passes through, as one function: a stack of layers would box a future for each.

use std::collections::HashSet;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Instant;

use axum::Router;
use axum::body::Body;
use axum::extract::{MatchedPath, Request};
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::Response;
use grabd_core::Cause;
use hyper::body::Incoming;
use opentelemetry::KeyValue;
use tower_service::Service;

use super::handlers::grab;
use super::problem::{Code, Language, Problem};
use super::{App, cors, envelope, router};
use crate::admission::Arrival;
use crate::admission::client_ip::client_ip;
use crate::telemetry::traces::Trace;

const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");
const TRACEPARENT: HeaderName = HeaderName::from_static("traceparent");
const PREFER: HeaderName = HeaderName::from_static("prefer");

/// What the front door knows of a request. Handlers find it among the request's extensions.
#[derive(Clone)]
pub struct Visit {
    pub arrival: Arrival,
    pub language: Language,
    pub trace: Option<Trace>,
    request_id: HeaderValue,
}

impl Visit {
    pub fn request_id(&self) -> &str {
        self.request_id.to_str().unwrap_or_default()
    }

    /// What the events that this request causes will say of it.
    pub fn cause(&self) -> Cause {
        Cause {
            request_id: Some(self.request_id().into()),
            traceparent: self.trace.map(|trace| trace.traceparent().into()),
        }
    }
}

pub struct Front {
    pub app: Arc<App>,
    router: Router,
    /// The routes' templates, which live as long as the metrics that they label.
    templates: parking_lot::Mutex<HashSet<&'static str>>,
}

impl Front {
    pub fn new(app: Arc<App>) -> Self {
        let router = router::router().route_layer(middleware::from_fn(name_route));
        Self { router: router.with_state(app.clone()), app, templates: Default::default() }
    }

    pub async fn answer(&self, peer: IpAddr, request: Request<Incoming>) -> Response {
        let app = &*self.app;
        let (head, body) = request.into_parts();
        let origin = cors::allowed_origin(&app.settings.cors_origins, &head.headers);
        if let Some(origin) = &origin
            && let Some(mut response) = cors::preflight(&head.method, &head.headers)
        {
            cors::allow(origin.clone(), response.headers_mut());
            return response;
        }
        let api = head.uri.path().starts_with("/v1/");
        let enveloped = app.settings.envelope && api && !prefers(&head.headers, "no-envelope");
        let visit = self.visit(peer, &head.headers, enveloped);
        let method = method_name(&head.method);

        // Grabs are nearly all of the traffic, so they skip the router and its extractors.
        let (route, mut response, problem) =
            if let Some((pool, order)) = grab::path(head.uri.path()) {
                match grab::grab(app, &visit, pool, order, &head, body).await {
                    Ok(response) => (grab::ROUTE, response, None),
                    Err(problem) => {
                        let mut response = problem.render(visit.language);
                        if problem.code == Code::MethodNotAllowed {
                            response
                                .headers_mut()
                                .insert(header::ALLOW, HeaderValue::from_static("POST"));
                        }
                        (grab::ROUTE, response, Some(problem))
                    }
                }
            } else {
                Box::pin(self.route(&visit, Request::from_parts(head, Body::new(body)))).await
            };
        self.record(&visit, route, method, response.status(), problem.as_ref());

        if enveloped {
            let code = problem.map(|problem| problem.code);
            response =
                Box::pin(envelope::wrap(response, code, route == grab::ROUTE, visit.language))
                    .await;
        }
        if let Some(origin) = origin {
            cors::allow(origin, response.headers_mut());
        }
        response.headers_mut().insert(REQUEST_ID, visit.request_id);
        response
    }

    fn visit(&self, peer: IpAddr, headers: &HeaderMap, enveloped: bool) -> Visit {
        let fit = |id: &&HeaderValue| {
            (1..=128).contains(&id.len()) && id.as_bytes().iter().all(u8::is_ascii_graphic)
        };
        let request_id =
            headers.get(REQUEST_ID).filter(fit).cloned().unwrap_or_else(new_request_id);
        let caller =
            headers.get(TRACEPARENT).and_then(|header| Trace::parse(header.to_str().ok()?));
        Visit {
            arrival: Arrival {
                ip: client_ip(peer, headers, &self.app.settings.trusted_proxies),
                at: Instant::now(),
            },
            language: Language::preferred(headers).unwrap_or(if enveloped {
                Language::Chinese
            } else {
                Language::English
            }),
            trace: self.app.tracer.as_ref().map(|tracer| tracer.begin(caller)).or(caller),
            request_id,
        }
    }

    async fn route(
        &self,
        visit: &Visit,
        mut request: Request,
    ) -> (&'static str, Response, Option<Problem>) {
        let _permit = match router::lane(request.method(), request.uri())
            .map(|lane| self.app.admission.enter(lane))
            .transpose()
            .map_err(Problem::from)
        {
            Ok(permit) => permit,
            Err(problem) => return ("other", problem.render(visit.language), Some(problem)),
        };
        request.extensions_mut().insert(visit.clone());
        let Ok(mut response) = self.router.clone().call(request).await;
        let route = response
            .extensions()
            .get::<MatchedPath>()
            .map_or("other", |path| self.template(path.as_str()));
        let problem = response.extensions_mut().remove::<Problem>();
        if let Some(problem) = &problem {
            let allow = response.headers_mut().remove(header::ALLOW);
            response = problem.render(visit.language);
            response.headers_mut().extend(allow.map(|allow| (header::ALLOW, allow)));
        }
        (route, response, problem)
    }

    fn template(&self, path: &str) -> &'static str {
        let mut known = self.templates.lock();
        known.get(path).copied().unwrap_or_else(|| {
            let path = &*String::from(path).leak();
            known.insert(path);
            path
        })
    }

    fn record(
        &self,
        visit: &Visit,
        route: &'static str,
        method: &'static str,
        status: StatusCode,
        problem: Option<&Problem>,
    ) {
        let (app, took) = (&self.app, visit.arrival.at.elapsed());
        app.metrics.answered(route, method, status.as_u16());
        if route == grab::ROUTE {
            app.metrics.time_grab(problem.is_none(), took);
            // Refused grabs come in storms, so they are counted and no more.
            if problem
                .is_some_and(|problem| !matches!(problem.code, Code::Internal | Code::Unavailable))
            {
                return;
            }
        } else {
            app.metrics.time_request(route, took);
        }
        let code = problem.map(|problem| problem.code.name());
        let ms = took.as_secs_f64() * 1000.0;
        tracing::debug!(method, route, status = status.as_u16(), code, ms, ip = %visit.arrival.ip, request_id = visit.request_id(), "answered");
        if let (Some(tracer), Some(trace), true) =
            (&app.tracer, visit.trace, route.starts_with("/v1/"))
        {
            tracer.end(trace, took, status.is_server_error(), || {
                let mut attributes = vec![
                    KeyValue::new("http.request.method", method),
                    KeyValue::new("http.route", route),
                    KeyValue::new("http.response.status_code", i64::from(status.as_u16())),
                    KeyValue::new("client.address", visit.arrival.ip.to_string()),
                    KeyValue::new("grabd.request_id", visit.request_id().to_owned()),
                ];
                attributes.extend(code.map(|code| KeyValue::new("grabd.code", code)));
                (format!("{method} {route}"), attributes)
            });
        }
    }
}

/// Whether the request's `Prefer` headers hold this preference (RFC 7240).
pub fn prefers(headers: &HeaderMap, preference: &str) -> bool {
    let lines = headers.get_all(PREFER).into_iter().filter_map(|line| line.to_str().ok());
    lines
        .flat_map(|line| line.split([',', ';']))
        .any(|given| given.trim().eq_ignore_ascii_case(preference))
}

async fn name_route(path: MatchedPath, request: Request, next: Next) -> Response {
    let mut response = next.run(request).await;
    response.extensions_mut().insert(path);
    response
}

fn method_name(method: &Method) -> &'static str {
    ["POST", "GET", "PUT", "PATCH", "DELETE", "HEAD"]
        .into_iter()
        .find(|known| method == known)
        .unwrap_or("other")
}

fn new_request_id() -> HeaderValue {
    // Short enough to be stored in a command without an allocation.
    let id: [u8; 20] = std::array::from_fn(|_| fastrand::alphanumeric() as u8);
    HeaderValue::from_bytes(&id).expect("letters and digits")
}
