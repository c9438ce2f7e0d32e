//! Whom a sink trusts: the authorities in its `ca_file`, or else the system's.

use std::path::Path;
use std::sync::Arc;

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};

/// The TLS settings of a broker that has a `tls` key, or `None` if that is false.
pub(super) fn if_wanted(
    ca_file: Option<&Path>,
    wanted: bool,
) -> Result<Option<Arc<ClientConfig>>, String> {
    config(ca_file, wanted).map(|config| wanted.then(|| config.into()))
}

/// A client's TLS settings. They trust nobody if TLS is not `wanted`.
pub(super) fn config(ca_file: Option<&Path>, wanted: bool) -> Result<ClientConfig, String> {
    let mut roots = RootCertStore::empty();
    match (ca_file, wanted) {
        (Some(_), false) => return Err("`ca_file` is given, but TLS is not asked for".into()),
        (Some(path), true) => {
            let certificates = CertificateDer::pem_file_iter(path)
                .and_then(Iterator::collect::<Result<Vec<_>, _>>)
                .map_err(|why| format!("cannot read `ca_file` {path:?}: {why}"))?;
            if roots.add_parsable_certificates(certificates).0 == 0 {
                return Err(format!("`ca_file` {path:?} holds no PEM certificate"));
            }
        }
        (None, true) => {
            roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        }
        (None, false) => {}
    }
    #[allow(deprecated, reason = "ring is the one provider, without post-quantum key exchange")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let builder = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(|why| why.to_string())?;
    Ok(builder.with_root_certificates(roots).with_no_client_auth())
}
