"""A grader on each node of a cluster, for all that takes another process: programs, sympy and a user's function."""

import threading
from typing import Any

import ray

from hardset.data.problem import Problem
from hardset.errors import HardsetError, RowError
from hardset.rollout.balancer import LoadBalancer
from hardset.rollout.cluster.nodes import LOST, DriverContext, nodes, start, why_lost
from hardset.tasks.base import Task
from hardset.tasks.grader import open_grader
from hardset.tasks.lookup import task_of
from hardset.verify.idle_workers import WORKERS_PER_MACHINE
from hardset.verify.settings import Grading
from hardset.verify.verdict import Grade


class ClusterGrader:
    """This grader does quick checks on this machine, and sends the rest to the nodes of a Ray cluster."""

    def __init__(self, address: str, settings: Grading) -> None:
        self._nodes = [node for node in nodes(address) if node.cpus]
        if not self._nodes:
            raise HardsetError("no node of the Ray cluster has a CPU to grade on")
        self._settings = settings
        self._local = open_grader(settings)
        self._actors: dict[int, Any] = {}
        self._balancer = LoadBalancer([f"the grader on {node.name}" for node in self._nodes])
        self._lock = threading.Lock()
        self._prepared: set[Task] = set()
        self._is_closed = False
        self.version, self.is_cacheable = self._local.version, self._local.is_cacheable
        self.workers = sum(min(node.cpus, WORKERS_PER_MACHINE) for node in self._nodes)

    def grade(self, response: str, problem: Problem, partial_credit: bool = False) -> Grade:
        is_short = not partial_credit and len(response) < 2000
        grade = self._local.grade_at_once(response, problem) if is_short else None
        return self._call("grade", response, problem, partial_credit) if grade is None else grade

    def grade_at_once(self, response: str, problem: Problem) -> Grade | None:
        return self._local.grade_at_once(response, problem)

    def key(self, problem: Problem) -> bytes:
        return self._local.key(problem)

    def training_key(self, problem: Problem) -> bytes:
        return self._local.training_key(problem)

    def check_gold(self, problem: Problem) -> RowError | None:
        return self._local.check_gold(problem)

    def prepare(self, problem: Problem) -> None:
        task = task_of(problem)
        if task.is_slow_to_grade and task not in self._prepared:
            self._call("prepare", problem)
            self._prepared.add(task)

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            while self._actors:
                _, actor = self._actors.popitem()
                ray.kill(actor)
        self._local.close()

    def _call(self, method: str, *arguments: object) -> Any:
        """Call a method of the grader on some node.

        A call that is lost with its node goes to each of the others in turn.
        """
        tried: list[int] = []
        why = "it was closed"
        while len(tried) < 2 * len(self._nodes):
            with self._lock:
                if self._is_closed:
                    break
                place = self._balancer.choose(tried)
                if place is None:
                    place = len(tried) % len(self._nodes)
                tried.append(place)
                actor = self._actor(place)
            try:
                with self._balancer.busy(place):
                    result = ray.get(actor.call.remote(method, *arguments))
            except LOST as error:
                why = why_lost(error)
                with self._lock:
                    self._balancer.failed(place, why)
                    if self._actors.get(place) is actor:
                        del self._actors[place]
                continue
            self._balancer.succeeded(place)
            if isinstance(result, HardsetError):
                raise result
            return result
        raise HardsetError(f"no node of the Ray cluster can grade: {why}")

    def _actor(self, place: int) -> Any:
        """Return the node's actor, after starting it if need be.

        It reserves no CPU, as a replica of the model may hold them all.
        """
        if place not in self._actors:
            node = self._nodes[place]
            self._actors[place] = start(_Actor, node, self._settings, num_cpus=0, max_concurrency=node.cpus)
        return self._actors[place]


class _Actor:
    def __init__(self, context: DriverContext, settings: Grading) -> None:
        context.enter()
        self._grader = open_grader(settings)

    def call(self, method: str, *arguments: object) -> Any:
        try:
            return getattr(self._grader, method)(*arguments)
        except HardsetError as error:
            return error
