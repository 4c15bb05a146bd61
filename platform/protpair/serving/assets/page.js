// Users' text reaches the page only through textContent, title and the canvas, so it stays text.
const SHOWN_ROWS = 500;
const MAP_SIZE = 832;
const LABELLED_PROTEINS = 40;
const byId = (id) => document.getElementById(id);

function element(tag, content = [], properties = {}) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...[content].flat());
  return node;
}

async function call(route, body) {
  const key = byId("key").value;
  const headers = key ? { Authorization: `Bearer ${key}` } : {};
  const response = await fetch(`v1/${route}`, { method: body === undefined ? "GET" : "POST", headers, body });
  if (response.ok) return response.json();
  if (response.status === 401) {
    byId("key-field").hidden = false;
    throw new Error("This server needs its API key: enter it above.");
  }
  const problem = await response.json().catch(() => ({}));
  throw new Error(problem.detail ?? `The server answered ${response.status}. Try again shortly.`);
}

function showErrors(errors) {
  byId("error").textContent = errors.map((error) => error.message).join("\n");
  byId("error").hidden = !errors.length;
}

function shown(value, column = "") {
  if (value === null || value === undefined) return "–";
  if (typeof value === "boolean") return value ? "yes" : "no";
  return typeof value === "number" && column !== "seen" ? value.toFixed(3) : String(value);
}

