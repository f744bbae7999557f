// The units that a number may be written with. A number is never converted: `5 kg` is 5.

/** Each has its name first, and then its other spellings. */
const CURRENCIES = [
  "USD $ US$",
  "EUR €",
  "GBP £",
  "JPY ¥ 円",
  "CNY RMB 元 ￥ ¥",
  "INR ₹ Rs",
  "KRW ₩",
  "RUB ₽",
  "BRL R$",
  "CAD C$ CA$ $",
  "AUD A$ AU$ $",
  "NZD NZ$ $",
  "HKD HK$ $",
  "SGD S$ $",
  "MXN MX$ $",
  "TWD NT$",
  "SEK kr",
  "NOK kr",
  "DKK kr",
  "PLN zł",
  "CZK Kč",
  "TRY ₺",
  "ILS ₪",
  "THB ฿",
  "VND ₫",
  "IDR Rp",
  "MYR RM",
  "PHP ₱",
  "NGN ₦",
  "UAH ₴",
  ..."CHF ZAR AED SAR HUF RON ARS CLP COP EGP PKR".split(" "),
].map((spellings) => spellings.split(" "));

const MEASURES = [
  "% ‰ ms s sec min h hr hrs hours day days years",
  "mg g kg t lb lbs oz mm cm m km in ft mi px ml l L m² m2 km/h mph",
  "B KB kB MB GB TB KiB MiB GiB kbps Mbps Hz kHz MHz GHz W kW kWh mAh V °C °F °",
].flatMap((names) => names.split(" "));

const UNITS = [...CURRENCIES, ...MEASURES.map((name) => [name])];

export const CURRENCY_SPELLINGS = CURRENCIES.flat();

/** The name of the unit that has all of these spellings, if there is one. */
export function unitNamed(spellings: readonly string[]): string | undefined {
  return UNITS.find((unit) => spellings.every((spelling) => unit.includes(spelling)))?.[0];
}

export function spellingsOfUnit(name: string | undefined): string[] {
  return UNITS.find((unit) => unit[0] === name) ?? [];
}
