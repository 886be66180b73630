// An HTTP/2 server over TLS. It prints its port, then a line of JSON for each request that it accepts.
// Arguments: certificate, key, and a fault for every third request: "none", "refuse" or "goaway".
import { readFileSync } from "node:fs";
import http2 from "node:http2";

const [certificate, key, fault] = process.argv.slice(2);
const server = http2.createSecureServer({ cert: readFileSync(certificate), key: readFileSync(key) });
let sessions = 0;
let streams = 0;

server.on("session", (session) => {
  const number = ++sessions;
  session.on("error", () => {});
  session.on("stream", (stream, headers) => {
    stream.on("error", () => {});
    const due = ++streams % 3 === 0 ? fault : "none";
    if (due === "refuse") {
      stream.close(http2.constants.NGHTTP2_REFUSED_STREAM);
      return;
    }
    const chunks = [];
    stream.on("data", (chunk) => chunks.push(chunk));
    stream.on("end", () => {
      console.log(JSON.stringify({ session: number, stream: streams, headers, body: Buffer.concat(chunks).toString() }));
      if (due === "goaway") session.close();
      stream.respond({ ":status": 200 });
      stream.end("ok");
    });
  });
});
server.listen(0, "127.0.0.1", () => console.log(server.address().port));
