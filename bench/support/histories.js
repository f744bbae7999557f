// Generated rows with a history of items and their categories, for measuring speed only.
import { join } from "node:path";
import { cachedFile, scramble, seededRandom } from "./rows.js";

const [USERS, ITEMS, CATEGORIES, MAX_LENGTH] = [100_000, 200_000, 1000, 50];

const categoryOf = (item) => scramble(item) % CATEGORIES;

/** Every length from 0 to 50 is as likely, and the k-th item comes in proportion to 1/k. */
function* historyLines(rows) {
  const random = seededRandom();
  const below = (limit) => Math.floor(limit * random());
  const drawItem = () => Math.floor(ITEMS ** random());
  yield "click,user,item,category,hour,items,categories";
  for (let row = 0; row < rows; row++) {
    const [item, items] = [drawItem(), Array.from({ length: below(MAX_LENGTH + 1) }, drawItem)];
    const categories = items.map(categoryOf);
    const click = Number(random() < (categories.includes(categoryOf(item)) ? 0.6 : 0.2));
    yield [click, below(USERS), item, categoryOf(item), below(24), items.join("|"), categories.join("|")].join();
  }
}

export function historyRows({ folder, scale }, fullRows) {
  const rows = Math.ceil(fullRows * scale);
  return cachedFile(join(folder, `histories-${rows}.csv`), historyLines(rows));
}
