// Sphinx's search quotes all the text of a page. This keeps the labels of figures out of its excerpts.
/* global Search */
addEventListener("DOMContentLoaded", () => {
  // @ts-expect-error Sphinx declares it, unless the theme has a search of its own.
  const search = typeof Search === "object" ? Search : {};
  const { htmlToText } = search;
  /** @type {(html: string, anchor: string) => string} */
  search.htmlToText = (html, anchor) => {
    const page = new DOMParser().parseFromString(html, "text/html");
    for (const figure of page.querySelectorAll(".ox-figure, .ox-listing")) figure.remove();
    return htmlToText(page.documentElement.outerHTML, anchor);
  };
});
