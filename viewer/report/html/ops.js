// The chosen op with its data flow, the module tree, and the op table.

const NODE = {
  width: 226,
  height: 40,
  gap: 10,
  column: 280,
  perColumn: 7
};
const TABLE_PAGE = 100;
const listed = [...new Set(rowsByKey.values())].sort((a, b) => a.order - b.order);
let chosen = null;
let tableLimit = TABLE_PAGE;

function opLink(row, text = row.uid) {
  const onclick = () => {
    choose(row);
    byId("op").focus();
  };
  return html("button", {class: "link", type: "button", onclick}, text);
}

const linkOrText = (row, text) => (row ? opLink(row, text) : html("code", {}, text));
const clipped = (text) => (text.length > 31 ? `${text.slice(0, 30)}…` : text);

function flowNode({row, title, detail}, x, y) {
  const attributes = {
    class: row === chosen ? "node current" : "node",
    transform: `translate(${x} ${y})`
  };
  if (row && row !== chosen) {
    const go = () => opLink(row).click();
    const onkeydown = (event) => event.key === "Enter" && go();
    Object.assign(attributes, {tabindex: 0, role: "button", onclick: go, onkeydown});
  }
  const style = `fill: ${heatColour(row ? row.height : 0)}`;
  return svg(
    "g",
    attributes,
    svg("title", {}, title),
    svg("rect", {width: NODE.width, height: NODE.height, rx: 6, style}),
    svg("text", {x: 8, y: 16, "font-weight": "bold"}, clipped(title)),
    svg("text", {x: 8, y: 32}, clipped(detail)),
  );
}

function nodeOf(row, grad = false) {
  const measure = isUnmatched(row) ? row.state : heightText(row.height);
  const detail = grad ? (row.grad_node ?? "forward op") : `${measure}${moduleOf(row)}`;
  return {row, grad, title: row.uid, detail};
}

function sourcesOf(row) {
  const sources = (row.inputs ?? []).map(([name, , , key]) => {
    const producer = rowsByKey.get(key);
    const detail = key ? "from an op not in this page" : "from no traced op";
    return producer ? nodeOf(producer) : {title: name ?? "input", detail};
  });
  const forward = row.forward_op && rowOf({...row, uid: row.forward_op}, row.key[0]);
  return forward ? [nodeOf(forward, true), ...sources] : sources;
}

function sinksOf(row) {
  const reads = (other) => other.inputs?.some((input) => rowsByKey.get(input[3]) === row);
  const differentiates = (other) =>
    other.forward_op === row.uid && other.process === row.process && other.key[0] === row.key[0];
  const backward = listed.filter(differentiates).slice(0, 2);
  const readers = listed.filter((other) => reads(other) && !backward.includes(other));
  return [
    ...backward.map((other) => nodeOf(other, true)), ...readers.map((other) => nodeOf(other))
  ];
}

function flowGraph(row) {
  const columns = [sourcesOf(row), [nodeOf(row)], sinksOf(row)].map(
    (nodes) => nodes.length > NODE.perColumn ?
      [
        ...nodes.slice(0, NODE.perColumn - 1),
        {title: `${nodes.length - NODE.perColumn + 1} more`, detail: ""}
      ] :
      nodes,
  );
  const pitch = NODE.height + NODE.gap;
  const height = pitch * Math.max(...columns.map((nodes) => nodes.length));
  const shapes = columns.map(
    (nodes, column) => nodes.map((node, index) => {
      const y = height / 2 + pitch * (index - (nodes.length - 1) / 2);
      const x = 1 + NODE.width + (column === 0 ? 0 : NODE.column);
      const [from, to] = column === 0 ? [y, height / 2] : [height / 2, y];
      const span = NODE.column - NODE.width;
      const d =
        `M${x} ${from}c${span / 2} 0 ${span / 2} ${to - from} ${span} ${to - from}m-6 -3l6 3l-6 3`;
      return [
        column !== 1 && svg("path", {class: node.grad ? "edge grad" : "edge", d}),
        flowNode(node, 1 + column * NODE.column, y - NODE.height / 2),
      ];
    }),
  );
  const viewBox = `0 0 ${2 * NODE.column + NODE.width + 2} ${height}`;
  return svg("svg", {viewBox, role: "group", "aria-label": "Data flow around this op"}, shapes);
}

function operandTable(row) {
  const cells = (role) => ([name, type, height]) => [
    `${role} ${name ?? ""}`,
    html("code", {}, type),
    isUnmatched(row) ? "" : heat(height),
  ];
  const rows = [...row.inputs.map(cells("input")), ...row.outputs.map(cells("output"))];
  return [
    scrollingTable(["tensor", "type", HEIGHT], rows),
    row.more > 0 && html("p", {class: "note"}, `And ${count(row.more)} more tensors.`),
  ];
}

