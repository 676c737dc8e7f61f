"""The Sphinx extension."""

import functools

from sphinx.application import Sphinx
from sphinx.util.typing import ExtensionMetadata

from sphinx_onnx import __version__
from sphinx_onnx.commands import COMMANDS
from sphinx_onnx.ext import (
    assets,
    directives,
    listings,
    model_options,
    pages,
    roles,
    settings,
    staleness,
    unused_sizes,
    values,
)
from sphinx_onnx.ext.placing import place_all
from sphinx_onnx.ext.scheduler import Scheduler
from sphinx_onnx.version import code_digest


def setup(app: Sphinx) -> ExtensionMetadata:
    app.require_sphinx((8, 1))
    settings.declare(app)
    for command in COMMANDS:
        app.add_directive(f"onnx-{command}", directives.directive_for(command))
    app.add_directive("onnx-table", directives.TableDirective)
    app.add_role("onnx-value", values.ValueRole())
    app.add_transform(values.FillValues)
    app.add_role("onnx-node", roles.NodeRole())
    app.add_role("onnx-op", roles.OperatorRole())
    app.add_node(listings.ListingNode, html=(listings.visit, None))
    scheduler, quotations = Scheduler(app), staleness.Quotations()
    app.connect("config-inited", settings.check)
    app.connect("config-inited", scheduler.prepare)
    app.connect("env-get-outdated", staleness.outdated)
    app.connect("env-purge-doc", pages.purge)
    app.connect("env-merge-info", pages.merge)
    app.connect("env-updated", staleness.catch_up, priority=100)
    app.connect("env-updated", model_options.check_use)
    app.connect("env-updated", scheduler.run_pending)
    app.connect("env-updated", unused_sizes.check)
    app.connect("env-updated", quotations.outdated)
    app.connect("doctree-resolved", quotations.note_written)
    app.connect("doctree-resolved", functools.partial(place_all, scheduler), priority=400)
    app.connect("doctree-resolved", functools.partial(roles.aim_all, scheduler), priority=400)
    app.connect("doctree-resolved", functools.partial(values.spell_all, scheduler), priority=400)
    app.connect("write-started", assets.write_files)
    app.connect("html-page-context", assets.link_files)
    app.connect("build-finished", quotations.finish)
    app.connect("build-finished", scheduler.finish)
    return {
        "version": __version__,
        "env_version": int(code_digest()[:12], 16) + 1,
        "parallel_read_safe": True,
        "parallel_write_safe": True,
    }
