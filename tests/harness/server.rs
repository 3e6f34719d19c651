//! One server process, which is killed when it is dropped.

use std::fs;
use std::net::SocketAddr;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};

use tempfile::NamedTempFile;

use super::{Response, http, quadrat, store_url, wait_for};

const ANY_PORT: &str = "127.0.0.1:0";

pub struct Server {
    pub grpc: SocketAddr,
    pub http: SocketAddr,
    args: Vec<String>,
    variables: Vec<(String, String)>,
    process: Process,
}

impl Server {
    /// Runs `quadrat` with `args` on ephemeral ports, and waits until it listens.
    pub fn start(args: &[&str]) -> Self {
        Self::start_with(args, &[])
    }

    /// The same, with these in its environment.
    pub fn start_with(args: &[&str], variables: &[(&str, &str)]) -> Self {
        let args: Vec<String> = args.iter().map(|&arg| arg.into()).collect();
        let variables: Vec<_> =
            variables.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        let mut process = Process::spawn(quadrat(), &args, &variables, ANY_PORT, ANY_PORT);
        let Some((grpc, http)) = process.addresses() else {
            panic!("{args:?} ended before it listened:\n{}", process.log());
        };
        Self { grpc, http, args, variables, process }
    }

    pub fn shard(store: &Path, cache: &Path, shard: usize, shards: usize, flags: &[&str]) -> Self {
        let (store, cache) = (&store_url(store), cache.to_str().unwrap());
        let (shard, shards) = (shard.to_string(), shards.to_string());
        let args = [
            "shard-server",
            "--store",
            store,
            "--cache",
            cache,
            "--shard",
            &shard,
            "--shards",
            &shards,
        ];
        Self::start(&[&args, flags].concat())
    }

    pub fn merge(store: &Path, shard_servers: &[SocketAddr], flags: &[&str]) -> Self {
        let addresses: Vec<String> = shard_servers.iter().map(SocketAddr::to_string).collect();
        let addresses = addresses.join(",");
        let args = ["merge-server", "--store", &store_url(store), "--shard-servers", &addresses];
        Self::start(&[&args, flags].concat())
    }

    /// The most memory that the process has held. Needs Linux.
    pub fn peak_resident_bytes(&self) -> u64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.process.child.id()));
        let status = status.unwrap();
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
        1024 * peak.trim_end_matches("kB").trim().parse::<u64>().unwrap()
    }

    /// What `--server` takes.
    pub fn url(&self) -> String {
        format!("http://{}", self.grpc)
    }

    /// Where it serves PostgreSQL's protocol, if it was given `--postgres`.
    pub fn postgres(&self) -> SocketAddr {
        let log = self.log();
        log.split_once("postgres: ").unwrap().1.lines().next().unwrap().parse().unwrap()
    }

    /// Its standard error since it last started.
    pub fn log(&self) -> String {
        self.process.log()
    }

    #[track_caller]
    pub fn request(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: &str,
    ) -> Response {
        http::request(self.http, method, path, headers, body.as_bytes()).unwrap()
    }

    #[track_caller]
    pub fn wait_ready(&self) {
        wait_for(&format!("{:?} to be ready", self.args), || {
            let response = http::request(self.http, "GET", "/readyz", &[], b"").ok()?;
            (response.status == 200).then_some(())
        });
    }

    /// `kill -9`.
    pub fn kill(&mut self) {
        self.process.kill();
    }

    /// Sends a signal such as `TERM` or `INT`, and waits for the process to end.
    pub fn stop(&mut self, signal: &str) -> ExitStatus {
        self.signal(signal);
        self.ended()
    }

    pub fn ended(&mut self) -> ExitStatus {
        wait_for("the server to stop", || self.process.child.try_wait().unwrap())
    }

    /// Keeps its connections open and answers nothing, until [`Self::thaw`].
    pub fn freeze(&self) {
        self.signal("STOP");
    }

    pub fn thaw(&self) {
        self.signal("CONT");
    }

    /// Kills it if it still runs, starts it again on the same ports, and waits until it is ready.
    pub fn restart(&mut self) {
        self.restart_as(quadrat);
    }

    /// The same, from a shell that first runs `script`, which may set limits on the process.
    pub fn restart_after(&mut self, script: &str) {
        self.restart_as(|| {
            let (direct, mut shell) = (quadrat(), Command::new("sh"));
            shell.args(["-c", &format!("{script}; exec \"$0\" \"$@\"")]);
            shell.arg(direct.get_program()).stdin(Stdio::null());
            for (name, value) in direct.get_envs() {
                match value {
                    Some(value) => shell.env(name, value),
                    None => shell.env_remove(name),
                };
            }
            shell
        });
    }

    fn restart_as(&mut self, command: impl Fn() -> Command) {
        self.kill();
        // Another test may have been lent one of the ports meanwhile.
        self.process = wait_for("the server's ports to be free", || {
            let mut process = Process::spawn(
                command(),
                &self.args,
                &self.variables,
                &self.grpc.to_string(),
                &self.http.to_string(),
            );
            process.addresses().map(|_| process)
        });
        self.wait_ready();
    }

    pub fn signal(&self, signal: &str) {
        let kill = format!("kill -s {signal} {}", self.process.child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }
}

struct Process {
    child: Child,
    stderr: NamedTempFile,
}

impl Process {
    fn spawn(
        mut command: Command,
        args: &[String],
        variables: &[(String, String)],
        grpc: &str,
        http: &str,
    ) -> Self {
        let stderr = NamedTempFile::new().unwrap();
        command.envs(variables.iter().cloned());
        command.args(args).args(["--listen", grpc, "--http", http]);
        command.stdout(Stdio::null()).stderr(stderr.reopen().unwrap());
        Self { child: command.spawn().unwrap(), stderr }
    }

    /// Its gRPC and HTTP addresses, or `None` if it ends first.
    fn addresses(&mut self) -> Option<(SocketAddr, SocketAddr)> {
        wait_for("a server to listen", || match announced_addresses(&self.log()) {
            Some(addresses) => Some(Some(addresses)),
            None => self.child.try_wait().unwrap().map(|_| None),
        })
    }

    fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.stderr.path()).unwrap()).into()
    }

    fn kill(&mut self) {
        // Both succeed for a process that has already ended.
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            eprintln!("--- a server's log ---\n{}", self.log());
        }
    }
}

fn announced_addresses(log: &str) -> Option<(SocketAddr, SocketAddr)> {
    let (line, _) = log.split_once("listening: grpc=")?.1.split_once(['\n', '"'])?;
    let (grpc, http) = line.split_once(" http=")?;
    Some((grpc.parse().unwrap(), http.parse().unwrap()))
}
