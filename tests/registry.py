"""A stand-in for a schema registry, on loopback.

It serves what confluent-kafka's client asks for when it registers and reads schemas, and that client is what fills it.
"""

import ssl
import threading
import uuid
from base64 import b64encode

from flask import Flask, request
from werkzeug.serving import WSGIRequestHandler, make_server

USER, PASSWORD, TOKEN = "reader", "test-only-pässword", "test-only-token"


class Quiet(WSGIRequestHandler):
    def log(self, *_):
        pass


class Registry:
    """`status` makes it answer every request with that code. With `guarded`, reading needs credentials.

    While `awake` is cleared, requests hang.
    """

    def __init__(self, certificates=None, guarded=False):
        self.status, self.guarded = None, guarded
        self.schemas, self.subjects, self.reads = [], {}, []
        self.awake = threading.Event()
        self.awake.set()
        context = None
        if certificates:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificates.certificate, certificates.key)
        self._server = make_server("127.0.0.1", 0, self._app(), True, request_handler=Quiet, ssl_context=context)
        self.url = f"{'https' if context else 'http'}://127.0.0.1:{self._server.port}"
        self.ca_file = certificates and str(certificates.certificate)

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *error):
        self.awake.set()
        self._server.shutdown()
        self._server.server_close()

    def add(self, subject, schema):
        if schema not in self.schemas:
            self.schemas.append(schema)
        number, versions = self.schemas.index(schema) + 1, self.subjects.setdefault(subject, [])
        if number not in versions:
            versions.append(number)
        return {
            "id": number,
            "guid": str(uuid.UUID(int=number)),
            "subject": subject,
            "version": versions.index(number) + 1,
        }

    def _answer(self, number):
        self.reads.append(request.full_path)
        if not 0 < number <= len(self.schemas):
            return {"error_code": 40403, "message": "Schema not found"}, 404
        schema = dict(self.schemas[number - 1])
        if schema.get("schemaType") == "AVRO":
            del schema["schemaType"]  # the default
        if schema.get("schemaType") == "PROTOBUF" and request.args.get("format") != "serialized":
            schema["schema"] = 'syntax = "proto3"; // the text of the file'
        return schema

    def _app(self):
        app = Flask(__name__)
        logins = {"Basic " + b64encode(f"{USER}:{PASSWORD}".encode()).decode(), f"Bearer {TOKEN}"}

        @app.before_request
        def refuse():
            self.awake.wait()
            if self.status:
                return "no", self.status
            if self.guarded and request.method == "GET" and request.headers.get("Authorization") not in logins:
                return {"error_code": 401, "message": "Unauthorized"}, 401
            return None

        @app.errorhandler(404)
        def no_such_path(_):
            return {"error_code": 404, "message": "HTTP 404 Not Found"}, 404

        @app.post("/subjects/<path:subject>/versions")
        @app.post("/subjects/<path:subject>")
        def register(subject):
            schema = request.get_json(force=True)
            return schema | self.add(subject, schema)

        @app.get("/subjects/<path:subject>/versions/<int:version>")
        def by_version(subject, version):
            return self._answer(self.subjects[subject][version - 1])

        @app.get("/schemas/ids/<int:number>")
        def by_number(number):
            return self._answer(number)

        @app.get("/schemas/guids/<uuid:guid>")
        def by_guid(guid):
            return self._answer(guid.int)

        return app
