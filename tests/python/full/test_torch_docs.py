import pytest

from manual_pages import PAGES, examples, needs_torch, run_examples

WITH_TORCH = [page for page in PAGES if any(map(needs_torch, examples(page)))]


@pytest.mark.parametrize("page", WITH_TORCH, ids=lambda page: page.stem)
def test_the_examples_of_a_page_with_torch(page, request):
    run_examples(page, examples(page), request)
