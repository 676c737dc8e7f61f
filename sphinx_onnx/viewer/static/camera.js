const MOST_ZOOM = 40;
const DRAG_PIXELS = 5;

/** Pans and zooms one SVG. A plain wheel is left to the page, and so is a swipe until it is zoomed. */
export class Camera {
  /**
   * @param {SVGSVGElement} svg
   * @param {() => boolean} takesWheel Whether there is nothing for a wheel to scroll.
   */
  constructor(svg, takesWheel) {
    const { x, y, width, height } = svg.viewBox.baseVal;
    this.svg = svg;
    this.home = [x, y, width, height];
    this.box = [...this.home];
    this.dragged = false;
    svg.addEventListener("wheel", (event) => {
      if (!(event.ctrlKey || event.metaKey || takesWheel())) return;
      event.preventDefault();
      const steps = Math.max(-50, Math.min(50, event.deltaY));
      this.zoom(Math.exp(-steps / 150), this.pointAt(event.clientX, event.clientY));
    }, { passive: false });
    this.followPointer();
    this.followPinch();
  }

  get scale() { return this.home[2] / this.box[2]; }

  get toScreen() { return this.svg.getScreenCTM() ?? new DOMMatrix(); }

  /**
   * @param {number} x
   * @param {number} y
   */
  pointAt(x, y) {
    return new DOMPoint(x, y).matrixTransform(this.toScreen.inverse());
  }

  /**
   * @param {number} left
   * @param {number} top
   * @param {number} scale
   */
  show(left, top, scale) {
    const [homeLeft, homeTop, homeWidth, homeHeight] = this.home;
    const [width, height] = [homeWidth / scale, homeHeight / scale];
    this.box = [
      Math.max(homeLeft, Math.min(left, homeLeft + homeWidth - width)),
      Math.max(homeTop, Math.min(top, homeTop + homeHeight - height)),
      width,
      height,
    ];
    this.svg.setAttribute("viewBox", this.box.join(" "));
    this.svg.classList.toggle("ox-zoomed", scale > 1);
    this.svg.dispatchEvent(new Event("ox-moved", { bubbles: true }));
  }

  /**
   * With no centre given, zoom into the middle of what is on the screen.
   * @param {number} factor
   * @param {DOMPoint} [centre]
   */
  zoom(factor, centre) {
    const seen = this.svg.getBoundingClientRect();
    const middle = (Math.max(seen.top, 0) + Math.min(seen.bottom, innerHeight)) / 2;
    const { x, y } = centre ?? this.pointAt((seen.left + seen.right) / 2, middle);
    const scale = Math.max(1, Math.min(MOST_ZOOM, this.scale * factor));
    const shrink = this.scale / scale;
    this.show(x - (x - this.box[0]) * shrink, y - (y - this.box[1]) * shrink, scale);
  }

  /**
   * @param {number} pixelsX
   * @param {number} pixelsY
   */
  pan(pixelsX, pixelsY) {
    const size = this.toScreen.a;
    this.show(this.box[0] - pixelsX / size, this.box[1] - pixelsY / size, this.scale);
  }

  reset() { this.show(0, 0, 1); }

  /** @param {SVGGraphicsElement} part */
  reveal(part) {
    const { x, y, width, height } = part.getBBox();
    const [left, top, across, down] = this.box;
    if (x < left || y < top || x + width > left + across || y + height > top + down) {
      this.show(x + (width - across) / 2, y + (height - down) / 2, this.scale);
    }
  }

  followPointer() {
    /** @type {PointerEvent | null} */
    let last = null;
    this.svg.addEventListener("pointerdown", (event) => {
      last = event.isPrimary && event.button === 0 ? event : null;
      this.dragged = false;
    });
    this.svg.addEventListener("pointermove", (event) => {
      if (!last || !event.buttons || !event.isPrimary || this.scale === 1) return;
      const [dx, dy] = [event.clientX - last.clientX, event.clientY - last.clientY];
      if (!this.dragged && Math.hypot(dx, dy) < DRAG_PIXELS) return;
      this.dragged = true;
      this.svg.setPointerCapture(event.pointerId);
      this.pan(dx, dy);
      last = event;
    });
  }

  followPinch() {
    /** @type {{x: number, y: number, gap: number} | null} */
    let last = null;
    /** @param {TouchEvent} event */
    const follow = (event) => {
      const [a, b] = event.touches;
      const now = b && {
        x: (a.clientX + b.clientX) / 2,
        y: (a.clientY + b.clientY) / 2,
        gap: Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY) || 1,
      };
      if (now && event.cancelable) event.preventDefault();
      if (now && last && event.type === "touchmove") {
        this.zoom(now.gap / last.gap, this.pointAt(now.x, now.y));
        this.pan(now.x - last.x, now.y - last.y);
      }
      last = now;
    };
    for (const type of /** @type {const} */ (["touchstart", "touchmove", "touchend"])) {
      this.svg.addEventListener(type, follow, { passive: false });
    }
  }
}

