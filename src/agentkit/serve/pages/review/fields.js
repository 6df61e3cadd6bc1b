// A form from a JSON Schema. A field is `{view, read}`, and one that is untouched reads as it came.
//
// `at` says where a field is: its `path` in the answer, the `key` of what is typed in it (which
// stays when a row above it is removed), its `label`, whether it `isRequired`, and its `original`.

import { idOf } from "./controls.js";
import { forget, nameOf, typeInto } from "./drafts.js";
import { html } from "./lit.js";
import { isObject } from "./numbers.js";
import { jsonField, listedField, numberField, textField } from "./scalars.js";
import { alternatives, listed, typeOf } from "./schemas.js";
import { focus } from "./state.js";
import { labelAmong } from "./values.js";

const DEEPEST = 12;
const MOST_ROWS = 100;

export function field(given, at) {
  const all = alternatives(given, at.root);
  const options = all.filter((each) => each.type !== "null");
  const here = { ...at, isNullable: options.length < all.length, hint: all[0].description };
  const fitting = options.filter((each) => fits(each, at));
  const [schema = {}] = fitting.length ? fitting : options;
  const types = new Set(options.map((each) => each.type));
  const type = schema.type ?? (schema.properties ? "object" : typeOf(at.original));
  if (options.length && options.every(listed)) return listedField(options.flatMap(listed), here);
  // Pydantic's Decimal is a number or a text, and as text it loses no digit.
  if (types.size === 2 && types.has("number") && options.some((each) => each.pattern)) {
    return numberField(
      options.find((each) => each.type === "number"),
      here,
      { isText: typeOf(at.original) !== "number" },
    );
  }
  if (at.path.length > DEEPEST) return jsonField(here);
  if (options.length > 1 && options.some((each) => each.properties))
    return unionField(options, here, options.indexOf(fitting[0]));
  if (options.length > 1 && !fitting.length) return jsonField(here);
  if (type === "boolean") return listedField([true, false], here);
  if (type === "number" || type === "integer") return numberField(schema, here, {});
  if (type === "string") return textField(schema, here);
  if (type === "array" && !(at.original?.length > MOST_ROWS)) return listField(schema, here);
  const hasKeys = Object.keys({ ...schema.properties, ...(isObject(at.original) && at.original) }).length > 0;
  if (type !== "object" || !hasKeys) return jsonField(here);
  const mayBeLeftOut = !at.isChosen && (here.isNullable || (!at.isRequired && !isObject(at.original)));
  return mayBeLeftOut
    ? unionField([schema], here, isObject(at.original) ? 0 : -1)
    : objectField(schema, here);
}

function fits(schema, { original, root }) {
  const type = schema.type === "integer" ? "number" : schema.type;
  if (
    !type ||
    type !== typeOf(original) ||
    (schema.type === "integer" && /[.e]/.test(JSON.stringify(original)))
  )
    return false;
  if (schema.required?.some?.((key) => !Object.hasOwn(original, key))) return false;
  const tags = Object.entries(schema.properties ?? {}).map(([key, each]) => [
    original[key],
    alternatives(each, root)[0].const,
  ]);
  return tags.every(([value, tag]) => typeof tag !== "string" || value === undefined || value === tag);
}

function within(at, step, more) {
  return { ...at, path: [...at.path, step], key: [...at.key, step], isChosen: false, ...more };
}

function objectField(schema, at) {
  const original = isObject(at.original) ? at.original : {};
  const properties = new Map(Object.entries(schema.properties ?? {}));
  const own = new Map(Object.entries(original));
  const keys = [...new Set([...own.keys(), ...properties.keys()])];
  const fields = keys.map((key) => {
    const isRequired = schema.required?.includes?.(key) || (own.has(key) && !properties.has(key));
    const place = within(at, key, { label: labelAmong(keys, key), original: own.get(key), isRequired });
    return [key, field(properties.get(key) ?? schema.additionalProperties, place)];
  });
  return {
    view: group(
      at,
      fields.map(([, each]) => each.view),
    ),
    read: () =>
      Object.fromEntries(
        fields.map(([key, each]) => [key, each.read()]).filter(([, value]) => value !== undefined),
      ),
  };
}

