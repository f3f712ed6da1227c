from hypothesis import given, settings
from hypothesis import strategies as st

from drpixel.ingestion.pipeline import packed


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 200), st.sampled_from([1, 8]))), st.integers(1, 64))
def test_tasks_hold_each_page_once_and_are_of_like_cost(documents, size):
    tasks = list(packed(((name, *document) for name, document in enumerate(documents)), size))
    pages = [(name, page) for task in tasks for name, first, end in task for page in range(first, end)]
    assert pages == [(name, page) for name, (count, _) in enumerate(documents) for page in range(count)]
    costs = [sum((end - first) * documents[name][1] for name, first, end in task) for task in tasks]
    assert all(size <= cost < size + 8 for cost in costs[:-1])