function csvCell(value) {
  const text = String(value ?? "");
  const safe = typeof value === "string" && /^[=+\-@\t\r]/.test(text) ? `'${text}` : text;
  return /[",;\r\n]/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
}

function showTable(section, predictions) {
  const rows = [...predictions];
  const columns = Object.keys(rows[0]);
  const draw = (by, descending) => {
    rows.sort((a, b) => ((a[by] > b[by]) - (a[by] < b[by])) * (descending ? -1 : 1));
    const header = columns.map((column) => {
      const onclick = () => {
        draw(column, column === by ? !descending : typeof rows[0][column] !== "string");
        section.querySelector("th[aria-sort] button").focus();
      };
      const ariaSort = column === by ? (descending ? "descending" : "ascending") : null;
      return element("th", element("button", column, { type: "button", onclick }), { ariaSort });
    });
    const body = rows.slice(0, SHOWN_ROWS).map((row) =>
      element("tr", columns.map((column) => element("td", shown(row[column], column), { title: row[column] ?? "" }))));
    section.querySelector("table").replaceChildren(element("thead", element("tr", header)), element("tbody", body));
  };
  draw("score", true);
  const cut = rows.length > SHOWN_ROWS ? ` The first ${SHOWN_ROWS} are shown; the download has all.` : "";
  section.querySelector(".count").textContent = `${rows.length.toLocaleString()} row(s).${cut}`;
  section.querySelector(".download").onclick = () => {
    const lines = [columns, ...rows.map((row) => columns.map((column) => row[column]))];
    const text = lines.map((line) => `${line.map(csvCell).join(",")}\n`).join("");
    const href = URL.createObjectURL(new Blob(["\ufeff", text], { type: "text/csv" }));
    element("a", [], { href, download: `protpair-${section.id}.csv` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  };
  section.hidden = false;
}

function showMap(names, pairs, selves) {
  const places = new Map(names.map((name, place) => [name, place]));
  const scores = names.map(() => []);
  for (const { protein1, protein2, score } of pairs) {
    scores[places.get(protein1)][places.get(protein2)] = scores[places.get(protein2)][places.get(protein1)] = score;
  }
  for (const { protein, score } of selves) scores[places.get(protein)][places.get(protein)] = score;

  const canvas = Object.assign(byId("map"), { width: MAP_SIZE, height: MAP_SIZE });
  const pen = canvas.getContext("2d");
  const margin = names.length <= LABELLED_PROTEINS ? 190 : 0;
  const side = (MAP_SIZE - margin) / names.length;
  const edge = (place) => Math.round(margin + place * side);
  names.forEach((_, row) => names.forEach((_, column) => {
    const score = scores[row][column];
    pen.fillStyle = score === undefined ? "#ccc" : `rgb(${247 - 239 * score} ${251 - 187 * score} ${255 - 145 * score})`;
    pen.fillRect(edge(column), edge(row), edge(column + 1) - edge(column), edge(row + 1) - edge(row));
  }));
  Object.assign(pen, { fillStyle: "#1c2730", textBaseline: "middle", font: `${Math.min(22, side)}px sans-serif` });
  (margin ? names : []).forEach((name, place) => {
    const label = name.length > 15 ? `…${name.slice(-14)}` : name;
    const middle = margin + (place + 0.5) * side;
    pen.resetTransform();
    pen.textAlign = "right";
    pen.fillText(label, margin - 8, middle, margin - 8);
    pen.rotate(-Math.PI / 2);
    pen.textAlign = "left";
    pen.fillText(label, 8 - margin, middle, margin - 8);
  });
  const hint = selves.length ? "Point at a cell. The diagonal is self-interaction." : "Point at a cell.";
  byId("cell").textContent = hint;
  canvas.onpointermove = ({ offsetX, offsetY }) => {
    const [row, column] = [offsetY, offsetX].map((at) => Math.floor((at * MAP_SIZE / canvas.clientWidth - margin) / side));
    const isInside = names[row] !== undefined && names[column] !== undefined;
    byId("cell").textContent = isInside ? `${names[row]} with ${names[column]}: ${shown(scores[row][column])}` : hint;
  };
}

function plainTable(rows) {
  return element("div", element("table", rows.map((row, at) =>
    element("tr", row.map((cell) => element(at ? "td" : "th", String(cell)))))), { className: "scroll" });
}

function pairTrust({ test, target, threshold }, pairs) {
  const kinds = { 2: "both in training", 1: "one new", 0: "both new" };
  const rows = [2, 1, 0].map((seen) => {
    const group = test.by_seen[seen];
    const yours = pairs ? pairs.filter((pair) => pair.seen === seen).length.toLocaleString() : "–";
    const figures = group?.average_precision == null
      ? ["not measured", "–", "–"]
      : [group.average_precision, group.at_threshold.precision, group.at_threshold.recall].map((value) => shown(value));
    return [kinds[seen], yours, (group?.positives ?? 0).toLocaleString(), ...figures];
  });
  const task = target === "scores"
    ? "finding strong pairs among 100 times as many unlisted ones, where chance is 0.01"
    : "telling the labelled pairs apart";
  const isBlind = [1, 0].some((seen) => test.by_seen[seen]?.average_precision == null);
  return [
    plainTable([["proteins", "your pairs", "test positives", "average precision", "precision", "recall"], ...rows]),
    element("p", `Measured on held-out pairs, for ${task}. Precision and recall are at the threshold ${shown(threshold)}.`, { className: "note" }),
    isBlind ? element("p", "This model was not tested on new proteins. Models of its kind mostly remember the proteins that they were trained on, so treat a pair with a new one as a guess.", { className: "caution" }) : [],
  ].flat();
}

function selfTrust({ test, profiles }) {
  const keys = ["auroc", "average_precision", "precision", "recall"];
  const row = (name, figures) => [name, ...keys.map((key) => shown(figures[key]))];
  const chance = { auroc: 0.5, average_precision: test.positives / test.proteins };
  return [
    plainTable([["", "AUC", "average precision", "precision", "recall"], row("this model", test), row("composition alone", test.baselines.composition), row("chance", chance)]),
    element("p", `Measured on ${test.proteins.toLocaleString()} proteins that were not in training, with ${profiles} profiles.`, { className: "note" }),
  ];
}

function showTrust(models, pairs) {
  const about = (title, card, body) => [
    element("h3", `${title}: ${card.name} ${card.version}, trained on ${card.trained_on.join(", ")}`),
    card.synthetic ? element("p", "Trained on synthetic data: its scores say nothing about real proteins.", { className: "caution" }) : [],
    body,
  ].flat();
  byId("trust").querySelector("div").replaceChildren(
    ...(models.ppi ? about("Pairs", models.ppi, pairTrust(models.ppi, pairs)) : []),
    ...(models.sip ? about("Self-interaction", models.sip, selfTrust(models.sip)) : []),
  );
  byId("trust").hidden = false;
}

async function score() {
  const [models, { sequences }] = await Promise.all([call("models"), call("sequences", byId("text").value)]);
  const body = JSON.stringify({ sequences: Object.fromEntries(sequences) });
  const results = { ppi: [], sip: [] };
  const tasks = ["ppi", "sip"].filter((task) => models[task] && (task === "sip" || sequences.length > 1 || !models.sip));
  // Each table appears when it is ready: a search for profiles can take far longer than the pairs.
  const outcomes = await Promise.allSettled(tasks.map(async (task) => {
    results[task] = (await call(task, body)).predictions;
    showTable(byId(task), results[task]);
    if (results.ppi.length) showMap(sequences.map(([name]) => name), results.ppi, results.sip);
    showTrust(models, results.ppi);
  }));
  return outcomes.flatMap(({ reason }) => reason ?? []);
}

async function openFile(file) {
  if (!file) return;
  try {
    const stream = /\.gz$/i.test(file.name) ? file.stream().pipeThrough(new DecompressionStream("gzip")) : file.stream();
    byId("text").value = await new Response(stream).text();
    byId("form").requestSubmit();
  } catch {
    showErrors([new Error(`${file.name} could not be read.`)]);
  }
}

byId("form").onsubmit = async (event) => {
  event.preventDefault();
  if (byId("score").disabled) return;
  byId("ppi").hidden = byId("sip").hidden = byId("score").disabled = true;
  byId("status").textContent = "Scoring…";
  showErrors([]);
  const input = byId("text").value;
  showErrors(await score().catch((error) => [error]));
  byId("score").disabled = false;
  byId("status").textContent = input === byId("text").value ? "" : "The input has changed: score it again.";
};
byId("file").onchange = (event) => openFile(event.target.files[0]);
document.ondragover = (event) => {
  event.preventDefault();
  document.body.classList.add("dropping");
};
document.ondragleave = () => document.body.classList.remove("dropping");
document.ondrop = (event) => {
  document.body.classList.remove("dropping");
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  openFile(event.dataTransfer.files[0]);
};
call("models").then(showTrust, (error) => showErrors([error]));
