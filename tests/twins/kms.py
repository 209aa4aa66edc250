"""moto's AWS KMS on loopback, behind a front that records each call and can fail or hold it."""

import json
import threading

import boto3
from moto.server import create_backend_app
from werkzeug.serving import make_server
from werkzeug.wrappers import Request, Response

_MADE_UP = {"aws_access_key_id": "made-up", "aws_secret_access_key": "made-up"}


class KmsTwin:
    def __init__(self):
        self._moto = create_backend_app("kms")
        self._server = make_server("127.0.0.1", 0, self._front, threaded=True)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        # With these, boto3 asks nothing but the twin.
        self.env = {name.upper(): value for name, value in _MADE_UP.items()} | {
            "AWS_ENDPOINT_URL": self.url,
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": "/dev/null",
            "AWS_SHARED_CREDENTIALS_FILE": "/dev/null",
            "BOTO_CONFIG": "/dev/null",
            "NO_PROXY": "127.0.0.1",
        }
        self.reset()

    def reset(self):
        # Pairs of an operation and its arguments.
        self.calls = []
        # Gets each operation. It may block, or return a status and an error code to answer with.
        self.before = lambda operation: None

    def client(self):
        return boto3.Session().client("kms", "eu-west-1", endpoint_url=self.url, **_MADE_UP)

    def new_key(self):
        return self.client().create_key()["KeyMetadata"]["Arn"]

    def count(self, operation):
        return sum(name == operation for name, _ in self.calls)

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()

    def _front(self, environ, start_response):
        request = Request(environ)
        operation, body = request.headers["x-amz-target"].rpartition(".")[2], request.get_data()
        self.calls.append((operation, json.loads(body)))
        if failure := self.before(operation):
            response = Response(json.dumps({"__type": failure[1]}), failure[0])
        else:
            response = self._moto.test_client().post("/", self.url, data=body, headers=dict(request.headers))
        return response(environ, start_response)
