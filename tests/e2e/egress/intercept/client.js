// Node's own clients. Each step goes on only once an earlier part has come through.
const { once } = require("node:events");
const [http2, https] = ["http2", "https"].map(require);

const headers = { authorization: `Bearer ${process.env.TOKEN}` };

async function events() {
  const [reply] = await once(https.get("https://api.example.org/events", { headers }), "response");
  let text = "";
  for await (const piece of reply) {
    if (!text) https.get("https://api.example.org/more").on("response", (more) => more.resume());
    text += piece;
  }
  console.log(text.trim().replace("\n\n", ", "));
}

async function duplex() {
  const session = http2.connect("https://api.example.org");
  const call = session.request({ ":method": "POST", ":path": "/duplex", ...headers }, { waitForTrailers: true });
  call.on("wantTrailers", () => call.sendTrailers({ sum: "7" })).write("ping");
  const [message] = await once(call, "data");
  const [trailers] = await once(call.end(), "trailers");
  console.log(`${message} ${trailers.sum} ${trailers.told}`);
  const misdirected = session.request({ ":authority": "other.example.org", ":path": "/echo?astray", ...headers });
  console.log((await once(misdirected, "response"))[0][":status"]);
  session.destroy();
}

async function websocket() {
  const socket = new WebSocket("wss://api.example.org:8443/socket", { headers });
  socket.onopen = () => socket.send("bye");
  socket.onerror = ({ error }) => console.log(error);
  socket.onmessage = ({ data }) => (console.log(data), data === "bye" && process.exit());
}

events().then(duplex).then(websocket);
