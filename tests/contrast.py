"""A script for the browser, which measures how well a page's figures can be read."""

# The lowest contrast of any text against its box or the page, and the ink's luminance.
MEASURE = """() => {
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const luminance = (...layers) => {
    for (const colour of ["white", ...layers]) {
      canvas.fillStyle = colour;
      canvas.fillRect(0, 0, 1, 1);
    }
    const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((c) => c / 255)
      .map((c) => (c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b;
  };
  const behind = (e) =>
    (e ? [...behind(e.parentElement), getComputedStyle(e).backgroundColor] : []);
  const ratios = [...document.querySelectorAll(".ox-svg text")].map((text) => {
    const { parentElement: parent, previousElementSibling: before } = text;
    const isOnShape = text.matches(".ox-paper") || before?.matches("circle"); // a key or a tag
    const rect = isOnShape ? before : parent.matches(".ox-box") && parent.firstChild;
    const ground = rect ? luminance(getComputedStyle(rect).fill) : luminance(...behind(text));
    const ink = luminance(getComputedStyle(text).fill);
    return (Math.max(ink, ground) + 0.05) / (Math.min(ink, ground) + 0.05);
  });
  const title = document.querySelector("text.ox-ink");
  return [Math.min(...ratios), luminance(getComputedStyle(title).fill)];
}"""
