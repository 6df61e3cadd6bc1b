// Numbers that keep their digits, and amounts as people type them.

// JavaScript would round 1234567890123456789, and drop the fraction of 660.0.
export function parseExactly(text) {
  return JSON.parse(text, (_, value, { source }) =>
    typeof value === "number" && String(value) !== source ? JSON.rawJSON(source) : value,
  );
}

export const isNumber = (value) => typeof value === "number" || JSON.isRawJSON(value);
export const asNumber = (value) => Number(value?.rawJSON ?? value);
export const isObject = (value) =>
  value !== null && typeof value === "object" && !Array.isArray(value) && !isNumber(value);

const PLAIN = /^(?<whole>\d+)?(?:[.,](?<fraction>\d+))?$/;
const GROUPED =
  /^(?<whole>[1-9]\d{0,2}(?<mark>[., '’])\d{3}(?:\k<mark>\d{3})*)(?:(?!\k<mark>)[.,](?<fraction>\d+))?$/;
const TWO_READINGS = /^[1-9]\d{0,2}[.,]\d{3}$/;

// Gives `{digits}` as JSON writes them, or `{problem}`. `before` is the text that is being replaced.
export function readNumber(typed, { before = "", isWhole = false, mayBeNegative = true }) {
  const signed = typed.normalize("NFKC").trim().replace("−", "-");
  const [, sign, text] = signed.match(/^([+-]?)(.*)$/s);
  const parts = text && (text.match(PLAIN) ?? text.match(GROUPED))?.groups;
  if (!parts) return { problem: `Write a number, such as ${isWhole ? "450" : "450.50"}.`, isNoNumber: true };
  // One and a bit in one country, and over a thousand in another.
  if (TWO_READINGS.test(text) && !(text.includes(".") && /\.\d{3}/.test(before))) {
    const ways = [
      text.replace(/[.,]/, ""),
      !isWhole && (text.endsWith("0") ? text.slice(0, -1) : `${text}0`).replace(",", "."),
    ].filter(Boolean);
    return { problem: `${text} can be read in two ways. Write ${ways.join(" or ")}.` };
  }
  const whole = BigInt((parts.whole ?? "0").replace(/\D/g, "")).toString();
  const fraction = parts.fraction ?? "";
  if (isWhole && /[1-9]/.test(fraction)) return { problem: "This takes only a whole number." };
  const isNegative = sign === "-" && /[1-9]/.test(text);
  if (isNegative && !mayBeNegative) return { problem: "This was not negative, and cannot be made so here." };
  return { digits: `${isNegative ? "-" : ""}${whole}${fraction && !isWhole ? `.${fraction}` : ""}` };
}

// The server reads a fraction as a double, which holds 15 digits for certain.
export const wouldBeRounded = (digits) =>
  digits.includes(".") && digits.replace(/\D/g, "").replace(/^0+|0+$/g, "").length > 15;
