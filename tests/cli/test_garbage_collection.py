import gc

from bridge.cli.running import garbage_collection


def test_the_heap_is_frozen_once_after_each_growth_past_the_largest_size(monkeypatch):
    monkeypatch.setattr(garbage_collection, "SETTLE", 0)
    freezer, frozen_at = garbage_collection.Freezer(), []
    for step, entities in enumerate([0, 40, 40, 2000, 2000, 2000, 0, 2000, 2000, 9000, 20_000, 20_000, 20_000]):
        monkeypatch.setattr(gc, "freeze", lambda step=step: frozen_at.append(step))
        freezer.note(entities)
    assert frozen_at == [4, 11]
