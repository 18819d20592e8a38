import asyncio
import threading
import time

from packjob.build.lock.conda import loop


def test_the_thread_that_hands_over_a_result_has_left_the_loop_before_it_is_given(monkeypatch):
    hand_over, left = asyncio.SelectorEventLoop.call_soon_threadsafe, threading.Event()

    def lingering(*call):
        hand_over(*call)
        time.sleep(0.1)
        left.set()

    async def work():
        running = asyncio.get_running_loop()
        result = running.create_future()
        threading.Thread(target=running.call_soon_threadsafe, args=(result.set_result, 7)).start()
        return await result

    monkeypatch.setattr(asyncio.SelectorEventLoop, "call_soon_threadsafe", lingering)
    assert loop.wait(work()) == 7
    assert left.is_set()
