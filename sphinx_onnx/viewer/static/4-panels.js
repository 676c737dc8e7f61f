const MOST_HITS = 40;

/** The card that tells all about one node. */
class Details {
  constructor(viewer) {
    this.viewer = viewer;
    this.panel = element("div", { class: "ox-ui ox-details", role: "dialog", tabindex: "-1", hidden: "" });
  }

  get isOpen() { return !this.panel.hidden; }

  showNode(node, box) {
    const { catalogue } = this.viewer;
    const url = catalogue.referenceOf(node);
    const link = url ? [element("a", { href: url, target: "_blank", rel: "noopener" }, "Reference")] : [];
    const title = node.domain ? `${node.domain}.${node.op}` : node.op;
    const rows = [this.nameOf(node, node.hasOwnBox ? catalogue.nodesOf(node.view, node.box) : [], box)];
    if (!node.box) rows.push(quiet("Not drawn: a constant, a shape or a hidden node.", "div"));
    let section = "";
    for (const [heading, label, value] of node.facts) {
      if (heading !== section) rows.push(element("div", { class: "ox-section" }, heading));
      section = heading;
      rows.push(element("div", { class: "ox-fact" }, `${label} `, quiet(value)));
    }
    this.show(title, link, rows, box);
  }

  nameOf(node, rounds, box) {
    const text = (of) => `${of.name} (node ${of.ref})`.trim();
    if (rounds.length < 2) return quiet(text(node), "div");
    const onchange = () => {
      this.showNode(rounds[choice.selectedIndex], box);
      this.panel.querySelector("select").focus();
    };
    const options = rounds.map((round) => element("option", {}, text(round)));
    const choice = element("select", { "aria-label": "Round of the repeat", onchange }, ...options);
    choice.selectedIndex = rounds.indexOf(node);
    return choice;
  }

  showPastBudget(box) {
    const text = "This box is past the viewer's budget, so its inside is not in the page. " +
      "The scope option draws it.";
    this.show("Not laid out", [], [element("div", {}, text)], box);
  }

  show(title, beside, rows, box) {
    this.close();
    this.box = box;
    box?.classList.add("ox-chosen");
    const closer = iconButton("Close", "M2 2l10 10M12 2L2 12", () => this.close(true));
    const head = element("div", { class: "ox-details-head" }, element("strong", {}, title), ...beside, closer);
    this.panel.replaceChildren(head, ...rows);
    this.panel.setAttribute("aria-label", title);
    this.panel.hidden = false;
    this.place(box);
    this.panel.focus({ preventScroll: true });
    this.panel.scrollIntoView({ block: "nearest" });
  }

  /** Beside the box where there is room, else under it. */
  place(box) {
    const figure = this.viewer.root.getBoundingClientRect();
    const near = (box ?? this.viewer.toolbar.bar).getBoundingClientRect();
    const { offsetWidth: width, offsetHeight: height } = this.panel;
    const side = [near.right + 8, near.left - 8 - width]
      .find((left) => box && left >= figure.left && left + width <= figure.right);
    const left = side ?? Math.max(figure.left, Math.min(near.left, figure.right - width));
    let top = side === undefined ? near.bottom + 6 : near.top;
    if (this.viewer.fillsScreen) top = Math.max(0, Math.min(top, figure.bottom - height));
    Object.assign(this.panel.style, { left: `${left - figure.left}px`, top: `${top - figure.top}px` });
  }

  close(returnsFocus = false) {
    this.box?.classList.remove("ox-chosen");
    if (returnsFocus) this.viewer.focusBox(this.box);
    this.panel.hidden = true;
    this.box = null;
  }
}

/** The breadcrumb, the search field and the buttons. */
class Toolbar {
  constructor(viewer, hasNodes) {
    this.viewer = viewer;
    this.crumbs = element("nav", { class: "ox-crumbs", "aria-label": "Place in the model" });
    this.hits = element("div", { class: "ox-hits", hidden: "", onkeydown: (event) => this.stepHits(event) });
    this.field = element("input", {
      type: "search",
      placeholder: "Find a node",
      "aria-label": "Find a node by name or type",
      oninput: () => this.listHits(),
      onkeydown: (event) => this.stepHits(event),
    });
    const tools = element(
      "div",
      { class: "ox-tools" },
      ...(hasNodes ? [this.field, this.hits] : []),
      iconButton("Zoom in", "M7 2v10M2 7h10", () => viewer.camera.zoom(1.5)),
      iconButton("Zoom out", "M2 7h10", () => viewer.camera.zoom(1 / 1.5)),
      iconButton("Fit", "M2.5 2.5h9v9h-9z", () => viewer.camera.reset()),
      iconButton("Full screen", "M1 5V1h4M9 1h4v4M13 9v4H9M5 13H1V9", () => viewer.toggleFullScreen()),
      iconButton("Download SVG", "M7 1v8M3.5 6L7 9.5 10.5 6M2 12.5h10", () => viewer.download()),
    );
    this.bar = element("div", { class: "ox-ui ox-bar-top" }, this.crumbs, tools);
  }

  showTrail(view) {
    const { catalogue } = this.viewer;
    const titleOf = (step) => (step ? catalogue.views[step].title : "Model");
    const crumb = (step) => step === view
      ? element("strong", { "aria-current": "location" }, titleOf(step))
      : button([titleOf(step)], () => this.viewer.goBackTo(step));
    this.crumbs.replaceChildren(...(view ? catalogue.trail(view).map(crumb) : []));
  }

  listHits() {
    const { catalogue } = this.viewer;
    const query = this.field.value.trim();
    const found = catalogue.find(query);
    const row = (node) => button([element("strong", {}, node.op), " ", quiet(node.name || `node ${node.ref}`)], () => {
      this.hits.hidden = true;
      this.viewer.goToNode(node);
    });
    const count = `${found.length || "No"} match${found.length === 1 ? "" : "es"}` +
      (found.length > MOST_HITS ? `, the first ${MOST_HITS} listed` : "") +
      (catalogue.unlisted ? `; ${catalogue.unlisted} nodes are past the viewer's budget` : "");
    const status = element("div", { class: "ox-quiet", role: "status" }, count);
    this.hits.replaceChildren(status, ...found.slice(0, MOST_HITS).map(row));
    this.hits.hidden = !query;
  }

  stepHits(event) {
    const stops = [this.field, ...this.hits.querySelectorAll("button")];
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (this.hits.hidden && (step || event.key === "Enter")) this.listHits();
    else if (step) stops[stops.indexOf(event.target) + step]?.focus();
    else if (event.key === "Enter" && event.target === this.field) stops[1]?.click();
    else return;
    event.preventDefault();
  }
}