// A row is known by its first position, or by a higher number if it was added.
function listField(schema, at) {
  const original = Array.isArray(at.original) ? at.original : [];
  const untouched = JSON.stringify([...(schema.prefixItems ?? original).keys()]);
  const rowKeys = JSON.parse(at.draft.typed.get(nameOf(at.key)) ?? untouched);
  const label = at.label ?? "Item";
  const rows = rowKeys.map((rowKey, index) => {
    const place = {
      key: [...at.key, rowKey],
      label: `${label} ${index + 1}`,
      original: original[rowKey],
      isRequired: true,
    };
    const items =
      schema.prefixItems?.[index] ??
      (Object.keys(schema.items ?? {}).length ? schema.items : shapeOf(original[rowKey] ?? original[0]));
    return field(items, within(at, index, place));
  });
  const change = (keys, then) => {
    for (const gone of rowKeys.filter((each) => !keys.includes(each))) forget(at.draft, [...at.key, gone]);
    typeInto(at.draft, at.key, JSON.stringify(keys), untouched);
    focus(then);
  };
  const add = () =>
    change(
      [...rowKeys, Math.max(original.length - 1, ...rowKeys) + 1],
      `[id="${idOf(at.path)}"] > .entry:last-of-type :is(input, select, textarea)`,
    );
  const remove = (index) => change(rowKeys.toSpliced(index, 1), `[id="${idOf(at.path)}"] > button`);
  const row = ({ view }, index) =>
    html`<div class="entry">
      ${view}<button type="button" @click=${() => remove(index)}>
        Remove <span class="unseen">${label} ${index + 1}</span>
      </button>
    </div>`;
  const view = schema.prefixItems
    ? rows.map((each) => each.view)
    : html`${rows.map(row)}<button type="button" @click=${add}>Add to ${label}</button>`;
  const isLeftOut = !rows.length && !Array.isArray(at.original) && (!at.isRequired || at.original === null);
  return {
    view: group({ ...at, label }, view),
    read: () => (isLeftOut ? at.original : rows.map((each) => each.read())),
  };
}

// For a list whose schema says nothing of its items, a new row is like the first.
function shapeOf(value) {
  if (!isObject(value)) return { type: typeOf(value) };
  const properties = Object.fromEntries(Object.entries(value).map(([key, each]) => [key, shapeOf(each)]));
  return { type: "object", properties, required: Object.keys(value).filter((key) => value[key] !== null) };
}

// `current` is the option that the original fits.
function unionField(options, at, current = -1) {
  const kind = (each) => Object.values(each.properties ?? {}).find((property) => "const" in property)?.const;
  const labels = options.map((each, index) => kind(each) ?? each.title ?? each.type ?? `Option ${index + 1}`);
  const which = listedField(
    [...options.keys()],
    { ...at, original: current < 0 ? undefined : current },
    labels,
  );
  const index = Number((at.draft.typed.get(nameOf(at.key)) ?? String(current)) || -1);
  if (index < 0)
    return {
      view: which.view,
      read: () => (current < 0 && at.original !== undefined ? at.original : which.read()),
    };
  const place = {
    key: [...at.key, index],
    label: at.label && `${at.label}: ${labels[index]}`,
    isRequired: true,
    isChosen: true,
  };
  const inner = field(options[index], {
    ...at,
    ...place,
    original: index === current ? at.original : undefined,
  });
  return { view: html`${which.view}${inner.view}`, read: inner.read };
}

function group({ label, path }, content) {
  if (!label) return html`<div class="fields">${content}</div>`;
  return html`<fieldset class="group" id=${idOf(path)}>
    <legend>${label}</legend>
    ${content}
  </fieldset>`;
}
