"""Which links lead to which figure, across pages."""

import collections

from sphinx.environment import BuildEnvironment

from sphinx_onnx.cache import key_of
from sphinx_onnx.ext.pages import Job, NodeLink, pages_of


class Links:
    """An index of the named figures of all pages, and of the `onnx-node` links to each."""

    def __init__(self, env: BuildEnvironment) -> None:
        self._pages = pages = pages_of(env)
        self._docnames = env.found_docs
        self._targets = {j.label: (n, j) for n in sorted(pages) for j in pages[n].jobs if j.label}
        self.figures = {label: job for label, (_, job) in self._targets.items()}
        self.failed = {label for page in pages.values() for label in page.failed}
        self._to: dict[str, list[NodeLink]] = collections.defaultdict(list)
        for docname in sorted(pages):
            for link in pages[docname].links:
                self._to[link.label].append(link)

    def to(self, job: Job) -> list[NodeLink]:
        return self._to.get(job.label, [])

    def edition(self, docname: str) -> str:
        """Return a key that changes whenever a page must be written again.

        It covers the page itself, the links to its figures, and the pages that its own links lead
        to.
        """
        page = self._pages[docname]
        sought = [link.selector for job in page.jobs for link in self.to(job)]
        found = (self._targets.get(link.label) for link in page.links)
        editions = [each and self._pages[each[0]].edition for each in found]
        return key_of(page.edition, sought, editions, sorted(self._docnames & set(page.linked)))
