use base64::Engine;
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use serde_json::{Value, json};

use crate::support::*;

#[test]
fn off_loopback_the_server_refuses_to_start_without_access_control() {
    let folder = Folder::with_model();
    folder.run("serve pbc.rf --listen 0.0.0.0:0").refused(2, &["--api-keys", "--trust-gateway"]);
    folder.run("demo --listen 0.0.0.0:0").refused(2, &["loopback"]);
    folder.run("serve pbc.rf --client-header x-user").refused(2, &["--trust-gateway"]);
    let mut declined = folder.command("serve pbc.rf");
    declined.env("RISKFOREST_LISTEN", "0.0.0.0:0").env("RISKFOREST_TRUST_GATEWAY", "false");
    assert_eq!(declined.output().unwrap().status.code(), Some(2));
}

#[test]
fn an_open_server_rejects_foreign_hosts_and_origins() {
    let server = Folder::with_model().start("serve pbc.rf --audit off --cors-origin https://ehr.example.org");
    let with = |name, value| server.send("GET", "/v1/models", &[(name, value)], "");
    let own = format!("http://{}", server.address);
    for host in ["example.org", "localhost.example.org", "127.0.0.1.example.org:80"] {
        assert_eq!(with("host", host).status, 403);
    }
    assert!(
        ["https://example.org", "null", "http://localhost:1"]
            .into_iter()
            .all(|origin| with("origin", origin).status == 403)
    );
    assert!(
        with("host", "localhost:9").status == 200
            && with("host", "[::1]").status == 200
            && with("origin", &own).status == 200
    );
    assert_eq!(
        with("origin", "https://ehr.example.org").headers["access-control-allow-origin"],
        "https://ehr.example.org"
    );
    assert!(!with("origin", &own).headers.contains_key("access-control-allow-origin"));
}

fn status_with(server: &Server, path: &str, token: &str) -> u16 {
    server.send("GET", path, &[("authorization", &format!("Bearer {token}"))], "").status
}

#[test]
fn keys_are_stored_hashed_and_can_be_revoked_while_serving() {
    let folder = Folder::with_model();
    let [first, second] =
        ["ward", "lab"].map(|name| folder.run(&format!("keys add {name} --api-keys keys")).ok().out.trim().to_owned());
    let file = String::from_utf8(folder.read("keys")).unwrap();
    assert!(!file.contains(&first[3..]));
    let server = folder.start("serve pbc.rf --audit off --api-keys keys --cors-origin https://ehr.example.org");
    assert!(server.predict(&patient()).status == 401 && server.get("/metrics").headers["www-authenticate"] == "Bearer");
    assert!(["/healthz", "/readyz", "/", "/docs/"].into_iter().all(|path| server.get(path).status == 200));
    let preflight = [("origin", "https://ehr.example.org"), ("access-control-request-method", "POST")];
    assert_eq!(server.send("OPTIONS", "/v1/models/pbc/predict", &preflight, "").status, 200);
    assert!(
        status_with(&server, "/v1/models", &first) == 200 && status_with(&server, "/v1/models", &first[..60]) == 401
    );
    assert_eq!(status_with(&server, "/v1/models", file.split_whitespace().nth(1).unwrap()), 401);
    folder.write("keys", file.lines().nth(1).unwrap());
    eventually(|| status_with(&server, "/v1/models", &first) == 401);
    assert_eq!(status_with(&server, "/v1/models", &second), 200);
}

#[test]
fn a_path_prefix_does_not_change_who_may_call_a_route() {
    let folder = Folder::with_model();
    let key = folder.run("keys add ward --api-keys keys").ok().out.trim().to_owned();
    // Most of these prefixes are the start, or the whole, of some route's own path.
    for prefix in ["/risk", "/health", "/ready", "/healthz", "/docs", "/v1", "/fhir", "/cds-services"] {
        let server = folder.start(&format!("serve pbc.rf --audit off --api-keys keys --path-prefix {prefix}"));
        for probe in ["/healthz", "/readyz"] {
            assert_eq!(server.get(probe).status, 200, "{probe} beside {prefix}");
        }
        for public in ["/healthz", "/readyz", "/", "/assets/main.js", "/docs/", "/fhir/metadata"] {
            assert_eq!(server.get(&format!("{prefix}{public}")).status, 200, "{public} under {prefix}");
        }
        for protected in ["/v1/models", "/v1/models/pbc", "/metrics", "/cds-services"] {
            let path = format!("{prefix}{protected}");
            assert_eq!([server.get(&path).status, status_with(&server, &path, &key)], [401, 200], "{path}");
        }
        let metrics =
            server.send("GET", &format!("{prefix}/metrics"), &[("authorization", &format!("Bearer {key}"))], "");
        if prefix != "/healthz" {
            let both_probes = r#"riskforest_requests_total{route="/healthz",model="",status="200"} 2"#;
            assert!(metrics.text.contains(both_probes), "{prefix}: {}", metrics.text);
        }
    }
}

