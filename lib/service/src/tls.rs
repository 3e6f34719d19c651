//! Certificates from PEM files, and what to do when a handshake fails.

use std::error::Error as StdError;
use std::path::Path;
use std::sync::Arc;

use quadrat_core::{Error, Result, invalid};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, TrustAnchor};
use rustls::{AlertDescription, CertificateError, RootCertStore, ServerConfig};
use tokio_rustls::TlsAcceptor;

/// A server's certificate chain and private key.
#[derive(Clone)]
pub struct Certificate(ServerConfig);

impl Certificate {
    pub fn read(chain: &Path, key: &Path) -> Result<Self> {
        let certificates = certificates("--tls-cert", chain)?;
        // The parser's own errors quote the file, which is a secret.
        let private_key =
            PrivateKeyDer::from_pem_slice(&read("--tls-key", key)?).map_err(|_| {
                invalid!("--tls-key: `{}` holds no unencrypted PEM private key", key.display())
            })?;
        #[allow(deprecated, reason = "ring lacks post-quantum key exchange, as the manual says")]
        let provider = rustls::crypto::ring::default_provider();
        ServerConfig::builder_with_provider(Arc::new(provider))
            .with_safe_default_protocol_versions()
            .and_then(|it| it.with_no_client_auth().with_single_cert(certificates, private_key))
            .map(Self)
            .map_err(|error| {
                let (chain, key) = (chain.display(), key.display());
                invalid!("can't use the certificate `{chain}` with the key `{key}`: {error}")
            })
    }

    /// `protocol` is the port's, as ALPN names it.
    pub(crate) fn acceptor(self, protocol: &str) -> TlsAcceptor {
        let Self(mut config) = self;
        config.alpn_protocols = vec![protocol.into()];
        Arc::new(config).into()
    }
}

/// The certificate authorities that a client trusts.
#[derive(Clone)]
pub struct Authorities(pub(crate) Vec<TrustAnchor<'static>>);

impl Authorities {
    pub fn read(path: &Path) -> Result<Self> {
        let mut store = RootCertStore::empty();
        for certificate in certificates("--tls-ca", path)? {
            let unusable = |error| invalid!("--tls-ca: can't use `{}`: {error}", path.display());
            store.add(certificate).map_err(unusable)?;
        }
        Ok(Self(store.roots))
    }
}

fn read(flag: &str, path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path).map_err(|error| {
        Error::from(error).context(format_args!("{flag}: can't read `{}`", path.display()))
    })
}

fn certificates(flag: &str, path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let found: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&read(flag, path)?).collect();
    let found = found.ok().filter(|found| !found.is_empty());
    found.ok_or_else(|| invalid!("{flag}: `{}` is not a PEM file of certificates", path.display()))
}

/// If a TLS failure is among the causes of `error`, says what it was and how to fix it.
pub fn explain(error: &(dyn StdError + 'static)) -> Option<String> {
    let wrapped = error.downcast_ref::<std::io::Error>().and_then(|error| error.get_ref());
    let Some(cause) = wrapped.and_then(|cause| cause.downcast_ref::<rustls::Error>()) else {
        return explain(error.source()?);
    };
    let advice = match cause {
        rustls::Error::InvalidMessage(_) => {
            "the server doesn't speak TLS, so write http:// and leave out --tls-ca"
        }
        rustls::Error::AlertReceived(AlertDescription::NoApplicationProtocol) => {
            "that port doesn't speak gRPC"
        }
        rustls::Error::InvalidCertificate(
            CertificateError::UnknownIssuer | CertificateError::BadSignature,
        ) => "give the certificate of its authority with --tls-ca",
        _ => "check the server's name, its --tls-cert and the caller's --tls-ca",
    };
    Some(format!("TLS failed ({cause}); {advice}"))
}
