"""Stand-ins for recruiting platforms. Each sends people to a study, and keeps what they come back with.

Prolific: docs.prolific.com/api-reference/studies/the-study-object and …/bonuses/create-bonus-payments.
SONA: www.sona-systems.com/researcher/external-study-credit-granting.
CloudResearch Connect: connect-researcher-help.cloudresearch.com/hc/en-us/articles/5046202939796, "Project
Completion". That page does not give the link's parameters or the redirect's path, which are those of public
studies.
"""

import re
import secrets
import threading
from contextlib import contextmanager
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit


class Platform:
    """`outcomes` has, for each person who was sent off, what the platform has heard since."""

    def __init__(self, site):
        self.site, self.study_url, self.outcomes = site, None, {}

    def send_off(self):
        who = self.new_id()
        self.outcomes[who] = "started"
        return who, self.link(who)

    def new_id(self):
        return secrets.token_hex(12)


class Prolific(Platform):
    """It knows a person by their login there, and their outcome by the code."""

    CODES = (("C0DE", "awaiting review"), ("NOPE", "returned"))

    def settings(self):
        return {"name": "prolific", "completion_code": "C0DE", "no_consent_code": "NOPE"}

    def link(self, who):
        return (
            self.study_url.replace("{{%PROLIFIC_PID%}}", who) + f"&STUDY_ID={'5' * 24}&SESSION_ID={'6' * 24}"
        )

    def come_back(self, login, path, query):
        assert path == "/submissions/complete"
        self.outcomes[login] = dict(self.CODES)[query["cc"]]

    def approve_in_bulk(self, text):
        for who in text.split():
            assert self.outcomes[who] == "awaiting review"
            self.outcomes[who] = "approved"

    def pay_bonuses(self, text):
        lines = [re.fullmatch(r"([0-9a-f]{24}),(\d+\.\d\d)", line) for line in text.splitlines()]
        assert all(line and line[1] in self.outcomes for line in lines)
        return {line[1]: Decimal(line[2]) for line in lines}


class Sona(Platform):
    """Credit goes to the survey code in the address, if the study's token is right."""

    def settings(self):
        address = f"{self.site}/webstudy_credit.aspx?experiment_id=12&credit_token=f00dfeed&survey_code=XXXX"
        return {"name": "sona", "redirect": address}

    def new_id(self):
        return str(30001 + len(self.outcomes))

    def link(self, who):
        return self.study_url.replace("%SURVEY_CODE%", who)

    def come_back(self, login, path, query):
        assert (path, query["experiment_id"], query["credit_token"]) == (
            "/webstudy_credit.aspx",
            "12",
            "f00dfeed",
        )
        assert query["survey_code"] in self.outcomes
        self.outcomes[query["survey_code"]] = "credited"


class Connect(Platform):
    """A project ends by a redirect that carries its code, or by that code typed in. Either proves completion.

    So neither may reach someone who declined or failed the attention checks.
    """

    CODE = "C0DE"

    def settings(self):
        return {"name": "cloudresearch", "redirect": f"{self.site}/participant/project/{self.CODE}/complete"}

    def link(self, who):
        return f"{self.study_url}?participantId={who}&assignmentId=a1&projectId=p1"

    def come_back(self, login, path, query):
        self.enter_code(login, re.fullmatch(r"/participant/project/(\w+)/complete", path)[1])

    def enter_code(self, login, code):
        if code == self.CODE:
            self.outcomes[login] = "completed"


class Questionnaire(Platform):
    """A form, such as Qualtrics', that passes its own id on and takes it back."""

    def settings(self):
        address = self.site + "/form?uid={id}&outcome={outcome}"
        return {"name": "redirect", "id_parameter": "uid", "redirect": address}

    def new_id(self):
        return f"R_{secrets.token_hex(7)}"

    def link(self, who):
        return f"{self.study_url}?uid={who}"

    def come_back(self, login, path, query):
        assert path == "/form" and query["uid"] in self.outcomes
        self.outcomes[query["uid"]] = query["outcome"]


@contextmanager
def running(kind):
    """Serves a platform on this machine. /start logs a new person in, and sends them to the study."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            address = urlsplit(self.path)
            if address.path == "/start":
                who, link = platform.send_off()
                self.reply(302, {"Location": link, "Set-Cookie": f"login={who}"})
            elif address.path == "/favicon.ico":
                self.reply(404, {})
            else:
                assert not self.headers["Referer"], "The survey's address holds the participant's id."
                login = self.headers["Cookie"].removeprefix("login=")
                platform.come_back(login, address.path, dict(parse_qsl(address.query)))
                self.reply(200, {"Content-Type": "text/plain"})
                self.wfile.write(b"Welcome back")

        def reply(self, status, headers):
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        platform = kind(f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield platform
        finally:
            server.shutdown()
