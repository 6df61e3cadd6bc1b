// The fields for one value: a choice, a number, a text, or any JSON.

import { box, leaf, line } from "./controls.js";
import { html, nothing } from "./lit.js";
import { asNumber, parseExactly, readNumber, wouldBeRounded } from "./numbers.js";
import { visible } from "./values.js";

const NUMERAL = /^-?\d[\d.,' ]*$/;
const WITH_CENTS = /^-?(\d+|\d{1,3}([,.' ]\d{3})+)[.,]\d\d?$/;
const MONEY = /amount|(total|sum|price|cost|fee|refund|credit|payment)$/i;

export function listedField(values, at, labels) {
  if (values.length === 1 && !labels && at.isRequired && !at.isNullable)
    return { view: nothing, read: () => values[0] };
  const index = values.findIndex((value) => JSON.stringify(value) === JSON.stringify(at.original));
  const words = (value) =>
    typeof value === "boolean"
      ? value
        ? "Yes"
        : "No"
      : typeof value === "string"
        ? value
        : JSON.stringify(value);
  return leaf(at, {
    untouched: index < 0 ? "" : String(index),
    parse: (text) => ({ value: values[text] }),
    control: (own, text) =>
      html`<select
        id=${own.id}
        name=${own.name}
        aria-invalid=${own.invalid}
        aria-describedby=${own.about}
        @change=${own.take}
      >
        <option value="" .selected=${text === ""}>
          ${at.original != null && index < 0 ? visible(words(at.original)) : at.isNullable ? "None" : "Choose"}
        </option>
        ${values.map((value, place) => html`<option value=${place} .selected=${text === String(place)}>${visible(labels?.[place] ?? words(value))}</option>`)}
      </select>`,
  });
}

// A text box, since a number box drops the comma of 450,50 and changes under the wheel.
export function numberField(schema, at, { isText = false }) {
  const untouched =
    at.original == null ? "" : typeof at.original === "string" ? at.original : JSON.stringify(at.original);
  const parse = (text) => {
    const { digits, problem } = amount(text, schema, untouched);
    if (problem) return { problem };
    const reading = digits === text.trim() ? "" : `Read as ${digits}`;
    if (isText) return { value: digits, reading };
    if (wouldBeRounded(digits)) return { problem: "This has more digits than can be kept." };
    const staysFraction =
      untouched.includes(".") && !digits.includes(".") && digits.length < 16 && schema.type !== "integer";
    return { value: JSON.rawJSON(staysFraction ? `${digits}.0` : digits), reading };
  };
  return leaf(at, { untouched, parse, control: (own, text) => line(own, text, "decimal") });
}

function amount(text, schema, before) {
  const mayBeNegative =
    before === "" || before.startsWith("-") || asNumber(schema.minimum ?? schema.exclusiveMinimum) < 0;
  return readNumber(text, { before, mayBeNegative, isWhole: schema.type === "integer" });
}

export function textField(schema, at) {
  const original = typeof at.original === "string" ? at.original : "";
  // Money is often kept as text. So are codes and phone numbers, which must go as they are typed.
  const isMoney =
    NUMERAL.test(original) &&
    (MONEY.test(at.label) || (WITH_CENTS.test(original) && !/version/i.test(at.label)));
  const parse = (text) => {
    if (isMoney) {
      const { digits, problem } = amount(text, schema, original);
      const value = /,\d\d?$/.test(original) ? digits?.replace(".", ",") : digits;
      return { problem, value, reading: value === text ? "" : `Read as ${value}` };
    }
    return { value: original.includes("\r\n") ? text.replaceAll("\n", "\r\n") : text };
  };
  const isLine = at.original !== undefined && original.length <= 60 && !/[\r\n]/.test(original);
  const mayBeBlank = at.original !== undefined && !at.isNullable;
  return leaf(at, {
    untouched: original.replace(/\r\n?/g, "\n"),
    parse,
    mayBeBlank,
    control: isLine ? line : box,
  });
}

export function jsonField(at) {
  const parse = (text) => {
    const { digits, problem, isNoNumber } = /^\s*(0\d|\+)/.test(text)
      ? { isNoNumber: true }
      : readNumber(text, {});
    if (!isNoNumber)
      return problem ? { problem } : { value: JSON.rawJSON(digits), reading: `Read as the number ${digits}` };
    try {
      const value = parseExactly(text);
      return { value, reading: "Read as JSON" };
    } catch {
      return /^\s*[[{]/.test(text)
        ? { problem: "This is not valid JSON." }
        : { value: text, reading: "Read as text" };
    }
  };
  const untouched = at.original == null ? "" : JSON.stringify(at.original, null, 2);
  return leaf({ ...at, form: "text or JSON" }, { untouched, parse, control: box });
}
