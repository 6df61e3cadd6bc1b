// A form from a JSON Schema. A field is `{view, read}`, and one that is untouched reads as it came.
//
// `at` says where a field is: its `path` in the answer, the `key` of what is typed in it (which
// stays when a row above it is removed), its `label`, whether it `isRequired`, and its `original`.

import { keep } from "./drafts.js";
import { html, nothing } from "./lit.js";
import { asNumber, isObject, parseExactly, readNumber, wouldBeRounded } from "./numbers.js";
import { alternatives, listed, typeOf } from "./schemas.js";
import { focus, redraw } from "./state.js";
import { labelAmong, visible } from "./values.js";

const DEEPEST = 8;
const MOST_ROWS = 100;
const NUMERAL = /^-?(0|[1-9]\d*)(\.\d+)?$/;
const MONEY = /amount|total|price|cost|fee/i;

export class Refusal extends Error {
  constructor(message, path) {
    super(message);
    this.path = path;
  }
}

export const nameOf = (path) => JSON.stringify(path);
const idOf = (path) => `field-${encodeURIComponent(nameOf(path).toWellFormed())}`;

export function typeInto(draft, key, text, untouched = "") {
  if (text === untouched) draft.typed.delete(nameOf(key));
  else draft.typed.set(nameOf(key), text);
  draft.problem = null;
  keep(draft);
  redraw();
}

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
    return numberField(options.find((each) => each.type === "number"), here, { isText: typeOf(at.original) !== "number" });
  }
  if (at.path.length > DEEPEST + 4) return jsonField(here);
  if (options.length > 1 && options.some((each) => each.properties)) return unionField(options, here, options.indexOf(fitting[0]));
  if (options.length > 1 && !fitting.length) return jsonField(here);
  if (type === "boolean") return listedField([true, false], here);
  if (type === "number" || type === "integer") return numberField(schema, here, {});
  if (type === "string") return textField(schema, here);
  if (type === "array" && !(at.original?.length > MOST_ROWS)) return listField(schema, here);
  const hasKeys = Object.keys({ ...schema.properties, ...(isObject(at.original) && at.original) }).length > 0;
  if (type !== "object" || !hasKeys) return jsonField(here);
  return isObject(at.original) || (at.isRequired && !here.isNullable) || at.isChosen ? objectField(schema, here) : unionField([schema], here);
}

function fits(schema, { original, root }) {
  const type = schema.type === "integer" ? "number" : schema.type;
  if (!type || type !== typeOf(original) || (schema.type === "integer" && /[.e]/.test(JSON.stringify(original)))) return false;
  if (schema.required?.some?.((key) => !Object.hasOwn(original, key))) return false;
  const tags = Object.entries(schema.properties ?? {}).map(([key, each]) => [original[key], alternatives(each, root)[0].const]);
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
    view: group(at, fields.map(([, each]) => each.view)),
    read: () => Object.fromEntries(fields.map(([key, each]) => [key, each.read()]).filter(([, value]) => value !== undefined)),
  };
}

// A row is known by its first position, or by a higher number if it was added.
function listField(schema, at) {
  const original = Array.isArray(at.original) ? at.original : [];
  const untouched = JSON.stringify([...(schema.prefixItems ?? original).keys()]);
  const rowKeys = JSON.parse(at.draft.typed.get(nameOf(at.key)) ?? untouched);
  const label = at.label ?? "Item";
  const rows = rowKeys.map((rowKey, index) => {
    const place = { key: [...at.key, rowKey], label: `${label} ${index + 1}`, original: original[rowKey], isRequired: true };
    const items = schema.prefixItems?.[index] ?? (Object.keys(schema.items ?? {}).length ? schema.items : shapeOf(original[rowKey] ?? original[0]));
    return field(items, within(at, index, place));
  });
  const change = (keys, then) => {
    for (const gone of rowKeys.filter((each) => !keys.includes(each))) forget(at.draft, [...at.key, gone]);
    typeInto(at.draft, at.key, JSON.stringify(keys), untouched);
    focus(then);
  };
  const add = () => change([...rowKeys, Math.max(original.length - 1, ...rowKeys) + 1], `[id="${idOf(at.path)}"] > .entry:last-of-type :is(input, select, textarea)`);
  const remove = (index) => change(rowKeys.toSpliced(index, 1), `[id="${idOf(at.path)}"] > button`);
  const row = ({ view }, index) =>
    html`<div class="entry">${view}<button type="button" @click=${() => remove(index)}>Remove <span class="unseen">${label} ${index + 1}</span></button></div>`;
  const view = schema.prefixItems
    ? rows.map((each) => each.view)
    : html`${rows.map(row)}<button type="button" @click=${add}>Add to ${label}</button>`;
  const isLeftOut = !rows.length && !Array.isArray(at.original) && (!at.isRequired || at.original === null);
  return { view: group({ ...at, label }, view), read: () => (isLeftOut ? at.original : rows.map((each) => each.read())) };
}

