import threading

from packjob.backends.local import slots


def test_a_job_waits_until_enough_is_free(tmp_path):
    got = []

    def second():
        with slots.holding(tmp_path, (["a", "b", "c"], 2)) as (taken,):
            got.extend(taken)

    waiting = threading.Thread(target=second)
    with slots.holding(tmp_path, (["a", "b", "c"], 2)) as (first,):
        waiting.start()
        waiting.join(0.3)
        assert (first, got) == (["a", "b"], [])
    waiting.join()
    assert len(set(got)) == 2
