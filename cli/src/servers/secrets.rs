//! Tokens and certificates, from flags, variables and files. clap would repeat a value that it
//! rejects, and show a variable's in `--help`, so tokens are taken as they come and checked here.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use clap::Args;
use itertools::Itertools;
use quadrat_core::{Error, Result, invalid};
use quadrat_service::serve::Tokens;
use quadrat_service::tls::{Authorities, Certificate};
use quadrat_service::{Dialer, MAX_TOKEN_BYTES, Token};

/// What a caller brings: a client, or a merge server calling its shard servers.
#[derive(Args)]
pub struct CallerArgs {
    /// The secret that the cluster's servers ask of every caller
    #[arg(long, env = "QUADRAT_TOKEN", hide_env_values = true, allow_hyphen_values = true)]
    token: Option<String>,
    /// A file that holds it, out of sight of the list of processes
    #[arg(long, env = "QUADRAT_TOKEN_FILE", value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// For a client or a merge server: call over TLS, and trust only the authorities in this PEM
    /// file
    #[arg(long, env = "QUADRAT_TLS_CA", value_name = "FILE")]
    tls_ca: Option<PathBuf>,
}

impl CallerArgs {
    pub fn dialer(&self) -> Result<Dialer> {
        Ok(Dialer {
            token: token("--token", self.token.as_deref(), self.token_file.as_deref())?,
            authorities: self.tls_ca.as_deref().map(Authorities::read).transpose()?,
        })
    }
}

#[derive(Args)]
pub struct SecretArgs {
    #[command(flatten)]
    pub caller: CallerArgs,
    /// A second secret, which allows only what changes nothing
    #[arg(long, env = "QUADRAT_READ_TOKEN", value_name = "TOKEN")]
    #[arg(hide_env_values = true, allow_hyphen_values = true)]
    read_token: Option<String>,
    /// A file that holds it
    #[arg(long, env = "QUADRAT_READ_TOKEN_FILE", value_name = "FILE")]
    read_token_file: Option<PathBuf>,
    /// A third secret, which allows only adding rows to tables as they are
    #[arg(long, env = "QUADRAT_INGEST_TOKEN", value_name = "TOKEN")]
    #[arg(hide_env_values = true, allow_hyphen_values = true)]
    ingest_token: Option<String>,
    /// A file that holds it
    #[arg(long, env = "QUADRAT_INGEST_TOKEN_FILE", value_name = "FILE")]
    ingest_token_file: Option<PathBuf>,
    /// Serve every port over TLS alone, with this PEM certificate chain
    #[arg(long, env = "QUADRAT_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's PEM private key
    #[arg(long, env = "QUADRAT_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
}

impl SecretArgs {
    pub fn has_token(&self) -> bool {
        self.caller.token.is_some() || self.caller.token_file.is_some()
    }

    pub fn check(&self) -> Result<(), String> {
        let lesser = [
            ("--read-token", self.read_token.is_some() || self.read_token_file.is_some()),
            ("--ingest-token", self.ingest_token.is_some() || self.ingest_token_file.is_some()),
        ];
        match lesser.into_iter().find(|(_, is_given)| *is_given && !self.has_token()) {
            Some((flag, _)) => {
                Err(format!("{flag} needs --token, or anyone could do more without it"))
            }
            None => Ok(()),
        }
    }

    /// The server asks its callers for the token that `dialer` gives to other servers.
    pub fn tokens(&self, dialer: &Dialer) -> Result<Option<Tokens>> {
        let read =
            token("--read-token", self.read_token.as_deref(), self.read_token_file.as_deref())?;
        let ingest = token(
            "--ingest-token",
            self.ingest_token.as_deref(),
            self.ingest_token_file.as_deref(),
        )?;
        let all =
            [("--token", &dialer.token), ("--read-token", &read), ("--ingest-token", &ingest)];
        for [(first, one), (second, other)] in all.into_iter().array_combinations() {
            if one.is_some() && one == other {
                return Err(invalid!("{second} is the same as {first}; give each its own secret"));
            }
        }
        Ok(dialer.token.clone().map(|full| Tokens { full, read, ingest }))
    }

    pub fn certificate(&self) -> Result<Option<Certificate>> {
        let files = self.tls_cert.as_deref().zip(self.tls_key.as_deref());
        files.map(|(chain, key)| Certificate::read(chain, key)).transpose()
    }
}

fn token(flag: &str, text: Option<&str>, file: Option<&Path>) -> Result<Option<Token>> {
    // A flag that was typed beats the other flag's variable.
    let variable = flag.replace("--", "QUADRAT_").replace('-', "_").to_uppercase();
    let is_in = |name: &str, value: &OsStr| std::env::var_os(name).is_some_and(|it| it == value);
    let (text, file) = match text.zip(file) {
        None => (text, file),
        Some((text, file)) => {
            match (is_in(&variable, text.as_ref()), is_in(&(variable + "_FILE"), file.as_ref())) {
                (true, false) => (None, Some(file)),
                (false, true) => (Some(text), None),
                _ => return Err(invalid!("give {flag} or {flag}-file, not both")),
            }
        }
    };
    let token = match (text, file) {
        (Some(text), _) => Token::new(text.as_bytes()).map_err(|error| error.context(flag)),
        // The path goes unnamed, as it may well be a token given to the wrong flag.
        (_, Some(path)) => read_token(path).map_err(|error| error.context(format!("{flag}-file"))),
        (None, None) => return Ok(None),
    };
    token.map(Some)
}

fn read_token(path: &Path) -> Result<Token> {
    let mut text = Vec::new();
    File::open(path)
        .and_then(|file| file.take(2 * MAX_TOKEN_BYTES as u64).read_to_end(&mut text))
        .map_err(|error| Error::from(error).context("can't read the file"))?;
    Token::new(&text)
}
