// A factor's place in the profiler. Positions are shares of its axis, from 0 to 1.

import { h, wrappable } from "./dom.js";
import { precise, readNumber, tidy, withUnit } from "./format.js";

const clamp = (value, low, high) => Math.min(high, Math.max(low, value));

function numericScale({ low, high, step, type }, start, points) {
  [low, high] = [Math.min(low, start ?? low), Math.max(high, start ?? high)];
  const grain = step ?? (type === "integer" ? 1 : 10 ** Math.floor(Math.log10((high - low) / 100)));
  const [first, last] = [Math.ceil(tidy(low / grain)), Math.floor(tidy(high / grain))];
  const decimals = clamp(3 - Math.floor(Math.log10(high - low)), 0, 100);
  const between = (share) => low + share * (high - low);
  return {
    notches: [first, last],
    valueAt: (notch) => tidy(notch * grain),
    notchOf: (value) => Math.round(value / grain),
    notchAt: (share) => Math.round(between(share) / grain),
    shareOf: (value) => (value - low) / (high - low),
    // An optimum has more digits than anyone can set; a typed value is shown as typed.
    shown: (value) => (Number(value.toPrecision(8)) === value ? value : Number(value.toFixed(decimals))),
    sweep: Array.from({ length: points }, (_, at) => between(at / (points - 1))),
    ticks: [low, high].map((end) => precise(end, high - low)),
  };
}

function levelScale({ levels }) {
  return {
    notches: [0, levels.length - 1],
    valueAt: (notch) => levels[notch],
    notchOf: (level) => levels.indexOf(level),
    notchAt: (share) => Math.floor(share * levels.length),
    shareOf: (level) => (levels.indexOf(level) + 0.5) / levels.length,
    shown: (level) => level,
    sweep: levels,
    ticks: levels.length <= 6 ? levels : [],
  };
}

/** `range` is its operating window, if the result gave one. */
export function factorControl(spec, start, range, points, moved) {
  const scale = spec.levels ? levelScale(spec) : numericScale(spec, start, points);
  const [min, max] = scale.notches;
  const settable = (notch) => scale.valueAt(clamp(notch, min, max));
  const initial = (spec.levels && start != null ? String(start) : start) ?? settable(Math.floor((min + max) / 2));

  const slider = h("input", { type: "range", min, max, "aria-label": spec.name, oninput: () => set(settable(slider.valueAsNumber)) });
  const entry = spec.levels
    ? h("select", { onchange: () => set(spec.levels[entry.selectedIndex]) }, spec.levels.map((level) => h("option", { value: level }, level)))
    : h("input", { inputmode: "decimal", onchange: typed });
  entry.ariaLabel = `Value of ${spec.name}`;

  const factor = {
    name: spec.name,
    stepped: Boolean(spec.levels),
    sweep: scale.sweep,
    shares: scale.sweep.map(scale.shareOf),
    window: range && [range.low, range.high].map(scale.shareOf),
    cursors: [],
    dragTo: (share) => set(settable(scale.notchAt(share))),
    shown: () => scale.shown(factor.value),
    initial,
    show,
    place,
    element: h(
      spec.levels ? "div.factor.levels" : "div.factor",
      { style: `--levels: ${scale.sweep.length}` },
      h("div.ticks", scale.ticks.map((tick) => h("span", tick))),
      slider,
      h("label", h("strong", wrappable(withUnit(spec) + (spec.role === "covariate" ? ", as given" : ""))), entry),
    ),
  };

  function typed() {
    try {
      set(entry.value.trim() ? readNumber(entry.value) : factor.value);
    } catch (error) {
      entry.setCustomValidity(error.message);
      entry.reportValidity();
    }
  }

  function place(cursor) {
    cursor.style.left = `${100 * clamp(scale.shareOf(factor.value), 0, 1)}%`;
  }

  function show(value) {
    factor.value = value;
    entry.setCustomValidity("");
    entry.value = slider.ariaValueText = scale.shown(value);
    slider.value = scale.notchOf(value);
    factor.cursors.forEach(place);
  }

  function set(value) {
    const changed = value !== factor.value;
    show(value);
    if (changed) moved(factor);
  }

  show(initial);
  return factor;
}
