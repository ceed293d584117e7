// Two edits of one study's definition, put together. Where both changed one field, `mine` wins.

const isGroup = (value) => value?.constructor === Object;
const same = (one, other) => JSON.stringify(one) === JSON.stringify(other);
const own = (holder, key) => (holder && Object.hasOwn(holder, key) ? holder[key] : undefined);

/** `base` is what both started from. */
export function mergedDefinition(base, mine, theirs) {
  return byKey(base, mine, theirs, (...values) => (values.some(Array.isArray) ? mergedList : merged)(...values));
}

function byKey(base, mine, theirs, merge) {
  const keys = new Set([...Object.keys(theirs ?? {}), ...Object.keys(mine ?? {})]);
  const entries = [...keys].map((key) => [key, merge(own(base, key), own(mine, key), own(theirs, key))]);
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
}

function merged(base, mine, theirs) {
  if (same(mine, base)) return theirs;
  return isGroup(mine) && isGroup(theirs) ? byKey(base, mine, theirs, merged) : mine;
}

/** Factors and responses are known by name; constraints, rows and columns by what they hold. */
function mergedList(base, mine, theirs) {
  if (same(mine, base) || same(theirs, base)) return merged(base, mine, theirs);
  const keyed = (items = []) => Object.fromEntries(items.map((item) => [`of ${JSON.stringify(item.name ?? item)}`, item]));
  return Object.values(byKey(keyed(base), keyed(mine), keyed(theirs), merged));
}
