"""Receive alerts from `roadpulse webhook http://127.0.0.1:PORT`: check the signature, and drop repeats."""

import base64
import hmac
import json
import os
import sys
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

secret = os.environ["ROADPULSE_WEBHOOK_SECRET"]
key = base64.b64decode(secret.removeprefix("whsec_")) if secret.startswith("whsec_") else secret.encode()
seen: set[str] = set()


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        name, sent_s, signature = (
            self.headers.get(f"webhook-{h}", "") for h in ("id", "timestamp", "signature")
        )
        expected = b"v1," + base64.b64encode(hmac.digest(key, f"{name}.{sent_s}.".encode() + body, "sha256"))
        genuine = hmac.compare_digest(signature.encode(), expected) and abs(time.time() - int(sent_s)) < 300
        if genuine and name not in seen:
            seen.add(name)
            print(json.loads(body), flush=True)
        self.send_response(204 if genuine else 401)
        self.end_headers()


HTTPServer(("127.0.0.1", int(sys.argv[1])), Receiver).serve_forever()