// For a list whose schema says nothing of its items, a new row is like the first.
function shapeOf(value) {
  if (!isObject(value)) return { type: typeOf(value) };
  const properties = Object.fromEntries(Object.entries(value).map(([key, each]) => [key, shapeOf(each)]));
  return { type: "object", properties, required: Object.keys(value).filter((key) => value[key] !== null) };
}

const isBelow = (name, key) => name === nameOf(key) || name.startsWith(`${nameOf(key).slice(0, -1)},`);

export const isTouched = (draft, key) => [...draft.typed.keys()].some((name) => isBelow(name, key));

export function forget(draft, key) {
  for (const name of [...draft.typed.keys()]) if (isBelow(name, key)) draft.typed.delete(name);
}

// `current` is the option that the original fits.
function unionField(options, at, current = -1) {
  const kind = (each) => Object.values(each.properties ?? {}).find((property) => "const" in property)?.const;
  const labels = options.map((each, index) => kind(each) ?? each.title ?? each.type ?? `Option ${index + 1}`);
  const which = listedField([...options.keys()], { ...at, original: current < 0 ? undefined : current }, labels);
  const index = Number((at.draft.typed.get(nameOf(at.key)) ?? String(current)) || -1);
  if (index < 0) return { view: which.view, read: () => (current < 0 && at.original !== undefined ? at.original : which.read()) };
  const place = { key: [...at.key, index], label: at.label && `${at.label}: ${labels[index]}`, isRequired: true, isChosen: true };
  const inner = field(options[index], { ...at, ...place, original: index === current ? at.original : undefined });
  return { view: html`${which.view}${inner.view}`, read: inner.read };
}

function listedField(values, at, labels) {
  if (values.length === 1 && !labels && at.isRequired && !at.isNullable) return { view: nothing, read: () => values[0] };
  const index = values.findIndex((value) => JSON.stringify(value) === JSON.stringify(at.original));
  const words = (value) => (typeof value === "boolean" ? (value ? "Yes" : "No") : typeof value === "string" ? value : JSON.stringify(value));
  return leaf(at, {
    untouched: index < 0 ? "" : String(index),
    parse: (text) => ({ value: values[text] }),
    control: (own, text) => html`<select id=${own.id} name=${own.name} aria-invalid=${own.invalid} aria-describedby=${own.about} @change=${own.take}>
      <option value="" .selected=${text === ""}>${at.original != null && index < 0 ? visible(words(at.original)) : "Choose"}</option>
      ${values.map((value, place) => html`<option value=${place} .selected=${text === String(place)}>${visible(labels?.[place] ?? words(value))}</option>`)}
    </select>`,
  });
}

// A text box, since a number box drops the comma of 450,50 and changes under the wheel.
function numberField(schema, at, { isText = false }) {
  const untouched = at.original == null ? "" : typeof at.original === "string" ? at.original : JSON.stringify(at.original);
  const parse = (text) => {
    const { digits, problem } = amount(text, schema, untouched);
    if (problem) return { problem };
    const reading = digits === text.trim() ? "" : `Read as ${digits}`;
    if (isText) return { value: digits, reading };
    if (wouldBeRounded(digits)) return { problem: "This has more digits than can be kept." };
    const staysFraction = untouched.includes(".") && !digits.includes(".") && digits.length < 16 && schema.type !== "integer";
    return { value: JSON.rawJSON(staysFraction ? `${digits}.0` : digits), reading };
  };
  return leaf(at, { untouched, parse, control: (own, text) => line(own, text, "decimal") });
}

function amount(text, schema, before) {
  const mayBeNegative = before === "" || before.startsWith("-") || asNumber(schema.minimum ?? schema.exclusiveMinimum) < 0;
  return readNumber(text, { before, mayBeNegative, isWhole: schema.type === "integer" });
}

