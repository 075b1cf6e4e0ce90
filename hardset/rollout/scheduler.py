"""Working through many rows at once, with results in input order and no row waiting for another."""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from concurrent.futures import Future
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, TypeVar

from hardset.data.spool import Spool
from hardset.progress import track
from hardset.rollout.sampler import DeferredError, Sampler, first_cause

T = TypeVar("T")
R = TypeVar("R")


def schedule(
    sampler: Sampler,
    items: Iterable[T],
    work: Callable[[T], Awaitable[R]],
    emit: Callable[[R], None],
    *,
    label: str,
    total: int,
    scratch: Path,
) -> None:
    """Call `emit(await work(item))` for each item, in order.

    Twice as many rows are under way as the engine has slots, so that it has work while others are graded. A result that
    is ahead of its turn waits on disk, so a slow row holds up neither the engine nor memory.
    """

    async def run() -> None:
        under_way = asyncio.Semaphore(2 * sampler.concurrency + 8)
        has_deferred = False

        async def one(number: int, item: T) -> None:
            nonlocal has_deferred
            try:
                waiting.put(number, await work(item))
            except DeferredError:
                has_deferred = True
            for result in waiting.drain():
                emit(result)
            meter.done += 1
            if not meter.tokens:  # nothing has been bought yet, so this row says nothing of the pace
                meter.free += 1
            under_way.release()

        sampler.start(meter)
        try:
            async with asyncio.TaskGroup() as group:
                for number, item in enumerate(items):
                    await under_way.acquire()
                    group.create_task(one(number, item))
            if has_deferred:  # a row's other tasks go on after one has raised, and may want samples too
                await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()}, return_exceptions=True)
                await sampler.send_deferred()
        except ExceptionGroup as errors:
            cause = first_cause(errors)
            raise cause from cause.__cause__
        finally:
            await sampler.stop()

    waiting: Spool[R] = Spool(scratch)
    with closing(waiting), track(label, total) as meter:
        _run_in_thread(run())


def _run_in_thread(coroutine: Coroutine[Any, Any, None]) -> None:
    """Run the coroutine on a thread of its own, and wait for it.

    That works inside a notebook's event loop, and Ctrl-C then interrupts only this thread's waiting, never a write.
    """
    loop = asyncio.new_event_loop()
    task = loop.create_task(coroutine)
    ended: Future[None] = Future()

    def serve() -> None:
        task.add_done_callback(lambda _: loop.stop())  # with no task of its own, which the other would wait for
        loop.run_forever()
        loop.run_until_complete(loop.shutdown_asyncgens())
        loop.close()
        ended.set_result(None)

    try:
        threading.Thread(target=serve, daemon=True).start()
        ended.result()
    except BaseException:
        with suppress(RuntimeError):  # the loop has just closed
            loop.call_soon_threadsafe(task.cancel)
        ended.result()
        raise
    task.result()
