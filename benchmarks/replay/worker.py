"""The process that serves the agent, and the handle that replaces it when it is killed."""

import signal
import threading
from contextlib import ExitStack, suppress
from functools import partial
from typing import NamedTuple

from langchain_core.messages import convert_to_openai_messages

from benchmarks.replay.airline import Airline
from benchmarks.replay.kills import AIRLINE, KillSwitch
from benchmarks.replay.model_server import MODEL
from benchmarks.replay.recordings import from_openai
from tests.support.worker import PROCESSES, exit_code, process

HANG_SECONDS = 120
# Starting a process polls all the others, and of two threads that poll one, one reads code 255.
_REAPING = threading.Lock()


class Report(NamedTuple):
    transcript: list
    is_finished: bool
    streamed: str
    moments: dict


class AgentError(Exception):
    """The agent raised, or hung."""


def model_at(url):
    from langchain_openai import ChatOpenAI  # Slow to import, and only the workers need it.

    # `streaming`, since `Runner.recover` has no stream that would ask the model for one.
    options = {"streaming": True, "stream_usage": True, "max_retries": 0}
    return ChatOpenAI(model=MODEL, base_url=url, api_key="fake", **options)


class Service:
    """What a worker can be asked to do."""

    def __init__(self, agent, airline, switch):
        self.agent, self.airline, self.switch = agent, airline, switch
        self.send, self.answer = agent.send, agent.answer

    def play(self, messages, log, kill):
        self.airline.play(messages, log)
        self.switch.arm(kill)
        self.agent.streamed = ""

    def report(self, thread_id):
        state = self.agent.state(thread_id)
        messages = convert_to_openai_messages(state.values.get("messages", []))
        transcript = [*map(from_openai, messages)]
        return Report(transcript, not state.tasks, self.agent.streamed, self.switch.counts)


def serve(kind, url, model_url, schemas, pipe):
    switch = KillSwitch()
    airline = Airline(schemas, partial(switch.after, AIRLINE))
    model = model_at(model_url)
    with kind(url, model, airline.tools, switch.watching) as agent, suppress(EOFError):
        service = Service(agent, airline, switch)
        while True:
            method, arguments = pipe.recv()
            try:
                result = getattr(service, method)(*arguments)
            except Exception as error:
                result = AgentError(repr(error))
            pipe.send(result)


class Worker(ExitStack):
    """A call that a killed process never answered goes to a new one, as from a queue."""

    def __init__(self, *settings):
        super().__init__()
        self._settings = settings

    def __enter__(self):
        self._pipe, theirs = PROCESSES.Pipe()
        with theirs, _REAPING:
            self._process = self.enter_context(process(serve, *self._settings, theirs))
        self.callback(self._exit_code)
        self.callback(self._pipe.close)
        return self

    def play(self, messages, log, kill):
        self._playing, self.kills = (messages, log), 0
        self.call("play", messages, log, kill)

    def call(self, method, *arguments):
        self._pipe.send((method, arguments))
        if not self._pipe.poll(HANG_SECONDS):
            self._process.kill()
            self._replace()
            raise AgentError(f"No answer to {method} in {HANG_SECONDS} s")
        try:
            result = self._pipe.recv()
        except (EOFError, ConnectionError):
            if (code := self._exit_code()) != -signal.SIGKILL or self.kills:
                raise RuntimeError(f"A worker ended unplanned, with exit code {code}.") from None
            self.kills += 1
            self._replace()
            return self.call(method, *arguments)
        if isinstance(result, AgentError):
            raise result
        return result

    def _exit_code(self):
        with _REAPING:
            return exit_code(self._process)

    def _replace(self):
        self.close()
        self.__enter__()
        self.call("play", *self._playing, None)
