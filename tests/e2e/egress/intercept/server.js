// An API that repeats what it is told, in many ways. It prints each request's path and credentials.
const { spawn } = require("node:child_process");
const { createHash } = require("node:crypto");
const [fs, http, http2, https, zlib] = ["fs", "http", "http2", "https", "zlib"].map(require);

const identity = (name) => ({ cert: fs.readFileSync(`${name}.crt`), key: fs.readFileSync(`${name}.key`) });
const note = ({ url, headers }) => console.log(url, headers.authorization);
let waiting;

const routes = {
  echo: (told, reply) => reply.writeHead(200, { "x-told": told }).end(`${told}\n`),
  gzip: (told, reply) => reply.writeHead(200, { "content-encoding": "gzip" }).end(zlib.gzipSync(`${told}\n`)),
  brotli: (told, reply) => reply.writeHead(200, { "content-encoding": "br" }).end(zlib.brotliCompressSync(told)),
  partial: (told, reply) => reply.writeHead(206).end(told.slice(0, -1)),
  range: (told, reply, request) => (request.headers.range ? routes.partial : routes.echo)(told, reply),
  away: (_, reply) => reply.writeHead(307, { location: "https://other.example.org/echo?away" }).end(),
  // The rest follows only once the client has seen the start.
  events(told, reply) {
    reply.writeHead(200, { "content-type": "text/event-stream" }).write(`data: one\n\ndata: ${told.slice(0, 20)}`);
    waiting = () => reply.end(`${told.slice(20)}\n\n`);
  },
  more: (_, reply) => (waiting(), reply.end()),
  broken: (_, reply) => reply.write("half\n", () => reply.destroy(new Error("broken"))),
  upload(_, reply, request) {
    const hash = createHash("sha256");
    request.on("data", (bytes) => hash.update(bytes)).on("end", () => reply.end(`${hash.digest("hex")}  -\n`));
  },
  // Like a gRPC stream: messages go both ways, with no line breaks, and trailers end it.
  duplex(told, reply, request) {
    request.on("data", (bytes) => reply.write(bytes));
    request.on("end", () => (reply.addTrailers({ told, sum: request.trailers.sum }), reply.end()));
  },
  git(told, reply, request) {
    if (told !== `Basic ${btoa(`me:${process.env.VALUE}`)}`) {
      return reply.writeHead(401, { "www-authenticate": "Basic" }).end();
    }
    const [path, query = ""] = request.url.split("?");
    const { PATH } = process.env;
    const env = {
      PATH, PATH_INFO: path, QUERY_STRING: query, REQUEST_METHOD: request.method, REMOTE_USER: "me",
      CONTENT_TYPE: request.headers["content-type"], GIT_PROJECT_ROOT: process.cwd(), GIT_HTTP_EXPORT_ALL: "1",
    };
    const [backend, pieces] = [spawn("git", ["http-backend"], { env }), []];
    // The backend may leave as soon as it has the pack, before the request has ended.
    request.pipe(backend.stdin.on("error", () => {}));
    backend.stdout.on("data", (bytes) => pieces.push(bytes)).on("end", () => {
      const all = Buffer.concat(pieces);
      reply.writeHead(200, { "content-type": /Content-Type: (.*)/.exec(all)[1] });
      reply.end(all.subarray(all.indexOf("\r\n\r\n") + 4));
    });
  },
};

function answer(request, reply) {
  note(request);
  routes[request.url.split(/[/?]/)[1]](request.headers.authorization ?? "", reply, request);
}

// Sends the credentials in two fragments with a ping between them, and then the client's first message.
function upgrade(request, socket) {
  note(request);
  const { authorization: told, "sec-websocket-key": key, "sec-websocket-extensions": offer } = request.headers;
  const accept = createHash("sha1").update(`${key}258EAFA5-E914-47DA-95CA-C5AB0DC85B11`).digest("base64");
  const head = ["HTTP/1.1 101 OK", "Connection: Upgrade", "Upgrade: websocket", `Sec-WebSocket-Accept: ${accept}`];
  if (offer) head.push("Sec-WebSocket-Extensions: permessage-deflate");
  socket.on("error", () => {}).write(`${head.join("\r\n")}\r\n\r\n`);
  const send = (first, text) => socket.write(Buffer.from([first, text.length, ...Buffer.from(text)]));
  socket.once("data", (frame) => {
    send(0x01, told.slice(0, 20));
    send(0x89, told);
    send(0x80, told.slice(20));
    send(0x81, frame.subarray(6, 6 + (frame[1] & 127)).map((byte, at) => byte ^ frame[2 + (at % 4)]));
  });
}

const servers = {
  80: http.createServer(answer),
  443: http2.createSecureServer({ ...identity("server"), allowHTTP1: true }, answer),
  444: https.createServer(identity("server"), answer),
  8443: https.createServer(identity("server"), answer).on("upgrade", upgrade),
  9443: https.createServer(identity("stranger"), answer),
};
const listening = ([port, server]) => new Promise((done) => server.listen(port, process.env.ADDRESS, done));
Promise.all(Object.entries(servers).map(listening)).then(() => console.log("listening"));
