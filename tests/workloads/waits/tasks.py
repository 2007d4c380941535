"""Tasks that wait for each other in every way. Prints each one's chain of awaits as JSON."""
import asyncio
import json
import sys


async def backend():
    await asyncio.sleep(600)


async def query():
    await backend()


def start(name, coroutine):
    return asyncio.get_running_loop().create_task(coroutine, name=name)


async def direct():
    await start("awaited", query())


async def gatherer():
    await asyncio.gather(start("first", query()), asyncio.gather(start("second", query())))


async def waiter():
    await asyncio.wait([start("waited", query())])


async def shielder():
    await asyncio.shield(start("shielded", query()))


async def grouper():
    async with asyncio.TaskGroup() as group:
        group.create_task(query(), name="member")


def chain(coroutine):
    frame = getattr(coroutine, "cr_frame", None)
    return [*chain(coroutine.cr_await), [frame.f_code.co_filename, frame.f_lineno]] if frame else []


async def main():
    parents = [direct, gatherer, waiter, shielder, *[grouper] * hasattr(asyncio, "TaskGroup")]
    kept = [start(parent.__name__, parent()) for parent in parents]
    kept.append(asyncio.ensure_future(query()))
    await asyncio.sleep(0.05)
    print("ready", flush=True)
    sys.stdin.readline()
    print(json.dumps({task.get_name(): chain(task.get_coro()) for task in asyncio.all_tasks()}),
          flush=True)
    sys.stdin.readline()


asyncio.run(main())
