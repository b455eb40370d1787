"""Serves the dashboard on loopback. Agents can reach loopback too, so all of it needs the token."""

import logging
import re
import secrets
import socket
import time
from collections.abc import Callable
from functools import lru_cache, partial
from threading import Lock, Thread

from flask import Flask, abort, redirect, request
from flask.typing import ResponseReturnValue
from flask.wrappers import Response
from werkzeug.serving import make_server

from harness.errors import Fault, UserError
from harness.events import Steered
from harness.model import Spawn
from harness.search.spawn import offered, read_operators
from harness.search.state import State
from harness.store.runs import StoredRun
from harness.ui import page, views
from harness.ui.progress import describe_steering
from harness.ui.text import inert

_HOST = "127.0.0.1"
_REST = 10  # After drawing the page, it rests this many times as long: the cores are for the run.
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
_PLAIN = {"Content-Type": "text/plain; charset=utf-8"}


class Server:
    """Serves one page, to whoever has the token."""

    def __init__(self, show_page: Callable[[], ResponseReturnValue], port: int) -> None:
        self._flask, self._lock = self._app(show_page), Lock()
        self._token = secrets.token_urlsafe(24)
        self._tickets: set[str] = set()
        logging.getLogger("werkzeug").setLevel(logging.ERROR)  # Its log would hold the token.
        with _listen(port) as listener:
            self.port = listener.getsockname()[1]
            self._server = make_server(
                _HOST, self.port, self._flask, threaded=True, fd=listener.fileno()
            )
        self.url = f"http://{_HOST}:{self.port}/?token={self._token}"

    def url_for_one_use(self) -> str:
        """For a browser's command line, which other processes can read."""
        self._tickets.add(ticket := secrets.token_urlsafe(24))
        return f"http://{_HOST}:{self.port}/?ticket={ticket}"

    def serve(self) -> None:
        """Until Ctrl-C."""
        self._server.serve_forever()

    def _app(self, show_page: Callable[[], ResponseReturnValue]) -> Flask:
        app = Flask(__name__, static_folder=None)
        # Any port, so that it can be forwarded; no other name, so that DNS cannot be rebound to it.
        app.config.update(TRUSTED_HOSTS=[_HOST, "localhost"], MAX_CONTENT_LENGTH=100_000)
        app.before_request(self._admit)
        app.get("/", endpoint="page")(show_page)
        app.register_error_handler(UserError, lambda error: (inert(str(error)), 400, _PLAIN))
        app.register_error_handler(Fault, lambda error: (inert(str(error)), 500, _PLAIN))
        app.after_request(_protect)
        return app

    def _admit(self) -> ResponseReturnValue | None:
        if request.routing_exception:  # Among them, a Host that is not trusted.
            raise request.routing_exception
        with self._lock:
            if (ticket := request.args.get("ticket")) in self._tickets:
                self._tickets.remove(ticket)
                return redirect(f"/?token={self._token}")
        if not secrets.compare_digest(request.args.get("token", "").encode(), self._token.encode()):
            return "Open the address that `harness ui` printed, with its token.", 403, _PLAIN
        return None


class Dashboard(Server):
    def __init__(self, run: StoredRun, steer: Callable[[Steered], object], port: int) -> None:
        super().__init__(self._page, port)
        self._run, self._steer = run, steer
        self._draw = lru_cache(maxsize=1)(partial(page.dashboard, run, _operators(run.state)))
        self._version, self._rests_until = "", 0.0
        self._flask.get("/attempts/<int(signed=True):number>")(self._attempt)
        self._flask.get("/story")(self._story)
        self._flask.post("/steer")(self._take_request)

    def serve(self) -> None:
        Thread(target=self._html, daemon=True).start()  # Drawn while the browser starts.
        super().serve()

    def _page(self) -> ResponseReturnValue:
        html = self._html(request.args.get("version"), "all" in request.args)
        return html or ("", 204)

    def _html(self, known: str | None = None, everything: bool = False) -> str | None:
        """None if the known version is still current."""
        with self._lock:
            began = time.thread_time()
            if known is None or time.monotonic() >= self._rests_until:
                phase = views.run_state(self._run.refresh())
                second = int(time.time()) * (phase == "running")
                self._version = f"{self._run.journal.count}-{phase}-{second}"
            if self._version == known:
                return None
            html = self._draw(self._version, everything)
            self._rests_until = time.monotonic() + _REST * (time.thread_time() - began)
            return html

    def _attempt(self, number: int) -> ResponseReturnValue:
        with self._lock:
            return page.detail(self._run.refresh(), number), _PLAIN

    def _story(self) -> ResponseReturnValue:
        with self._lock:
            return page.story_of_the_best(self._run.refresh()), _PLAIN

    def _take_request(self) -> ResponseReturnValue:
        match request.form.get("action"):
            case "say":
                event = Steered("say", text=request.form["text"])
            case "prune":
                event = Steered("prune", request.form["subject"], "the user pruned it")
            case "revive" | "withdraw" as action:
                event = Steered(action, request.form["subject"])
            case "spawn":
                event = Steered("spawn", spawn=self._spawn())
            case "stop":
                event = Steered("stop")
            case _:
                abort(400)
        with self._lock:
            self._run.refresh()
            self._steer(event)
            self._rests_until = 0
        return describe_steering(event), _PLAIN

    def _spawn(self) -> Spawn:
        form = request.form
        parents = tuple(map(int, re.findall("[0-9]{1,18}", form.get("parents", ""))))
        if (agent := form.get("agent", "")) not in ("", *self._run.state.settings.agents):
            abort(400)  # An agent's name can be a shell command.
        return Spawn(form["text"], parents, form.get("operator", ""), agent)


def _operators(state: State) -> list[str]:
    try:
        return offered(read_operators(state))
    except (UserError, OSError):  # A skill that is broken now must not keep the run from view.
        return []


def _protect(response: Response) -> Response:
    response.headers.update(_HEADERS)
    return response


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server((_HOST, port))
    except OSError as error:
        cause = f"it cannot be used ({error.strerror})"
        raise UserError(f"--port {port}", cause, "Choose another, or leave it out") from None
