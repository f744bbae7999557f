// Evaluates a model by the library of `checkout`, and prints the rows a second.
import { importLibrary } from "../support/library.js";
import { timePass } from "../support/passes.js";

const { checkout, model, data } = JSON.parse(process.argv[2]);
const { evaluate } = await importLibrary(checkout);
console.log(JSON.stringify(await timePass(async () => (await evaluate(model, data, { threads: 1 })).rows)));
