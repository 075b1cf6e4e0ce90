"""Joining a cluster, and putting an actor on one of its nodes."""

import logging
import os
import signal
import socket
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import ray
from ray.exceptions import ActorUnschedulableError, NodeDiedError, OutOfMemoryError, RayActorError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

import hardset
from hardset.errors import HardsetError, brief

LOST = (RayActorError, ActorUnschedulableError, NodeDiedError, OutOfMemoryError)
"""The errors that mean that an actor, or its node, has gone."""
START_SECONDS = 120
_CONNECT_SECONDS = 5
_OF_THE_HUB = ("HF_TOKEN", "HF_HOME", "HF_HUB_CACHE", "HF_HUB_OFFLINE", "HF_ENDPOINT")


class Node(NamedTuple):
    id: str
    name: str
    cpus: int
    gpus: int


def nodes(address: str) -> list[Node]:
    """Return the cluster's nodes that are up. A program that has joined a cluster already stays in that one."""
    if not ray.is_initialized():
        _join(address)
    found = [each for each in ray.nodes() if each["Alive"]]
    return [
        Node(
            id=each["NodeID"],
            name=f"the Ray node {each['NodeManagerHostname']} ({each['NodeID'][:6]})",
            cpus=int(each["Resources"].get("CPU", 0)),
            gpus=int(each["Resources"].get("GPU", 0)),
        )
        for each in found
    ]


def start(kind: type, node: Node, *arguments: object, **options: Any) -> Any:
    """Start an actor of this class on the node.

    Ray does not restart it: calls would wait for a node that may never return, where they can go to another.
    """
    here = NodeAffinitySchedulingStrategy(node.id, soft=False)
    # The Hub's library reads these when it is imported, so they must be set before the actor's process starts.
    if variables := {name: os.environ[name] for name in _OF_THE_HUB if name in os.environ}:
        options["runtime_env"] = {"env_vars": variables}
    return ray.remote(kind).options(scheduling_strategy=here, **options).remote(DriverContext.here(), *arguments)


class DriverContext(NamedTuple):
    """This context holds what an actor must share with the command, for its results to be those of a local run."""

    version: str
    folder: str
    search_path: list[str]
    """Python's module search path. A user's grader may be beside the recipe."""

    @classmethod
    def here(cls) -> "DriverContext":
        return cls(hardset.__version__, str(Path.cwd()), sys.path)

    def enter(self) -> None:
        if self.version != hardset.__version__:
            raise HardsetError(f"it has hardset {hardset.__version__}, and this machine has {self.version}")
        with suppress(OSError):  # relative paths then fail with their own message
            os.chdir(self.folder)
        sys.path += [place for place in self.search_path if place not in sys.path]


def why_lost(error: BaseException) -> str:
    """Return the last line of an actor's traceback, which says why it could not start."""
    lines = str(error).strip().splitlines() or ["it is busy, or slow to start"]
    return brief(lines[-1], 200)


def _join(address: str) -> None:
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    is_main = threading.current_thread() is threading.main_thread()
    handler = signal.getsignal(signal.SIGTERM)
    try:
        if address != "auto":  # Ray would go on trying for many minutes
            host, _, port = address.rpartition(":")
            socket.create_connection((host.strip("[]"), int(port)), _CONNECT_SECONDS).close()
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (OSError, RuntimeError, ValueError) as error:
        raise HardsetError(f"cannot join a Ray cluster at {address} ({brief(error, 200)}); see `ray status`") from None
    finally:
        if is_main:  # Ray's own would end the process without storing what is in flight
            signal.signal(signal.SIGTERM, handler)
