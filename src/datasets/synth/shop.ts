// A synthetic shop as three tables: a day's events, the users and the items. Clicks depend on all three, on the hour,
// and on each user's favourite genre, which no table holds but the user's history shows.
import { sigmoid } from "../../base/logits.js";
import { drawsByRow, effect } from "./random.js";

const USERS = 3000;
const ITEMS = 1200;
const GENRES = ["crime", "comedy", "history", "science", "travel", "cooking", "poetry", "fantasy"];
const COUNTRIES = ["BR", "CN", "DE", "FR", "IN", "US"];
const DEVICES = ["phone", "tablet", "desktop"];
const DAY_MS = 86_400_000;
const FIRST_DAY = Date.UTC(2024, 0, 1);
/** Seeds are days of about a century, and then start again. */
const DAYS = 2 ** 15;

/** From 0 to below `count`, and the same in every file. */
const fixedChoice = (kind: number, id: number, count: number): number =>
  Math.floor(((effect(kind, id) + 1) / 2) * count);

const ageOf = (user: number): number => 18 + fixedChoice(11, user, 55);
const countryOf = (user: number): number => fixedChoice(12, user, COUNTRIES.length);
const favouriteOf = (user: number): number => fixedChoice(13, user, GENRES.length);
const genreOf = (item: number): number => item % GENRES.length;
const priceOf = (item: number): number => Math.round(100 * Math.exp(2.5 + 1.5 * effect(14, item))) / 100;
const dateOf = (daysBefore: number): string => new Date(FIRST_DAY - daysBefore * DAY_MS).toISOString().slice(0, 10);

export function* userLines(): Generator<string> {
  yield "user,age,country,signed_up";
  for (let user = 0; user < USERS; user++)
    yield `u${user},${ageOf(user)},${COUNTRIES[countryOf(user)]},${dateOf(1 + fixedChoice(15, user, 2000))}`;
}

export function* itemLines(): Generator<string> {
  yield "item,genre,price";
  for (let item = 0; item < ITEMS; item++) yield `i${item},${GENRES[genreOf(item)]},${priceOf(item)}`;
}

/** Seed 1 gives the first day, seed 2 the next, and so on. */
export function* eventLines(rows: number, seed: number): Generator<string> {
  yield "time,user,item,device,click";
  const midnight = FIRST_DAY + ((seed % DAYS) - 1) * DAY_MS;
  let row = 0;
  for (const { uniform, powerLaw } of drawsByRow(rows, seed)) {
    const shareOfDay = row++ / rows;
    const user = Math.floor(USERS * uniform() ** 2);
    const genre = uniform() < 0.4 ? favouriteOf(user) : Math.floor(GENRES.length * uniform());
    const item = (powerLaw(ITEMS / GENRES.length + 1) - 1) * GENRES.length + genre;
    const device = powerLaw(DEVICES.length + 1) - 1;
    const logit =
      -0.7 +
      0.4 * effect(1, user) +
      0.6 * effect(2, item) +
      0.7 * effect(3, countryOf(user)) +
      0.3 * effect(4, device) +
      1.5 * Number(genre === favouriteOf(user)) -
      0.03 * (ageOf(user) - 45) -
      0.4 * Math.log(priceOf(item)) -
      0.4 * Math.sin(2 * Math.PI * shareOfDay);
    const time = `${new Date(midnight + shareOfDay * DAY_MS).toISOString().slice(0, 19)}Z`;
    yield `${time},u${user},i${item},${DEVICES[device]},${Number(uniform() < sigmoid(logit))}`;
  }
}
