/** The views and the nodes of a figure, as the build wrote them. */
class Catalogue {
  constructor(json, operatorUrl) {
    const { strings, views, nodes, unlisted } = JSON.parse(json);
    const texts = (row) => row.map((position) => strings[position]);
    Object.assign(this, { unlisted, operatorUrl });
    this.views = views.map((view) => ({ ...view, svg: strings[view.svg] }));
    this.nodes = nodes.map(([ref, view, box, hasOwnBox, heading, ...facts]) => {
      const [op, domain, name, called] = texts(heading);
      return { ref, view, box, hasOwnBox, op, domain, name, called, facts: facts.map(texts) };
    });
  }

  /** In a repeat, one box stands for a node of each round. */
  nodesOf(view, box) {
    return this.nodes.filter((node) => node.view === view && node.box === box && node.hasOwnBox);
  }

  trail(view) {
    return view ? [...this.trail(this.views[view].parent), view] : [0];
  }

  find(query) {
    const words = query.toLowerCase().split(/\s+/).filter(Boolean);
    const isExact = (node) => Number(node.op.toLowerCase() === words[0]);
    return this.nodes
      .filter((node) => words.every((word) => `${node.op} ${node.name}`.toLowerCase().includes(word)))
      .sort((a, b) => isExact(b) - isExact(a));
  }

  referenceOf(node) {
    const standard = ["", "ai.onnx.ml", "ai.onnx.preview.training"].includes(node.domain);
    if (!standard || node.called || !this.operatorUrl) return null;
    return this.operatorUrl
      .replaceAll("{domain}", node.domain.replaceAll(".", ""))
      .replaceAll("{op}", encodeURIComponent(node.op));
  }
}

