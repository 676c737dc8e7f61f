const CLEARANCE = 8;
const TALLEST = 420;

/** Shows a panel in the top layer, where no box of the page can clip it. */
export class Floating {
  /** @param {HTMLElement} panel */
  constructor(panel) {
    this.panel = panel;
    /** @type {Element | null} */
    this.anchor = null;
    this.maySitBeside = true;
    panel.hidden = true;
    panel.setAttribute("popover", "manual");
    addEventListener("scroll", (event) => event.target !== panel && this.place(), { capture: true, passive: true });
    addEventListener("resize", () => this.place());
  }

  get isOpen() { return !this.panel.hidden; }

  /** @param {Element} anchor */
  show(anchor) {
    this.anchor = anchor;
    if (!this.isOpen) {
      this.panel.hidden = false;
      this.panel.showPopover?.();
    }
    this.place();
  }

  /** A figure that goes full screen enters the top layer above its open panels. */
  raise() {
    const { anchor } = this;
    this.hide();
    if (anchor) this.show(anchor);
  }

  hide() {
    if (this.isOpen) this.panel.hidePopover?.();
    this.panel.hidden = true;
    this.anchor = null;
  }

  /** Beside the anchor where there is room, else under it or above it; never on it. */
  place() {
    if (!this.anchor) return;
    const { style } = this.panel;
    const near = this.anchor.getBoundingClientRect();
    const [across, down] = [document.documentElement.clientWidth, innerHeight];
    const width = this.panel.offsetWidth;
    const side = [near.right + CLEARANCE, near.left - CLEARANCE - width]
      .find((left) => this.maySitBeside && left >= 0 && left + width <= across);
    const [above, below] = [near.top - 2 * CLEARANCE, down - near.bottom - 2 * CLEARANCE];
    const isBelow = below >= Math.min(above, this.panel.scrollHeight, TALLEST);
    const room = side !== undefined ? down - 2 * CLEARANCE : isBelow ? below : above;
    style.maxHeight = `${Math.max(80, Math.min(TALLEST, room))}px`;
    const height = this.panel.offsetHeight;
    const level = Math.max(Math.min(CLEARANCE, near.bottom), Math.min(near.top, Math.max(down - CLEARANCE, near.top) - height));
    const top = side !== undefined ? level : isBelow ? near.bottom + CLEARANCE : near.top - CLEARANCE - height;
    style.left = `${side ?? Math.max(0, Math.min(near.left, across - width - CLEARANCE))}px`;
    style.top = `${top}px`;
  }
}
