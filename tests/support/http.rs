//! A plain HTTP/1.1 client and mock server that share no code with simctl.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

/// A request or a response, as it came.
#[derive(Clone, Debug)]
pub struct Message {
    pub first_line: String,
    headers: Vec<(String, String)>,
    pub body: String,
}

impl Message {
    /// `None` if the connection ends first.
    pub fn read(stream: &mut impl BufRead) -> Option<Self> {
        let mut lines = stream
            .lines()
            .map_while(Result::ok)
            .take_while(|line| !line.is_empty());
        let first_line = lines.next()?;
        let headers = lines.map(|line| {
            let (name, value) = line.split_once(':').unwrap();
            (name.to_lowercase(), value.trim().to_owned())
        });
        let mut message = Self {
            first_line,
            headers: headers.collect(),
            body: String::new(),
        };
        let length = message
            .header("content-length")
            .map_or(0, |length| length.parse().unwrap());
        stream.take(length).read_to_string(&mut message.body).ok()?;
        Some(message)
    }

    pub fn status(&self) -> u16 {
        self.first_line[9..12].parse().unwrap()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers
            .iter()
            .find(|(own, _)| own == name)
            .map(|(_, value)| value.as_str())
    }

    pub fn json(&self) -> Value {
        self.body.parse().unwrap()
    }
}

pub struct Connection(BufReader<TcpStream>);

impl Connection {
    pub fn to(url: &str) -> Self {
        let stream = TcpStream::connect(url.trim_start_matches("http://")).unwrap();
        // Only so that a broken server fails the test and does not hang it.
        stream
            .set_read_timeout(Some(Duration::from_secs(60)))
            .unwrap();
        Self(BufReader::new(stream))
    }

    pub fn write(&mut self, text: &str) {
        self.0.get_mut().write_all(text.as_bytes()).unwrap();
    }

    pub fn send(&mut self, start: &str, headers: &[&str], body: &str) {
        let headers: String = headers
            .iter()
            .map(|header| format!("{header}\r\n"))
            .collect();
        let length = body.len();
        self.write(&format!(
            "{start} HTTP/1.1\r\nHost: test\r\n{headers}Content-Length: {length}\r\n\r\n{body}"
        ));
    }

    pub fn read(&mut self) -> Option<Message> {
        Message::read(&mut self.0)
    }

    /// Reads up to and including `end`.
    pub fn read_through(&mut self, end: &str) -> String {
        read_through(&mut self.0, end)
    }

    /// Whether the server closes it, and not the read timeout.
    pub fn is_closed(&mut self) -> bool {
        self.0.read(&mut [0]).map_or_else(
            |error| error.kind() == std::io::ErrorKind::ConnectionReset,
            |count| count == 0,
        )
    }

    pub fn get(&mut self, path: &str, headers: &[&str]) -> Message {
        self.send(&format!("GET {path}"), headers, "");
        self.read().unwrap()
    }

    pub fn post(&mut self, path: &str, headers: &[&str], body: &str) -> Message {
        self.send(&format!("POST {path}"), headers, body);
        self.read().unwrap()
    }

    /// Gives the status path.
    pub fn create_job(&mut self) -> String {
        self.post("/jobs", &[], "")
            .header("location")
            .unwrap()
            .into()
    }
}

pub fn read_through(stream: &mut impl Read, end: &str) -> String {
    let mut bytes = Vec::new();
    while !bytes.ends_with(end.as_bytes()) {
        let mut byte = [0];
        stream.read_exact(&mut byte).unwrap();
        bytes.extend(byte);
    }
    String::from_utf8_lossy(&bytes).into()
}

/// A service on a loopback port that is given each connection as it is. Returns its URL.
pub fn raw_service(serve: impl Fn(BufReader<TcpStream>) + Send + Sync + 'static) -> String {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let serve = Arc::new(serve);
    std::thread::spawn(move || {
        for stream in listener.incoming().map_while(Result::ok) {
            let serve = serve.clone();
            std::thread::spawn(move || serve(BufReader::new(stream)));
        }
    });
    url
}

pub fn batch(ids: &[&str]) -> String {
    json!({ "records": ids.iter().map(|id| json!({ "id": id })).collect::<Vec<_>>() }).to_string()
}

/// Waits for what is bound to happen.
pub fn eventually<T>(mut attempt: impl FnMut() -> Option<T>) -> T {
    let pause = |_| std::thread::sleep(Duration::from_millis(20));
    (0..3_000)
        .map(pause)
        .find_map(|()| attempt())
        .expect("it never happened")
}

/// A service on a loopback port that answers by a rule, and keeps the requests.
pub struct Mock {
    pub port: u16,
    requests: Arc<std::sync::Mutex<Vec<Message>>>,
}

pub trait Stream: Read + Write + Send {}

impl<T: Read + Write + Send> Stream for T {}

pub fn answer(status: u16, headers: &[&str], body: &str) -> String {
    let headers: String = headers
        .iter()
        .map(|header| format!("{header}\r\n"))
        .collect();
    format!(
        "HTTP/1.1 {status} X\r\n{headers}Content-Length: {}\r\n\r\n{body}",
        body.len()
    )
}

impl Mock {
    pub fn new(rule: impl Fn(&Message) -> String + Send + Sync + 'static) -> Self {
        Self::over(|stream| Box::new(stream), rule)
    }

    pub fn over(
        wrap: impl Fn(TcpStream) -> Box<dyn Stream> + Send + 'static,
        rule: impl Fn(&Message) -> String + Send + Sync + 'static,
    ) -> Self {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let mock = Self {
            port: listener.local_addr().unwrap().port(),
            requests: Arc::default(),
        };
        let shared = Arc::new((rule, mock.requests.clone()));
        std::thread::spawn(move || {
            for stream in listener.incoming().map_while(Result::ok) {
                let (mut stream, shared) = (BufReader::new(wrap(stream)), shared.clone());
                std::thread::spawn(move || {
                    while let Some(request) = Message::read(&mut stream) {
                        let (rule, requests) = &*shared;
                        let answer = rule(&request);
                        requests.lock().unwrap().push(request);
                        let sent = stream.get_mut().write_all(answer.as_bytes());
                        if sent.is_err() || answer.contains("Connection: close") {
                            break;
                        }
                    }
                });
            }
        });
        mock
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    pub fn requests(&self) -> Vec<Message> {
        self.requests.lock().unwrap().clone()
    }
}

/// Accepts a job, and has finished it by the first poll.
pub fn quick_jobs(request: &Message) -> String {
    match request.first_line.starts_with("POST") {
        true => answer(202, &["Location: /jobs/1"], ""),
        false => answer(200, &[], r#"{"status":"completed"}"#),
    }
}