function textField(schema, at) {
  const original = typeof at.original === "string" ? at.original : "";
  // Money is often kept as text. A postcode is too, and keeps its zeros and may get letters.
  const isMoney = NUMERAL.test(original) && (/\.\d\d$/.test(original) || MONEY.test(at.label));
  const parse = (text) => {
    const number = isMoney || (NUMERAL.test(original) && !/^0\d/.test(text)) ? amount(text, schema, original) : null;
    if (number && (isMoney || !number.isNoNumber)) return { ...number, value: number.digits, reading: number.digits === text ? "" : `Read as ${number.digits}` };
    return { value: original.includes("\r\n") ? text.replaceAll("\n", "\r\n") : text };
  };
  const isLine = at.original !== undefined && original.length <= 60 && !/[\r\n]/.test(original);
  const mayBeBlank = at.original !== undefined && !at.isNullable;
  return leaf(at, { untouched: original.replace(/\r\n?/g, "\n"), parse, mayBeBlank, control: isLine ? line : box });
}

function jsonField(at) {
  const parse = (text) => {
    const { digits, problem, isNoNumber } = /^\s*(0\d|\+)/.test(text) ? { isNoNumber: true } : readNumber(text, {});
    if (!isNoNumber) return problem ? { problem } : { value: JSON.rawJSON(digits), reading: `Read as the number ${digits}` };
    try {
      const value = parseExactly(text);
      return { value, reading: "Read as JSON" };
    } catch {
      return /^\s*[[{]/.test(text) ? { problem: "This is not valid JSON." } : { value: text, reading: "Read as text" };
    }
  };
  const untouched = at.original == null ? "" : JSON.stringify(at.original, null, 2);
  return leaf({ ...at, form: "text or JSON" }, { untouched, parse, control: box });
}

export function noteField(at) {
  return leaf(at, { untouched: "", parse: (text) => ({ value: text }), control: box });
}

function line(own, text, mode = "text") {
  return html`<input id=${own.id} name=${own.name} aria-invalid=${own.invalid} aria-describedby=${own.about}
    inputmode=${mode} autocomplete="off" .value=${text} @input=${own.take}>`;
}

function box(own, text) {
  const rows = Math.min(Math.max(text.split("\n").length, Math.ceil(text.length / 70), 2), 16);
  return html`<textarea id=${own.id} name=${own.name} aria-invalid=${own.invalid} aria-describedby=${own.about}
    rows=${rows} .value=${text} @input=${own.take}></textarea>`;
}

function leaf(at, { untouched, parse, control, mayBeBlank = false }) {
  const { draft, path, label = "Answer" } = at;
  const typed = draft.typed.get(nameOf(at.key));
  const { value, problem, reading } = interpreted(at, typed, parse, mayBeBlank);
  const refusal = draft.problem?.name === nameOf(path) && draft.problem.message;
  const take = ({ target }) => typeInto(draft, at.key, target.value, untouched);
  const own = { id: idOf(path), name: nameOf(path), about: `${idOf(path)}-about`, invalid: refusal ? "true" : nothing, take };
  const notes = [at.form, !at.isRequired && at.original === undefined && "optional"].filter(Boolean).join(", ");
  const view = html`<div class="field">
    <label for=${own.id}>${label}${notes && ` (${notes})`}</label>
    ${control(own, typed ?? untouched)}
    <p id=${own.about} class=${refusal ? "error" : "muted"}>${refusal || (!problem && reading) || visible(at.hint)}</p>
  </div>`;
  const read = () => {
    if (problem) throw new Refusal(problem, path);
    return value;
  };
  return { view, read };
}

function interpreted(at, typed, parse, mayBeBlank) {
  if (typed === undefined && at.original !== undefined) return { value: at.original };
  if (typed?.trim() || (typed !== undefined && mayBeBlank)) return parse(typed);
  if (at.isNullable && (at.isRequired || at.original !== undefined)) return { value: null };
  // Left out, it would get a default that the reviewer has not seen.
  return at.isRequired || at.original !== undefined ? { problem: at.ifBlank ?? "This must be filled in." } : { value: undefined };
}

function group({ label, path }, content) {
  if (!label) return html`<div class="fields">${content}</div>`;
  return html`<fieldset class="group" id=${idOf(path)}><legend>${label}</legend>${content}</fieldset>`;
}
