"""Where the morning message goes: a mail server and a Slack webhook. Each has its Airflow `connection`."""

import email
import email.policy
import json

from aiosmtpd.controller import Controller

from tests.fakes.server import Server
from tests.programs import free_port


class FakeSlack(Server):
    routes = (("POST", "/services/hook", "post"),)

    def __init__(self):
        super().__init__()
        self.texts = []
        self.connection = {"conn_type": "slackwebhook", "password": f"{self.url}/services/hook"}

    def post(self, request):
        self.texts.append(request.json["text"])
        return 200, {"Content-Type": "text/plain"}, b"ok"


class FakeMail:
    def __init__(self):
        self.messages, self.port = [], free_port()
        self._server = Controller(self, "127.0.0.1", self.port, server_hostname="localhost", ready_timeout=60)
        self._server.start()
        plain = json.dumps({"from_email": "nighttrain@example.com", "disable_ssl": True, "disable_tls": True})
        self.connection = {"conn_type": "smtp", "host": "127.0.0.1", "port": self.port, "extra": plain}

    @property
    def subjects(self):
        return [message["Subject"] for message in self.messages]

    async def handle_DATA(self, server, session, envelope):
        self.messages.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"

    def close(self):
        self._server.stop()
