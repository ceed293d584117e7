export function number(value, digits = 4) {
  if (value == null) return "–";
  const wholeDigits = Math.trunc(Math.abs(value)).toString().length;
  return String(Number(value.toPrecision(Math.min(15, Math.max(digits, wholeDigits))))).replace("-", "−");
}

/** With enough digits to show a change of a hundredth of `span`. */
export function precise(value, span) {
  const decimals = 2 - Math.floor(Math.log10(span));
  return decimals <= 12 ? value.toFixed(Math.max(0, decimals)).replace(/^-(?=[0.]+$)/, "").replace("-", "−") : number(value);
}

/** An estimate is never shown as certain. */
export function percent(share) {
  if (share == null) return "–";
  return share > 0.999 ? "> 99.9%" : share < 0.001 ? "< 0.1%" : `${(100 * share).toFixed(1)}%`;
}

export function withUnit({ name, unit }) {
  return unit && !name.replace(/[)\]）]$/, "").endsWith(unit) ? `${name} (${unit})` : name;
}

export function count(amount, thing) {
  return `${amount.toLocaleString("en")} ${thing}${amount === 1 ? "" : "s"}`;
}

export function moment(text) {
  return new Date(text).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
}

export function words(name) {
  return name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");
}