function drawOp(row) {
  const code = (text) => text && text !== "{}" && html("code", {}, text);
  show(
    "op",
    html("h2", {}, `${row.uid}: ${titleOf(row)}`),
    fields(
      ["place", `${placeOf(row)}${row.file ? `, ${lineOf(row)}` : ""}`],
      data.diff && ["state", stateOf(row)],
      ["in B", code(row.uid_b)],
      ["API call", code(row.api)],
      ["grad node", code(row.grad_node)],
      ["kernel", code(row.impl)],
      [row.attrs_b ? "arguments in A" : "arguments", code(row.attrs)],
      ["arguments in B", code(row.attrs_b)],
    ),
    row.inputs ?
      [
        flowGraph(row), html("p", {class: "note"}, "Dashed lines join forward and backward ops."),
        operandTable(row)
      ] :
      html("p", {class: "note"}, "This page has no room for its tensors; opsum show has them."),
  );
}

function choose(row) {
  chosen = row;
  drawOp(row);
  markInPlot(row);
  for (const line of byId("ops").querySelectorAll("tbody tr")) {
    line.classList.toggle("chosen", line.dataset.key === row.key);
  }
}

const higher = (a, b) => (a === null || b === null ? null : Math.max(a, b));

function moduleTree() {
  const root = {children: new Map()};
  for (const module of chart.modules) {
    const row = chart.rows[module.row];
    let node = root;
    for (const part of row?.module?.split(".") ?? []) {
      if (!node.children.has(part)) {
        node.children.set(part, {children: new Map(), height: UNSEEN, early: UNSEEN, row});
      }
      node = node.children.get(part);
      const earlier = isFlat(node.row.height) || row.order < node.row.order;
      if (!isFlat(row.height) && earlier) node.row = row;
      node.height = higher(node.height, module.height);
      node.early = higher(node.early, module.early);
    }
  }
  return root;
}

function moduleList(node, path, opened) {
  const items = [...node.children].map(([name, child]) => {
    const label =
      [heat(child.height), data.diff && heat(child.early), opLink(child.row, name || "?")];
    if (child.children.size === 0) return html("li", {class: "leaf"}, label);
    const open = node.children.size === 1 || `${opened}.`.startsWith(`${path}${name}.`);
    const list = moduleList(child, `${path}${name}.`, opened);
    return html(
      "li", {}, html("details", open ? {open: ""} : {}, html("summary", {}, label), list));
  });
  return html("ul", {}, items);
}

function drawModules(opened) {
  const note = data.diff ?
    "The largest distance in the first pass that differs, and in the whole run." :
    "The largest norm in each.";
  show("modules-note", chart.modules.length ? note : "No op ran inside a module.");
  show("modules", moduleList(moduleTree(), "", opened));
}

function drawTable() {
  const words = byId("search").value.toLowerCase().match(/\S+/g) ?? [];
  const text =
    (row) => [row.uid, row.name, row.module, lineOf(row), row.phase, stateOf(row)].join(" ");
  const wanted = (row) =>
    !(byId("only-differing").checked && ["equal", "unhashed"].includes(row.state)) &&
    words.every((word) => text(row).toLowerCase().includes(word));
  const found = listed.filter(wanted);
  const shown = found.slice(0, tableLimit);
  const cells = (row) => [
    [rankOf(row), opLink(row)],
    row.name,
    row.module,
    lineOf(row),
    row.phase,
    isUnmatched(row) ? "" : heat(row.height),
    ...(data.diff ? [stateOf(row)] : []),
  ];
  const headings =
    ["uid", "op", "module", "line", "phase", HEIGHT, ...(data.diff ? ["state"] : [])];
  const list = table(headings, shown.map(cells));
  shown.forEach((row, index) => {
    list.tBodies[0].rows[index].dataset.key = row.key;
    list.tBodies[0].rows[index].classList.toggle("chosen", row === chosen);
  });
  const onclick = () => {
    tableLimit += 5 * TABLE_PAGE;
    drawTable();
    byId("ops").querySelectorAll("button")[shown.length].focus();
  };
  show(
    "ops", list,
    found.length > shown.length && html("button", {class: "link", onclick}, "Show more"));
  const partial = listed.length < chart.total;
  show(
    "ops-count",
    `${count(found.length)} of ${count(listed.length)} ops`,
    partial && `; the other ${count(chart.total - listed.length)} are only in the trace`,
  );
}

function startTable() {
  byId("only-label").hidden = !data.diff;
  byId("only-differing").checked = data.diff?.differing > 0;
  byId("only-differing").addEventListener("change", drawTable);
  byId("search").addEventListener("input", drawTable);
  document.addEventListener("keydown", (event) => {
    if (event.key === "/" && event.target !== byId("search")) {
      event.preventDefault();
      byId("search").focus();
    }
  });
  drawTable();
}
