// What a JSON Schema offers, and so the parts of an answer and the choices in each.

import { isNumber, isObject } from "./numbers.js";

const DEEPEST = 10;
const NOTE_KEYS = ["notes", "note", "feedback", "message"];

// The plain alternatives of a schema, with its references followed.
export function alternatives(given, root, depth = 0) {
  const { $ref, anyOf, oneOf, allOf, ...schema } = isObject(given) && depth < DEEPEST ? given : {};
  const target =
    $ref?.startsWith("#/") &&
    $ref
      .slice(2)
      .split("/")
      .reduce((node, key) => node?.[key], root);
  const types = Array.isArray(schema.type) && schema.type.map((type) => ({ type }));
  const inner = (target && [target]) || anyOf || oneOf || (allOf?.length === 1 && allOf) || types;
  if (!inner) return [schema];
  if (types) delete schema.type;
  return inner
    .flatMap((each) => alternatives(each, root, depth + 1))
    .map((each) => ({ ...each, ...schema, title: each.title ?? schema.title }));
}

export const listed = (schema) => ("const" in schema ? [schema.const] : schema.enum);

export function typeOf(value) {
  if (value === null || value === undefined) return undefined;
  return isNumber(value) ? "number" : Array.isArray(value) ? "array" : typeof value;
}

// One part for each call, where a request has its own answer for each. `whole` joins their answers.
export function partsOf({ schema: root, calls }) {
  const batch = root?.properties?.decisions?.prefixItems;
  const each = calls.length > 0 && (batch ?? root?.prefixItems);
  const part = (schema, path, call) => ({ schema, path, call, root, choices: choicesIn(schema, root, call) });
  if (!each) return { parts: [part(root, [], calls[0])], whole: ([answer]) => answer };
  const parts = each.map((schema, index) =>
    part(schema, batch ? ["decisions", index] : [index], calls[index]),
  );
  return { parts, whole: (answers) => (batch ? { decisions: answers } : answers) };
}

// Those of an answer that is tagged by `type`. Any other has none, and gets a plain form.
function choicesIn(schema, root, call) {
  const objects = alternatives(schema, root).filter((each) => each.properties);
  const words = objects.map((each) =>
    alternatives(each.properties.type, root).flatMap((tag) => listed(tag) ?? [undefined]),
  );
  if (!words.flat().every((word) => typeof word === "string")) return [];
  return objects.flatMap((each, index) => words[index].map((type) => choice(type, each, root, call)));
}

function choice(type, { properties: { type: _, ...properties }, required = [] }, root, call) {
  const first = (key) => alternatives(properties[key], root)[0];
  const isFreeText = (key) => key in properties && first(key).type === "string" && !listed(first(key));
  const noteKey = [...NOTE_KEYS, ...(type === "response" ? ["args"] : [])].find(isFreeText);
  const editKey =
    type === "edit" && call && ["edited_action", "args"].find((key) => first(key).properties?.args);
  const rest = Object.entries(properties).filter(([key]) => key !== noteKey && key !== editKey);
  return {
    type,
    note: noteKey && { key: noteKey, isRequired: required.includes(noteKey) },
    edit: editKey && {
      key: editKey,
      nameKey: editKey === "args" ? "action" : "name",
      schema: first(editKey).properties.args,
    },
    rest: rest.length > 0 && { type: "object", properties: Object.fromEntries(rest), required },
  };
}