#[test]
fn an_unknown_path_or_method_is_guarded_and_refused_like_its_neighbours() {
    let folder = Folder::with_model();
    let bearer = format!("Bearer {}", folder.run("keys add ward --api-keys keys").ok().out.trim());
    let (problem, outcome) = ("application/problem+json", "application/fhir+json");
    for prefix in ["", "/risk"] {
        let server = folder.start(&format!("serve pbc.rf --audit off --api-keys keys --path-prefix {prefix}/"));
        for (path, without_key, with_key, content_type) in [
            ("/nothing", 401, 404, problem),
            ("/v1/models", 401, 405, problem),
            ("/healthz", 405, 405, problem),
            ("/fhir/Patient/1", 401, 404, outcome),
            ("/fhir/metadata", 405, 405, outcome),
            ("/fhir/RiskAssessment/$predict", 401, 405, outcome),
            ("/cds-services", 401, 405, outcome),
            ("/cds-services/pbc/nothing", 401, 404, outcome),
        ] {
            let path = format!("{prefix}{path}");
            for (headers, status) in [(&[][..], without_key), (&[("authorization", bearer.as_str())], with_key)] {
                let reply = server.send("DELETE", &path, headers, "");
                assert_eq!(reply.status, status, "{path}");
                assert_eq!(reply.headers["content-type"], content_type, "{path}");
                assert!(reply.headers["cache-control"] == "no-store" && reply.headers.contains_key("x-request-id"));
            }
        }
    }
}

/// A P-384 key whose private number is one repeated byte, as PKCS #8.
pub fn signing_key(byte: u8) -> EncodingKey {
    let prefix = hex::decode("304e020100301006072a8648ce3d020106052b81040022043730350201010430").unwrap();
    EncodingKey::from_ec_der(&[prefix, vec![byte; 48]].concat())
}

pub fn key_set(key: &EncodingKey) -> String {
    let mut public = serde_json::to_value(Jwk::from_encoding_key(key, Algorithm::ES384).unwrap()).unwrap();
    public["kid"] = "k1".into();
    json!({"keys": [public, {"kty": "oct", "kid": "k1", "k": "c2VjcmV0"}]}).to_string()
}

pub fn token(algorithm: Algorithm, key: &EncodingKey, changes: Value) -> String {
    let now = jsonwebtoken::get_current_timestamp();
    let claims = with(
        json!({"iss": "https://id.example.org", "aud": "risk", "sub": "ward", "iat": now, "exp": now + 300}),
        changes,
    );
    jsonwebtoken::encode(&Header { kid: Some("k1".into()), ..Header::new(algorithm) }, &claims, key).unwrap()
}

#[test]
fn a_token_needs_the_right_issuer_audience_time_and_signature() {
    let (folder, key) = (Folder::with_model(), signing_key(1));
    folder.write("jwks.json", key_set(&key));
    folder.run("serve pbc.rf --jwt-issuer https://id.example.org=jwks.json").refused(2, &["--jwt-audience"]);
    let server =
        folder.start("serve pbc.rf --audit off --jwt-issuer https://id.example.org=jwks.json --jwt-audience risk");
    let signed = |changes: Value| token(Algorithm::ES384, &key, changes);
    let valid = signed(json!({"aud": ["other", "risk"]}));
    assert_eq!(status_with(&server, "/v1/models", &valid), 200);
    let unsigned = base64::prelude::BASE64_URL_SAFE_NO_PAD.encode(r#"{"alg":"none"}"#);
    let wrong = [
        signed(json!({"iss": "https://other.example.org"})),
        signed(json!({"aud": "other"})),
        signed(json!({"aud": null})),
        signed(json!({"exp": 1_000_000_000})),
        signed(json!({"exp": null})),
        signed(json!({"nbf": 9_000_000_000u64})),
        token(Algorithm::ES384, &signing_key(2), json!({})),
        token(Algorithm::HS256, &EncodingKey::from_secret(b"secret").unwrap(), json!({})),
        format!("{unsigned}.{}.", valid.split('.').nth(1).unwrap()),
    ];
    assert_eq!(wrong.map(|token| status_with(&server, "/v1/models", &token)), [401; 9]);
}
