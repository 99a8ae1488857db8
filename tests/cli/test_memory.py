import gc
import weakref

from bridge.cli.running import memory


class Cycle:
    def __init__(self):
        self.itself = self


def is_freed_after_surviving_a_pass():
    alive = weakref.ref(cycle := Cycle())
    gc.collect()
    del cycle
    gc.collect()
    return alive() is None


async def test_slow_passes_freeze_only_as_often_as_the_size_of_the_house_allows(monkeypatch):
    monkeypatch.setattr(memory, "MAX_TURN", -1)
    monkeypatch.setattr(memory, "SPARE_FREEZES", 0)
    entities = []
    async with memory.managed_memory(entities):
        assert is_freed_after_surviving_a_pass()
        entities += range(memory.ENTITIES_PER_FREEZE)
        assert not is_freed_after_surviving_a_pass()
        assert is_freed_after_surviving_a_pass(), "or each reconnect could leak for good"
    assert gc.get_freeze_count() == 0


async def test_quick_passes_freeze_nothing(monkeypatch):
    monkeypatch.setattr(memory, "MAX_TURN", 3600)
    async with memory.managed_memory(range(20_000)):
        assert is_freed_after_surviving_a_pass()


async def test_what_a_restore_leaves_of_the_former_hub_is_freed():
    alive = weakref.ref(former := Cycle())
    gc.collect()
    del former
    async with memory.managed_memory([]):
        gc.collect()
        assert alive() is None
