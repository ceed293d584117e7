const axis = {
  automargin: true,
  gridcolor: "#e9edf2",
  linecolor: "#b8c2cc",
  showline: true,
  zeroline: false,
  exponentformat: "e",
  minexponent: 7,
  ticklabelstandoff: 4,
  title: { standoff: 8 },
};
const template = {
  layout: {
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: "#33414f" },
    margin: { l: 16, r: 16, t: 12, b: 16 },
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
    hovermode: "closest",
    xaxis: axis,
    yaxis: axis,
  },
};
const config = { responsive: true, displaylogo: false, modeBarButtons: [["toImage", "resetScale2d"]] };
const charts = document.querySelectorAll(".chart");

if (parent !== window) {
  document.body.classList.add("framed");
  new ResizeObserver(() => parent.postMessage({ reportHeight: document.body.offsetHeight }, "*")).observe(document.body);
}

const waiting = [...charts];

function draw(chart) {
  const { data, layout } = JSON.parse(chart.dataset.chart);
  Plotly.newPlot(chart, data, { ...layout, template }, config);
}

// One at a time, so that the answer can be read at once.
function drawNext() {
  document.body.ariaBusy = waiting.length > 0;
  if (!waiting.length) return;
  draw(waiting.shift());
  setTimeout(drawNext);
}
setTimeout(drawNext);

// Charts do not follow the paper's width by themselves.
function fitToPaper(printing) {
  document.body.classList.toggle("printing", printing);
  waiting.splice(0).forEach(draw);
  for (const chart of charts) Plotly.relayout(chart, { width: printing ? chart.clientWidth : null, autosize: !printing });
}
addEventListener("beforeprint", () => fitToPaper(true));
addEventListener("afterprint", () => fitToPaper(false));
