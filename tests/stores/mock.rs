//! Just enough of S3, in memory, to misbehave on demand. It checks no signature.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

use parking_lot::{Mutex, MutexGuard};
use reqwest::Url;

/// So few that every listing has several pages.
const PAGE_KEYS: usize = 2;

pub struct Request {
    pub method: String,
    /// Without the bucket.
    pub key: String,
    pub query: HashMap<String, String>,
    pub headers: HashMap<String, String>,
    body: Vec<u8>,
}

pub enum Fault {
    /// Does nothing, and answers with this status and body.
    Answer(u16, String),
    /// Does as asked, and answers with this status.
    DoAndAnswer(u16),
    /// Does as asked, and closes the connection.
    DoAndHangUp,
    IgnoreCondition,
}

type Script = Box<dyn FnMut(&Request) -> Option<Fault> + Send>;

#[derive(Default)]
pub struct State {
    pub objects: BTreeMap<String, Vec<u8>>,
    /// The parts of the uploads that are under way, by key.
    pub uploads: HashMap<String, BTreeMap<u32, Vec<u8>>>,
    /// Every request, with the status that it got.
    pub requests: Vec<(Request, Option<u16>)>,
    script: Option<Script>,
}

pub struct Mock {
    pub endpoint: String,
    state: Arc<Mutex<State>>,
}

/// A status, extra headers and a body.
type Reply = (u16, String, Vec<u8>);

impl Mock {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let endpoint = format!("http://{}", listener.local_addr().unwrap());
        let state = Arc::<Mutex<State>>::default();
        let shared = Arc::downgrade(&state);
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let Some(state) = shared.upgrade() else { return };
                thread::spawn(move || serve(stream, &state));
            }
        });
        Self { endpoint, state }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    /// Asks `script` about each request from now on.
    pub fn misbehave(&self, script: impl FnMut(&Request) -> Option<Fault> + Send + 'static) {
        self.state().script = Some(Box::new(script));
    }
}

fn serve(stream: TcpStream, state: &Mutex<State>) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let mut stream = BufReader::new(stream);
    loop {
        let request = read_request(&mut stream)?;
        let is_head = request.method == "HEAD";
        let Some((status, headers, body)) = state.lock().handle(request) else { return Ok(()) };
        let head = format!(
            "HTTP/1.1 {status} -\r\nContent-Length: {}\r\nETag: \"0\"\r\n{headers}\r\n",
            body.len()
        );
        stream
            .get_mut()
            .write_all(&[head.as_bytes(), if is_head { &[] } else { &body }].concat())?;
    }
}

fn read_request(stream: &mut BufReader<TcpStream>) -> io::Result<Request> {
    let mut lines = stream.by_ref().lines();
    let first = lines.next().ok_or(io::ErrorKind::UnexpectedEof)??;
    let mut headers = HashMap::new();
    while let Some((name, value)) = lines.next().transpose()?.unwrap_or_default().split_once(": ") {
        headers.insert(name.to_ascii_lowercase(), value.to_owned());
    }
    let mut body = vec![0; headers.get("content-length").map_or(0, |it| it.parse().unwrap())];
    stream.read_exact(&mut body)?;
    let words: Vec<_> = first.split(' ').collect();
    let url = Url::parse(&format!("http://mock{}", words[1])).unwrap();
    let key = url.path()[1..].split_once('/').map_or("", |(_bucket, key)| key).to_owned();
    let query = url.query_pairs().into_owned().collect();
    Ok(Request { method: words[0].to_owned(), key, query, headers, body })
}

fn plain(status: u16, body: impl Into<Vec<u8>>) -> Reply {
    (status, String::new(), body.into())
}

impl State {
    fn handle(&mut self, mut request: Request) -> Option<Reply> {
        let reply = match self.script.as_mut().and_then(|script| script(&request)) {
            None => Some(self.apply(&mut request)),
            Some(Fault::Answer(status, body)) => Some(plain(status, body)),
            Some(Fault::DoAndAnswer(status)) => {
                self.apply(&mut request);
                Some(plain(status, ""))
            }
            Some(Fault::DoAndHangUp) => {
                self.apply(&mut request);
                None
            }
            Some(Fault::IgnoreCondition) => {
                request.headers.remove("if-none-match");
                Some(self.apply(&mut request))
            }
        };
        self.requests.push((request, reply.as_ref().map(|reply| reply.0)));
        reply
    }

