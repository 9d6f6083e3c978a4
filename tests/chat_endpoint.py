"""An OpenAI-compatible endpoint on loopback."""

import json
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def completion(content, finish_reason="stop", **fields):
    choice = {"message": {"role": "assistant", "content": content, **fields}, "finish_reason": finish_reason}
    return 200, {}, {"choices": [choice], "usage": {"prompt_tokens": 50, "completion_tokens": 1}}


@contextmanager
def stand_in(distance):
    """A stand-in that gives its scripted replies first, and then compares the texts by `distance`.

    It names a group after its first item.
    A request with a field that is in `server.rejects` gets the response given there.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.requests.append((time.monotonic(), self.headers["Authorization"], body))
            server.headers = self.headers
            if rejected := [response for field, response in server.rejects.items() if field in body]:
                status, headers, reply = rejected[0]
            elif server.script:
                status, headers, reply = server.script.pop(0)
            elif "keywords" in (group := json.loads(body["messages"][1]["content"])):
                status, headers, reply = completion(json.dumps({"name": f"Like: {group['items'][0]}"}))
            else:
                texts = json.loads(body["messages"][1]["content"])
                anchor = texts.pop("anchor")
                ranked = sorted(texts, key=lambda letter: distance(anchor, texts[letter]))
                answer = ranked if len(ranked) > 2 else ranked[0]
                text = json.dumps({"answer": answer}) if "response_format" in body else ", ".join(answer)
                status, headers, reply = completion(text)
            data = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
            self.send_response(status)
            for name, value in {
                "Content-Type": "application/json",
                "Content-Length": len(data),
                **headers,
            }.items():
                self.send_header(name.replace("_", "-"), str(value))
            self.end_headers()
            self.wfile.write(data)

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.script, server.requests, server.url = [], [], f"http://127.0.0.1:{server.server_port}/v1"
    server.rejects = {}
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()
