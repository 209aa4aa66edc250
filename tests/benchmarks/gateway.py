"""The gateway, with its caps on, beside the LiteLLM proxy, in front of one loopback provider."""

import asyncio
import itertools
import json
import socket
import subprocess
import sys
import time
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass
from statistics import mean, median

import aiohttp
import httpx2
import psutil
import uvloop

from tests.benchmarks.support import litellm
from tests.benchmarks.support.installation import open_installation
from tests.support.server import SHIFTBOSS
from tests.support.waiting import eventually, free_port

MODEL = "claude-sonnet-5-5"
SIZES = {"1kb": 1000, "200kb": 200_000}
CLIENTS = 16
ROUNDS = 3
CALLS_PER_ROUND = 60
LOAD_SECONDS = 3


@dataclass
class Target:
    url: str
    key: str
    socket_path: str | None = None

    def session(self):
        connector = aiohttp.UnixConnector(self.socket_path) if self.socket_path else aiohttp.TCPConnector()
        headers = {"x-api-key": self.key, "anthropic-version": "2023-06-01", "content-type": "application/json"}
        return aiohttp.ClientSession(self.url, connector=connector, headers=headers)


def measure(folder):
    litellm.install()
    owner = open_installation(folder)
    from django.conf import settings

    from billing.limits import set_limits
    from controlplane.credentials.actions import add_model_key
    from tests.support.money import new_token

    provider_port, peer_port = free_port(), free_port()
    direct = Target(f"http://127.0.0.1:{provider_port}", "made-up")
    peer = Target(f"http://127.0.0.1:{peer_port}", litellm.KEY)
    ours = Target("http://gateway", new_token(owner, turns=10**9), str(settings.GATEWAY_SOCKET))
    add_model_key(owner, "anthropic", "sk-ant-made-up-0123456789", direct.url)
    set_limits(owner, **dict.fromkeys(["run_usd", "daily_usd", "monthly_usd"], 10**6))

    with ExitStack() as stack:

        def running(process):
            stack.callback(process.wait)
            stack.callback(process.terminate)
            return process

        running(subprocess.Popen([sys.executable, "-m", "tests.benchmarks.support.provider", str(provider_port)]))
        gateway = running(subprocess.Popen([SHIFTBOSS, "gateway"]))
        proxy = running(litellm.start(folder, peer_port, direct.url, MODEL))
        eventually(lambda: settings.GATEWAY_SOCKET.exists() and listens(provider_port) and listens(peer_port), 180)

        figures = uvloop.run(compare(direct, {"": ours, "peer_": peer}))
        figures |= {"rss_mib": rss_mib(gateway), "peer_rss_mib": rss_mib(proxy)}

        # A new run, so that what was spent above does not count: 100 calls race for its one dollar.
        racer = Target(ours.url, new_token(owner, turns=10**9), ours.socket_path)
        set_limits(owner, run_usd=1)
        before = httpx2.get(f"{direct.url}/bill").json()
        answers = uvloop.run(race(racer))
        billed_nano = httpx2.get(f"{direct.url}/bill").json() - before
        assert answers.keys() == {200, 402}, answers
        figures |= {"race_billed_usd": billed_nano / 10**9, "overshoot_usd": max(billed_nano - 10**9, 0) / 10**9}

    ratios = {name: figures[name] / figures[f"peer_{name}"] for name in ("added_p50_ms", "calls_per_s", "rss_mib")}
    figures |= {f"{name}_ratio": ratio for name, ratio in ratios.items()}
    return {name: round(value, 9 if name.endswith("usd") else 2) for name, value in figures.items()}


async def compare(direct, targets):
    """The headline figures are for replies that are not streamed, which is LiteLLM's better case."""
    figures = {}
    for shape, stream in (("", False), ("streamed_", True)):
        bodies = {name: request(size, stream) for name, size in SIZES.items()}
        for name, body in bodies.items():
            for prefix, added in (await added_ms(direct, targets, body)).items():
                figures[f"{prefix}{shape}added_p50_ms_{name}"] = added
        rates = {prefix: [] for prefix in targets}
        for _, (prefix, target) in itertools.product(range(ROUNDS), targets.items()):
            rates[prefix].append(await calls_per_s(target, list(bodies.values())))
        for prefix in targets:
            added = mean(figures[f"{prefix}{shape}added_p50_ms_{name}"] for name in SIZES)
            figures |= {f"{prefix}{shape}added_p50_ms": added, f"{prefix}{shape}calls_per_s": median(rates[prefix])}
    return figures


async def added_ms(direct, targets, body):
    """One client. The targets take turns, so that a slow moment of the machine hits all of them."""
    samples = {prefix: [] for prefix in (None, *targets)}
    for number, (prefix, target) in itertools.product(range(ROUNDS + 1), {None: direct, **targets}.items()):
        async with target.session() as session:
            for _ in range(CALLS_PER_ROUND):
                started = time.perf_counter()
                assert await call(session, body) == 200
                if number:  # The first round warms up.
                    samples[prefix].append((time.perf_counter() - started) * 1000)
    return {prefix: median(samples[prefix]) - median(samples[None]) for prefix in targets}


async def calls_per_s(target, bodies):
    async def client(session):
        for done, body in enumerate(itertools.cycle(bodies)):
            if time.perf_counter() - started > LOAD_SECONDS:
                return done
            assert await call(session, body) == 200
        return 0

    async with target.session() as session:
        started = time.perf_counter()
        return sum(await asyncio.gather(*(client(session) for _ in range(CLIENTS)))) / (time.perf_counter() - started)


async def race(target):
    bodies = [request(size, stream) for size in SIZES.values() for stream in (False, True)]
    async with target.session() as session:
        return Counter(await asyncio.gather(*(call(session, bodies[number % 4]) for number in range(100))))


async def call(session, body):
    async with session.post("/v1/messages", data=body) as reply:
        await reply.read()
        return reply.status


def request(size, stream):
    """A conversation of about this many bytes, in turns of up to 2 kB."""
    text = ('def add(a, b):\n    return a + b  # "sum"\n' * 50)[: min(size, 2000) * 17 // 20]
    turns = size // 2000 | 1
    messages = [
        {"role": ("user", "assistant")[number % 2], "content": [{"type": "text", "text": text}]}
        for number in range(turns)
    ]
    return json.dumps({"model": MODEL, "max_tokens": 1024, "stream": stream, "messages": messages}).encode()


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def rss_mib(process):
    root = psutil.Process(process.pid)
    return sum(each.memory_info().rss for each in (root, *root.children(recursive=True))) / 2**20
