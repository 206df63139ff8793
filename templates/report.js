"use strict";
// Search, filters and the theme switch. The report is complete without them.
const getElement = (id) => document.getElementById(id);

function setUpTheme() {
  const root = document.documentElement;
  getElement("theme").hidden = false;
  getElement("theme").addEventListener("click", () => {
    const currentTheme = root.dataset.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
    root.dataset.theme = currentTheme === "dark" ? "light" : "dark";
  });
}

function setUpFilters() {
  const pages = [...document.querySelectorAll(".page")];
  const [search, verdict, cause, host] = ["search", "verdict", "cause", "host"].map(getElement);
  let pageTexts;

  function applyFilters() {
    const query = search.value.trim().toLowerCase();
    if (query) pageTexts ??= pages.map((page) => page.textContent.toLowerCase());
    pages.forEach((page, index) => {
      page.hidden = !(
        (!verdict.value || page.dataset.verdict === verdict.value) &&
        (!host.value || page.dataset.host === host.value) &&
        (!cause.value || page.dataset.causes.split(" ").includes(cause.value)) &&
        (!query || pageTexts[index].includes(query))
      );
    });
    const visibleCount = pages.filter((page) => !page.hidden).length;
    getElement("matches").textContent = `Showing ${visibleCount} of ${pages.length} listed`;
  }

  for (const select of [verdict, host]) {
    const values = new Set(pages.map((page) => page.dataset[select.id]));
    select.append(...[...values].sort().map((value) => new Option(value, value)));
  }
  for (const button of document.querySelectorAll("button[data-cause]")) {
    button.hidden = false;
    button.addEventListener("click", () => {
      search.value = verdict.value = host.value = "";
      cause.value = button.dataset.cause;
      applyFilters();
      getElement("pages").scrollIntoView();
      cause.focus({ preventScroll: true });
    });
  }
  document.addEventListener("keydown", (event) => {
    if (event.key === "/" && !event.target.matches("input, select")) {
      event.preventDefault();
      search.focus();
    }
  });
  getElement("filters").addEventListener("input", applyFilters);
  getElement("filters").hidden = false;
  applyFilters();
}

setUpTheme();
if (getElement("filters")) setUpFilters();
