"use strict";
// Users' text only ever enters the page as text nodes.

const $ = (selector) => document.querySelector(selector);
const $$ = (selector) => [...document.querySelectorAll(selector)];
const rows = $$("#devices tbody tr");
const siteOf = (row) => row.cells[2].textContent;
const numberOf = (row) => row.cells[1].firstChild.textContent;

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// Folding

function offerTheRest(table) {
  const all = table.tBodies[0].rows;
  table.closest("section").querySelector(".more")?.remove();
  table.classList.add("folded");
  if (!all.length || getComputedStyle(all[all.length - 1]).display !== "none") return;
  const button = html("button", { class: "more control" }, `Show all ${all.length.toLocaleString("en")}`);
  button.onclick = () => (table.classList.remove("folded"), button.remove());
  (table.closest(".wide") ?? table).after(button);
}
$$(".folded").forEach(offerTheRest);

// Filtering

const filter = { concern: "", site: "" };
const plain = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().trim();

function applyFilter(changes) {
  const { concern, site } = Object.assign(filter, changes);
  const search = $("#search").value, wanted = plain(search), bundle = $("#bundle").value;
  const matching = rows.filter(
    (row) =>
      row.dataset.concerns.includes(concern) &&
      row.dataset.bundle.includes(bundle) &&
      (!site || siteOf(row) === site) &&
      (!wanted || numberOf(row).startsWith(wanted) || plain(siteOf(row)).includes(wanted)),
  );
  const terms = [concern, site, bundle && `bundle ${bundle}`, wanted && `"${search}"`].filter(Boolean);
  $("#devices tbody").replaceChildren(...matching);
  $("output").textContent = terms.length ? `${matching.length} of ${rows.length}: ${terms.join(", ")}` : "";
  $("#clear").hidden = !terms.length;
  for (const tile of $$(".tiles button")) tile.ariaPressed = tile.value === concern;
  offerTheRest($("#devices"));
}

function showOnly({ concern = "", site = "", bundle = "" }) {
  $("#search").value = "";
  $("#bundle").value = bundle;
  applyFilter({ concern, site });
  if ($("#ranking").getBoundingClientRect().top > innerHeight - 200) $("#ranking").scrollIntoView();
}

$("#search").oninput = $("#bundle").oninput = () => applyFilter();
$("#clear").onclick = () => showOnly({});
for (const link of $$("button[data-bundle]")) link.onclick = () => showOnly(link.dataset);
for (const tile of $$(".tiles button")) {
  tile.onclick = () => showOnly({ concern: tile.value === filter.concern ? "" : tile.value });
}

// One device

let details;
const visitOf = ([entry, day, serial, bundle, level, alarms, sessions, error, reference, limit, rise, low, high]) =>
  ({ entry, day, serial, bundle, level, alarms, sessions, error, reference, limit, rise, low, high });

// The height is in tolerances, so the limit stays one line across a change of bundle or measure.
function chart(visits) {
  const known = visits.filter((visit) => visit.rise !== null);
  if (!known.length) return "";
  const [width, height, left, bottom] = [860, 220, 120, 26];
  const ends = [visits[0].day, visits.at(-1).day], [start, end] = ends.map(Date.parse);
  const lowest = Math.min(-0.5, ...known.map((visit) => visit.low));
  const highest = Math.max(1.5, ...known.map((visit) => visit.high));
  const x = (day) => left + 8 + (end > start ? (Date.parse(day) - start) / (end - start) : 1) * (width - left - 16);
  const y = (rise) => 6 + ((highest - rise) / (highest - lowest)) * (height - bottom - 6);
  const label = (text, x, y, anchor) => svg("text", { x, y, "text-anchor": anchor }, text);
  const step = (visit, at) =>
    visit.rise === null ? "" : `${visits[at - 1]?.rise == null ? "M" : "L"}${x(visit.day)} ${y(visit.rise)}`;
  const dot = (visit) =>
    svg("circle", { class: visit.level, cx: x(visit.day), cy: y(visit.rise), r: 4 },
      svg("title", {}, `${visit.day}: ${visit.error}, limit ${visit.limit}`));
  return svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": "Estimated error at each visit" },
    svg("path", { class: "interval", d: known.map((visit) => `M${x(visit.day)} ${y(visit.low)}V${y(visit.high)}`).join("") }),
    svg("path", { class: "reference", d: `M${left} ${y(0)}H${width}` }),
    svg("path", { class: "limit", d: `M${left} ${y(1)}H${width}` }),
    svg("path", { class: "line", d: visits.map(step).join("") }),
    ...known.map(dot),
    label(`reference ${known.at(-1).reference}`, left - 8, y(0) + 4, "end"),
    label(`limit ${known.at(-1).limit}`, left - 8, Math.min(y(1) + 4, y(0) - 10), "end"),
    label(end > start ? ends[0] : "", left, height - 2, "start"),
    label(ends[1], width, height - 2, "end"));
}

function visitTable(visits) {
  const columns = { day: "Visit", entry: "Entry", serial: "Serial", bundle: "Bundle", level: "Level",
    error: "Error", limit: "Limit", sessions: "Sessions", alarms: "Alarms" };
  const cell = (visit, name) => html("td", name === "level" ? { class: `toned ${visit.level}` } : {}, visit[name]);
  const row = (visit) => html("tr", {}, ...Object.keys(columns).map((name) => cell(visit, name)));
  return html("div", { class: "wide" }, html("table", {},
    html("thead", {}, html("tr", {}, ...Object.values(columns).map((heading) => html("th", {}, heading)))),
    html("tbody", {}, ...visits.map(row).reverse())));
}

function openDevice(row) {
  details ??= JSON.parse($("#details").textContent);
  const device = details[rows.indexOf(row)], visits = device.visits.map(visitOf);
  const part = (heading, ...content) => (visits.length ? [html("h3", {}, heading), ...content] : []);
  $("dialog div").replaceChildren(
    html("h2", {}, `Device ${numberOf(row)}, `, html("bdi", {}, siteOf(row)), " ", row.querySelector(".pill").cloneNode(true)),
    html("ul", {}, ...device.remarks.map((remark) => html("li", {}, remark))),
    ...part("Estimated error at each visit, with its 90% interval", chart(visits) || "No code has held an estimate."),
    ...part("What the code says", html("dl", {},
      ...device.facts.flatMap(([name, text]) => [html("dt", {}, name), html("dd", {}, text)]),
      html("dt", {}, "Code"), html("dd", {}, html("pre", {}, device.code)))),
    ...part("Visits", visitTable(visits)),
  );
  $("dialog").showModal();
  $("dialog").scrollTop = 0;
}

$("#devices tbody").onclick = (event) => openDevice(event.target.closest("tr"));
