// A form from a JSON Schema. Each control is `{node, read}`, and `read` gives its JSON value.

import { element, humanized } from "./common.js";

const DEEPEST = 5;
let groups = 0;

export function answerForm(schema, initial) {
  return control(schema ?? {}, { root: schema, name: "Answer", initial, required: true, depth: 0 });
}

function resolved(schema, root) {
  if (!schema.$ref?.startsWith("#/")) return schema;
  const target = schema.$ref.slice(2).split("/").reduce((node, key) => node?.[key], root);
  return { ...target, ...schema, $ref: undefined };
}

function control(given, at) {
  const schema = resolved(given, at.root);
  if (at.depth > DEEPEST) return jsonControl(at);
  if ("const" in schema) return { node: "", read: () => schema.const };
  const options = (schema.oneOf ?? schema.anyOf)?.map((option) => resolved(option, at.root));
  if (options) return unionControl(options, at);
  if (schema.enum?.length === 1) return { node: "", read: () => schema.enum[0] };
  if (schema.enum) return choiceControl(schema.enum.map((value) => [value, { const: value }]), at);
  if (schema.type === "boolean") {
    return choiceControl([["yes", { const: true }], ["no", { const: false }]], at);
  }
  if (schema.properties) return objectControl(schema, at);
  if (schema.prefixItems) return listControl(schema, at);
  if (["number", "integer", "string"].includes(schema.type)) return textControl(schema, at);
  return jsonControl(at);
}

function unionControl(all, at) {
  let options = all.filter((option) => option.type !== "null");
  // The bare words that stand for a tagged object add no choice.
  if (options.some((option) => option.properties?.type)) {
    options = options.filter((option) => option.properties);
  }
  const required = at.required && !all.some((option) => option.type === "null");
  if (options.length === 1) {
    const only = control(options[0], { ...at, required });
    return { node: only.node, read: () => only.read() ?? (at.required ? null : undefined) };
  }
  const label = ({ properties, title, type }, index) => {
    const tag = properties?.type && resolved(properties.type, at.root);
    return tag?.const ?? tag?.enum?.join(" / ") ?? title ?? type ?? `option ${index + 1}`;
  };
  const choices = options.map((option, index) => [label(option, index), option]);
  return choiceControl(choices, { ...at, required });
}

// Nothing is chosen at first, so that a stray Enter approves nothing.
function choiceControl(choices, at) {
  const name = `choice-${groups++}`;
  const details = element("div", { className: "fields" });
  let chosen;
  const radios = choices.map(([label, schema]) => {
    const choose = () => {
      chosen = control(schema, { ...at, depth: at.depth + 1 });
      details.replaceChildren(chosen.node);
    };
    const checked = at.initial !== undefined && schema.const === at.initial;
    if (checked) choose();
    const properties = { type: "radio", name, required: at.required, checked, onchange: choose };
    return element("label", { className: "choice" }, element("input", properties), humanized(label));
  });
  const legend = element("legend", {}, at.name);
  const node = element("fieldset", {}, legend, element("div", { className: "row" }, ...radios), details);
  return { node, read: () => chosen?.read() };
}

function objectControl(schema, at) {
  const fields = Object.entries(schema.properties).map(([key, property]) => [
    key,
    control(property, {
      root: at.root,
      name: key === "type" ? "Answer" : humanized(key),
      initial: at.initial?.[key] ?? property.default ?? undefined,
      required: at.required && (schema.required ?? []).includes(key),
      depth: at.depth + 1,
    }),
  ]);
  const read = () => {
    const filled = fields.map(([key, field]) => [key, field.read()]).filter(([, v]) => v !== undefined);
    return filled.length || at.required ? Object.fromEntries(filled) : undefined;
  };
  return { node: element("div", { className: "fields" }, ...fields.map(([, f]) => f.node)), read };
}

function listControl(schema, at) {
  const items = schema.prefixItems.map((item, index, all) =>
    control(item, {
      ...at,
      name: all.length > 1 ? `${at.name} ${index + 1}` : at.name,
      initial: at.initial?.[index],
      depth: at.depth + 1,
    }),
  );
  const node = element("div", { className: "fields" }, ...items.map((item) => item.node));
  return { node, read: () => items.map((item) => item.read()) };
}

function labelled(input, at, hint = "") {
  const notes = [hint, at.required ? "" : "optional"].filter(Boolean).join(", ");
  return element("label", {}, notes ? `${at.name} (${notes})` : at.name, input);
}

function textControl(schema, at) {
  const isText = schema.type === "string";
  const value = at.initial ?? "";
  const input = isText
    ? element("textarea", { rows: Math.min(2 + Math.floor(String(value).length / 60), 14) })
    : element("input", { type: "number", step: schema.type === "integer" ? "1" : "any" });
  Object.assign(input, { value, required: at.required && at.initial !== "" });
  const read = () => {
    if (input.value === "") return isText && at.required ? "" : undefined;
    return isText ? input.value : Number(input.value);
  };
  return { node: labelled(input, at), read };
}

function jsonControl(at) {
  const isNested = at.depth > 0 && at.initial !== undefined;
  const value = isNested ? JSON.stringify(at.initial, null, 2) : "";
  const input = element("textarea", { rows: 3, value, required: at.required, spellcheck: false });
  const read = () => {
    if (!input.value.trim()) return undefined;
    try {
      return JSON.parse(input.value);
    } catch {
      if (/^\s*[[{]/.test(input.value)) throw new Error(`${at.name} is not valid JSON.`);
      return input.value;
    }
  };
  return { node: labelled(input, at, "text or JSON"), read };
}
