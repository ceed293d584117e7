// Keeps a mixture's total in the profiler: when one component moves, the others make room in proportion.

const sum = (values) => values.reduce((total, value) => total + value, 0);
const tidy = (value) => Number(value.toPrecision(12));

/** `mixture` is the model's, or null. Where other columns hold its `rest`, the components only may not exceed it. */
export function blending(mixture, specs) {
  const components = specs.filter(({ name }) => mixture?.components.includes(name));
  const has = (name) => components.some((spec) => spec.name === name);

  /** `setting`, with `amount` shared out among `takers` in proportion to what each has above its low. */
  function sharedOut(setting, takers, amount) {
    const now = takers.map(({ name }) => setting[name]);
    if (mixture.rest.length && sum(now) <= amount) return setting;
    const lows = takers.map(({ low }, at) => Math.min(low, now[at]));
    const floors = sum(lows) <= amount ? lows : lows.map(() => 0);
    const spare = now.map((value, at) => value - floors[at]);
    const weights = sum(spare) > 1e-9 * mixture.total ? spare : takers.map(({ low, high }) => high - low);
    const shares = takers.map(({ name }, at) => [name, floors[at] + ((amount - sum(floors)) * weights[at]) / sum(weights)]);
    return { ...setting, ...Object.fromEntries(shares) };
  }

  function moved(setting, name, value) {
    if (!has(name)) return { ...setting, [name]: value };
    const amount = Math.min(mixture.total, Math.max(0, value));
    return sharedOut({ ...setting, [name]: amount }, components.filter((spec) => spec.name !== name), mixture.total - amount);
  }

  /** In numbers that can be weighed out. One component, never `kept`, takes what the rounding leaves. */
  function rounded(setting, kept) {
    const others = components.filter(({ name }) => name !== kept);
    if (!others.length) return setting;
    const fine = 10 ** (Math.floor(Math.log10(Math.min(...components.map(({ low, high }) => high - low)))) - 3);
    const result = { ...setting };
    for (const { name, step } of others) result[name] = tidy(Math.round(setting[name] / (step ?? fine)) * (step ?? fine));
    const over = sum(components.map(({ name }) => result[name])) - mixture.total;
    if (mixture.rest.length && over <= 0) return result;
    const able = others.filter(({ name }) => result[name] > Math.max(over, 0));
    const [last] = able.sort((one, other) => (one.step ?? 0) - (other.step ?? 0) || result[other.name] - result[one.name]);
    return last ? { ...result, [last.name]: tidy(result[last.name] - over) } : setting;
  }

  const whole = (setting) => (components.length ? sharedOut(setting, components, mixture.total) : setting);
  return { has, moved, rounded, whole };
}