    fn apply(&mut self, request: &mut Request) -> Reply {
        let (key, body) = (request.key.clone(), std::mem::take(&mut request.body));
        match (request.method.as_str(), request.query.contains_key("uploadId")) {
            ("GET", _) if request.query.contains_key("list-type") => return self.list(request),
            ("GET" | "HEAD", _) => return self.get(request),
            ("PUT", false) => {
                if request.headers.contains_key("if-none-match") && self.objects.contains_key(&key)
                {
                    return plain(412, "");
                }
                self.objects.insert(key, body);
            }
            ("DELETE", false) => _ = self.objects.remove(&key),
            ("POST", false) => {
                self.uploads.insert(key, BTreeMap::new());
                return plain(200, "<Result><UploadId>1</UploadId></Result>");
            }
            (_, true) if !self.uploads.contains_key(&key) => return plain(404, ""),
            ("PUT", true) => {
                let number = request.query["partNumber"].parse().unwrap();
                self.uploads.get_mut(&key).unwrap().insert(number, body);
            }
            ("POST", true) => {
                let parts: Vec<_> = self.uploads.remove(&key).unwrap().into_values().collect();
                if parts.iter().rev().skip(1).any(|part| part.len() < 5 << 20) {
                    return plain(400, "<Error><Code>EntityTooSmall</Code></Error>");
                }
                self.objects.insert(key, parts.concat());
                return plain(200, "<Result><ETag>0</ETag></Result>");
            }
            ("DELETE", true) => _ = self.uploads.remove(&key),
            _ => return plain(405, ""),
        }
        plain(200, "")
    }

    fn get(&self, request: &Request) -> Reply {
        let Some(bytes) = self.objects.get(&request.key) else { return plain(404, "") };
        let Some(range) = request.headers.get("range") else { return plain(200, bytes.clone()) };
        let (first, last) = range.strip_prefix("bytes=").unwrap().split_once('-').unwrap();
        let (first, last): (usize, usize) = (first.parse().unwrap(), last.parse().unwrap());
        if first >= bytes.len() {
            return plain(416, "");
        }
        let last = last.min(bytes.len() - 1);
        let header = format!("Content-Range: bytes {first}-{last}/{}\r\n", bytes.len());
        (206, header, bytes[first..=last].to_vec())
    }

    fn list(&self, request: &Request) -> Reply {
        let parameter = |name| request.query.get(name).map_or("", String::as_str);
        let (prefix, by_folder) = (parameter("prefix"), parameter("delimiter") == "/");
        let after = parameter("continuation-token").max(parameter("start-after"));
        let keys = self.objects.keys().filter(|key| key.starts_with(prefix));
        let names = keys.map(|key| match key[prefix.len()..].find('/').filter(|_| by_folder) {
            Some(slash) => &key[..=prefix.len() + slash],
            None => key.as_str(),
        });
        let names = Vec::from_iter(BTreeSet::from_iter(names.filter(|name| *name > after)));
        let item = |name: &&str| match self.objects.get(*name) {
            Some(bytes) => format!(
                "<Contents><Key>{name}</Key><Size>{}</Size>\
                 <LastModified>{}</LastModified></Contents>",
                bytes.len(),
                jiff::Timestamp::now()
            ),
            None => format!("<CommonPrefixes><Prefix>{name}</Prefix></CommonPrefixes>"),
        };
        let mut page: String = names.iter().take(PAGE_KEYS).map(item).collect();
        if names.len() > PAGE_KEYS {
            let last = names[PAGE_KEYS - 1];
            page += &format!("<NextContinuationToken>{last}</NextContinuationToken>");
        }
        plain(200, format!("<ListBucketResult>{page}</ListBucketResult>"))
    }
}
