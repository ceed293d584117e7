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
  const bare = name.replace(/\s*[)\]）]?\s*$/, "");
  const hasIt = unit && bare.endsWith(unit) && !/[A-Za-z]$/.test(bare.slice(0, -unit.length));
  return unit && !hasIt ? `${name} (${unit})` : name;
}

/** Without the last digits' rounding error. */
export const tidy = (value) => Number(value.toPrecision(14));

/** With a decimal point or a decimal comma. What could be read in two ways is refused. */
export function readNumber(typed) {
  const text = typed.trim().replace("−", "-");
  if (/^[+-]?[1-9]\d{0,2},\d{3}$/.test(text)) throw new Error(`Write ${text.replace(",", ".")} or ${text.replace(",", "")}: ${text} could be either.`);
  const value = /^[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?$/i.test(text) ? Number(text.replace(",", ".")) : NaN;
  if (!Number.isFinite(value)) throw new Error(`“${text}” is not a number. Leave out units and marks between thousands.`);
  return value;
}

export function readLabel(tag) {
  const [, key, value] = tag.match(/^([^:]+):(.*)$/) ?? [];
  if (!key?.trim()) throw new Error("Write each label as name: value.");
  return [key.trim(), value.trim()];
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
